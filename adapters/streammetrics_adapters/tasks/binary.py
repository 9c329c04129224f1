"""A model that tells a positive class from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import streammetrics as sm
from streammetrics.lazy import Array, np

from ..decode import BinaryValues, Label, Values
from ..decode.samples import objects
from .task import Output, Panel, ThresholdTask, sigmoid


@dataclass(frozen=True, kw_only=True)
class BinaryTask(ThresholdTask):
    name = "binary"
    suite_type = sm.Binary
    loss_name = "error rate"

    positive: Label | None = None
    classes: Sequence[Label] = ()
    default_label: str | None = None
    fp_cost: float | None = None
    fn_cost: float | None = None

    @property
    def headline(self) -> tuple[str, ...]:
        if not self.has_loss:
            return ("roc_auc", "average_precision", "ks")
        cost = () if self.fp_cost is None and self.fn_cost is None else ("cost",)
        return ("f1", "precision", "recall", *cost, "accuracy", "roc_auc", "log_loss")

    def suite(self) -> sm.Suite:
        return sm.Binary(
            self.threshold,
            self.predictions,
            self.positive,
            fp_cost=self.fp_cost,
            fn_cost=self.fn_cost,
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
            return ("curves", "confusion") if self.has_loss else ("curves",)
        return ("curves", "confusion", "calibration")

    def positives(self, labels: Any) -> Array:
        """Which of a column of labels are the positive one."""
        if not isinstance(labels, np.ndarray):
            labels = objects(labels)
        flags: Array = labels == (1 if self.positive is None else self.positive)
        return flags

    def decisions(self, pred: Any) -> Array:
        """The labels, or the scores on the scale of `threshold`: a logit as a probability."""
        if self.predictions == "logit":
            return sigmoid(np.asarray(pred, np.float64))
        return np.asarray(pred, object if self.predictions == "label" else np.float64)

    def converted(self, pred: Array, earlier: Self) -> Array:
        numbers = self.positives(pred) if earlier.predictions == "label" else pred
        values = self._rescaled(np.asarray(numbers, np.float64), earlier)
        if self.predictions != "label" or self.positive is None or not earlier.has_loss:
            return values
        is_text = isinstance(self.positive, str)
        negative = f"not {self.positive}" if is_text else int(not self.positive)
        return objects([self.positive if flag else negative for flag in values.tolist()])

    def flagged(self, pred: Any) -> Array | None:
        """Which predictions are positive, unless they are scores without a threshold."""
        if self.predictions == "label":
            return self.positives(pred)
        return np.asarray(pred, np.float64) >= self.cut if self.has_loss else None

    def loss(self, true: Any, pred: Any) -> Array:
        if (flagged := self.flagged(pred)) is None:
            return np.zeros(len(pred))
        wrong: Array = self.positives(true) != flagged
        return wrong.astype(np.float64)
