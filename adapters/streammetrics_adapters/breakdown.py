"""Any metric, however it is wrapped, as figures: of the whole, by group and by window."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

import streammetrics as sm

from . import text
from .tasks import task_of

Span = tuple[float, float]
UNDEFINED = (math.nan, math.nan)
Verdict = Literal["better", "worse", "unknown"]

_VERDICTS: dict[str | None, Verdict] = {"a": "worse", "b": "better", None: "unknown"}


class Measured(Protocol):
    """Values by key, with "n" among them, and their 95% intervals."""

    @property
    def values(self) -> Mapping[str, float]: ...

    @property
    def intervals(self) -> Mapping[str, Span]: ...


class Measurement(NamedTuple):
    values: dict[str, float]
    intervals: dict[str, Span]


class Contest(msgspec.Struct, frozen=True):
    """A challenger against the champion, on the samples that both predicted."""

    champion: str
    challenger: str
    key: str
    """The metric that `verdict` goes by."""
    verdict: Verdict
    n: int
    differences: Mapping[str, float]
    """The challenger's value minus the champion's, by key."""
    intervals: Mapping[str, Span]
    verdicts: Mapping[str, Verdict]


def readings(metric: sm.Metric, keys: Iterable[str] | None = None) -> dict[str, Any]:
    """A suite's members by key, or a single metric under the key that a suite would give it."""
    if isinstance(metric, sm.Suite):
        return {key: metric[key] for key in (metric.members if keys is None else keys)}
    if isinstance(metric, sm.ConfusionMatrix):
        return {}
    if isinstance(metric, sm.ErrorQuantile):
        [level] = metric.settings.values()
        return {"median_error" if level == 0.5 else f"p{100 * level:g}_error": metric}
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=ROC)", "_", type(metric).__name__).lower()
    average = metric.settings.get("average")
    return {f"{average}_{words}" if average else words: metric}


def measure(
    metric: sm.Metric, keys: Iterable[str] | None = None, *, intervals: int | None = None
) -> Measurement:
    """The figures of a plain metric; of a suite, for all keys or only for `keys`.

    Intervals cost more than values, so they can be limited to the first so many keys.
    """
    parts = readings(metric, keys)
    values = {"n": metric.n} | {key: part.get() for key, part in parts.items()}
    return Measurement(values, {key: parts[key].interval() for key in list(parts)[:intervals]})


def ideal(metric: sm.Metric, key: str) -> float:
    """The value that `key` should be near: either infinity, a bias of 0, or a band's promise."""
    if (higher_is_better := readings(metric)[key].higher_is_better) is not None:
        return math.inf if higher_is_better else -math.inf
    levels = metric.settings.get("quantiles") if key == "coverage" else None
    return float(max(levels) - min(levels)) if levels else 0.0


def shortfall(value: float, ideal: float) -> float:
    """A number that grows as `value` gets further from `ideal`."""
    return abs(value - ideal) if math.isfinite(ideal) else -value if ideal > 0 else value


def headline(metric: sm.Metric) -> list[str]:
    """The few keys to show where there is no room for all."""
    keys, task = list(readings(metric)), task_of(metric)
    return [key for key in task.headline if key in keys] if task else keys


def contest(champion: str, challenger: str, pair: Any, key: str | None = None) -> Contest:
    """What an `sm.Paired` suite or its window shows. `key` decides, by default the task's first."""
    plain = pair.snapshot()
    intervals, values = plain.interval(), plain.get()
    verdicts = {each: _VERDICTS[pair.winner(each)] for each in intervals}
    key = key or headline(plain.metric)[0]
    differences = {each: values[each] for each in intervals}
    return Contest(
        champion, challenger, key, verdicts[key], plain.n, differences, intervals, verdicts
    )


def confusion_of(metric: Any) -> Any:
    """The `sm.Confusion` of a plain metric, or None if it keeps none."""
    if (task := task_of(metric)) and "confusion" in task.panels:
        return metric.confusion()
    return metric.get() if isinstance(metric, sm.ConfusionMatrix) else None


def is_weighted(confusion: sm.Confusion, n: int) -> bool:
    """Whether the cells are sums of weights, and so do not add up to the number of samples."""
    return not math.isclose(sum(sum(row.values()) for row in confusion.values()), n)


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
    """Plain copies of a metric. The `whole` of a `Tumbling` is all the windows that it keeps.

    The outputs of a `PerOutput` count as groups, and its `whole` pools them.
    """

    def __init__(self, metric: sm.Metric) -> None:
        plain = layers(metric)[-1]
        self.whole: Any = (plain.metric if isinstance(plain, sm.PerOutput) else plain).empty()
        tumbling = [layer for layer in layers(metric) if isinstance(layer, sm.Tumbling)]
        self.zone = text.zone(tumbling[0].settings.get("timezone") if tumbling else None)
        """The time zone that the windows follow."""
        self.groups: dict[Hashable, sm.Metric] = {}
        self.alone: dict[str, sm.Metric] = {}
        """Of groups of several fields, a caller may put each field's own here: "site=north"."""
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
    elif isinstance(plain := metric.snapshot(), sm.PerOutput):
        yield from (((*keys, output), span, plain[output]) for output in plain.get())
    else:
        yield keys, span, plain


def _add(parts: dict[Any, sm.Metric], key: Hashable, cell: sm.Metric) -> None:
    if key in parts:
        parts[key].merge(cell)
    else:
        parts[key] = cell
