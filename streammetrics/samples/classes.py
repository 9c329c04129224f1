"""The reader of samples with any number of classes."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.errors import MergeError
from streammetrics.lazy import np
from streammetrics.samples.binary import BinaryReader
from streammetrics.samples.columns import Matrix, extremes, is_exact, is_numeric
from streammetrics.samples.encoding import encode
from streammetrics.samples.reader import Reader, check_storable, refusal, refuse
from streammetrics.samples.sample import Batch, ClassBatch, Label, Sample
from streammetrics.states.state import State

if not cython.compiled:
    from math import nan as NAN

MAX_CLASSES = 2000


def is_plain(label: Any) -> bool:
    return type(label) is str or type(label) is int or type(label) is bool


def same(label: Any, other: Any) -> bool:
    if type(label) is bool and type(other) is bool:
        return label is other
    return bool(label == other)


class ClassReader(Reader):
    """A true label, and a predicted label or a mapping from label to probability.

    `max_classes` is 0 for states that keep nothing per class. With `needs_scores` a bare label is
    no prediction; with `keeps_scores` the state sees every probability, so each of their labels
    is a class. `binary` reads the samples whose prediction is one number.

    Labels are all text or all numbers, and at most `max_classes`. Both rules go by what the state
    holds now: `text` and `known` are only caches, renewed before anything is refused. So neither
    a refused sample nor one that has left a window counts against a new one. `fresh` has the
    labels of the sample or batch being read, which the state has yet to see.
    """

    def __init__(
        self,
        max_classes: int = 0,
        needs_scores: bool = False,
        keeps_scores: bool = False,
        binary: BinaryReader | None = None,
    ) -> None:
        self.max_classes = max_classes
        self.needs_scores, self.keeps_scores, self.binary = needs_scores, keeps_scores, binary
        self.state = State()
        self.text: Any = None
        self.known: set[Label] = set()
        self.fresh: set[Label] = set()
        self.batch = False

    def bind(self, state: State, text: Any = None) -> Reader:
        bound: ClassReader = ClassReader(
            self.max_classes, self.needs_scores, self.keeps_scores, self.binary
        )
        bound.state, bound.text = state, text
        bound.known = state.labels() if self.max_classes else set()
        return bound

    def holds_text(self) -> bool | None:
        return self.text if self.state.held() else None

    def begin(self, batch: bool) -> None:
        self.batch = batch
        self.fresh.clear()

    def admit(self, other: Reader, state: State) -> None:
        kinds = {self.holds_text(), other.holds_text()} - {None}
        if len(kinds) > 1:
            raise MergeError("cannot merge a metric of text labels with one of numeric labels")
        if self.max_classes:
            known = self.state.labels() | state.labels()
            if len(known) > self.max_classes:
                raise MergeError(
                    f"together the two have {len(known):,} classes, "
                    f"more than max_classes={self.max_classes}"
                )
            self.known = known
        self.text = kinds.pop() if kinds else None

    def read(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        if self.binary is not None and (type(y_pred) is float or not self.is_mapping(y_pred)):
            self.binary.read(sample, y_true, y_pred)
        else:
            self.read_classes(sample, y_true, y_pred)

    def read_classes(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        if self.fresh and not self.batch:
            self.fresh.clear()
        sample.label = self.of_class(y_true, "y_true")
        self.predict(sample, y_pred)
        if (type(sample.label) is str) != (type(sample.predicted) is str):
            refuse("y_pred", y_pred, "mixed_labels", "and the truth mix text and numbers")
        sample.y = 1.0
        sample.guess = same(sample.label, sample.predicted)

    def truth(self, sample: Sample, y_true: Any) -> None:
        sample.label = self.of_class(y_true, "y_true")

    def prediction(self, sample: Sample, y_pred: Any) -> None:
        self.predict(sample, y_pred)

    def predict(self, sample: Sample, y_pred: Any) -> None:
        if not is_plain(y_pred) and self.is_mapping(y_pred):
            self.read_scores(sample, y_pred)
        elif self.binary is not None:
            self.binary.prediction(sample, y_pred)
        elif self.needs_scores:
            refuse("y_pred", y_pred, "no_scores", "is not a mapping from label to probability")
        else:
            sample.predicted = self.of_class(y_pred, "y_pred")
            sample.p, sample.scores = NAN, None

    def read_scores(self, sample: Sample, scores: Any) -> None:
        if not scores:
            raise refusal("y_pred", scores, "missing", "holds no prediction")
        kept: dict[Label, float] = {}
        top: float = -1.0
        best = None
        sample.p = 0.0
        for key, value in scores.items():
            probability: float = value if type(value) is float else NAN
            if not 0 <= probability <= 1:
                probability = self.probability(value, "y_pred's value")
            if self.keeps_scores:
                label = self.of_class(key, "y_pred's label")
                kept[label] = probability
            else:
                label = key if is_plain(key) else self.label(key, "y_pred's label")
                if best is not None and (type(label) is str) != (type(best) is str):
                    raise refusal("y_pred", scores, "mixed_labels", "mixes text and numeric labels")
            if probability > top:
                top, best = probability, label
            if same(label, sample.label):
                sample.p = probability
        sample.predicted = self.of_class(best, "y_pred's label")
        sample.scores = kept if self.keeps_scores else None

    def of_class(self, value: Any, name: str) -> Any:
        label = value if is_plain(value) else self.label(value, name)
        if (type(label) is str) is not self.text:
            self.change_kind(label, name)
        if self.max_classes and label not in self.known:
            self.add_class(label, name)
        elif self.batch and (self.max_classes or not self.fresh):
            self.fresh.add(label)
        return label

    def change_kind(self, label: Any, name: str) -> None:
        if self.fresh or (self.text is not None and self.state.held()):
            this, others = ("a number", "text") if self.text else ("text", "numbers")
            raise refusal(
                name, label, "mixed_labels", f"is {this}, but the other labels are {others}"
            )
        self.text = type(label) is str
        self.known.clear()
        self.fresh.add(label)

    def add_class(self, label: Any, name: str) -> None:
        check_storable(label, name)
        if len(self.known) >= self.max_classes:
            self.known = self.state.labels() | self.fresh
            if len(self.known - {label}) >= self.max_classes:
                problem = f"is one class more than max_classes={self.max_classes} allows"
                raise refusal(name, label, "too_many_classes", problem)
        self.known.add(label)
        self.fresh.add(label)

    def read_many(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        matrix = y_pred if isinstance(y_pred, Matrix) else None
        if matrix is None and self.binary is not None:
            return self.binary.read_many(y_true, y_pred, w)
        if matrix is None and (self.needs_scores or self.is_mapping(y_pred[0])):
            return None
        if not self.max_classes and is_exact(y_true) and is_exact(y_pred):
            self.of_class(y_true[0], "y_true")
            return Batch(len(y_true), 1.0, NAN, w, y_true == y_pred)
        codes: dict[Label, int] = {}
        if matrix is None:
            true, predicted = self.encode(y_true, codes), self.encode(y_pred, codes)
            return ClassBatch(list(codes), true, predicted, NAN, w, None)
        if not is_numeric(matrix.values):
            return None
        for probability in extremes(matrix.values):
            self.probability(probability, "y_pred")
        # The columns' labels get the first codes, so that a code below the width is a column.
        self.encode(matrix.labels, codes)
        width = len(codes)
        if width < len(matrix.labels):
            return None
        scores = Matrix(codes, matrix.values.astype(np.float64, copy=False))
        true = self.encode(y_true, codes)
        p = scores.values[np.arange(len(true)), np.minimum(true, width - 1)] * (true < width)
        predicted = scores.values.argmax(axis=1)
        return ClassBatch(list(codes), true, predicted, p, w, scores if self.keeps_scores else None)

    def encode(self, labels: Any, codes: dict[Label, int]) -> Any:
        """Check each distinct label once, and give every sample its label's entry in `codes`."""
        return encode(labels, lambda label: self.of_class(label, "label"), codes)
