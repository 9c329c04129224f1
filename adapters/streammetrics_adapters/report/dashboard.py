"""The live page: every monitor's card, and the details of the one that is chosen."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import streammetrics as sm
from streammetrics.metrics.tables import figure

from .. import text
from ..breakdown import headline
from ..monitor import api
from ..monitor.status import Period, Watched
from ..plots.drawing import COLOURS, RED, colour
from ..plots.timeline import Timeline
from . import cards, panels, tables
from .content import Chart, Control, Facts, Feed, Listing, Notice, Page, Panel

RANGES = {"10m": "10 minutes", "1h": "Hour", "6h": "6 hours", "1d": "Day", "7d": "Week"}
RANGES |= {"30d": "30 days", "365d": "Year", "36500d": "Everything"}
# Each is a multiple of the steps that history is stored at, so that periods merge whole.
STEPS = "1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 6h 12h 1d 2d 5d 10d 30d".split()  # noqa: SIM905
GROUPS_LISTED = 200
GROUP_COLUMNS = 4


class Dashboard:
    """The page for the choices in a query. One that is absent or unknown gets its default."""

    def __init__(self, monitors: Sequence[Watched], query: Mapping[str, str]) -> None:
        self._monitors, self._query = monitors, query
        self._views = {monitor.name: monitor.view() for monitor in monitors}
        self._controls: list[Control] = []

        firing = [name for name, view in self._views.items() if api.state(view) == "firing"]
        name = self._choose("Monitor", {name: name for name in self._views}, *firing[:1])
        self._monitor = next(monitor for monitor in monitors if monitor.name == name)
        self._view, settings = self._views[name], self._monitor.settings
        self._whose = name if len(monitors) > 1 else ""
        self._rivals = _rivals(monitors, self._monitor)
        self._rules = [condition.rule for condition in settings.conditions()]

        suite = self._view.window
        ruled = [rule.key for rule in self._rules if rule.key in suite.members]
        keys = {key: text.heading(key) for key in suite.members}
        self._key = self._choose("Metric", keys, [*ruled, *headline(suite)][0])

        self._columns = list(dict.fromkeys([self._key, *headline(suite)]))[:GROUP_COLUMNS]
        self._groups = {group.name: group for group in self._monitor.groups(self._columns)}
        listed = self._groups if len(self._groups) <= GROUPS_LISTED else [query.get("group", "")]
        names = {name: text.name(name, 40) for name in sorted(listed) if name in self._groups}
        self._group = self._choose("Group", {"": "All"} | names) or None

        scopes = {"window": cards.window(settings).capitalize()}
        scopes |= {} if self._group else {"total": "All time"}
        self._total = self._choose("Samples", scopes) == "total"

        wanted = 86400 if settings.window_size else 12 * sm.seconds(settings.window)
        self._extent = self._monitor.extent()
        if self._extent and settings.label_topic:  # long enough to reach the estimate of today
            wanted = max(wanted, 2 * (self._view.time - self._extent[1]))
        fitting = next((key for key in RANGES if sm.seconds(key) >= wanted), "36500d")
        self._range = sm.seconds(self._choose("History", RANGES, fitting))

    def page(self) -> Page:
        every = [cards.card(self._views[m.name], m.settings) for m in self._monitors]
        scored = self._view.total.n > 0
        shown = [*self._timelines(), *self._group_table(), *self._details()] if scored else []
        controls = [c for c in self._controls if scored or c.name == "monitor"]
        return Page("", every, [*shown, *self._stream()], controls)

    def _choose(self, title: str, options: Mapping[str, str], default: str | None = None) -> str:
        name = title.lower()
        value = self._query.get(name)
        if value is None or value not in options:
            value = next(iter(options)) if default is None else default
        if len(options) > 1:
            self._controls.append(Control(title, name, list(options.items()), value))
        return value

    def _timelines(self) -> Iterator[Panel]:
        if (extent := self._extent) is None:
            return
        # Back from the newest scored prediction, which is long ago where labels are slow.
        since, until = max(extent[0], extent[1] - self._range), extent[1] + self._range
        samples = self._view.total.n / (len(self._groups) if self._group else 1)
        shortest = (extent[1] - since) / min(max(samples / 200, 12), 60)
        step = next((s for s in map(sm.seconds, STEPS) if s >= shortest), sm.seconds(STEPS[-1]))
        first = self._key
        second = "mae" if first == "bias" else "bias"
        keys = [first, second] if self._monitor.settings.task == "regression" else [first]
        for key in keys:
            yield self._timeline(key, since, until, step, 3 if len(keys) > 1 or self._groups else 6)

    def _timeline(self, key: str, since: float, until: float, step: float, width: int) -> Chart:
        """Only the chosen monitor gets more than a line, or the chart could not be read."""
        timeline, notes = Timeline(local=True), ["The band is the 95% interval."]
        for i, monitor in enumerate(self._rivals):
            history = monitor.history(self._group, since=since, step=step)
            if monitor is self._monitor:
                timeline.measured(monitor.name, {(p.start, p.end): p for p in history}, key, i)
            else:
                timeline.plain(monitor.name, _points(history, key), colour(i))
        if not self._group:  # these are of the whole stream
            alerting, index = self._view.alerting, self._rivals.index(self._monitor)
            trail = {
                p.time: p.estimate.get(key) for p in alerting.trail if since <= p.time <= until
            }
            if any(value is not None for value in trail.values()):
                timeline.plain("estimate", trail, colour(index), dash="dot")
                notes.append("The estimate is from scores alone.")
            if changes := [change for change in alerting.change_points if change.time >= since]:
                notes.append("▼ marks a change in the error.")
            for change in changes:
                move = f"{change.loss} {figure(change.before)} → {figure(change.after)}"
                timeline.mark(change.time, move, index)
            for group in [a.group for a in alerting.alerts if a.group and a.state == "firing"][:1]:
                history = self._monitor.history(group, since=since, step=step)
                if len(history) > 2:  # with many groups, their periods are too long for a line
                    timeline.plain(f"{text.name(group, 24)} (firing)", _points(history, key), RED)
        for rule in self._rules:
            if rule.key == key:
                timeline.level(rule.limit, str(rule))
        title, scope = f"{text.heading(key)} over time", _joined(self._group)
        return Chart(title, " ".join(notes), width, timeline.figure(), scope=scope)

    def _group_table(self) -> Iterator[Panel]:
        if self._groups:
            suite, states = self._view.window, cards.group_states(self._view)
            table = tables.groups(self._groups.items(), suite, self._columns, states)
            note = f"Worst first, by {text.heading(self._key)}."
            scope = _joined(self._whose, cards.window(self._monitor.settings))
            yield Listing("Groups", note, 3, table, link="group", scope=scope)

    def _details(self) -> Iterator[Panel]:
        suites: dict[str, Any] = {}
        for monitor in self._rivals:
            view = self._views[monitor.name]
            if self._group:
                suites[monitor.name] = monitor.group(self._group) or view.window.empty()
            else:
                suites[monitor.name] = view.total if self._total else view.window
        name = self._monitor.name
        samples = "all time" if self._total else cards.window(self._monitor.settings)
        for panel in (*panels.curves(suites, name), panels.every_metric(suites[name], self._whose)):
            panel.scope = _joined(panel.scope, self._group, samples)
            yield panel

    def _stream(self) -> Iterator[Panel]:
        view, whose = self._view, self._whose
        connection = f"{view.connection.broker}, {view.connection.state}."
        yield Facts("Stream", connection, 6, cards.health(view), scope=whose)
        if view.rejections:
            note = "The commonest reasons first."
            yield Listing("Rejected messages", note, 6, cards.rejections(view), scope=whose)
        if any(point.drift is not None for point in view.alerting.trail):
            timeline = Timeline(local=True)
            for i, monitor in enumerate(self._rivals):
                trail = self._views[monitor.name].alerting.trail
                since = view.time - self._range
                timeline.plain(
                    monitor.name, {p.time: p.drift for p in trail if p.time >= since}, colour(i)
                )
            for rule in self._rules:
                if rule.key == "drift":
                    timeline.level(rule.limit, str(rule))
            note = "From 0 to 1: how far recent predictions are from the reference ones."
            yield Chart("Drift", note, 3, timeline.figure(from_zero=True))
        if events := view.alerting.events:
            notices = [Notice(e.state, text.name(e.text, 400), e.time) for e in events]
            yield Feed("Alert log", "Newest first.", 3, notices, scope=whose)


def _points(history: Sequence[Period], key: str) -> dict[float, float | None]:
    return {period.start: period.values.get(key) for period in history}


def _joined(*parts: str | None) -> str:
    return " · ".join(text.name(part, 64) for part in parts if part)


def _rivals(monitors: Sequence[Watched], chosen: Watched) -> list[Watched]:
    """The monitors that share a chart with `chosen`: those of its task and its labels."""

    def question(monitor: Watched) -> object:
        settings = monitor.settings
        labels = set(settings.label_topic or settings.topic), settings.true, settings.positive
        return settings.task, labels

    others = [m for m in monitors if m is not chosen and question(m) == question(chosen)]
    return [m for m in monitors if m is chosen or m in others[: len(COLOURS) - 1]]
