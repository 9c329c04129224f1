"""The reader of regression samples."""

from __future__ import annotations

from math import inf
from typing import Any

import cython

from streammetrics.samples.columns import extremes, is_numeric, truths_and_predictions
from streammetrics.samples.reader import Reader, refuse
from streammetrics.samples.sample import Batch, Sample

if not cython.compiled:
    from math import fabs

# Below these sizes no sum can overflow, however long the stream. So a sample is judged by itself,
# and no later merge or window can overflow either.
MAX_SQUARED = 1e140
MAX_SUMMED = 1e280


class Numbers(Reader):
    """Regression samples: two finite numbers above `low`, of size up to `high`."""

    def __init__(self, low: float = -inf, high: float = MAX_SQUARED) -> None:
        self.low, self.high, self.columnar = low, high, True

    def read(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        sample.y = self.value(y_true, "y_true")
        sample.p = self.value(y_pred, "y_pred")
        if sample.w > 1 and sample.w * max(fabs(sample.y), fabs(sample.p)) > self.high:
            problem = "is so large for these values that a sum could overflow"
            refuse("weight", sample.w, "out_of_range", problem)

    def truth(self, sample: Sample, y_true: Any) -> None:
        sample.y = self.value(y_true, "y_true")

    def prediction(self, sample: Sample, y_pred: Any) -> None:
        sample.p = self.value(y_pred, "y_pred")

    def columns(self, y_true: Any, y_pred: Any) -> tuple[Any, Any, tuple[int, ...]]:
        return truths_and_predictions(y_true, y_pred)

    def value(self, value: Any, name: str) -> float:
        number: float = value if type(value) is float else self.number(value, name)
        if not (fabs(number) <= self.high and number > self.low):
            self.refuse_size(value, name)
        return number

    def refuse_size(self, value: Any, name: str) -> None:
        if fabs(self.number(value, name)) > self.high:
            refuse(
                name, value, "out_of_range", f"is beyond ±{self.high}, where a sum could overflow"
            )
        problem = f"is at or below {self.low:g}, where log(1 + x) is undefined"
        refuse(name, value, "out_of_range", problem)

    def read_many(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        if not (is_numeric(y_true) and is_numeric(y_pred)):
            return None
        sample: Sample = Sample()
        sample.w = extremes(w)[1]
        for y, p in zip(extremes(y_true), extremes(y_pred), strict=True):
            self.read(sample, y, p)
        return Batch(len(y_true), y_true, y_pred, w)
