"""The live page: every monitor's card, and the details of the one that is chosen."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import streammetrics as sm

from .. import text
from ..breakdown import headline, ideal
from ..errors import brief, nearest
from ..monitor import api
from ..monitor.status import Watched
from ..plots.drawing import COLOURS, colour
from ..plots.timeline import Timeline
from . import cards, panels, stream, tables
from .choices import Choices
from .content import Callout, Card, Cell, Page, Panel
from .history import HistoryCharts

GROUPS_LISTED = 200
GROUP_COLUMNS = 4

_OF_ONE_MONITOR = ("group", "by", "metric", "feature", "segment", "since", "until")


class Dashboard:
    """The page for the choices in a query. One that is absent or unknown gets its default.

    An unknown group is the exception: the whole stream's values must not pass for a group's.
    With `view=cards` there are no panels, for a tab that is hidden and only keeps up its title.
    """

    def __init__(self, monitors: Sequence[Watched], query: Mapping[str, str]) -> None:
        self._monitors, self._choices = monitors, Choices(query)
        self._views = {monitor.name: monitor.view() for monitor in monitors}
        firing = [name for name, view in self._views.items() if api.state(view) == "firing"]
        names = {name: name for name in self._views}
        name = self._choices.choose("Monitor", names, next(iter(firing), None), _OF_ONE_MONITOR)
        self._monitor = next(monitor for monitor in monitors if monitor.name == name)
        self._view, self._settings = self._views[name], self._monitor.settings
        self._whose = name if len(monitors) > 1 else ""
        self._rivals = _rivals(monitors, self._monitor)
        self._group = query.get("group") or None

    def page(self) -> Page:
        shown = {m.name: cards.card(self._views[m.name], m.settings) for m in self._monitors}
        name = self._monitor.name
        details: list[Panel] = []
        if self._choices.query.get("view") != "cards":
            if self._view.total.n or self._group:
                shown[name], details = self._scored(shown[name])
            details += [self._scoped(panel, self._whose) for panel in stream.panels(self._view)]
        shown[name].chosen = True
        views = list(self._views.values())
        alarms = {api.state(view) for view in views}
        title = next((each for each in ("firing", "failing", "offline") if each in alarms), "")
        return Page(
            "",
            list(shown.values()),
            details,
            self._choices.controls,
            cards.status(views),
            name,
            title,
        )

    def _scored(self, card: Card) -> tuple[Card, list[Panel]]:
        """The chosen monitor's card, which becomes its group's if one is chosen, and its panels."""
        self._choose_metric()
        self._choose_group()
        scopes = {"window": cards.window_name(self._view, self._settings).capitalize()}
        self._total = (
            self._choices.choose("Samples", scopes | ({} if self._group else {"total": "All time"}))
            == "total"
        )
        suite = self._suite(self._monitor)
        if self._group:
            card = self._group_card(self._group, suite)
        if suite is None:
            return card, list(self._group_table())
        task = self._settings.description()
        keys = list(dict.fromkeys([self._key, *task.timelines]))[: len(task.timelines)]
        charts = HistoryCharts(self._monitor, self._view, self._group, keys, self._choices)
        width = 3 if len(keys) > 1 or self._groups else 6
        timelines = [charts.metric(key, self._rivals, width) for key in keys]
        return card, [
            *(self._scoped(chart, self._group) for chart in timelines),
            *self._group_table(),
            *self._details(suite),
            *self._drift(charts),
        ]

    def _choose_metric(self) -> None:
        suite = self._view.shown
        ruled = [c.rule.key for c in self._settings.conditions() if c.rule.key in suite.members]
        keys = {key: text.heading(key) for key in suite.members}
        self._key = self._choices.choose("Metric", keys, [*ruled, *headline(suite)][0])
        self._columns = list(dict.fromkeys([self._key, *headline(suite)]))[:GROUP_COLUMNS]

    def _choose_group(self) -> None:
        self._groups = {group.name: group for group in self._monitor.groups(self._columns)}
        listed = sorted(self._groups) if len(self._groups) <= GROUPS_LISTED else []
        listed += [self._group] if self._group and self._group not in listed else []
        names = dict(zip(listed, text.short_names(listed, 40), strict=True))
        self._choices.choose("Group", {"": "All"} | names, resets=["segment"])

    def _suite(self, monitor: Watched) -> sm.Suite | None:
        """The chosen samples of a monitor, or None if it lacks the chosen group."""
        if self._group:
            return monitor.group(self._group)
        view = self._views[monitor.name]
        return view.total if self._total else view.shown

    def _group_card(self, group: str, suite: sm.Suite | None) -> Card:
        held = self._view.window.empty() if suite is None else suite
        card = cards.group_card(self._view, self._settings, group, held, self._total)
        if suite is None:
            hint = nearest(group, list(self._groups)) if self._groups else "it has no groups"
            words = f"{self._view.name} has no group {brief(group)}; {hint}"
            card.notices = [Callout("unknown", text.name(words, 400)), *card.notices]
        return card

    def _group_table(self) -> Iterator[Panel]:
        if not self._groups:
            return
        states = cards.group_states(self._view)

        def cell(name: str) -> Cell:
            return tables.words(name, states.get(name, ""), {"group": name, "segment": ""})

        aim = ideal(self._view.shown, self._key)
        listing = tables.groups({"": self._groups}, self._columns, aim, cell)
        listing.width = 3
        yield self._of_window(listing, self._whose)

    def _details(self, suite: sm.Suite) -> Iterator[Panel]:
        name = self._monitor.name
        found = {m.name: suite if m is self._monitor else self._suite(m) for m in self._rivals}
        suites: dict[str, Any] = {name: each for name, each in found.items() if each is not None}
        for panel in (*panels.details(suites, name), panels.every_metric(suite, self._whose)):
            if self._total:
                yield self._scoped(panel, self._group, "all time")
            else:
                yield self._of_window(panel, self._group)

    def _drift(self, charts: HistoryCharts) -> Iterator[Panel]:
        if any(point.drift is not None for point in self._view.alerting.trail):
            timeline = Timeline(None, dated=True)
            for i, monitor in enumerate(self._rivals):
                trail = charts.trail(self._views[monitor.name])
                timeline.plain(monitor.name, {p.time: p.drift for p in trail}, colour(i))
            note = "From 0 to 1: how far recent predictions are from the reference ones."
            yield charts.chart("Drift", [note], 3, timeline, "drift")

    def _scoped(self, panel: Panel, *parts: str | None) -> Panel:
        names = [text.name(part, 64) for part in parts if part]
        panel.scope = " · ".join(filter(None, [panel.scope, *names]))
        return panel

    def _of_window(self, panel: Panel, *parts: str | None) -> Panel:
        """`panel`, marked as being of the window, and with the window's end."""
        corrected = None if self._view.corrected is None else cards.CORRECTED
        panel.until = cards.window_end(self._view)
        return self._scoped(panel, *parts, corrected, cards.window_name(self._view, self._settings))


def _rivals(monitors: Sequence[Watched], chosen: Watched) -> list[Watched]:
    """The monitors that share a chart with `chosen`: those of its task and its labels."""

    def question(monitor: Watched) -> object:
        settings = monitor.settings
        topics = set(settings.label_topic or settings.topic) or monitor.name
        return settings.task, topics, settings.true, settings.positive

    others = [m for m in monitors if m is not chosen and question(m) == question(chosen)]
    return [m for m in monitors if m is chosen or m in others[: len(COLOURS) - 1]]
