"""Figures over time, built up from lines, levels and marks."""

import itertools
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

from streammetrics.metrics.tables import span

from .. import text
from ..breakdown import UNDEFINED, Measured, Span
from .drawing import (
    RED,
    ZERO_LINE,
    Figure,
    Trace,
    axis,
    colour,
    escaped,
    faded,
    framed,
    line,
    message,
)

_VALUE = "%{y:.4~g}"
_YEAR = 365 * 86400


class Caveat(NamedTuple):
    """Why some periods are not to be read like the others, and the marker that sets them apart."""

    label: str
    symbol: str
    in_legend: bool = True


INCOMPLETE = Caveat("incomplete", "circle-open", in_legend=False)


class Timeline:
    """Times are seconds, and are shown in `zone` or, if that is None, in the reader's own.

    Unless `dated` says so, times are dates only if some are too large to be steps of training.
    """

    def __init__(self, zone: tzinfo | None = UTC, *, dated: bool = False) -> None:
        self._zone, self._dated = zone, dated
        self._traces: list[Trace] = []
        self._levels: list[dict[str, Any]] = []
        self._samples: dict[Span, float] = {}

    def measured(
        self,
        name: str,
        periods: Mapping[Span, Measured],
        key: str,
        index: int,
        caveats: Mapping[Span, Caveat] = {},
        *,
        band: bool = True,
        shade: str = "",
    ) -> None:
        """One key at the start of each period, inside the band of its intervals.

        The line breaks where there is no period. Periods with a caveat get hollow markers.
        """
        shade = shade or colour(index)
        if ends_thin(list(periods.values())):
            caveats = {list(periods)[-1]: INCOMPLETE, **caveats}
        self._samples |= {each: period.values["n"] for each, period in periods.items()}
        for caveat in dict.fromkeys([None, *caveats.values()]):
            spans = _with_gaps(each for each in periods if caveats.get(each) == caveat)
            x = [each and each[0] for each in spans]
            y = [each and periods[each].values.get(key, math.nan) for each in spans]
            ends = [periods[s].intervals.get(key, UNDEFINED) if s else UNDEFINED for s in spans]
            outline: Trace = line(*_outline(x, ends), "", shade, width=0) | {
                "fill": "toself",
                "fillcolor": faded(shade, 0.07 if caveat else 0.14),
                "hoverinfo": "skip",
                "showlegend": False,
            }
            middle: Trace = line(x, y, name, shade, width=2 if band else 1.5) | {
                "mode": "lines+markers",
                "marker": {"size": _marker_sizes(y, 5 if band and len(periods) <= 30 else 2)},
                "text": [each and self._description(each, periods[each], key) for each in spans],
                "hovertemplate": f"<b>{_VALUE}</b> %{{text}} %{{x}}",
            }
            if band and (alone := _error_bars(y, ends)):
                middle["error_y"] = alone | {"color": faded(shade, 0.4), "width": 0}
            if caveat:
                middle["line"] |= {"dash": "dot", "width": 1}
                middle["marker"] = {"size": 7, "symbol": caveat.symbol}
                middle |= {"name": caveat.label, "showlegend": band and caveat.in_legend}
            traces = [outline, middle] if band else [middle]
            self._traces += [trace | {"legendgroup": f"{index} {name}"} for trace in traces]

    def plain(
        self, name: str, points: Mapping[float, Any], shade: str, dash: str = "solid"
    ) -> None:
        """A line through values that were read at intervals. It breaks where readings stopped."""
        times = list(points)
        steps = [b - a for a, b in itertools.pairwise(times)]
        x: list[float | None] = [*times[:1]]
        for i, step in enumerate(steps):
            # Older readings are thinned out, so a step is judged beside its neighbours.
            usual = statistics.median_low(steps[max(i - 5, 0) : i + 6])
            x += [None, times[i + 1]] if step > 5 * usual else [times[i + 1]]
        y = [None if time is None else points[time] for time in x]
        sizes = _marker_sizes(y, 0)
        self._traces.append(
            line(x, y, name, shade, dash=dash, width=1.7)
            | ({"mode": "lines+markers", "marker": {"size": sizes}} if sizes else {})
            | {"hovertemplate": f"<b>{_VALUE}</b><br>%{{x}}"}
        )

    def mark(self, time: float, label: str, index: int) -> None:
        """An upright line, which says `label` when pointed at."""
        head = {"symbol": "triangle-down", "size": [0, 10], "color": colour(index), "opacity": 1}
        self._traces.append(
            line([time, time], [0, 0.97], "", faded(colour(index), 0.5), width=1)
            | {"yaxis": "y2", "mode": "lines+markers", "marker": head | {"line": {"width": 0}}}
            | {"hovertext": escaped(label), "hoverinfo": "text", "showlegend": False}
        )

    def level(self, height: float, label: str, shade: str = RED) -> None:
        """A limit, drawn across the whole width."""
        words = {"text": escaped(label), "font": {"color": shade}}
        self._levels.append(
            {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": height, "y1": height}
            | {"line": {"color": shade, "width": 1, "dash": "dash"}}
            | {"label": words | {"textposition": "start", "yanchor": "top", "padding": 4}}
        )

    def figure(self, *, from_zero: bool = False, between: Span | None = None) -> Figure:
        """The time axis runs `between` two times, or else over all that is drawn but strays."""
        points = (pair for t in self._traces for pair in zip(t["x"], t["y"], strict=True))
        times = [x for x, y in points if x is not None and _defined(y)]
        if not times:
            return message("There is no value to draw for this time.")
        kept = without_strays(self._samples)
        strays = len(self._samples) - len(kept)
        titles = [f"{text.counted(strays, 'distant period')} out of view"] if strays else []
        near = [t for t in times if kept[0][0] <= t <= kept[-1][1]] if strays else []
        ends = between or _axis_range(kept, near or times)
        traces, x = self._traces, axis("", showgrid=False, range=list(ends))
        if self._dated or any(map(text.is_date, times)):
            traces = [trace | {"x": list(map(self._stamp, trace["x"]))} for trace in traces]
            x |= {"type": "date", "range": list(map(self._stamp, ends))}
            titles = [str(self._zone), *titles] if self._zone else titles
        x["title"]["text"] = "; ".join(titles)
        marks = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
        y = axis("", rangemode="tozero" if from_zero else "normal", fixedrange=True, **ZERO_LINE)
        return framed(
            traces, x, y, yaxis2=marks, shapes=self._levels, hoverlabel={"namelength": -1}
        )

    def _stamp(self, time: float | None) -> float | str | None:
        """Plotly shows a number of milliseconds in the reader's zone, and a text as it stands."""
        if time is None:
            return None
        return text.moment(time, self._zone) if self._zone else round(time * 1000)

    def _description(self, when: Span, period: Measured, key: str) -> str:
        """What pointing at a period says of it, before its start."""
        start, end = when
        length = text.duration(end - start) if self._dated or text.is_date(end) else end - start
        samples = text.counted(period.values["n"], "sample")
        return f"{span(period.intervals.get(key, UNDEFINED))}<br>{samples} in the {length} from"


def ends_thin(periods: Sequence[Measured]) -> bool:
    """Whether the last period holds less than half as many samples as is usual."""
    counts = [period.values["n"] for period in periods[-10:]]
    return len(counts) > 1 and counts[-1] < statistics.median(counts[:-1]) / 2


def without_strays(samples: Mapping[Span, float]) -> list[Span]:
    """The periods in order, without those that a wrong clock has put far from all others.

    They hold a twentieth of the samples at most, and lie over a year from the rest, and twenty
    times as far as the rest is long.
    """
    spans = sorted(samples)
    if len(spans) < 2:
        return spans
    gap, cut = max((b[0] - a[1], i) for i, (a, b) in enumerate(itertools.pairwise(spans), 1))
    few, many = sorted([spans[:cut], spans[cut:]], key=lambda side: sum(samples[s] for s in side))
    rest = {each: samples[each] for each in many}
    distant = gap > max(20 * _length(many), _YEAR)
    light = 20 * sum(samples[each] for each in few) <= sum(samples.values())
    return without_strays(rest) if distant and light else spans


def _length(spans: Sequence[Span]) -> float:
    return spans[-1][1] - spans[0][0]


def _axis_range(spans: Sequence[Span], times: Sequence[float]) -> Span:
    """All times with a margin. Around a single point, the axis shows whole seconds or more."""
    first, last = min(times), max(times)
    margin = (last - first) / 30 or 3 * (_length(spans[:1]) if spans else 10)
    return first - margin, last + margin


def _with_gaps(spans: Iterable[Span]) -> list[Span | None]:
    result: list[Span | None] = []
    end = math.inf
    for each in spans:
        apart = each[0] - end > (each[1] - each[0]) / 100
        result += [None, each] if apart else [each]
        end = each[1]
    return result


def _defined(value: Any) -> bool:
    return value is not None and math.isfinite(value)


def _alone(y: Sequence[Any]) -> list[bool]:
    """Which values have no neighbour, so that no line or band shows them."""
    defined = [False, *map(_defined, y), False]
    return [defined[i + 1] and not (defined[i] or defined[i + 2]) for i in range(len(y))]


def _marker_sizes(y: Sequence[Any], usual: int) -> int | list[int]:
    alone = _alone(y)
    return [6 if each else usual for each in alone] if any(alone) else usual


def _error_bars(y: Sequence[Any], ends: Sequence[Span]) -> dict[str, Any]:
    """The intervals of the values that stand alone."""
    shown = [alone and _defined(sum(pair)) for alone, pair in zip(_alone(y), ends, strict=True)]
    if not any(shown):
        return {}
    rows = list(zip(shown, y, ends, strict=True))
    return {
        "array": [high - value if bar else None for bar, value, (_, high) in rows],
        "arrayminus": [value - low if bar else None for bar, value, (low, _) in rows],
    }


def _outline(x: list[Any], ends: list[Span]) -> tuple[list[Any], list[Any]]:
    """A closed shape around each unbroken run of intervals, with None between them."""
    points: list[tuple[float | None, float | None]] = []
    pairs = zip(x, ends, strict=True)
    for defined, group in itertools.groupby(pairs, lambda pair: math.isfinite(sum(pair[1]))):
        if defined:
            run = list(group)
            points += [(t, high) for t, (_, high) in run] + [(t, low) for t, (low, _) in run[::-1]]
            points.append((None, None))
    return [t for t, _ in points], [y for _, y in points]
