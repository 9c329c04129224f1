"""What the rest of the program may ask about a task."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, Self

import streammetrics as sm
from streammetrics.lazy import Array, np

from ..decode import Label, Values
from ..decode.binary import Predictions
from ..decode.probing import probe
from ..decode.samples import objects

Output = Literal["scores", "classes", "numbers", "vectors"]
Panel = Literal["curves", "calibration", "confusion", "classes", "quantiles", "labels"]


@dataclass(frozen=True, kw_only=True)
class Task:
    """One kind of prediction problem. A subclass's fields are the options that go with it."""

    name: ClassVar[str]
    suite_type: ClassVar[type[sm.Suite]]
    loss_name: ClassVar[str]
    """What the mean of `loss` is called."""

    @classmethod
    def options(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @property
    def headline(self) -> tuple[str, ...]:
        """The keys to show where there is no room for all. The first ranks groups and models."""
        raise NotImplementedError

    @property
    def timelines(self) -> tuple[str, ...]:
        """The keys that are charted over time, until the user chooses others."""
        return self.headline[:1]

    def suite(self) -> sm.Suite:
        raise NotImplementedError

    def values(self, **writing: Any) -> Values:
        """The readers of truths and predictions. `writing` is how numbers and times are written."""
        raise NotImplementedError

    def values_in_code(self, metric: sm.Metric) -> Values:
        """The readers for a suite that a program made, however it is wrapped."""
        return probe(metric)

    @property
    def output(self) -> Output:
        """What the model gives: a score, a class, a number, or a value for each of many labels."""
        raise NotImplementedError

    @property
    def panels(self) -> tuple[Panel, ...]:
        """The charts and tables that a report has, besides those of every task."""
        return ()

    def decisions(self, pred: Any) -> Array:
        """One plain value for each prediction, such as its top class. Drift is measured on it."""
        return np.asarray(pred, np.float64)

    @property
    def form(self) -> object:
        """The options that say what a prediction's values mean."""
        return None

    def converted(self, pred: Array, earlier: Self) -> Array:
        """Predictions that were read in an `earlier` form, as they would be written in today's."""
        return pred

    @property
    def has_loss(self) -> bool:
        """False for scores without a threshold, of which none is wrong. `loss` is then all 0."""
        return True

    def loss(self, true: Any, pred: Any) -> Array:
        """Each sample's loss, as floats. It is 0 where the prediction is right.

        The columns are lists or arrays of values as they were read, with none missing.
        """
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class ThresholdTask(Task):
    """A task whose scores become decisions at a threshold."""

    predictions: Predictions = "probability"
    threshold: float | None = None
    """For logits it is a probability. Only raw scores may be without one."""

    def __post_init__(self) -> None:
        if self.threshold is None and self.predictions != "score":
            object.__setattr__(self, "threshold", 0.5)

    @property
    def has_loss(self) -> bool:
        return self.threshold is not None

    @property
    def cut(self) -> float:
        """The threshold on the scale of the predictions as they are written."""
        if self.threshold is None:
            return math.inf
        if self.predictions == "logit":
            with np.errstate(divide="ignore"):
                return float(np.log(self.threshold) - np.log1p(-self.threshold))
        return 0.5 if self.predictions == "label" else self.threshold

    @property
    def form(self) -> object:
        return self.predictions

    def _rescaled(self, values: Array, earlier: Self) -> Array:
        """A label is 1 or 0 here. Raw scores have no known scale, so they stay as they are."""
        if self.predictions == "label" and earlier.has_loss:
            return np.asarray(values >= earlier.cut, np.float64)
        if "score" in (self.predictions, earlier.predictions):
            return values
        if earlier.predictions == "logit":
            return sigmoid(values)
        return logarithm(values) - logarithm(1 - values) if self.predictions == "logit" else values


def sigmoid(logits: Array) -> Array:
    probabilities: Array = np.exp(-np.logaddexp(0, -logits))
    return probabilities


def logarithm(probabilities: Array) -> Array:
    """It is finite even for 0."""
    logarithms: Array = np.log(np.maximum(probabilities, 1e-300))
    return logarithms


def map_scores(function: Callable[[Array], Array], pred: Array) -> Array:
    """Apply a function to the scores of each prediction that is a mapping."""

    def mapped(row: dict[Label, float]) -> dict[Label, float]:
        return dict(zip(row, function(np.array(list(row.values()), float)).tolist(), strict=True))

    return objects([mapped(row) if row and isinstance(row, dict) else row for row in pred.tolist()])


def top(prediction: Label | dict[Label, float]) -> Label:
    if isinstance(prediction, dict):
        return max(prediction, key=prediction.__getitem__)
    return prediction
