"""A suite in which some keys are undefined, although its samples give them values."""

import functools
import math
from typing import Any, TypeVar

import streammetrics as sm

M = TypeVar("M", bound=sm.Metric)


def blanked(suite: M, keys: frozenset[str]) -> M:
    """A copy of `suite`, still of its class, in which the keys in its `undefined` are NaN."""
    copy: Any = suite.copy()
    copy.undefined = keys & frozenset(copy.empty().get())
    if not isinstance(copy, _Blanked):
        copy.__class__ = _blanked_class(copy.__class__)
    return copy  # type: ignore[no-any-return]


class _Blanked:
    """Mixed into a suite's class, it makes the keys in `undefined` NaN."""

    undefined: frozenset[str]

    def get(self) -> Any:
        return super().get() | dict.fromkeys(self.undefined, math.nan)  # type: ignore[misc]

    def interval(self, level: float = 0.95) -> Any:
        intervals = super().interval(level)  # type: ignore[misc]
        return intervals | dict.fromkeys(self.undefined, (math.nan, math.nan))

    def __getitem__(self, key: str) -> Any:
        reading = super().__getitem__(key)  # type: ignore[misc]
        return _UndefinedReading(reading) if key in self.undefined else reading


class _UndefinedReading:
    def __init__(self, reading: Any) -> None:
        self.key, self.n = reading.key, reading.n
        self.higher_is_better = reading.higher_is_better

    def get(self) -> float:
        return math.nan

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        return math.nan, math.nan


@functools.cache
def _blanked_class(suite: type) -> type:
    return type(suite.__name__, (_Blanked, suite), {})
