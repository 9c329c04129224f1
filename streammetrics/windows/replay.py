"""Rebuilding a metric from samples that were kept, for a caller that knows their order."""

from typing import Any

from streammetrics.metrics.metric import Metric
from streammetrics.samples.feeding import Columns
from streammetrics.samples.stamps import Stamps
from streammetrics.windows.wrapper import stamps_of


def replay(
    metric: Metric, y_true: Any, y_pred: Any, w: Any, t: Any, key: Any, *, clocked: bool
) -> None:
    """As `update_valid`. If `clocked`, each `t` is when the sample was first given without one."""
    stamps = stamps_of(metric).around(Stamps())
    stamps.replayed = clocked
    metric._feed(Columns(y_true, y_pred, w, t if stamps.timed else None, key), True, stamps)


def append(metric: Metric, later: Metric) -> None:
    """As `merge` of a like metric whose samples came next, which suits `Rolling` too."""
    with metric._guard:
        metric._reader.admit(later._reader, later._state)
        metric._state.merge(later._state)


def overwrite(metric: Metric, other: Metric) -> None:
    """Give `metric` the samples of a like metric in place of its own. No thread sees it empty."""
    with metric._guard:
        metric._state.clear()
        metric._reader.admit(other._reader, other._state)
        metric._state.merge(other._state)
