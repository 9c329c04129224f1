"""What the rest of the program may ask about a task."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal

import streammetrics as sm
from streammetrics.lazy import Array, np

from ..decode import Label, Values

Output = Literal["scores", "classes", "numbers", "vectors"]
Panel = Literal["curves", "calibration", "confusion", "classes", "quantiles", "labels"]


@dataclass(frozen=True, kw_only=True)
class Task:
    """One kind of prediction problem. A subclass's fields are the options that go with it."""

    name: ClassVar[str]
    suite_type: ClassVar[type[sm.Suite]]
    headline: ClassVar[tuple[str, ...]]
    """The keys to show where there is no room for all. The first ranks groups and models."""
    timelines: ClassVar[tuple[str, ...]]
    """The keys that are charted over time, until the user chooses others."""
    loss_name: ClassVar[str]
    """What the mean of `loss` is called."""

    @classmethod
    def options(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    def suite(self) -> sm.Suite:
        raise NotImplementedError

    def values(self, **writing: Any) -> Values:
        """The readers of truths and predictions. `writing` is how numbers and times are written."""
        raise NotImplementedError

    @property
    def output(self) -> Output:
        """What `decisions` gives: a binary model's scores, classes, or numbers."""
        raise NotImplementedError

    @property
    def panels(self) -> tuple[Panel, ...]:
        """The charts and tables that a report has, besides those of every task."""
        return ()

    def decisions(self, pred: Any) -> Array:
        """One plain value for each prediction, such as its top class. Drift is measured on it."""
        return np.asarray(pred, np.float64)

    def loss(self, true: Any, pred: Any) -> Array:
        """Each sample's loss, as floats. It is 0 where the prediction is right.

        The columns are lists or arrays of values as they were read, with none missing.
        """
        raise NotImplementedError


def as_objects(column: Sequence[Any]) -> Array:
    return np.fromiter(column, object, len(column))


def top(prediction: Label | dict[Label, float]) -> Label:
    if isinstance(prediction, dict):
        return max(prediction, key=prediction.__getitem__)
    return prediction
