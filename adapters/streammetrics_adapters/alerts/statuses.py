"""The status of each alert, and the events that its changes make."""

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


class AlertStatus(msgspec.Struct, omit_defaults=True):
    """One rule, for the whole stream or for one group.

    `since` is a date. The other times are those of the supervisor's steady clock.
    """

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


class AlertStatuses:
    """Holds each rule's status overall, and for the groups that are not ok."""

    def __init__(
        self,
        monitor: str,
        conditions: Sequence[Condition],
        mutes: Mutes,
        kept: Iterable[AlertStatus],
    ) -> None:
        self._monitor, self._mutes = monitor, mutes
        self._conditions = {condition.name: condition for condition in conditions}
        self.rules: dict[str, dict[Group, AlertStatus]] = {
            c.name: {None: AlertStatus(c.name, None, _FRESH)} if c.overall else {}
            for c in conditions
        }
        for status in kept:
            status.seen = None
            self.rules.setdefault(status.rule, {})[status.group] = status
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
        for rule, statuses in list(self.rules.items()):
            condition = self._conditions.get(rule)
            for group, status in list(statuses.items()):
                if condition and (condition.overall if group is None else condition.per):
                    self._show(condition, status)
                else:
                    self._close(status, "the rule was removed")

    def verdict(self, condition: Condition, group: Group) -> Verdict:
        """The verdict that the next check starts from."""
        status = self.rules[condition.name].get(group)
        # Evidence that was withheld must be found anew before the alert may fire.
        begun = status and (status.since is not None or status.pending is not None)
        return status.verdict if status and begun else _FRESH

    def firing(self, condition: Condition) -> set[Group]:
        return {group for group, s in self.rules[condition.name].items() if s.since is not None}

    def record(
        self, condition: Condition, group: Group, verdict: Verdict, withheld: str = ""
    ) -> None:
        """Take a new verdict. `withheld` is a reason why the alert must not begin to fire now."""
        statuses = self.rules[condition.name]
        if (status := statuses.get(group)) is None:
            if verdict.state == "ok":
                return
            status = statuses[group] = AlertStatus(condition.name, group, verdict)
        status.verdict = verdict
        if status.seen is None or not math.isnan(verdict.value):
            status.seen = self.elapsed
        if status.since is None:
            self._consider_firing(condition, status, withheld)
        elif verdict.state != "firing":
            self._emit(status, "resolved", describe(condition, group, verdict), status.untold)
            status.since, status.untold = None, False
        elif status.untold and not self._mutes.until(condition, group, self.now):
            self._fire(condition, status)
        if group is not None and self.elapsed - status.seen > FORGET_AFTER:
            self._close(status, "the group is gone")
        elif group is not None and status.verdict.state == "ok":
            self._close(status, "")
        else:
            self._show(condition, status, withheld)

    def _consider_firing(self, condition: Condition, status: AlertStatus, withheld: str) -> None:
        """Fire once the trouble has lasted as long as the rule asks."""
        pending, value = status.pending, status.verdict.value
        if status.verdict.state != "firing" or withheld:
            status.pending = None
        elif condition.rule.breached(value):
            status.pending = self.elapsed if pending is None else pending
            if self.elapsed - status.pending >= condition.hold:
                status.since, status.pending = self.now, None
                self._fire(condition, status)
        elif not math.isnan(value):
            # The verdict lingers until a clear recovery, but the trouble has not lasted.
            status.verdict, status.pending = Verdict("ok", value), None
        elif status.seen is not None and self.elapsed - status.seen > _LONGEST_GAP:
            status.verdict, status.pending = _FRESH, None
        self.unsaved |= status.pending != pending

    def _fire(self, condition: Condition, status: AlertStatus) -> None:
        status.untold = self._mutes.until(condition, status.group, self.now) is not None
        text = describe(condition, status.group, status.verdict)
        self._emit(status, "firing", text, status.untold)

    def _close(self, status: AlertStatus, reason: str) -> None:
        """Forget an alert and, if it is firing, resolve it for that `reason`."""
        del self.rules[status.rule][status.group]
        self._views.pop((status.rule, status.group), None)
        self._sorted = None
        if status.since is not None:
            status.verdict = _FRESH
            text = f"{status.rule}{where(status.group)}: {reason}"
            self._emit(status, "resolved", text, status.untold)

    def _emit(self, status: AlertStatus, state: str, text: str, muted: bool) -> None:
        event = Event(
            id=secrets.token_hex(16),
            monitor=self._monitor,
            rule=status.rule,
            group=status.group,
            state="firing" if state == "firing" else "resolved",
            value=defined(status.verdict.value),
            time=self.now,
            text=text,
            muted=muted or msgspec.UNSET,
        )
        self.events.append(event)
        self.unsaved = True

    def _show(self, condition: Condition, status: AlertStatus, withheld: str = "") -> None:
        """Update the alert's view. One that is not allowed to fire yet is shown as suspect."""
        state = status.verdict.state
        text = describe(condition, status.group, status.verdict)
        if status.since is not None:
            status.since = min(status.since, self.now)  # the clock may have been ahead
        elif state == "firing":
            lasted = 0.0 if status.pending is None else self.elapsed - status.pending
            note = withheld or f"for {duration(lasted)} of {duration(condition.hold)} so far"
            state, text = "suspect", f"{text}, {note}"
        key = status.rule, status.group
        before = self._views.get(key)
        view = self._views[key] = AlertView(
            rule=status.rule,
            group=status.group,
            state=state,
            value=defined(status.verdict.value),
            since=status.since,
            text=text,
            key=condition.key,
            muted_until=self._mutes.until(condition, status.group, self.now),
        )
        if self._sorted and before and (before.state, before.since) == (state, view.since):
            self._sorted[self._positions[key]] = view
        else:
            self._sorted = None

    def to_store(self) -> list[AlertStatus]:
        every = (status for rule in self.rules.values() for status in rule.values())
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
