"""The reader of two-class samples."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.errors import InvalidSample
from streammetrics.lazy import np
from streammetrics.samples.columns import Matrix, extremes, is_numeric, is_whole, misshapen, rows
from streammetrics.samples.encoding import encode
from streammetrics.samples.reader import Reader, refusal, refuse
from streammetrics.samples.sample import Batch, Sample
from streammetrics.samples.scores import BAD_SUM, softmax, softmax_rows, tolerance

if not cython.compiled:
    from math import exp

PREDICTIONS = ("probability", "logit", "score", "label")


def sigmoid(logit: float) -> float:
    return 1 / (1 + exp(-logit)) if logit > -700 else exp(logit)


def _sigmoids(logits: Any) -> Any:
    """Not by NumPy, whose last digits differ: equal logits must tie however they came."""
    result = logits.copy()
    view: cython.double[::1] = result
    for i in range(len(view)):
        view[i] = sigmoid(view[i])
    return result


class BinaryReader(Reader):
    """A positive or negative truth, and a prediction of one of the kinds in `PREDICTIONS`.

    A logit becomes a probability, which is then what `threshold` cuts. The two pieces of advice
    end the refusals of an unknown label and of a score outside [0, 1]. `yes` and `no` are labels
    already judged: most streams pass the same two objects throughout.
    """

    def __init__(
        self,
        predictions: Any,
        positive: Any,
        threshold: Any = 0.5,
        label_advice: str = "",
        score_advice: str = "",
        classes: Any = None,
        ignore: Any = None,
    ) -> None:
        if predictions not in PREDICTIONS:
            raise ValueError(f"predictions must be one of {PREDICTIONS}, not {predictions!r}")
        self.labels = predictions == "label"
        self.probabilities, self.logits = predictions == "probability", predictions == "logit"
        self.label_advice, self.score_advice = label_advice, score_advice
        self.yes = self.no = object()
        self.columnar = True
        self.configure(classes, ignore)
        self.positive = self.label_setting(positive, "positive")
        if self.classes is not None and positive is not None and positive not in self.classes:
            raise ValueError(f"positive={self.positive!r} is not among classes={self.classes!r}")
        try:
            if self.probabilities or self.logits:
                self.threshold = self.probability(threshold, "threshold")
            else:
                self.threshold = 0.5 if self.labels else self.number(threshold, "threshold")
        except InvalidSample as error:
            raise ValueError(error.reason) from None

    def read(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        sample.y = self.is_positive(y_true, "y_true")
        if self.predict(sample, y_pred):
            self.check_column(y_true, y_pred)

    def truth(self, sample: Sample, y_true: Any) -> None:
        sample.y = self.is_positive(y_true, "y_true")

    def prediction(self, sample: Sample, y_pred: Any) -> None:
        self.predict(sample, y_pred)

    def predict(self, sample: Sample, y_pred: Any) -> cython.int:
        """Returns whether the prediction is a row without names."""
        row = None if type(y_pred) is float or type(y_pred) is bool else self.row(y_pred)
        if row is not None:
            sample.p = self.from_row(row)
        elif self.labels:
            sample.p = self.is_positive(y_pred, "y_pred")
        else:
            sample.p = sigmoid(self.score(y_pred)) if self.logits else self.score(y_pred)
        sample.guess = sample.p >= self.threshold
        return type(row) is list

    def check_column(self, y_true: Any, y_pred: Any) -> None:
        """A truth that has no column shows that the columns are other classes than assumed."""
        columns = self.by_class(self.row(y_pred), "y_pred")
        label = self.label(y_true, "y_true")
        if self.positive is not None and label not in columns:
            raise self.no_column("y_true", label, len(columns))

    def is_positive(self, value: Any, name: str) -> bool:
        positive: cython.bint = value is self.yes  # read once: copies share this reader
        if positive | (value is self.no):  # one branch, and a predictable one
            return bool(positive)
        return self.remember(self.label(value, name), name)

    def remember(self, label: Any, name: str) -> bool:
        if self.judge(label, name):
            self.yes = label
            return True
        self.no = label
        return False

    def judge(self, label: Any, name: str) -> bool:
        if self.positive is None:
            if type(label) is bool:
                return label is True
            if type(label) is int and -1 <= label <= 1:
                return bool(label == 1)
            raise refusal(
                name,
                label,
                "unknown_label",
                "is neither positive (1, True) nor negative (0, -1, False)",
                f"name the positive label with positive={self.label_advice}",
            )
        if (type(label) is str) != (type(self.positive) is str):
            kind = "text" if type(label) is str else "a number"
            raise refusal(
                name, label, "mixed_labels", f"is {kind}, unlike positive={self.positive!r}"
            )
        return bool(label == self.positive)

    def score(self, value: Any) -> float:
        score: float = value if type(value) is float else self.number(value, "y_pred")
        if not (0 <= score <= 1 if self.probabilities else score - score == 0):
            self.number(value, "y_pred")
            refuse("y_pred", value, "not_a_probability", "is not a probability", self.score_advice)
        return score

    def from_row(self, row: Any) -> float:
        """The positive label's score or, where labels are wanted, whether it is the top one."""
        if not row:
            raise refusal("y_pred", row, "missing", "holds no prediction")
        scores = row
        if type(row) is list:
            if len(row) == 1:
                raise refusal("y_pred", row, "wrong_shape", "is a list of one value")
            scores = self.by_class(row, "y_pred")
            if self.positive is not None and self.positive not in scores:
                raise self.no_column("y_pred's label", self.positive, len(row))
        if self.logits:
            logits = {label: self.score(value) for label, value in scores.items()}
            one = len(logits) == 1
            scores = {label: sigmoid(z) for label, z in logits.items()} if one else softmax(logits)
        of_positive: float = 0.0
        top: float = 0.0
        total: float = 0.0
        top_is_positive: float = -1.0
        for label, value in scores.items():
            score = self.score(value)
            positive = self.is_positive(label, "y_pred's label")
            total += score
            if positive:
                of_positive = score
            if top_is_positive < 0 or score > top:
                top, top_is_positive = score, positive
        # A mapping of a named positive may be of labels that do not exclude each other.
        if self.probabilities and (type(row) is list or self.positive is None):
            excess = abs(total - 1) if type(row) is list else total - 1
            if excess > tolerance(len(row)):
                raise refusal("y_pred", row, "bad_sum", BAD_SUM)
        return top_is_positive if self.labels else of_positive

    def columns(self, y_true: Any, y_pred: Any) -> tuple[Any, Any, tuple[int, ...]]:
        y, p, shape = Reader.columns(self, y_true, y_pred)
        named = isinstance(p, Matrix) and p.labels is not None
        if named and self.positive is not None and self.positive not in p.labels:
            problem = f"has no column for positive={self.positive!r}, only {p.labels[:10]}"
            raise misshapen("y_pred", problem)
        return y, p, shape

    def read_many(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        if isinstance(y_pred, Matrix):
            p = self.from_matrix(y_true, y_pred)
        else:
            p = self.positives(y_pred) if self.labels else y_pred
        y = self.positives(y_true) if is_numeric(p) else None
        if y is None:
            return None
        if self.labels:
            return Batch(len(y), y, p, w, p)
        for score in extremes(p):
            self.score(score)
        p = np.asarray(p, np.float64)
        if self.logits and not isinstance(y_pred, Matrix):
            p = _sigmoids(p)
        return Batch(len(y), y, p, w, p >= self.threshold)

    def from_matrix(self, y_true: Any, matrix: Matrix) -> Any:
        """As `from_row`, for every row; `None` if they must be read one by one."""
        labels, values = self.column_classes(matrix), matrix.values
        if labels is None or not is_numeric(values) or isinstance(y_true, Matrix):
            return None
        found = [i for i, label in enumerate(labels) if self.is_positive(label, "y_pred")]
        if len(found) != 1 or len(labels) == 1:
            return None
        if matrix.labels is None and self.positive is not None:
            truths: dict[Any, int] = {}
            encode(y_true, lambda label: self.label(label, "y_true"), truths)
            if not truths.keys() <= set(labels):
                return None
        for score in extremes(values):
            self.score(score)
        if self.probabilities and (matrix.labels is None or self.positive is None):
            excess = np.einsum("ij->i", values, dtype=np.float64, casting="unsafe") - 1
            if (np.abs(excess) if matrix.labels is None else excess).max() > tolerance(len(labels)):
                return None
        if self.labels:
            return values.argmax(axis=1) == found[0]
        return (softmax_rows(values) if self.logits else values)[:, found[0]]

    def positives(self, labels: Any) -> Any:
        """Which of a column of labels are positive; `None` if it must be read one by one."""
        if not is_numeric(labels):
            return None if isinstance(labels, Matrix) else self.each_positive(rows(labels))
        if labels.dtype.kind == "b" and self.positive is None:
            return labels
        self.is_positive(labels.min(), "y_true")
        self.is_positive(labels.max(), "y_true")
        if not is_whole(labels):
            return None
        positive = 1 if self.positive is None else self.positive
        # NumPy would round a large integer to the precision of a column of floats.
        return None if abs(positive) > 1024 else labels == positive

    def each_positive(self, labels: list[Any]) -> Any:
        flags = np.empty(len(labels), np.uint8)
        view: cython.uchar[::1] = flags
        for i in range(len(labels)):
            view[i] = self.is_positive(labels[i], "y_true")
        return flags
