"""A model that tells a positive class from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import streammetrics as sm
from streammetrics.lazy import Array, np

from ..decode import BinaryValues, Label, Values
from .task import Output, Panel, Task


@dataclass(frozen=True, kw_only=True)
class BinaryTask(Task):
    name = "binary"
    suite_type = sm.Binary
    headline = ("f1", "precision", "recall", "accuracy", "roc_auc", "log_loss")
    timelines = ("f1",)
    loss_name = "error rate"

    positive: Label | None = None
    classes: Sequence[Label] = ()
    default_label: str | None = None
    threshold: float = 0.5
    predictions: Literal["probability", "score", "label"] = "probability"

    def suite(self) -> sm.Suite:
        return sm.Binary(
            threshold=self.threshold, predictions=self.predictions, positive=self.positive
        )

    def values(self, **writing: Any) -> Values:
        return BinaryValues(
            predictions=self.predictions,
            positive=self.positive,
            classes=self.classes,
            also_named=[self.default_label] if self.default_label else [],
            **writing,
        )

    @property
    def output(self) -> Output:
        return "classes" if self.predictions == "label" else "scores"

    @property
    def panels(self) -> tuple[Panel, ...]:
        if self.predictions == "label":
            return ("confusion",)
        if self.predictions == "score":
            return ("curves", "confusion")
        return ("curves", "confusion", "calibration")

    def positives(self, labels: Any) -> Array:
        """Which of a column of labels are the positive one."""
        if not isinstance(labels, np.ndarray):
            labels = np.fromiter(labels, object, len(labels))
        flags: Array = labels == (1 if self.positive is None else self.positive)
        return flags

    def decisions(self, pred: Any) -> Array:
        return np.asarray(pred, object if self.predictions == "label" else np.float64)

    def loss(self, true: Any, pred: Any) -> Array:
        if self.predictions == "label":
            flagged = self.positives(pred)
        else:
            flagged = np.asarray(pred, np.float64) >= self.threshold
        wrong: Array = self.positives(true) != flagged
        return wrong.astype(np.float64)
