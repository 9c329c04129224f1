"""One monitor's alerts: it hears of each batch, checks the rules now and then, and tells."""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import Any

import msgspec
import numpy as np

import streammetrics as sm
from streammetrics.monitoring.alert import assess
from streammetrics.monitoring.evidence import Verdict, judge

from .changes import Changes
from .ledger import Group, Ledger
from .options import SILENCES, AlertOptions, Condition
from .silence import Silence
from .stored import Alerts, Stream, decode
from .unlabelled import Unlabelled
from .view import AlertingView, Event, Point
from .webhook import Webhook

# The share of the time that checking groups may take, and the share for the page's figures.
_GROUPS_SHARE, _FIGURES_SHARE = 0.03, 0.01
# All the groups together get a tenth of the false alarms that the whole may have.
_GROUP_PENALTY = 10

log = logging.getLogger("streammetrics.alerts")


class Alerting:
    """One thread calls all but `view`. Only `check` reads a clock or tells anybody anything.

    `publish` sends an MQTT message without blocking. `save` stores what must survive a crash,
    and `saved` is what it last got.
    """

    def __init__(
        self,
        name: str,
        options: AlertOptions,
        *,
        now: float,
        publish: Callable[[str, bytes], object],
        save: Callable[[bytes], object],
        saved: bytes | None = None,
    ) -> None:
        self._publish, self._save = publish, save
        self._topic = options.alert_topic.replace("{name}", name)
        self._conditions = options.conditions()
        before = decode(saved, Alerts) if saved else Alerts()
        self._ledger = Ledger(name, self._conditions, before.firing, before.events)
        self._webhook = Webhook(options.webhook, before.undelivered) if options.webhook else None
        self._saved = before.events[:1], before.undelivered

        self._silences = {
            c: Silence(c.rule.limit, now, overall=c.overall, max_senders=options.max_groups)
            for c in self._conditions
            if c.rule.key in SILENCES
        }
        # A rejected message is a false positive among negatives.
        self._rejections: Any = options.windowed(sm.FPR())
        self._counts_rejections = any(c.rule.key == "rejected" for c in self._conditions)
        self._unlabelled = Unlabelled(options)
        self._changes = Changes(options)

        self._turns: deque[tuple[Condition, Group]] = deque()
        self._checked = now
        self._filled = now + (0 if options.window_size else sm.seconds(options.window))
        self._figures, self._figures_due = Point(now, {}, None), now
        self._view = self._look()

    def heard(
        self, now: float, topics: Collection[str], labels: int = 0, rejected: int = 0
    ) -> None:
        """A batch came: predictions on these topics, so many labels, and so many rejected."""
        for condition, silence in self._silences.items():
            if labels if condition.rule.key == "label_silence" else topics:
                silence.hear(set(topics) if condition.per == "topic" else (), now)
        if self._counts_rejections:
            flags = np.arange(len(topics) + labels) < rejected
            self._rejections.update_valid(np.zeros(len(flags)), flags, t=now)

    def predicted(
        self,
        now: float,
        pred: Sequence[Any],
        key: Sequence[Group] | None = None,
        weight: Sequence[float] | None = None,
    ) -> None:
        """New predictions, whether their labels have come or not."""
        for condition, silence in self._silences.items():
            if condition.per == "group" and key:
                silence.hear(set(key), now)
        self._unlabelled.add(now, pred, key, weight)

    def scored(
        self,
        now: float,
        true: Sequence[Any],
        pred: Sequence[Any],
        time: Sequence[float] | None = None,
    ) -> None:
        """Pairs that the metrics took, with the times of their predictions."""
        self._changes.add(now, true, pred, [now] * len(true) if time is None else time)

    def check(
        self, now: float, *, total: sm.Metric, window: sm.Metric, groups: sm.GroupBy | None = None
    ) -> list[Event]:
        """Apply the rules, and tell of the alerts that began or ended."""
        self._unlabelled.flush()
        self._changes.flush()
        for condition in self._conditions:
            if condition in self._silences:
                self._check_silence(condition, now)
            elif condition.overall:
                self._check(condition, None, now, window, 1)
        if groups is not None:
            self._check_groups(now, groups)
        self._ledger.tidy(now)
        self._checked = now
        if now >= self._figures_due or now < self._figures.time:
            started = time.thread_time()
            self._figures = self._unlabelled.measure(now, total)
            self._figures_due = now + max(1.0, (time.thread_time() - started) / _FIGURES_SHARE)
        self._view = self._look()
        return self._tell()

    def _look(self) -> AlertingView:
        alerts = self._ledger.alerts()
        return AlertingView(
            state=alerts[0].state if alerts else "ok",
            alerts=alerts,
            events=list(self._ledger.events),
            estimate=self._figures.estimate,
            drift=self._figures.drift,
            trail=self._unlabelled.trail,
            change_points=list(self._changes.points),
        )

    def _check(
        self, condition: Condition, group: Group, now: float, window: Any, among: int
    ) -> None:
        rule, before = condition.rule, self._ledger.verdict(condition.name, group)
        if rule.key == "rejected":
            self._rejections.advance(now)
            verdict = judge(rule, self._rejections, before)
        elif rule.key == "drift":
            verdict = assess(rule, self._unlabelled.drift(group, now), before, among)
        else:
            window.advance(now)
            verdict = assess(rule, window, before, among)
            if rule.key == "n" and rule.breached(0) and before.state == "ok" and now < self._filled:
                verdict = Verdict("ok", verdict.value)  # the window is short of our own downtime
        self._ledger.record(condition.name, group, verdict, now)

    def _check_groups(self, now: float, groups: sm.GroupBy) -> None:
        """Groups take turns, so that thousands of them slow their alerts and not the stream."""
        deadline = time.thread_time() + _GROUPS_SHARE * min(max(now - self._checked, 0.05), 2)
        drifts = self._unlabelled.drifts
        if not self._turns:
            self._turns.extend(
                (condition, group)
                for condition in self._conditions
                if condition.per and condition not in self._silences
                for group in (drifts if condition.rule.key == "drift" else groups)
                if group is not None
            )
        among = _GROUP_PENALTY * max(len(groups), len(drifts))
        while self._turns and time.thread_time() < deadline:
            condition, group = self._turns.popleft()
            if condition.rule.key == "drift":
                self._check(condition, group, now, None, among)
            elif group in groups:  # the windows may have begun anew since it took its place
                self._check(condition, group, now, groups[group], among)

    def _check_silence(self, condition: Condition, now: float) -> None:
        firing = self._ledger.firing(condition.name)
        for group, silent, seconds in self._silences[condition].review(now, firing):
            verdict = Verdict("firing" if silent else "ok", seconds)
            self._ledger.record(condition.name, group, verdict, now)

    def _tell(self) -> list[Event]:
        """Saving comes first, so that what a crash makes the webhook repeat keeps its id."""
        events, self._ledger.untold = self._ledger.untold, []
        self._persist(events)
        for event in events:
            level = logging.WARNING if event.state == "firing" else logging.INFO
            log.log(level, "%s", event.headline)
            if self._topic:
                self._publish(self._topic, msgspec.json.encode(event))
            if self._webhook:
                self._webhook.send(event)
        return events

    def _persist(self, untold: list[Event]) -> None:
        events = list(self._ledger.events)
        undelivered = self._webhook.waiting() + untold if self._webhook else []
        if self._saved != (events[:1], undelivered):
            alerts = Alerts(self._ledger.all_firing(), events, undelivered)
            self._save(msgspec.msgpack.encode(alerts))
            self._saved = events[:1], undelivered

    def view(self) -> AlertingView:
        return self._view

    def dump(self) -> bytes:
        """What was learned from the stream, to be kept with a snapshot of the metrics."""
        stream = Stream(
            self._unlabelled.dump(),
            self._changes.dump(),
            {condition.name: list(s.senders.items()) for condition, s in self._silences.items()},
            self._rejections.to_bytes(),
        )
        return msgspec.msgpack.encode(stream)

    def load(self, data: bytes) -> None:
        stream = decode(data, Stream)
        self._unlabelled.load(stream.predictions)
        self._changes.load(stream.losses)
        for condition, silence in self._silences.items():
            silence.senders.update(stream.senders.get(condition.name, ()))
        rejections = sm.from_bytes(stream.rejections)
        if rejections.settings == self._rejections.settings:
            self._rejections = rejections

    def close(self) -> None:
        if self._webhook:
            self._webhook.close()
