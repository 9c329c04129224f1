"""Where each alert stands, and the events that its changes make."""

import math
import uuid
from collections import deque
from collections.abc import Iterable

import msgspec

from streammetrics.metrics.tables import figure
from streammetrics.monitoring.evidence import SEVERITY, Verdict

from ..text import duration, name
from .options import SILENCES, Condition
from .view import AlertView, Event, defined

Group = str | None
"""A group's name or a topic; `None` is the whole stream."""

FORGET_AFTER = 7 * 86_400.0
MAX_LISTED = 200
MAX_EVENTS = 50


class Standing(msgspec.Struct):
    rule: str
    group: Group
    verdict: Verdict
    since: float | None = None
    """When it began to fire."""


class Ledger:
    """Holds each rule's standing overall, and for the groups that are not ok."""

    def __init__(
        self,
        monitor: str,
        conditions: Iterable[Condition],
        firing: Iterable[Standing] = (),
        events: Iterable[Event] = (),
    ) -> None:
        self.monitor = monitor
        self.conditions = {condition.name: condition for condition in conditions}
        self.standings: dict[str, dict[Group, Standing]] = {
            rule: {None: Standing(rule, None, Verdict())} if condition.overall else {}
            for rule, condition in self.conditions.items()
        }
        for standing in firing:
            self.standings.setdefault(standing.rule, {})[standing.group] = standing
        self.events = deque(events, MAX_EVENTS)
        self.untold: list[Event] = []
        self._seen: dict[tuple[str, Group], float] = {}

    def verdict(self, rule: str, group: Group) -> Verdict:
        standing = self.standings[rule].get(group)
        return standing.verdict if standing else Verdict()

    def firing(self, rule: str) -> dict[Group, float]:
        """Since when `rule` has been firing, by group."""
        return {group: s.since for group, s in self.standings[rule].items() if s.since is not None}

    def record(self, rule: str, group: Group, verdict: Verdict, now: float) -> None:
        standings = self.standings[rule]
        if verdict.state == "ok" and group not in standings:
            return
        standing = standings.setdefault(group, Standing(rule, group, verdict))
        standing.verdict = verdict
        if (verdict.state == "firing") != (standing.since is not None):
            standing.since = now if verdict.state == "firing" else None
            self._tell(standing, self._describe(standing), now)
        if verdict.state == "ok" and group is not None:
            del standings[group]
        if standing.since is not None and not math.isnan(verdict.value):
            self._seen[rule, group] = now

    def close(self, rule: str, group: Group, reason: str, now: float) -> None:
        """End an alert that no recovery can end any more."""
        standing = self.standings[rule].pop(group)
        if standing.since is not None:
            standing.verdict = Verdict()
            self._tell(standing, f"{rule}{_where(group)}: {reason}", now)

    def tidy(self, now: float) -> None:
        """Close the alerts of rules that were taken out, and of groups that are long gone."""
        self._seen = {
            (s.rule, s.group): self._seen.get((s.rule, s.group), now) for s in self.all_firing()
        }
        for (rule, group), seen in self._seen.items():
            if rule not in self.conditions:
                self.close(rule, group, "the rule was removed", now)
            elif group is not None and now - seen > FORGET_AFTER:
                self.close(rule, group, "the group is gone", now)

    def all_firing(self) -> list[Standing]:
        return [s for rule in self.standings.values() for s in rule.values() if s.since is not None]

    def alerts(self) -> list[AlertView]:
        standings = [s for rule in self.conditions for s in self.standings[rule].values()]
        standings.sort(key=lambda s: (-SEVERITY[s.verdict.state], s.group is not None, s.since))
        views = [
            AlertView(
                rule=s.rule,
                group=s.group,
                state=s.verdict.state,
                value=defined(s.verdict.value),
                since=s.since,
                text=self._describe(s),
            )
            for s in standings[:MAX_LISTED]
        ]
        return views + [
            AlertView(
                rule=rule, group=None, state="ok", value=None, since=None, text=f"{rule}: none"
            )
            for rule in self.conditions
            if not self.standings[rule]
        ]

    def _tell(self, standing: Standing, text: str, now: float) -> None:
        event = Event(
            id=uuid.uuid4().hex,
            monitor=self.monitor,
            rule=standing.rule,
            group=standing.group,
            state="firing" if standing.verdict.state == "firing" else "resolved",
            value=defined(standing.verdict.value),
            time=now,
            text=text,
        )
        self.events.appendleft(event)
        self.untold.append(event)

    def _describe(self, standing: Standing) -> str:
        rule, where = self.conditions[standing.rule].rule, _where(standing.group)
        state, value = standing.verdict.state, standing.verdict.value
        if math.isnan(value):
            return f"{rule.key} has no value{' now' if state == 'firing' else ' yet'}{where}"
        if rule.key in SILENCES:
            what = "predictions" if rule.key == "silence" else "labels"
            if state == "ok":
                return f"{what} are arriving{where}"
            return f"no {what}{where} in {duration(value)}"
        side = "below" if rule.comparison[0] == "<" else "above"
        if not rule.breached(value):
            side = f"not {side}"
        text = f"{rule.key} is {figure(value)}{where}, {side} {rule.limit:g}"
        return f"{text}, which may be chance" if state == "suspect" else text


def _where(group: Group) -> str:
    return "" if group is None else f" for {name(group)}"
