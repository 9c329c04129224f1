"""A model that predicts one number."""

from dataclasses import dataclass
from typing import Any

import streammetrics as sm
from streammetrics.lazy import Array, np

from ..decode import Values
from .task import Output, Task


@dataclass(frozen=True, kw_only=True)
class RegressionTask(Task):
    name = "regression"
    suite_type = sm.Regression
    loss_name = "mae"

    @property
    def headline(self) -> tuple[str, ...]:
        return ("mae", "rmse", "bias", "wape", "r2")

    @property
    def timelines(self) -> tuple[str, ...]:
        return ("mae", "bias")

    def suite(self) -> sm.Suite:
        return sm.Regression()

    def values(self, **writing: Any) -> Values:
        return Values(**writing)

    @property
    def output(self) -> Output:
        return "numbers"

    def loss(self, true: Any, pred: Any) -> Array:
        errors: Array = np.abs(np.asarray(true, np.float64) - np.asarray(pred, np.float64))
        return errors
