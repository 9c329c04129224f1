"""The live page: every monitor's card, and the details of the one that is chosen."""

import time
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote, urlencode

import streammetrics as sm

from .. import text
from ..breakdown import Span, headline, ideal
from ..errors import InputError, brief, nearest
from ..monitor import api
from ..monitor.status import Watched
from ..plots.drawing import COLOURS
from ..records.frame import LABEL, PRED
from . import cards, inputs, panels, sampling, stream, tables, verdicts
from .causes import Diagnosis
from .choices import Choices
from .content import Callout, Card, Cell, Listing, Page, Panel
from .history import HistoryCharts

GROUPS_LISTED = 200
GROUP_COLUMNS = 4

_OF_ONE_MONITOR = ("group", "by", "metric", "feature", "segment", "since", "until")
# A costly page asks less often, so that the server has time to spare for the reader's clicks.
_SHARE = 0.03
# With many classes, the intervals of these take longer than the rest of the page.
_RANKING, _MANY_CLASSES = {"macro_roc_auc", "macro_average_precision"}, 200
_ALARMS = ("firing", "failing", "offline")


class Dashboard:
    """The page for the choices in a query. One that is absent or unknown gets its default.

    An unknown group is the exception: the whole stream's values must not pass for a group's.
    With `view=cards` there are no panels, for a tab that is hidden and only keeps up its title.
    With `background`, nobody is waiting for the answer, so history and groups may take longer.
    """

    def __init__(self, monitors: Sequence[Watched], query: Mapping[str, str]) -> None:
        self._started = time.thread_time()
        self._monitors, self._query, self._choices = monitors, query, Choices(query)
        self._views = {monitor.name: monitor.view() for monitor in monitors}
        self._states = {name: api.state(view) for name, view in self._views.items()}
        firing = next((name for name, state in self._states.items() if state == "firing"), None)
        names = {name: name for name in self._views}
        name = self._choices.choose("Monitor", names, firing, _OF_ONE_MONITOR)
        self._monitor = next(monitor for monitor in monitors if monitor.name == name)
        self._view, self._settings = self._views[name], self._monitor.settings
        self._task = self._settings.description()
        self._whose = name if len(monitors) > 1 else ""
        self._rivals = [self._monitor] if self._view.models else _rivals(monitors, self._monitor)
        self._group = query.get("group") or None
        self._is_partial = False

    def page(self) -> Page:
        name = self._monitor.name
        shown = {m.name: cards.card(self._views[m.name], m.settings) for m in self._monitors}
        details: list[Panel] = []
        if self._query.get("view") != "cards":
            if self._view.total.n or self._view.alerting.trail or self._group:
                shown[name], details = self._analysis(shown[name])
            details += [_scoped(panel, self._whose) for panel in stream.panels(self._view)]
        shown[name].chosen = True
        cost = time.thread_time() - self._started
        return Page(
            title="",
            cards=list(shown.values()),
            panels=details,
            controls=self._choices.controls,
            status=cards.status(list(self._views.values())),
            monitor=name,
            alarm=next((each for each in _ALARMS if each in self._states.values()), ""),
            refresh=0 if self._is_partial else min(max(cost / _SHARE, 1), 10),
        )

    def _analysis(self, card: Card) -> tuple[Card, list[Panel]]:
        """The chosen monitor's card, which becomes its group's if one is chosen, and its panels."""
        self._choose_metric()
        self._choose_group()
        window = cards.window_name(self._view, self._settings).capitalize()
        scope = self._choices.choose("Samples", {"window": window, "total": "All time"})
        self._total = scope == "total"
        suite = self._suite(self._monitor)
        if self._group:
            card = self._group_card(self._group, suite)
        if suite is None:
            return card, list(self._group_table())
        keys = list(dict.fromkeys([self._key, *self._task.timelines]))[: len(self._task.timelines)]
        charts = HistoryCharts(self._monitor, self._view, self._group, keys, self._choices)
        width = 3 if len(keys) > 1 or self._groups else 6
        timelines = [charts.metric(key, self._rivals, width) for key in keys]
        self._is_partial |= charts.is_partial
        rivals = [self._views[monitor.name] for monitor in self._rivals]
        whole = "all groups" if self._group else None  # drift is of the whole stream
        return card, [
            *(_scoped(chart, self._group) for chart in timelines),
            *self._group_table(),
            *self._causes(),
            *(_scoped(panel, whole) for panel in inputs.features(self._view, charts, self._query)),
            *self._details(suite),
            *(_scoped(chart, whole) for chart in inputs.predictions(self._view, rivals, charts)),
        ]

    def _choose_metric(self) -> None:
        suite = self._view.shown
        ruled = [c.key for c in self._settings.conditions() if c.key in suite.members]
        keys = {key: text.heading(key) for key in suite.members}
        self._key = self._choices.choose("Metric", keys, [*ruled, *headline(suite)][0])
        self._columns = list(dict.fromkeys([self._key, *headline(suite)]))[:GROUP_COLUMNS]

    def _choose_group(self) -> None:
        """With several `--by`, the groups are those of all the fields together, or of one alone."""
        found = self._monitor.groups(self._columns, hurry=self._choices.is_urgent)
        self._every_group = {group.name: group for group in found}
        missing = sum(group.field is None for group in found) < self._view.group_count
        self._is_partial = self._lacks_groups = missing and self._choices.is_urgent
        fields = {field: f"{text.name(field, 40)} alone" for field in self._settings.by}
        together = {"": text.name(tuple(fields), 40)}
        opened = self._every_group.get(self._group or "")
        options = together | fields if len(fields) > 1 else together
        by = self._choices.choose(
            "By", options, opened.field if opened else None, ["group", "segment"]
        )
        self._groups = {n: g for n, g in self._every_group.items() if (g.field or "") == by}
        listed = sorted(self._groups) if len(self._groups) <= GROUPS_LISTED else []
        listed += [self._group] if self._group and self._group not in listed else []
        names = dict(zip(listed, text.short_names(listed, 40), strict=True))
        self._choices.choose("Group", {"": "All"} | names, resets=["segment"])

    def _suite(self, monitor: Watched) -> sm.Suite | None:
        """The chosen samples of a monitor, or None if it lacks the chosen group."""
        view = self._views[monitor.name]
        if not self._group:
            return view.total if self._total else view.shown
        suite = monitor.group(self._group, total=self._total)
        if suite is None and not self._total and monitor.group(self._group, total=True) is not None:
            return view.window.empty()  # it has only history
        return suite

    def _group_card(self, group: str, suite: sm.Suite | None) -> Card:
        held = self._view.window.empty() if suite is None else suite
        card = cards.group_card(self._view, self._settings, group, held, self._total)
        if suite is None:
            known = list(self._every_group)
            hint = nearest(group, known) if known else "it has no groups"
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
        listing.width, listing.note = 3, "More groups are on their way." * self._lacks_groups
        yield self._of_window(listing, self._whose)

    def _causes(self) -> Iterator[Panel]:
        """What the records show, of the window or else of the time that is zoomed to."""
        zoom, segment = self._choices.zoom(), self._query.get("segment")
        found = sampling.diagnosis(self._monitor, self._view, self._group, zoom)
        if not len(found.samples):
            return
        shown: list[Panel] = []
        if self._task.output == "numbers":
            points = found.samples[LABEL].astype(float), self._task.decisions(found.samples[PRED])
            shown += panels.residuals({self._champion(): points})
        if found.searchable and self._task.has_loss:
            shown.append(found.listing())
            shown[-1].links = [("Show the worst of all samples", {"segment": "all"})]
        if self._task.has_loss and (segment or not found.searchable):
            shown += self._worst(found, None if segment == "all" else segment, zoom)
        for panel in shown:
            if zoom:
                yield _scoped(panel, self._group, "the time zoomed to")
            else:
                yield self._of_window(panel, self._group, corrected=False)

    def _worst(self, found: Diagnosis, key: str | None, zoom: Span | None) -> Iterator[Panel]:
        try:
            listing = found.worst(key)
        except InputError:  # the address names no segment
            return
        since, until = zoom or sampling.window_span(self._monitor, self._view)
        wanted = {"group": self._group, "segment": key, "since": since, "until": until}
        query = urlencode({"wrong": "true"} | {k: v for k, v in wanted.items() if v is not None})
        address = f"api/v1/monitors/{quote(self._monitor.name)}/samples?{query}"
        listing.links = [("Download all, as CSV", address)] if listing.rows else []
        yield listing

    def _details(self, suite: sm.Suite) -> Iterator[Panel]:
        champion, contests = self._champion(), self._view.contests
        found = {m.name: suite if m is self._monitor else self._suite(m) for m in self._rivals}
        if self._view.models:
            found = {champion: suite} | {
                name: self._monitor.model(name, group=self._group, total=self._total)
                for name in self._view.models[1:]
            }
        suites = {name: each for name, each in found.items() if each is not None}
        shown = list(panels.details(suites, champion))
        if self._view.models and len(suites) > 1:
            whole_window = not (self._group or self._total)  # which is what contests are of
            shown.append(verdicts.comparison(suites, contests if whole_window else ()))
        else:
            classes = max((len(p.rows) for p in shown if isinstance(p, Listing)), default=0)
            costly = _RANKING - {self._key} if classes > _MANY_CLASSES else ()
            shown.append(panels.every_metric(suite, self._whose, costly))
        for panel in shown:
            if self._total:
                yield _scoped(panel, self._group, "all time")
            else:
                yield self._of_window(panel, self._group)

    def _champion(self) -> str:
        return self._view.models[0] if self._view.models else self._monitor.name

    def _of_window(self, panel: Panel, whose: str | None, corrected: bool = True) -> Panel:
        """`panel`, marked as being of the window, and with the window's end."""
        weighted = cards.CORRECTED if corrected and self._view.corrected is not None else None
        panel.until = cards.window_end(self._view)
        return _scoped(panel, whose, weighted, cards.window_name(self._view, self._settings))


def _scoped(panel: Panel, *parts: str | None) -> Panel:
    names = [text.name(part, 64) for part in parts if part]
    panel.scope = " · ".join(filter(None, [panel.scope, *names]))
    return panel


def _rivals(monitors: Sequence[Watched], chosen: Watched) -> list[Watched]:
    """The monitors that share a chart with `chosen`: those of its task and its labels."""

    def question(monitor: Watched) -> object:
        settings = monitor.settings
        topics = set(settings.label_topic or settings.topic) or monitor.name
        return settings.task, topics, settings.true, settings.positive

    others = [m for m in monitors if m is not chosen and question(m) == question(chosen)]
    return [m for m in monitors if m is chosen or m in others[: len(COLOURS) - 1]]
