"""Applying a monitor's rules to its figures."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import streammetrics as sm
from streammetrics.monitoring.alert import assess
from streammetrics.monitoring.evidence import Verdict, judge
from streammetrics.monitoring.rules import ESTIMATED

from ..signals.baseline import Group
from ..signals.figures import Share
from ..signals.signals import Signals
from ..signals.storage import NamedValues
from .conditions import Condition
from .learning import LearnedNoise
from .options import AlertOptions
from .rejections import Rejections
from .silence import Senders
from .subject import Subject

# All the groups together get a tenth of the false alarms that the whole may have.
_GROUP_PENALTY = 10


class RuleEvaluator:
    """Gives a rule's next verdict, for the whole stream or for one group."""

    def __init__(
        self,
        options: AlertOptions,
        conditions: Sequence[Condition],
        signals: Signals,
        storage: NamedValues,
        started: float,
    ) -> None:
        self._signals = signals
        keys = {c.key for c in conditions if c.kind == "metric" and c.per}
        self.noise = LearnedNoise(options.window, keys, storage, started)
        self.seconds = 0.0 if options.window_size else sm.seconds(options.window)
        self._filled = started + self.seconds
        self.rejections = Rejections(self.seconds, options.window_size or 0)
        self.senders = {
            c.name: Senders(c.rule.limit, started, overall=c.overall, most=options.max_groups)
            for c in conditions
            if c.kind == "silence"
        }

    def groups(self, condition: Condition, subject: Subject) -> Collection[Group]:
        """The groups that the rule applies to now. `None` may be among them, and is skipped."""
        if condition.kind == "silence":
            return self.senders[condition.name].names()
        if condition.kind == "signal":
            return self._signals.group_figures.get(condition.key, {}).keys()
        return subject.contests if condition.kind == "verdict" else subject.groups

    def verdict(
        self,
        condition: Condition,
        group: Group,
        before: Verdict,
        subject: Subject,
        elapsed: float,
        groups: int = 0,
    ) -> Verdict:
        """The next verdict. `groups` is how many share the rule's allowance of false alarms."""
        among, kind = max(_GROUP_PENALTY * groups, 1), condition.kind
        verdict = None
        if kind == "silence":
            verdict = self.senders[condition.name].judge(group, before, elapsed)
        elif kind == "metric":
            verdict = self._of_metric(condition, group, before, subject, elapsed, among)
        elif kind == "verdict":
            verdict = _of_contest(condition, subject.contests.get(str(group)), before)
        elif (figure := self._figure(condition, group, subject, elapsed)) is not None:
            # The engine judges every share of records as it does that of rejected ones.
            key = "rejected" if condition.is_share else condition.rule.key.removeprefix(ESTIMATED)
            rule = replace(condition.rule, key=key)
            verdict = judge(rule, figure, before, among)
        if verdict is None:  # having no value does not end an alert
            return before._replace(value=math.nan) if before.state == "firing" else Verdict()
        return verdict

    def _of_metric(
        self,
        condition: Condition,
        group: Group,
        before: Verdict,
        subject: Subject,
        elapsed: float,
        among: int,
    ) -> Verdict | None:
        rule = condition.rule
        window = subject.window if group is None else _get(subject.groups, group)
        if window is None or rule.key in subject.undefined:
            return None
        noise, seen = self.noise.of(rule.key, group), subject.total.n if group is None else None
        verdict = assess(rule, window, before, among, noise, seen=seen)
        if rule.key == "n" and rule.breached(0) and before.state == "ok" and elapsed < self._filled:
            return Verdict("ok", verdict.value)  # the window is short because the monitor was down
        return verdict

    def _figure(self, condition: Condition, group: Group, subject: Subject, elapsed: float) -> Any:
        if condition.kind == "rejected":
            return self.rejections.share(elapsed)
        if condition.kind == "coverage":
            counts = subject.coverage if group is None else subject.group_coverage(group)
            return counts and Share(*counts)
        figures = self._signals.figures if group is None else self._signals.group_figures
        return figures.get(condition.key, {}).get(group)


def _get(groups: Mapping[str, Any], group: str) -> Any:
    return groups[group] if group in groups else None  # noqa: SIM401 (GroupBy.get takes no key)


def _of_contest(condition: Condition, contest: Any, before: Verdict) -> Verdict | None:
    """The value is the challenger's gain. An alert lasts until the gain has changed its sign."""
    if contest is None:
        return None
    rule = condition.rule
    difference = contest[rule.key]
    gain = difference.get() if condition.higher_is_better else -difference.get()
    if math.isnan(gain):
        return None
    wanted = "b" if rule.comparison == ">" else "a"
    firing = rule.breached(gain) and (
        before.state == "firing" or contest.winner(rule.key) == wanted
    )
    return Verdict("firing" if firing else "ok", gain)
