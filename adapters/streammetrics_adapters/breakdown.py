"""Any metric, however it is wrapped, as figures: of the whole, by group and by window."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import streammetrics as sm

Span = tuple[float, float]
UNDEFINED = (math.nan, math.nan)

# By a key that only one task has. The first decides which groups are worst.
_HEADLINES = {
    "f1": ("f1", "precision", "recall", "accuracy", "roc_auc", "log_loss"),
    "macro_f1": ("macro_f1", "accuracy", "balanced_accuracy", "mcc", "log_loss"),
    "mae": ("mae", "rmse", "bias", "wape", "r2"),
}


class Scored(Protocol):
    """Values by key, with "n" among them, and their 95% intervals."""

    @property
    def values(self) -> Mapping[str, float]: ...

    @property
    def intervals(self) -> Mapping[str, Span]: ...


class Scores(NamedTuple):
    values: dict[str, float]
    intervals: dict[str, Span]


def readings(metric: sm.Metric, keys: Iterable[str] | None = None) -> dict[str, Any]:
    """A suite's members by key, or a single metric under the key that a suite would give it."""
    if isinstance(metric, sm.Suite):
        return {key: metric[key] for key in (metric.members if keys is None else keys)}
    if isinstance(metric, sm.ConfusionMatrix):
        return {}
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=ROC)", "_", type(metric).__name__).lower()
    average = metric.settings.get("average")
    return {f"{average}_{words}" if average else words: metric}


def scores(
    metric: sm.Metric, keys: Iterable[str] | None = None, *, intervals: int | None = None
) -> Scores:
    """The figures of a plain metric; of a suite, for all keys or only for `keys`.

    Intervals cost more than values, so they can be limited to the first so many keys.
    """
    parts = readings(metric, keys)
    values = {"n": metric.n} | {key: part.get() for key, part in parts.items()}
    return Scores(values, {key: parts[key].interval() for key in list(parts)[:intervals]})


def headline(metric: sm.Metric) -> list[str]:
    """The few keys to show where there is no room for all."""
    keys = list(readings(metric))
    chosen: Sequence[str] = next((_HEADLINES[key] for key in _HEADLINES if key in keys), keys)
    return [key for key in chosen if key in keys]


def confusion_of(metric: sm.Metric) -> sm.Confusion | None:
    if isinstance(metric, sm.Binary | sm.Multiclass):
        return metric.confusion()
    return metric.get() if isinstance(metric, sm.ConfusionMatrix) else None


def layers(metric: sm.Metric) -> list[sm.Metric]:
    """`metric` and those that it wraps, ending with the plain one."""
    return [metric, *layers(metric.metric)] if isinstance(metric, sm.Wrapper) else [metric]


def groups_of(metric: Any) -> dict[Hashable, sm.Metric]:
    """The groups of a `GroupBy`, or of a window over one."""
    if isinstance(metric, sm.GroupBy):
        return dict(metric.items())
    grouped = any(isinstance(layer, sm.GroupBy) for layer in layers(metric))
    return {key: metric[key] for key in metric.get()} if grouped else {}


class Breakdown:
    """Plain copies of a metric. The `whole` of a `Tumbling` is all the windows that it keeps."""

    def __init__(self, metric: sm.Metric) -> None:
        self.whole: Any = layers(metric)[-1].empty()
        self.groups: dict[Hashable, sm.Metric] = {}
        self.windows: dict[Span, sm.Metric] = {}
        for keys, span, cell in _cells(metric, (), None):
            self.whole.merge(cell)
            if span is not None:
                _add(self.windows, span, cell.copy())
            if keys:
                _add(self.groups, keys[0] if len(keys) == 1 else keys, cell)
        self.windows = dict(sorted(self.windows.items()))


def _cells(
    metric: sm.Metric, keys: tuple[Hashable, ...], span: Span | None
) -> Iterator[tuple[tuple[Hashable, ...], Span | None, sm.Metric]]:
    if isinstance(metric, sm.Tumbling):
        for start, end, window in metric.windows():
            yield from _cells(window, keys, (start, end))
    elif groups := groups_of(metric):
        for key, group in groups.items():
            yield from _cells(group, (*keys, key), span)
    else:
        yield keys, span, metric.snapshot()


def _add(parts: dict[Any, sm.Metric], key: Hashable, cell: sm.Metric) -> None:
    if key in parts:
        parts[key].merge(cell)
    else:
        parts[key] = cell
