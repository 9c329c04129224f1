"""The reader of samples with any number of classes."""

from __future__ import annotations

import reprlib
from typing import Any

import cython

from streammetrics.errors import MergeError
from streammetrics.lazy import np
from streammetrics.samples.binary import BinaryReader
from streammetrics.samples.columns import Matrix, TableRow, extremes, is_exact, is_numeric
from streammetrics.samples.encoding import encode
from streammetrics.samples.reader import Holdings, Reader, check_storable, refusal, refuse
from streammetrics.samples.sample import Batch, ClassBatch, Label, Sample
from streammetrics.samples.scores import ScoreRules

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
    """A true label, and a predicted label or a score for each class, which `rules` reads.

    `max_classes` is 0 for states that keep nothing per class. With `needs_scores` a bare label is
    no prediction; with `keeps_scores` the state sees every score, so each of their labels is a
    class. `binary` reads the samples whose prediction is one number. If the classes are `ordered`,
    a label must be a number, or one of `classes`.

    Labels are all text or all numbers, and at most `max_classes`. Both rules go by what the state
    holds at the time `now`: `text` and `known` are only caches, renewed before anything is refused.
    So neither a refused sample nor one that has left a window counts against a new one. `fresh`
    has the labels of the sample or batch being read, which the state has yet to see.
    """

    def __init__(
        self,
        max_classes: int = 0,
        needs_scores: bool = False,
        keeps_scores: bool = False,
        binary: BinaryReader | None = None,
        rules: ScoreRules | None = None,
        ordered: bool = False,
        classes: Any = None,
        ignore: Any = None,
    ) -> None:
        self.max_classes, self.ordered = max_classes, ordered
        self.needs_scores, self.keeps_scores, self.binary = needs_scores, keeps_scores, binary
        self.rules: ScoreRules = rules or ScoreRules("probability" if keeps_scores else "ranking")
        self.configure(classes, ignore)
        self.columnar = not (max_classes or self.rules.derives) or self.rules.measure >= 0
        self.state: Any = None  # until it is bound
        self.text: Any = None
        self.now = 0.0
        self.known: set[Label] = set()
        self.fresh: set[Label] = set()
        self.batch = False
        self.positions: list[Label] = []

    def bind(self, state: Holdings, text: Any = None) -> Reader:
        bound: ClassReader = ClassReader(
            self.max_classes, self.needs_scores, self.keeps_scores, self.binary, self.rules
        )
        bound.ordered, bound.classes, bound.ignore = self.ordered, self.classes, self.ignore
        bound.state, bound.text = state, text
        bound.known = state.labels() if self.max_classes else set()
        return bound

    def holds_text(self) -> bool | None:
        return self.text if self.state.held() else None

    def begin(self, batch: bool) -> None:
        self.batch = batch
        self.fresh.clear()

    def admit(self, other: Reader, state: Holdings) -> None:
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
        if self.binary is not None and type(y_pred) is float and self.text is False:
            self.binary.read(sample, y_true, y_pred)
        elif self.takes_as_it_is(y_true) and self.takes_as_it_is(y_pred):
            sample.label, sample.predicted, sample.guess = y_true, y_pred, same(y_true, y_pred)
            sample.y, sample.p = 1.0, NAN
            if self.keeps_scores:
                sample.scores = sample.outputs = None
        else:
            self.read_any(sample, y_true, y_pred)

    def takes_as_it_is(self, label: Any) -> bool:
        """Whether it is a bare label that needs no more checks, as nearly all are."""
        if not (is_plain(label) and (type(label) is str) is self.text):
            return False
        if self.batch or self.needs_scores or self.binary is not None:
            return False
        return not self.max_classes or label in self.known

    def read_any(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        row = self.row(y_pred)
        if self.binary is not None and (row is None or self.is_binary(row)):
            self.binary.read(sample, y_true, y_pred)
            if self.text is None:
                self.text = False  # such a sample's label is a number
        else:
            self.read_classes(sample, y_true, y_pred, row)

    def read_classes(self, sample: Sample, y_true: Any, y_pred: Any, row: Any) -> None:
        self.start(sample)
        sample.y = 1.0
        if type(row) is list:  # ahead of the labels' own checks, since this advice is better
            label = self.label(y_true, "y_true")
            if label not in (range(len(row)) if self.classes is None else self.classes) and row:
                raise self.no_column("y_true", label, len(row))
        elif type(row) is TableRow and self.label(y_true, "y_true") not in row:
            problem = f"has no column among {reprlib.repr(list(row))}"
            advice = "name the columns by their classes, or pass a plain array with classes="
            raise refusal("y_true", y_true, "no_column", problem, advice)
        sample.label = self.of_class(y_true, "y_true")
        self.predict(sample, y_pred, row)
        if (type(sample.label) is str) != (type(sample.predicted) is str):
            refuse("y_pred", y_pred, "mixed_labels", "and the truth mix text and numbers")

    def start(self, sample: Sample) -> None:
        """Get ready to check the labels of a new sample."""
        if self.fresh and not self.batch:
            self.fresh.clear()
        self.now = sample.t

    def truth(self, sample: Sample, y_true: Any) -> None:
        sample.label = self.of_class(y_true, "y_true")

    def prediction(self, sample: Sample, y_pred: Any) -> None:
        row = self.row(y_pred)
        if self.binary is not None and (row is None or self.is_binary(row)):
            self.binary.prediction(sample, y_pred)
        else:
            self.predict(sample, y_pred, row)

    def is_binary(self, row: Any) -> bool:
        """Whether a metric that differs for two classes, as Brier's does, is to take it so."""
        if self.rules.measure < 0 or len(row) > 2:
            return False
        labels = row if type(row) is not list else self.classes or ()
        return set(labels) <= {-1, 0, 1}

    def predict(self, sample: Sample, y_pred: Any, row: Any) -> None:
        if row is not None:
            self.read_scores(sample, row)
        elif self.needs_scores:
            problem = "is not a mapping from label to probability, nor a row of them"
            refuse("y_pred", y_pred, "no_scores", problem)
        else:
            sample.predicted = self.of_class(y_pred, "y_pred")
            sample.p, sample.scores, sample.outputs = NAN, None, None
            sample.guess = same(sample.label, sample.predicted)

    def read_scores(self, sample: Sample, row: Any) -> None:
        if not row:
            raise refusal("y_pred", row, "missing", "holds no prediction")
        given = self.by_class(row, "y_pred") if type(row) is list else row
        scores = (
            given if type(given) is dict and self.is_plain_row(given) else self.plain_row(given)
        )
        if self.keeps_scores:
            for label in scores:
                self.of_class(label, "y_pred's label")
            scores = scores.copy() if scores is row else scores
        self.rules.read(sample, scores, type(row) is list or type(row) is TableRow)
        sample.predicted = self.of_class(sample.predicted, "y_pred's label")
        if not self.keeps_scores:
            sample.scores = None

    def is_plain_row(self, scores: dict[Any, Any]) -> bool:
        """Whether it can be read as it is: floats, by labels of the kind that is expected."""
        for label, value in scores.items():
            if type(value) is not float or not is_plain(label):
                return False
            if (type(label) is str) is not self.text:
                return False
        return True

    def plain_row(self, given: Any) -> dict[Label, float]:
        scores = {self.label(k, "y_pred's label"): self.rules.checked(v) for k, v in given.items()}
        if not self.keeps_scores and len({type(label) is str for label in scores}) > 1:
            raise refusal("y_pred", given, "mixed_labels", "mixes text and numeric labels")
        return scores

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
        if self.ordered and (label not in self.classes if self.classes else type(label) is str):
            problem, advice = "has no place in the order of the classes", "list them with classes="
            raise refusal(name, label, "unknown_label", problem, advice)
        if len(self.known) >= self.max_classes:
            self.known = self.state.live_labels(self.now) | self.fresh
            if len(self.known - {label}) >= self.max_classes:
                problem = f"is one class more than max_classes={self.max_classes} allows"
                raise refusal(name, label, "too_many_classes", problem)
        self.known.add(label)
        self.fresh.add(label)

    def read_many(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        if isinstance(y_pred, Matrix):
            return self.read_matrix(y_true, y_pred, w)
        if self.binary is not None:
            return self.read_binary(y_true, y_pred, w)
        if self.needs_scores or self.row(y_pred[0]) is not None:
            return None
        if not self.max_classes and is_exact(y_true) and is_exact(y_pred):
            self.of_class(y_true[0], "y_true")
            return Batch(len(y_true), 1.0, NAN, w, y_true == y_pred)
        codes: dict[Label, int] = {}
        true, predicted = self.encode(y_true, codes), self.encode(y_pred, codes)
        return ClassBatch(list(codes), true, predicted, NAN, w, None)

    def read_binary(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        batch: Batch | None = self.binary.read_many(y_true, y_pred, w)  # type: ignore[union-attr]
        if batch is not None and self.text is None:
            self.text = False
        return batch

    def read_matrix(self, y_true: Any, matrix: Matrix, w: Any) -> Batch | None:
        labels = self.column_classes(matrix)
        if labels is None or not is_numeric(matrix.values):
            return None
        if self.binary is not None and len(labels) <= 2 and self.is_binary(matrix[0]):
            return self.read_binary(y_true, matrix, w)
        dense, width = not matrix.sparse, len(labels)
        if matrix.labels is None and self.classes is None and self.are_columns(y_true, width):
            true, names = y_true.astype(np.intp, copy=False), self.positions
        else:
            # The columns' labels get the first codes, so that a code below the width is a column.
            codes: dict[Label, int] = {}
            self.encode(list(labels), codes)
            if len(codes) < width:
                return None
            true, names = self.encode(y_true, codes), list(codes)
            if dense and len(codes) > width:
                return None
        return self.rules.read_many(names, true, matrix.values, dense, w, self.keeps_scores)  # type: ignore[no-any-return]

    def are_columns(self, y_true: Any, width: int) -> bool:
        """Whether the truths are positions in rows whose classes are known, as in most batches."""
        if len(self.positions) != width:
            self.positions = list(range(width))
        if self.text is not False or (
            self.max_classes and not self.known.issuperset(self.positions)
        ):
            return False
        if not (is_numeric(y_true) and y_true.dtype.kind in "iu"):
            return False
        low, high = extremes(y_true)
        return bool(0 <= low <= high < width)

    def encode(self, labels: Any, codes: dict[Label, int]) -> Any:
        """Check each distinct label once, and give every sample its label's entry in `codes`."""
        return encode(labels, lambda label: self.of_class(label, "label"), codes)
