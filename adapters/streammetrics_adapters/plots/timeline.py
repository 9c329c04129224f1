"""Figures over time, built up from lines, levels and marks."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from streammetrics.metrics.tables import span

from .. import text
from ..breakdown import UNDEFINED, Scored, Span
from .drawing import GREY, RED, Figure, Trace, axis, colour, escaped, faded, framed, line

_VALUE = "%{y:.4~g}"


class Timeline:
    """Times are seconds. Dates show in UTC or, with `local`, in the zone of whoever looks."""

    def __init__(self, *, local: bool = False) -> None:
        self._local = local
        self._traces: list[Trace] = []
        self._levels: list[dict[str, Any]] = []

    def measured(self, name: str, periods: Mapping[Span, Scored], key: str, index: int) -> None:
        """One key at the start of each period, inside the band of its intervals."""
        x = [start for start, _ in periods]
        y = [period.values.get(key, math.nan) for period in periods.values()]
        ends = [period.intervals.get(key, UNDEFINED) for period in periods.values()]
        samples = [text.counted(period.values["n"], "sample") for period in periods.values()]
        band = line(*_outline(x, ends), "", colour(index), width=0) | {
            "fill": "toself",
            "fillcolor": faded(colour(index), 0.14),
            "hoverinfo": "skip",
            "showlegend": False,
        }
        middle = line(x, y, name, colour(index)) | {
            "mode": "lines+markers",
            "marker": {"size": 5 if len(x) <= 30 else 2},
            "text": [f"{span(pair)}<br>{n}" for pair, n in zip(ends, samples, strict=True)],
            "hovertemplate": f"<b>{_VALUE}</b> %{{text}}<br>%{{x}}",
        }
        self._traces += [trace | {"legendgroup": str(index)} for trace in (band, middle)]

    def plain(
        self, name: str, points: Mapping[float, Any], shade: str, dash: str = "solid"
    ) -> None:
        trace = line(list(points), list(points.values()), name, shade, dash=dash, width=1.7)
        self._traces.append(trace | {"hovertemplate": f"<b>{_VALUE}</b><br>%{{x}}"})

    def mark(self, time: float, label: str, index: int) -> None:
        """An upright line, which says `label` when pointed at."""
        head = {"symbol": "triangle-down", "size": [0, 10], "color": colour(index), "opacity": 1}
        self._traces.append(
            line([time, time], [0, 0.97], "", faded(colour(index), 0.5), width=1)
            | {"yaxis": "y2", "mode": "lines+markers", "marker": head | {"line": {"width": 0}}}
            | {"hovertext": escaped(label), "hoverinfo": "text", "showlegend": False}
        )

    def level(self, height: float, label: str) -> None:
        """A limit, drawn across the whole width."""
        words = {"text": escaped(label), "font": {"color": RED}}
        self._levels.append(
            {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": height, "y1": height}
            | {"line": {"color": RED, "width": 1, "dash": "dash"}}
            | {"label": words | {"textposition": "start", "yanchor": "top", "padding": 4}}
        )

    def figure(self, *, from_zero: bool = False) -> Figure:
        traces, x = self._traces, axis("", showgrid=False)
        if all(text.is_date(t) for trace in traces for t in trace["x"] if t is not None):
            # plotly shows a number of milliseconds in local time, and a text as it stands.
            stamp = (lambda t: round(t * 1000)) if self._local else text.moment
            traces = [trace | {"x": [t and stamp(t) for t in trace["x"]]} for trace in traces]
            x = axis("" if self._local else "UTC", showgrid=False, type="date")
        marks = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
        y = axis("", rangemode="tozero" if from_zero else "normal")
        y |= {"zeroline": True, "zerolinecolor": faded(GREY, 0.6), "zerolinewidth": 1}
        return framed(
            traces, x, y, yaxis2=marks, shapes=self._levels, hoverlabel={"namelength": -1}
        )


def _outline(x: list[float], ends: list[Span]) -> tuple[list[Any], list[Any]]:
    """A closed shape around each unbroken run of intervals, with None between them."""
    points: list[tuple[float | None, float | None]] = []
    pairs = zip(x, ends, strict=True)
    for defined, group in itertools.groupby(pairs, lambda pair: math.isfinite(sum(pair[1]))):
        if defined:
            run = list(group)
            points += [(t, high) for t, (_, high) in run] + [(t, low) for t, (low, _) in run[::-1]]
            points.append((None, None))
    return [t for t, _ in points], [y for _, y in points]
