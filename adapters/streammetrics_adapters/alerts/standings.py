"""Where each alert stands, and the events that its changes make."""

import math
import secrets
from collections.abc import Iterable, Sequence

import msgspec

from streammetrics.monitoring.evidence import Verdict

from ..signals.baseline import Group
from ..signals.view import defined
from ..text import duration
from .conditions import Condition
from .mutes import Mutes
from .silence import FORGET_AFTER
from .view import AlertView, Event
from .wording import describe, where

_FRESH = Verdict()
_LONGEST_GAP = 60.0
"""An alert that has not fired yet may lack a value for so long, as after a restart."""


class Standing(msgspec.Struct, omit_defaults=True):
    """`since` is a date. The other times are those of the supervisor's steady clock."""

    rule: str
    group: Group
    verdict: Verdict
    since: float | None = None
    """When it began to fire."""
    pending: float | None = None
    """When the trouble began, while that has not lasted as long as the rule asks."""
    seen: float | None = None
    """When it last had a value."""
    untold: bool = False
    """Whether it began to fire while it was muted, and nobody has been told since."""


class Standings:
    """Holds each rule's standing overall, and for the groups that are not ok."""

    def __init__(
        self, monitor: str, conditions: Sequence[Condition], mutes: Mutes, kept: Iterable[Standing]
    ) -> None:
        self._monitor, self._mutes = monitor, mutes
        self._conditions = {condition.name: condition for condition in conditions}
        self.rules: dict[str, dict[Group, Standing]] = {
            c.name: {None: Standing(c.name, None, _FRESH)} if c.overall else {} for c in conditions
        }
        for standing in kept:
            standing.seen = None
            self.rules.setdefault(standing.rule, {})[standing.group] = standing
        self.events: list[Event] = []
        """Those that have not been taken yet."""
        self.unsaved = False
        self.now = self.elapsed = 0.0
        self._views: dict[tuple[str, Group], AlertView] = {}
        self._sorted: list[AlertView] | None = None
        self._positions: dict[tuple[str, Group], int] = {}

    def begin(self, now: float, elapsed: float) -> None:
        """Show the kept alerts, and end those whose rule is gone."""
        self.now, self.elapsed = now, elapsed
        for rule, standings in list(self.rules.items()):
            condition = self._conditions.get(rule)
            for group, standing in list(standings.items()):
                if condition and (condition.overall if group is None else condition.per):
                    self._show(condition, standing)
                else:
                    self._close(standing, "the rule was removed")

    def verdict(self, condition: Condition, group: Group) -> Verdict:
        standing = self.rules[condition.name].get(group)
        # Evidence that was withheld must be found anew before the alert may fire.
        begun = standing and (standing.since is not None or standing.pending is not None)
        return standing.verdict if standing and begun else _FRESH

    def firing(self, condition: Condition) -> set[Group]:
        return {group for group, s in self.rules[condition.name].items() if s.since is not None}

    def record(
        self, condition: Condition, group: Group, verdict: Verdict, withheld: str = ""
    ) -> None:
        """`withheld` is a reason why the alert must not begin to fire now."""
        standings = self.rules[condition.name]
        if (standing := standings.get(group)) is None:
            if verdict.state == "ok":
                return
            standing = standings[group] = Standing(condition.name, group, verdict)
        standing.verdict = verdict
        if standing.seen is None or not math.isnan(verdict.value):
            standing.seen = self.elapsed
        if standing.since is None:
            self._consider_firing(condition, standing, withheld)
        elif verdict.state != "firing":
            self._emit(standing, "resolved", describe(condition, group, verdict), standing.untold)
            standing.since, standing.untold = None, False
        elif standing.untold and not self._mutes.until(condition, group, self.now):
            self._fire(condition, standing)
        if group is not None and self.elapsed - standing.seen > FORGET_AFTER:
            self._close(standing, "the group is gone")
        elif group is not None and standing.verdict.state == "ok":
            self._close(standing, "")
        else:
            self._show(condition, standing, withheld)

    def _consider_firing(self, condition: Condition, standing: Standing, withheld: str) -> None:
        pending, value = standing.pending, standing.verdict.value
        if standing.verdict.state != "firing" or withheld:
            standing.pending = None
        elif condition.rule.breached(value):
            standing.pending = self.elapsed if pending is None else pending
            if self.elapsed - standing.pending >= condition.hold:
                standing.since, standing.pending = self.now, None
                self._fire(condition, standing)
        elif not math.isnan(value):
            # The verdict lingers until a clear recovery, but the trouble has not lasted.
            standing.verdict, standing.pending = Verdict("ok", value), None
        elif standing.seen is not None and self.elapsed - standing.seen > _LONGEST_GAP:
            standing.verdict, standing.pending = _FRESH, None
        self.unsaved |= standing.pending != pending

    def _fire(self, condition: Condition, standing: Standing) -> None:
        standing.untold = self._mutes.until(condition, standing.group, self.now) is not None
        text = describe(condition, standing.group, standing.verdict)
        self._emit(standing, "firing", text, standing.untold)

    def _close(self, standing: Standing, reason: str) -> None:
        del self.rules[standing.rule][standing.group]
        self._views.pop((standing.rule, standing.group), None)
        self._sorted = None
        if standing.since is not None:
            standing.verdict = _FRESH
            text = f"{standing.rule}{where(standing.group)}: {reason}"
            self._emit(standing, "resolved", text, standing.untold)

    def _emit(self, standing: Standing, state: str, text: str, muted: bool) -> None:
        event = Event(
            id=secrets.token_hex(16),
            monitor=self._monitor,
            rule=standing.rule,
            group=standing.group,
            state="firing" if state == "firing" else "resolved",
            value=defined(standing.verdict.value),
            time=self.now,
            text=text,
            muted=muted or msgspec.UNSET,
        )
        self.events.append(event)
        self.unsaved = True

    def _show(self, condition: Condition, standing: Standing, withheld: str = "") -> None:
        state = standing.verdict.state
        text = describe(condition, standing.group, standing.verdict)
        if standing.since is not None:
            standing.since = min(standing.since, self.now)  # the clock may have been ahead
        elif state == "firing":
            lasted = 0.0 if standing.pending is None else self.elapsed - standing.pending
            note = withheld or f"for {duration(lasted)} of {duration(condition.hold)} so far"
            state, text = "suspect", f"{text}, {note}"
        key = standing.rule, standing.group
        before = self._views.get(key)
        view = self._views[key] = AlertView(
            rule=standing.rule,
            group=standing.group,
            state=state,
            value=defined(standing.verdict.value),
            since=standing.since,
            text=text,
            key=condition.key,
            muted_until=self._mutes.until(condition, standing.group, self.now),
        )
        if self._sorted and before and (before.state, before.since) == (state, view.since):
            self._sorted[self._positions[key]] = view
        else:
            self._sorted = None

    def to_keep(self) -> list[Standing]:
        every = (standing for rule in self.rules.values() for standing in rule.values())
        return [s for s in every if s.since is not None or s.pending is not None]

    def alerts(self) -> list[AlertView]:
        """Worst first: by state, then the whole stream before groups, then the oldest."""
        if self._sorted is None:
            order = {"firing": 0, "suspect": 1, "ok": 2}
            self._sorted = sorted(
                self._views.values(), key=lambda a: (order[a.state], a.group is not None, a.since)
            ) + [
                AlertView(
                    rule=rule,
                    group=None,
                    state="ok",
                    value=None,
                    since=None,
                    text=f"{rule}: none",
                    key=condition.key,
                )
                for rule, condition in self._conditions.items()
                if not self.rules[rule]
            ]
            self._positions = {(a.rule, a.group): i for i, a in enumerate(self._sorted)}
        return self._sorted.copy()
