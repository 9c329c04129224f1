"""Keeping predictions that have no labels."""

from datetime import timedelta
from numbers import Integral
from typing import Any

from streammetrics.lazy import np
from streammetrics.metrics.metric import Metric
from streammetrics.windows.recent import Rolling, Sliding

Span = int | str | timedelta | None
"""The last so many predictions, a length of time such as "15m", or all."""


def over(metric: Metric, window: Span) -> Any:
    if window is None:
        return metric
    if isinstance(window, Integral):
        return Rolling(metric, size=int(window))
    return Sliding(metric, period=window)


def stamp(t: Any) -> dict[str, Any]:
    """A time as a keyword, which only windows take."""
    return {} if t is None else {"t": t}


def negatives(y_pred: Any) -> Any:
    """A column to stand in for the truth, since a histogram keeps scores by their label."""
    return np.zeros(len(y_pred))
