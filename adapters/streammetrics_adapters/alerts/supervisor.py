"""One monitor's alerts and signals, as the monitor uses them."""

import math
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

import msgspec
import numpy as np

from streammetrics.monitoring.evidence import Verdict

from ..records.frame import GROUP, TIME, Array, Frame, Records
from ..signals.baseline import Group
from ..signals.jobs import Job, Jobs
from ..signals.signals import Signals
from ..signals.storage import NamedValues
from ..sources.source import Outbox
from .conditions import Condition
from .mutes import KnownRules, Mutes
from .notifier import Notifier
from .options import AlertOptions
from .rules import RuleEvaluator
from .saved import Snapshot, load_alerts, load_snapshot
from .statuses import AlertStatuses
from .subject import Subject
from .view import AlertingView, Event

_GROUPS_SHARE = 0.03
_GROUPS_PER_STEP = 20
LONGEST_TICK = 60.0
"""A longer time between two checks is a jump of the clock or a pause of the monitor."""
_NEED_WINDOWS = ("metric", "coverage", "verdict")


class Supervisor:
    """Hears of each batch, checks the rules four times a second, and tells people.

    Any thread may call it. Lengths of time, such as that of a silence, are measured by a steady
    clock. It counts the time between checks, so it ignores downtime and jumps of the real clock.
    """

    def __init__(
        self,
        name: str,
        options: AlertOptions,
        *,
        now: float,
        records: Records,
        save: Callable[[str, bytes], object],
        saved: Callable[[str], bytes | None],
        snapshot: bytes | None = None,
    ) -> None:
        storage = NamedValues(save, saved)
        kept, learned = load_alerts(storage), load_snapshot(snapshot, storage, options, now)
        self._now, self._elapsed = now, max(kept.elapsed, learned.elapsed)
        self._conditions = conditions = options.conditions()
        self._options = options
        per_group = {c.key for c in conditions if c.kind == "signal" and c.per}
        self._signals = Signals(
            options,
            options.drift_reference(),
            records,
            watched=[condition.key for condition in conditions],
            per_group=per_group,
            storage=storage,
            drifting=self._drifting,
        )
        self._evaluator = RuleEvaluator(options, conditions, self._signals, storage, self._elapsed)
        self._load(learned)
        self._mutes = Mutes(options, conditions, kept.mutes)
        if storage.get("alerts.rules", KnownRules) != self._mutes.known:
            storage.put("alerts.rules", self._mutes.known)
        self._statuses = AlertStatuses(name, conditions, self._mutes, kept.statuses)
        self._statuses.begin(now, self._elapsed)
        self._notifier = Notifier(options, conditions, self._statuses, self._mutes, storage, kept)
        self._group_jobs = Jobs(_GROUPS_SHARE)
        self._subject: Subject | None = None
        self._ok_at_count: dict[tuple[str, Group], float] = {}
        """How many live predictions had come when each rule was first ok after an import."""
        self._lock = threading.RLock()

        # The message path only notes what came. The next check does the work.
        self._arrivals_lock = threading.Lock()
        watched = {c.per for c in conditions if c.kind == "silence"}
        self._notes_topics, self._notes_groups = "topic" in watched, "group" in watched
        self._arrivals = _Arrivals()
        self._view = self._make_view()

    def _load(self, learned: Snapshot) -> None:
        self._live = learned.live
        if learned.window == self._options.window:
            self._evaluator.noise.whole = learned.noise
        if learned.signals:
            self._signals.load(learned.signals)
        self._evaluator.rejections.panes.extend(learned.rejections)
        for rule, senders in self._evaluator.senders.items():
            if rule in learned.senders:
                senders.load(learned.senders[rule])

    @property
    def outbox(self) -> Outbox:
        return self._notifier.outbox

    @property
    def page_url(self) -> str | None:
        """Where the page is, for the links in messages."""
        return self._notifier.incidents.page_url

    @page_url.setter
    def page_url(self, url: str | None) -> None:
        with self._lock:
            self._notifier.incidents.page_url, self._statuses.unsaved = url, True

    def heard(self, topics: Collection[str], labels: int, accepted: int, rejected: int) -> None:
        """A batch came. `topics` are those of its predictions, and the rest count its records."""
        with self._arrivals_lock:
            arrivals = self._arrivals
            arrivals.predictions |= bool(len(topics))
            arrivals.labels |= bool(labels)
            arrivals.rejected += rejected
            arrivals.records += accepted + rejected
            if self._notes_topics:
                arrivals.topics.update(topics)

    def predicted(self, frame: Frame) -> None:
        """New live predictions, whether their labels have come or not."""
        if len(frame):
            with self._arrivals_lock:
                self._arrivals.times.append(frame[TIME])
                if self._notes_groups and GROUP in frame:
                    self._arrivals.groups.update(frame[GROUP].tolist())

    def records_changed(self, since: float = -math.inf) -> None:
        """Records of the time `since` or later were imported or dropped."""
        with self._lock:
            self._signals.records_changed(since)
            self._ok_at_count = {}

    def check(self, now: float, subject: Subject) -> list[Event]:
        """Apply the rules, and tell of the alerts that began or ended. Raises what `save` does."""
        with self._lock:
            if 0 < now - self._now <= LONGEST_TICK:
                self._elapsed += now - self._now
            self._now = now
            self._statuses.now, self._statuses.elapsed = now, self._elapsed
            self._take_arrivals()
            self._subject = subject
            # Until a wait is over, only the labels that differ from the default have come.
            labelled = subject.total if self._options.default_label is None else subject.window
            self._signals.work(now, self._elapsed, subject.as_of, labelled, len(subject.groups))
            for condition in self._conditions:
                if condition.overall:
                    self._apply(condition, None)
                if condition.per:
                    self._group_jobs.start(condition, partial(self._apply_to_groups, condition))
            self._group_jobs.work()
            try:
                self._evaluator.noise.save_if_due(
                    self._elapsed, subject.groups, self._options.max_groups
                )
                return self._notifier.notify(subject)
            finally:
                self._view = self._make_view()

    def _take_arrivals(self) -> None:
        with self._arrivals_lock:
            arrivals, self._arrivals = self._arrivals, _Arrivals()
        if arrivals.times:
            times = np.concatenate(arrivals.times)
            self._signals.arrived(times, self._now)
            self._live.add(len(times), float(times.min()), float(times.max()))
        if arrivals.records:
            self._evaluator.rejections.add(self._elapsed, arrivals.rejected, arrivals.records)
        self._evaluator.rejections.share(self._elapsed)  # which also lets old panes go
        replayed = self._subject is None  # the journal is replayed before the first check
        for condition in self._conditions:
            came = (
                arrivals.labels
                if condition.key == "label_silence"
                else arrivals.predictions or arrivals.times
            )
            if condition.kind == "silence" and came:
                senders = {"topic": arrivals.topics, "group": arrivals.groups}.get(
                    condition.per or "", ()
                )
                self._evaluator.senders[condition.name].hear(senders, self._elapsed, replayed)

    def _drifting(self, column: str) -> set[Group]:
        watching = (c for c in self._conditions if c.drifting_column == column)
        return set().union(*map(self._statuses.firing, watching))

    def _apply_to_groups(self, condition: Condition) -> Job:
        """Groups take turns, so that thousands of them slow their alerts and not the stream."""
        assert self._subject
        present = list(self._evaluator.groups(condition, self._subject))
        groups = dict.fromkeys([*present, *self._statuses.rules[condition.name]])
        for position, group in enumerate(groups, 1):
            if group is not None:
                self._apply(condition, group, max(len(present), 1))
            if not position % _GROUPS_PER_STEP:
                yield

    def _apply(self, condition: Condition, group: Group, groups: int = 0) -> None:
        subject = self._subject
        assert subject
        if subject.ready or condition.kind not in _NEED_WINDOWS:
            before = self._statuses.verdict(condition, group)
            verdict = self._evaluator.verdict(
                condition, group, before, subject, self._elapsed, groups
            )
            past = self._is_due_to_import(condition, group, verdict, subject)
            self._statuses.record(condition, group, verdict, "in imported records" if past else "")

    def _is_due_to_import(
        self, condition: Condition, group: Group, verdict: Verdict, subject: Subject
    ) -> bool:
        """Whether the verdict is firing, and imported records may be the reason."""
        if condition.kind in ("silence", "rejected") or condition.key == "n":
            return False
        if condition.kind in _NEED_WINDOWS:
            n, end = subject.window.n, self._now if subject.as_of is None else subject.as_of
        else:
            n, end = self._signals.size, self._now
        if self._live.could_fill(n, end, self._evaluator.seconds):
            return False
        # If the imported records were within the limit, it is later, live ones that broke it.
        count, key = self._live.count, (condition.name, group)
        if verdict.state == "ok" and not math.isnan(verdict.value):
            self._ok_at_count.setdefault(key, count)
        return verdict.state == "firing" and self._ok_at_count.get(key, count) == count

    def _make_view(self) -> AlertingView:
        alerts, signals, latest = self._statuses.alerts(), self._signals, self._signals.latest
        return AlertingView(
            state=alerts[0].state if alerts else "ok",
            alerts=alerts,
            events=self._notifier.recent,
            mutes=self._mutes.active(self._now),
            estimate=latest.estimate,
            estimate_intervals=signals.intervals,
            drift=latest.drift,
            positive_share=latest.positive_share,
            features=latest.features,
            reference=signals.reference,
            trail=signals.trail.points,
            change_points=list(signals.changes.points),
        )

    def view(self) -> AlertingView:
        return self._view

    def mute(self, rule: str | None, group: Group, until: float) -> None:
        """Tell nobody of these alerts before `until`. A time that is past lifts their mutes."""
        with self._lock:
            self._mutes.set(rule, group, until, self._now)
            self._statuses.begin(self._now, self._elapsed)
            self._notifier.save(force=True)
            self._view = self._make_view()

    def log(self, since: float | None = None, limit: int | None = 1000) -> list[Event]:
        """Past events, newest first."""
        return self._notifier.log(since, limit)

    def dump(self) -> bytes:
        """What was learned from the stream, to be passed as `snapshot` at the next start."""
        with self._lock:
            self._take_arrivals()
            snapshot = Snapshot(
                elapsed=self._elapsed,
                signals=self._signals.dump(),
                senders={
                    rule: s.dump(self._elapsed) for rule, s in self._evaluator.senders.items()
                },
                rejections=list(self._evaluator.rejections.panes),
                live=self._live,
                window=self._options.window,
                noise=self._evaluator.noise.whole,
            )
            return msgspec.msgpack.encode(snapshot)

    def close(self) -> None:
        """What cannot be saved now is made again, or told again, after the next start."""
        with self._lock:
            self._group_jobs.close()
            with suppress(OSError):
                self._notifier.close()
                self._signals.close()
                self._evaluator.noise.save()


class _Arrivals(msgspec.Struct):
    """What has come since the last check."""

    predictions: bool = False
    labels: bool = False
    records: int = 0
    rejected: int = 0
    topics: set[Group] = set()
    groups: set[Group] = set()
    times: list[Array] = []
