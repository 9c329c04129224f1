"""One monitor's signals, which are computed from its records in the background."""

import logging
import math
from collections import deque
from collections.abc import Callable, Collection
from functools import partial

import msgspec

import streammetrics as sm
from streammetrics.monitoring.rules import ESTIMATED

from ..options import Options
from ..records.frame import FEATURE, PRED, Array, Records
from .baseline import Group
from .baselines import Baselines
from .changes import ChangeDetector, StoredLosses
from .estimates import Estimator
from .jobs import Job, Jobs
from .points import ENOUGH_PREDICTIONS, point_of
from .reading import Observer, excerpts
from .reference import DAY, FIRST_THOUSAND, FIRST_WEEK, Reference
from .storage import NamedValues
from .summary import Figures, Summary, drift_key, missing_key
from .trail import Trail
from .view import Point, ReferenceView, defined
from .window import PredictionWindow

_SHARE_OF_A_CORE = 0.06
# Seconds between rounds of work: while predictions come, and once they have stopped.
_ROUND, _IDLE_ROUND = 1.0, 10.0
_NO_RECORDS = math.inf, -math.inf
_FIRST_HOUR = 3600.0
_PAST_POINTS, _RECORDS_PER_POINT = 120, 50_000

log = logging.getLogger("streammetrics.alerts")


class StoredSignals(msgspec.Struct):
    trail: list[Point]
    losses: StoredLosses
    reference: Reference | None = None
    oldest: float = math.inf
    outdated_since: float = math.inf


class Signals:
    """Runs the jobs, and holds their results. One thread calls the methods; any may read."""

    def __init__(
        self,
        options: Options,
        reference: Reference | None,
        records: Records,
        *,
        watched: Collection[str],
        per_group: Collection[str],
        storage: NamedValues,
        drifting: Callable[[str], Collection[Group]],
    ) -> None:
        """`watched` has the keys of the rules, and `per_group` those that hold for each group.

        `drifting` gives the groups that have a firing alert on the drift of a column.
        """
        self._drifting = drifting
        self._options, self._chosen, self._records = options, reference, records
        self._storage, self._per_group = storage, per_group
        self._observer = Observer(options)
        self._window = PredictionWindow(options, records)
        self._jobs = Jobs(_SHARE_OF_A_CORE)
        self.changes = ChangeDetector(self._observer.task, records)
        self.trail = Trail()
        self.latest = Point(0.0)
        self.intervals: dict[str, tuple[float | None, float | None]] = {}
        self.figures: Figures = {}
        self.group_figures: Figures = {}
        self.reference = ReferenceView()
        self.whole: Baselines | None = None
        self.grouped: Baselines | None = None
        self.size = 0
        """How many predictions the window holds."""
        self._estimator = Estimator(options, watched)
        self._now = self._elapsed = 0.0
        self._last_round, self._busy_until = -math.inf, math.inf
        self._oldest, self._newest = records.extent() or _NO_RECORDS
        # `records_changed` needs the oldest time from before the change, which is over by then.
        self._oldest_lately = deque([self._oldest], 60)
        self._usual_size, self._measured = 0.0, 0.0
        self._old_arrivals, self._past_due = 0, True
        self._outdated_since = math.inf
        self._group_inputs: object = None
        self._failure = ""

    def arrived(self, times: Array, now: float) -> None:
        """Live predictions of these times have been stored."""
        self._busy_until = math.inf
        self._window.arrived(times)
        for baselines in self._baselines():
            baselines.arrived(times)
        self._old_arrivals += int((times < now - max(self._window.seconds, 60)).sum())

    def records_changed(self, since: float) -> None:
        self._busy_until = math.inf
        self._choose_reference()
        self._window.records_changed()
        self.figures, self.group_figures, self._last_round = {}, {}, -math.inf
        self._jobs.cancel("window")
        for baselines in self._baselines():
            baselines.records_changed(since, min(self._oldest_lately))
        self._refill_trail(max(since, min(self._oldest_lately)))

    def _refill_trail(self, since: float) -> None:
        self.trail.remove(since, (self._records.extent() or _NO_RECORDS)[0])
        self._jobs.cancel("past")
        self._outdated_since, self._past_due = min(self._outdated_since, since), True

    def work(
        self, now: float, elapsed: float, mature: float | None, labelled: sm.Metric, groups: int
    ) -> None:
        """Run the jobs briefly. `elapsed` never jumps, and `labelled` calibrates estimates."""
        self._now, self._elapsed, self._estimator.labelled = now, elapsed, labelled
        try:
            if self._is_round_due():
                self._oldest, self._newest = self._records.extent() or _NO_RECORDS
                self._oldest_lately.append(self._oldest)
                self._choose_reference()
                self._jobs.start("reference", self._update_reference)
                self._jobs.start("window", self._measure_window)
                if self._per_group:
                    self._jobs.start("groups", partial(self._measure_groups, max(groups, 1)))
                if mature is not None and self._observer.task.has_loss:
                    self._jobs.start("changes", partial(self.changes.update, mature, now))
            self._jobs.work()
        except Exception as error:
            # Records that cannot be read must not stop the counting, or the other rules.
            if (failure := f"{type(error).__name__}: {error}") != self._failure:
                log.warning("drift and estimates are not up to date: %s", failure)
            self._failure = failure

    def _is_round_due(self) -> bool:
        if self._busy_until == math.inf or "reference" in self._jobs:
            self._busy_until = self._elapsed + max(_IDLE_ROUND, min(self._window.seconds, 60))
        pause = _ROUND if self._elapsed < self._busy_until else _IDLE_ROUND
        if due := self._elapsed >= self._last_round + pause:
            self._last_round = self._elapsed
        return due

    def _baselines(self) -> list[Baselines]:
        return [baselines for baselines in (self.whole, self.grouped) if baselines]

    def _choose_reference(self) -> None:
        """Choose the reference. By default it is the first week, which is of use after a day.

        An hour is too short for a daily cycle to show, so until then the first predictions serve.
        They go on serving an alert that began then, which could otherwise not end that day.
        """
        age = self._newest - self._oldest
        columns = [PRED, *(FEATURE + feature for feature in self._options.feature)]
        young = age < _FIRST_HOUR or (age < DAY and any(map(self._drifting, columns)))
        reference = self._chosen or (FIRST_THOUSAND if young else FIRST_WEEK)
        if self.whole and self.whole.reference == reference:
            return
        shared = reference, self._options, self._records, self._storage
        self.whole = Baselines(columns, *shared)
        if self._per_group:
            columns = [column for column in columns if drift_key(column) in self._per_group]
            self.grouped = Baselines(columns, *shared, grouped=True)
        for baselines in self._baselines():
            baselines.drifting = self._drifting
        self._jobs.close()

    def _update_reference(self) -> Job:
        assert self.whole
        now, whole, rebuilds = self._now, self.whole, self.whole.rebuilds
        stretch = yield from self._window.locate(now)
        yield from whole.update(stretch.since, now)
        self.reference = whole.describe()
        self._past_due |= whole.rebuilds > rebuilds or self._old_arrivals > 1000
        if self._past_due and "past" not in self._jobs:
            self._past_due, self._old_arrivals = False, 0
            self._jobs.start("past", partial(self._measure_past, stretch.since))
        yield from whole.store_if_due(self._elapsed)

    def _empty_summary(self) -> Callable[[], Summary]:
        assert self.whole
        summary = partial(Summary, self._observer, self.whole.columns, self._options.feature)
        if not self._estimator.is_ready:
            return summary
        return lambda: summary(estimate=self._estimator.empty())

    def _measure_window(self) -> Job:
        now = self._now
        stretch = yield from self._window.locate(now)
        summary = yield from self._window.summarise(stretch, self._empty_summary())
        figures, size = (yield from summary.figures()), summary.sizes[None]
        estimated = yield from self._estimator.figures(summary.estimate)
        figures |= {key: {None: figure} for key, figure in estimated.items()}
        drained = self._has_drained(size)
        point = Point(now) if drained else point_of(now, size, figures, self._options.feature)
        ends = {key: figures[ESTIMATED + key][None].interval() for key in point.estimate}
        self.intervals = {key: (defined(low), defined(high)) for key, (low, high) in ends.items()}
        self.figures, self.size, self.latest = figures, size, point
        self.trail.remove(self._now)  # points from a clock that was ahead
        # One blank point is enough to break a chart's line.
        if not all(each.is_blank for each in [point, *self.trail.points[-1:]]):
            self.trail.add(point)

    def _has_drained(self, size: int) -> bool:
        """Whether the window holds far fewer predictions than it used to, as after an outage.

        The figures of those few would be noise, which looks like drift.
        """
        if size and self._window.seconds:
            self._usual_size *= 0.5 ** ((self._elapsed - self._measured) / self._window.seconds)
        self._usual_size, self._measured = max(self._usual_size, size), self._elapsed
        return not size or size < min(self._usual_size / 2, ENOUGH_PREDICTIONS)

    def _measure_groups(self, groups: int) -> Job:
        assert self.grouped
        now, grouped = self._now, self.grouped
        groups = max(groups, *map(len, self.group_figures.values()), 1)
        stretch = yield from self._window.locate(now, groups)
        yield from grouped.update(stretch.since, now)
        yield from grouped.store_if_due(self._elapsed)
        ready = [int(baseline.ready().sum()) for baseline in grouped.columns.values()]
        inputs = stretch.since, self._window.version, grouped.reference, ready
        if inputs == self._group_inputs:
            return
        features = [name for name in self._options.feature if missing_key(name) in self._per_group]
        summary = Summary(self._observer, grouped.columns, features, grouped=True)
        yield from self._window.read(stretch, summary)
        self.group_figures = yield from summary.figures()
        self._group_inputs = inputs

    def _measure_past(self, until: float) -> Job:
        """Fill the trail's gaps, and replace its outdated points, newest first."""
        assert self.whole
        features = self._options.feature
        oldest, newest = self._records.extent() or (until, until)
        until = min(until, math.nextafter(newest, math.inf))
        # A few records with a wrong date must not stretch the steps.
        oldest = max(oldest, self.reference.since or oldest, until - 400 * 86_400)
        step = max(self._window.seconds, (until - oldest) / _PAST_POINTS, 60)
        while until > oldest:
            since = until - step
            if until > self._outdated_since or not self.trail.has(since, until):
                summary = Summary(self._observer, self.whole.columns, features, past=True)
                frames = excerpts(self._records, since, until, 4, _RECORDS_PER_POINT)
                yield from summary.read(frames)
                figures, size = (yield from summary.figures()), summary.sizes[None]
                self.trail.replace(since, point_of(until, size, figures, features))
            until = since
            yield
        self._outdated_since = math.inf

    def dump(self) -> StoredSignals:
        times = min(self._oldest_lately), self._outdated_since
        return StoredSignals(self.trail.points, self.changes.dump(), self._chosen, *times)

    def load(self, stored: StoredSignals) -> None:
        self.trail = Trail(stored.trail)
        self.changes.load(stored.losses)
        self._oldest_lately.append(stored.oldest)
        self._outdated_since = stored.outdated_since
        if stored.reference != self._chosen:
            self._refill_trail(self._oldest)

    def close(self) -> None:
        self._jobs.close()
        for baselines in self._baselines():
            baselines.flush()
