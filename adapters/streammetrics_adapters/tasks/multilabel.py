"""A model that gives a sample any number of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import streammetrics as sm
from streammetrics.lazy import Array, np

from ..decode import Label, Values
from ..decode.multilabel import MultilabelValues
from .multiclass import MAX_CLASSES, widest_first
from .task import Output, Panel, ThresholdTask, map_scores


@dataclass(frozen=True, kw_only=True)
class MultilabelTask(ThresholdTask):
    name = "multilabel"
    suite_type = sm.Multilabel
    loss_name = "wrong labels"

    classes: Sequence[Label] = ()
    max_classes: int = MAX_CLASSES

    @property
    def headline(self) -> tuple[str, ...]:
        if not self.has_loss:
            return ("macro_roc_auc", "macro_average_precision")
        return ("micro_f1", "macro_f1", "hamming_loss", "exact_match", "macro_average_precision")

    def suite(self) -> sm.Suite:
        return sm.Multilabel(self.threshold, self.predictions, max_classes=self.max_classes)

    def values(self, **writing: Any) -> Values:
        return MultilabelValues(
            predictions=self.predictions,
            classes=self.classes,
            widest_first=widest_first(self.max_classes),
            **writing,
        )

    def values_in_code(self, metric: sm.Metric) -> Values:
        suite: Any = metric.snapshot()
        return self.values(known=list(suite.per_class()), in_code=True)

    @property
    def output(self) -> Output:
        return "vectors"

    @property
    def panels(self) -> tuple[Panel, ...]:
        return ("labels",)

    def decisions(self, pred: Any) -> Array:
        """The number of labels that each prediction gives."""
        return np.fromiter(map(len, self._chosen(pred)), np.float64, len(pred))

    def converted(self, pred: Array, earlier: Self) -> Array:
        return map_scores(lambda scores: self._rescaled(scores, earlier), pred)

    def loss(self, true: Any, pred: Any) -> Array:
        """The number of labels that are missed or wrongly given."""
        if not self.has_loss:
            return np.zeros(len(pred))
        truths = ({label for label, flag in truth.items() if flag} for truth in true)
        wrong = (len(a ^ b) for a, b in zip(truths, self._chosen(pred), strict=True))
        return np.fromiter(wrong, np.float64, len(pred))

    def _chosen(self, pred: Any) -> list[set[Label]]:
        cut = self.cut
        return [{label for label, score in row.items() if score >= cut} for row in pred]
