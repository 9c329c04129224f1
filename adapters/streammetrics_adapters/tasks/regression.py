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
    headline = ("mae", "rmse", "bias", "wape", "r2")
    timelines = ("mae", "bias")
    loss_name = "mae"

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
