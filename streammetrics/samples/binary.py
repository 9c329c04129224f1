"""The reader of two-class samples."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.errors import InvalidSample
from streammetrics.lazy import np
from streammetrics.samples.columns import Matrix, extremes, is_numeric, is_whole, rows
from streammetrics.samples.reader import Reader, check_storable, refusal, refuse
from streammetrics.samples.sample import Batch, Sample

PREDICTIONS = ("probability", "score", "label")


class BinaryReader(Reader):
    """A positive or negative truth, and a prediction of one of the kinds in `PREDICTIONS`.

    The two pieces of advice end the refusals of an unknown label and of a score outside [0, 1].
    `yes` and `no` are labels already judged: most streams pass the same two objects throughout.
    """

    def __init__(
        self,
        predictions: Any,
        positive: Any,
        threshold: Any = 0.5,
        label_advice: str = "",
        score_advice: str = "",
    ) -> None:
        if predictions not in PREDICTIONS:
            raise ValueError(f"predictions must be one of {PREDICTIONS}, not {predictions!r}")
        self.labels = predictions == "label"
        self.probabilities = predictions == "probability"
        self.label_advice, self.score_advice = label_advice, score_advice
        self.yes = self.no = object()
        try:
            self.positive = None if positive is None else self.label(positive, "positive")
            check_storable(self.positive or 0, "positive")
            if self.probabilities:
                self.threshold = self.probability(threshold, "threshold")
            else:
                self.threshold = 0.5 if self.labels else self.number(threshold, "threshold")
        except InvalidSample as error:
            raise ValueError(error.reason) from None

    def read(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        sample.y = self.is_positive(y_true, "y_true")
        self.predict(sample, y_pred)

    def truth(self, sample: Sample, y_true: Any) -> None:
        sample.y = self.is_positive(y_true, "y_true")

    def prediction(self, sample: Sample, y_pred: Any) -> None:
        self.predict(sample, y_pred)

    def predict(self, sample: Sample, y_pred: Any) -> None:
        if type(y_pred) is not float and type(y_pred) is not bool and self.is_mapping(y_pred):
            sample.p = self.from_mapping(y_pred)
        elif self.labels:
            sample.p = self.is_positive(y_pred, "y_pred")
        else:
            sample.p = self.score(y_pred)
        sample.guess = sample.p >= self.threshold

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

    def from_mapping(self, scores: Any) -> float:
        """The positive label's score or, where labels are wanted, whether it is the top one."""
        if not scores:
            raise refusal("y_pred", scores, "missing", "holds no prediction")
        of_positive: float = 0.0
        top: float = 0.0
        top_is_positive: float = -1.0
        for label, value in scores.items():
            score = self.score(value)
            positive = self.is_positive(label, "y_pred's label")
            if positive:
                of_positive = score
            if top_is_positive < 0 or score > top:
                top, top_is_positive = score, positive
        return top_is_positive if self.labels else of_positive

    def read_many(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        p = self.positives(y_pred) if self.labels else y_pred
        y = self.positives(y_true) if is_numeric(p) else None
        if y is None:
            return None
        for score in extremes(p):
            self.score(score)
        p = np.asarray(p, np.float64)
        return Batch(len(y), y, p, w, p >= self.threshold)

    def positives(self, labels: Any) -> Any:
        """Which of a column of labels are positive; `None` if it must be read one by one."""
        if not is_numeric(labels):
            return None if isinstance(labels, Matrix) else self.each_positive(rows(labels))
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
