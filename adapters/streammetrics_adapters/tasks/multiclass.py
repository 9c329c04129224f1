"""A model that picks one of several classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import streammetrics as sm
from streammetrics.lazy import Array, np
from streammetrics.samples.scores import softmax_rows

from ..decode import ClassValues, Label, Values
from ..decode.binary import Predictions
from ..decode.samples import objects
from .task import Output, Panel, Task, logarithm, map_scores, top

MAX_CLASSES = 2000


@dataclass(frozen=True, kw_only=True)
class MulticlassTask(Task):
    name = "multiclass"
    suite_type = sm.Multiclass
    loss_name = "error rate"

    predictions: Predictions = "probability"
    classes: Sequence[Label] = ()
    max_classes: int = MAX_CLASSES

    @property
    def headline(self) -> tuple[str, ...]:
        return ("macro_f1", "accuracy", "balanced_accuracy", "mcc", "log_loss")

    def suite(self) -> sm.Suite:
        scale = "probability" if self.predictions == "label" else self.predictions
        return sm.Multiclass(self.max_classes, predictions=scale)

    def values(self, **writing: Any) -> Values:
        widest = widest_first(self.max_classes)
        return ClassValues(classes=self.classes, widest_first=widest, **writing)

    @property
    def output(self) -> Output:
        return "classes"

    @property
    def panels(self) -> tuple[Panel, ...]:
        return ("confusion", "classes")

    def decisions(self, pred: Any) -> Array:
        return objects(list(map(top, pred)) if dict in set(map(type, pred)) else pred)

    @property
    def form(self) -> object:
        return "probability" if self.predictions == "label" else self.predictions

    def converted(self, pred: Array, earlier: Self) -> Array:
        if "score" in (self.form, earlier.form):
            return pred
        if self.form == "logit":
            return map_scores(logarithm, pred)
        return map_scores(lambda logits: softmax_rows(logits[None])[0], pred)

    def loss(self, true: Any, pred: Any) -> Array:
        wrong: Array = objects(true) != self.decisions(pred)
        return wrong.astype(np.float64)


def widest_first(max_classes: int) -> int:
    """A stream's first prediction must leave room for others, unless the user chose the limit."""
    return MAX_CLASSES * 3 // 4 if max_classes == MAX_CLASSES else max_classes
