"""The live page's charts over time: which stretch they show, in which periods, and how."""

import math
import statistics
import time
from collections.abc import Iterable, Sequence

import streammetrics as sm
from streammetrics.metrics.tables import figure

from .. import text
from ..alerts.view import Point
from ..breakdown import UNDEFINED, ideal
from ..monitor.status import Period, View, Watched
from ..plots.drawing import GREY, RED, colour
from ..plots.timeline import Caveat, Timeline, ends_thin, without_strays
from .cards import CORRECTED
from .choices import Choices
from .content import Chart, Link

DAY = 86400
EVERYTHING = "36500d"
RANGES = {"10m": "10 minutes", "1h": "Hour", "6h": "6 hours", "1d": "Day", "7d": "Week"}
RANGES |= {"30d": "30 days", "90d": "90 days", "365d": "Year", EVERYTHING: "Everything"}
# Each is a multiple of the steps that history is stored at, so that periods merge whole.
_SHORT_STEPS = "1s 2s 5s 10s 30s 1m 2m 5m 10m 15m 30m 1h 2h 6h 12h 1d".split()  # noqa: SIM905
STEPS = {step: sm.seconds(step) for step in _SHORT_STEPS} | {"1w": 7 * DAY, "1mo": 30 * DAY}
MOST_POINTS = 130

OUTDATED = Caveat("under earlier options", "square-open")
IMMATURE = Caveat("labels still coming", "circle-open", in_legend=False)

_CLICK_SECONDS, _BACKGROUND_SECONDS = 0.05, 3.0
_UNZOOMED = {"since": "", "until": ""}


class HistoryCharts:
    """The history of one monitor, or of one of its groups, as the reader has chosen to see it."""

    def __init__(
        self,
        monitor: Watched,
        view: View,
        group: str | None,
        keys: Sequence[str],
        choices: Choices,
    ) -> None:
        self._monitor, self._view, self._group, self._keys = monitor, view, group, keys
        earliest = min((point.time for point in view.alerting.trail), default=view.time)
        self._extent = monitor.extent() or (earliest, view.time)
        self._zoom = choices.zoom()
        self._seconds = _CLICK_SECONDS if choices.is_urgent else _BACKGROUND_SECONDS
        self.is_partial = False
        options = RANGES | ({"zoomed": "Zoomed in"} if self._zoom else {})
        chosen = choices.choose("History", options, self._default_range(), list(_UNZOOMED))
        if self._zoom:
            choices.controls[-1].value = "zoomed"
        self._length = sm.seconds(chosen if chosen in RANGES else EVERYTHING)
        # Back from the newest scored prediction, which is long ago where labels are slow.
        first, last = self._extent
        self._since, self._until = self._zoom or (max(first, last - self._length), last)
        self._hides_older = not self._zoom and first < self._since
        self._strays = 0
        self._periods = self._fitted_periods()

    def metric(self, key: str, rivals: Sequence[Watched], width: int) -> Chart:
        """Only the chosen monitor gets more than a line, or the chart could not be read."""
        timeline, index = self._timeline(), rivals.index(self._monitor)
        notes = [_lengths(self._periods), "The band is the 95% interval."]
        for i, monitor in enumerate(rivals):
            if monitor is self._monitor:
                name = self._group or next(iter(self._view.models), monitor.name)
                self._draw(timeline, name, self._periods, key, i, band=True)
            else:
                self._draw(timeline, monitor.name, self._read(monitor, self._group), key, i)
        for i, model in enumerate([] if self._group else self._view.models[1:], 1):
            self._draw(timeline, model, self._read(self._monitor, None, model), key, i)
        if (aim := ideal(self._view.shown, key)) and math.isfinite(aim):
            timeline.level(aim, "promised", GREY)
        if self._view.labelling:
            notes.append("Hollow points still lack labels.")
        if any(period.corrected for period in self._periods):
            notes.append(f"Values are {CORRECTED}.")
        if not self._group:
            notes += self._add_stream(timeline, key, index)
        if self.is_partial:
            notes.append("Older periods are on their way.")
        return self.chart(f"{text.heading(key)} over time", notes, width, timeline, key)

    def trail(self, view: View) -> list[Point]:
        """The readings that need no labels. They go back from their own newest, not history's."""
        points = view.alerting.trail
        newest = points[-1].time if points else view.time
        since, until = self._zoom or (newest - self._length, newest)
        return [point for point in points if since <= point.time <= until]

    def chart(
        self, title: str, notes: Iterable[str], width: int, timeline: Timeline, *keys: str
    ) -> Chart:
        """`timeline` as a panel, with the limits of the rules on `keys`."""
        for condition in self._monitor.settings.conditions():
            if condition.key in keys:
                timeline.level(condition.rule.limit, condition.body)
        drawn = timeline.figure(
            from_zero=keys[0] not in self._view.shown.members, between=self._zoom
        )
        note = " ".join(filter(None, notes))
        return Chart(title, note, width, drawn, zooms=True, links=self._links())

    def _default_range(self) -> str:
        """All history up to 90 days or, during an incident, enough to see how it began."""
        settings, view = self._monitor.settings, self._view
        first, last = self._extent
        wanted = min(last - first, 90 * DAY)
        if onsets := [a.since for a in view.alerting.alerts if a.state == "firing" and a.since]:
            windows = DAY if settings.window_size else 12 * sm.seconds(settings.window)
            wanted = max(windows, 2 * (view.time - min(onsets)))
        if view.labelling:  # long enough to reach today's estimate
            wanted = max(wanted, 2 * (view.time - last))
        return next((key for key in RANGES if sm.seconds(key) >= wanted), EVERYTHING)

    def _fitted_periods(self) -> list[Period]:
        """Where the samples fill only a small part of the range, that part is read more finely."""
        for _ in range(4):
            self._step = self._suitable_step()
            periods = self._read(self._monitor, self._group)
            kept = without_strays({(p.start, p.end): p.values["n"] for p in periods})
            if self._zoom or not kept:
                break
            self._strays += len(periods) - len(kept)
            whole = self._until - self._since
            self._since, self._until = max(self._since, kept[0][0]), min(self._until, kept[-1][1])
            if self._until - self._since > whole / 2 or self._suitable_step() == self._step:
                return [period for period in periods if (period.start, period.end) in kept]
        return periods

    def _suitable_step(self) -> str:
        """Few samples get few periods, which are less noisy, but days stay apart while they fit."""
        length, view = self._until - self._since, self._view
        samples = view.total.n / (max(view.group_count, 1) if self._group else 1)
        preferred = min(length / min(max(samples / 200, 20), 60), DAY)
        shortest = max(preferred, length / MOST_POINTS)
        return next((step for step, seconds in STEPS.items() if seconds >= shortest), "1mo")

    def _read(self, monitor: Watched, group: str | None, model: str | None = None) -> list[Period]:
        start = time.thread_time()
        periods = monitor.history(
            group,
            since=self._since,
            until=self._until,
            step=self._step,
            keys=self._keys,
            model=model,
            seconds=self._seconds,
        )
        self._seconds -= time.thread_time() - start
        self.is_partial |= any(self._keys[0] not in period.values for period in periods)
        return periods

    def _timeline(self) -> Timeline:
        """Days are those of the monitor's time zone. Shorter periods show in the reader's."""
        zone = text.zone(self._monitor.settings.timezone)
        return Timeline(zone if STEPS[self._step] >= DAY else None, dated=True)

    def _draw(
        self,
        timeline: Timeline,
        name: str,
        periods: Sequence[Period],
        key: str,
        index: int,
        band: bool = False,
        shade: str = "",
    ) -> None:
        shown = {(period.start, period.end): period for period in periods}
        caveats = {
            when: OUTDATED if period.outdated else IMMATURE
            for when, period in shown.items()
            if period.outdated or not period.mature
        }
        # A period that has only just begun would swing about, unless it is left out.
        if ends_thin(periods) and periods[-1].end > self._view.time and not _differs(periods, key):
            caveats.pop(shown.popitem()[0], None)
        timeline.measured(text.name(name, 40), shown, key, index, caveats, band=band, shade=shade)

    def _add_stream(self, timeline: Timeline, key: str, index: int) -> list[str]:
        """Draw what belongs to the whole stream, and return the notes that explain it."""
        alerting, notes = self._view.alerting, []
        until = self._until if self._zoom else self._extent[1] + self._length
        estimates = {
            p.time: p.estimate.get(key) for p in alerting.trail if self._since <= p.time <= until
        }
        if any(value is not None for value in estimates.values()):
            timeline.plain("estimate", estimates, colour(index), dash="dot")
            notes.append("The estimate is from scores alone.")
        if changes := [c for c in alerting.change_points if self._since <= c.time <= self._until]:
            notes.append("▼ marks a change in the error.")
        for change in changes:
            move = f"{change.loss} {figure(change.before)} → {figure(change.after)}"
            timeline.mark(change.time, move, index)
        for group in [a.group for a in alerting.alerts if a.group and a.state == "firing"][:1]:
            # With many groups, their periods may be too long for a line.
            if len(periods := self._read(self._monitor, group)) > 2:
                self._draw(
                    timeline, f"{text.name(group, 24)} (firing)", periods, key, -1, shade=RED
                )
        return notes

    def _links(self) -> list[tuple[str, Link | str]]:
        if self._zoom:
            return [("Zoom out", _UNZOOMED)]
        first, last = self._extent
        if self._strays:
            return [(f"Some samples are dated {text.moment(first)[:10]}: show", _around(first))]
        if self._hides_older:
            return [(f"Show all {text.duration(last - first)}", {"history": EVERYTHING})]
        return []


def _around(when: float) -> Link:
    return {"since": f"{when - 31 * DAY:.0f}", "until": f"{when + 31 * DAY:.0f}"}


def _differs(periods: Sequence[Period], key: str) -> bool:
    """Whether the last period differs from the usual value by more than its few samples explain."""
    low, high = periods[-1].intervals.get(key, UNDEFINED)
    earlier = [value for p in periods[-10:-1] if (value := p.values.get(key, low)) == value]
    return bool(earlier) and (statistics.median(earlier) < low or statistics.median(earlier) > high)


def _lengths(periods: Sequence[Period]) -> str:
    if not periods:
        return ""
    lengths = [period.end - period.start for period in periods]
    shortest, longest = text.duration(min(lengths)), text.duration(max(lengths))
    if max(lengths) < 1.2 * min(lengths):  # days and months vary a little
        return f"Each point is {text.duration(statistics.median_low(lengths))}."
    return f"Each point is {shortest} to {longest}."
