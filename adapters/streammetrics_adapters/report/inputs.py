"""The panels that need no labels: how the predictions and the features have drifted."""

import math
from collections.abc import Iterator, Mapping, Sequence

from .. import text
from ..monitor.status import View
from ..plots.drawing import colour
from ..plots.timeline import Timeline
from . import tables
from .cards import feature_of
from .content import Chart, Listing, Panel
from .history import HistoryCharts


def features(view: View, charts: HistoryCharts, query: Mapping[str, str]) -> Iterator[Panel]:
    """Every feature now, and one over time: the chosen one, or else the first of the table."""
    readings = view.alerting.features
    if not readings:
        return
    alerts = {feature_of(a.key): a for a in reversed(view.alerting.alerts) if a.state != "ok"}
    names = sorted(readings, key=lambda name: (name not in alerts, -(readings[name].drift or 0)))
    rows = [
        [
            tables.words(name, link={"feature": name}),
            tables.number(_or_nan(readings[name].drift)),
            tables.share(_or_nan(readings[name].missing)),
        ]
        for name in names
    ]
    listing = Listing("Features", _drift_note(view), 2, ["Feature", "Drift", "Missing"], rows)
    listing.order = "Most drifted first."
    if alerts.keys() & names:  # one group's alert may fire while the whole stream looks well
        listing.columns.append("Alert")
        listing.order = "Alerts first, then by drift."
        for name, row in zip(names, rows, strict=True):
            alert = alerts.get(name)
            row.append(tables.words(alert.group or "", alert.state) if alert else tables.words(""))
    yield listing

    wanted = [query.get("feature"), feature_of(query.get("metric", "")), names[0]]
    name = next(each for each in wanted if each in readings)
    trail = {point.time: point.features.get(name) for point in charts.trail(view)}
    timeline = Timeline(None, dated=True)
    timeline.plain("drift", {t: r and r.drift for t, r in trail.items()}, colour(0))
    timeline.plain("share missing", {t: r and r.missing for t, r in trail.items()}, colour(1))
    note = "Click a feature to see it here."
    chart = charts.chart(
        "Feature over time", [note], 2, timeline, f"drift({name})", f"missing({name})"
    )
    chart.scope, chart.anchor = text.name(name, 64), "feature"
    yield chart


def predictions(view: View, rivals: Sequence[View], charts: HistoryCharts) -> Iterator[Chart]:
    """The drift of each rival's predictions, and the chosen monitor's share of positives."""
    if any(point.drift is not None for point in view.alerting.trail):
        timeline = Timeline(None, dated=True)
        for i, rival in enumerate(rivals):
            timeline.plain(rival.name, {p.time: p.drift for p in charts.trail(rival)}, colour(i))
        yield charts.chart("Drift of the predictions", [_drift_note(view)], 3, timeline, "drift")
    if any(point.positive_share is not None for point in view.alerting.trail):
        timeline = Timeline(None, dated=True)
        for i, rival in enumerate(rivals):
            shares = {point.time: point.positive_share for point in charts.trail(rival)}
            timeline.plain(rival.name, shares, colour(i))
        note = "The share of predictions at or above the threshold."
        yield charts.chart("Predicted positive", [note], 3, timeline, "positive_share")


def _drift_note(view: View) -> str:
    reference = view.alerting.reference.text.rstrip(".") or "the reference"
    return f"Drift runs from 0 to 1, and is measured from {text.printable(reference)}."


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value
