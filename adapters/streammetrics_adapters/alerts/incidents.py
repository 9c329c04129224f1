"""Gathering the alerts of one failure into one message for people.

An incident is the alerts of a rule that began together. It makes one message when it begins, and
one when the last of them has ended. Times are those of the supervisor's steady clock.
"""

import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import msgspec

from ..signals.baseline import Group
from ..text import name
from .conditions import Condition
from .view import Event

QUIET, LONGEST_GATHERING = 2.0, 15.0
"""The first message waits until no alert has joined for 2 seconds, and at most for 15."""
PAUSES = (30.0, 120.0, 300.0)
"""While a rule has an open incident, further ones come at least so far apart."""
_WORST, _EXAMPLES = 10, 5


class GroupValue(msgspec.Struct, frozen=True):
    group: str
    value: float | None


class Message(Event, frozen=True, kw_only=True):
    """The webhook's body: the event of an incident's chief alert, and what else belongs to it."""

    incident: str = ""
    """The same in the message that begins an incident and in the one that ends it."""
    group_count: int = 0
    worst_groups: tuple[GroupValue, ...] = ()
    examples: tuple[str, ...] = ()
    link: str | None = None


class Incident(msgspec.Struct):
    """Some alerts of one rule that people were told of in one message."""

    id: str
    group: Group
    """That of its chief alert: the whole stream's, or else the worst group's."""
    firing: set[Group]
    group_count: int
    ending: Event | None = None
    """The event that resolved its chief alert."""


class RuleIncidents(msgspec.Struct):
    """The incidents of one rule, and the alerts that wait to become one."""

    open: list[Incident] = []
    joining: dict[Group, Event] = {}
    """Alerts that began, and are in no incident yet."""
    ended: dict[Group, Event] = {}
    """The ends of those among them that are over already."""
    first: float = 0.0
    latest: float = 0.0
    """When the first of the joining alerts began, and the latest."""
    told: float = -math.inf
    """When the last incident was announced."""
    messages: int = 0


class Incidents:
    """Takes the events of all rules, and gives the messages that are due."""

    def __init__(self, conditions: Sequence[Condition], kept: Mapping[str, RuleIncidents]) -> None:
        self._conditions = {condition.name: condition for condition in conditions}
        self.rules = dict(kept)
        self.page_url: str | None = None

    def add(self, event: Event, elapsed: float) -> None:
        state, group = self.rules.setdefault(event.rule, RuleIncidents()), event.group
        if event.state == "resolved":
            if incident := next((i for i in state.open if group in i.firing), None):
                incident.firing.remove(group)
                if group == incident.group:
                    incident.ending = event
            elif group in state.joining:
                state.ended[group] = event
        elif whole := next((i for i in state.open if None in i.firing), None):
            whole.firing.add(group)  # a group says nothing new while the whole stream is firing
            whole.group_count += 1
        else:
            state.first = state.first if state.joining else elapsed
            state.joining[group], state.latest = event, elapsed
            state.ended.pop(group, None)

    def adopt(self, rule: str, groups: Sequence[Group]) -> None:
        """Take over firing alerts that were each announced alone, so that each is ended alone."""
        self.rules.setdefault(rule, RuleIncidents()).open += [
            Incident(secrets.token_hex(16), group, {group}, group is not None) for group in groups
        ]

    def due(
        self,
        now: float,
        elapsed: float,
        is_muted: Callable[[Condition, Group], bool],
        mistakes: Callable[[Group], Sequence[str]],
    ) -> list[Message]:
        messages = []
        for rule, state in list(self.rules.items()):
            condition = self._conditions.get(rule)
            if state.joining and self._has_gathered(condition, state, elapsed):
                told = [
                    event
                    for event in state.joining.values()
                    if not (condition and is_muted(condition, event.group))
                ]
                if told:
                    messages.append(self._begin(condition, state, told, mistakes))
                    state.told, state.messages = elapsed, state.messages + 1
                for group in state.ended:
                    state.joining.pop(group, None)
                state.ended = {}
            messages += self._endings(condition, state, now)
            if not (state.open or state.joining):
                del self.rules[rule]
        return messages

    def _has_gathered(
        self, condition: Condition | None, state: RuleIncidents, elapsed: float
    ) -> bool:
        """Whether the joining alerts have waited long enough to be announced."""
        if condition is None or not condition.per:
            return True
        if elapsed < min(state.latest + QUIET, state.first + LONGEST_GATHERING):
            return False
        pause = PAUSES[min(max(state.messages, 1), len(PAUSES)) - 1]
        return None in state.joining or not state.open or elapsed >= state.told + pause

    def _begin(
        self,
        condition: Condition | None,
        state: RuleIncidents,
        events: list[Event],
        mistakes: Callable[[Group], Sequence[str]],
    ) -> Message:
        sign = -1 if condition and condition.rule.comparison[0] == ">" else 1
        events.sort(key=lambda e: (e.group is not None, sign * (e.value or 0)))
        chief, groups = events[0], [event for event in events if event.group is not None]
        firing = {event.group for event in events} - state.ended.keys()
        ending = state.ended.get(chief.group)
        incident = Incident(secrets.token_hex(16), chief.group, firing, len(groups), ending)
        # Receivers know an incident by its rule and group, so two of those must not be open.
        for earlier in [each for each in state.open if each.group == chief.group]:
            state.open.remove(earlier)
            incident.id, incident.firing = earlier.id, firing | earlier.firing
            incident.group_count += len(earlier.firing - {None})
        state.open.append(incident)
        for event in events:
            del state.joining[event.group]
        worst = [GroupValue(str(event.group), event.value) for event in groups[:_WORST]]
        text = chief.text
        if others := [event.group for event in events[1:]]:
            listed = ", ".join(name(group, 40) for group in others[:3])
            more = f" and {len(others) - 3:,} more" if len(others) > 3 else ""
            text += f"; also for {listed}{more}"
        quality = condition and condition.kind == "metric" and condition.key != "n"
        return self._message(
            chief,
            condition,
            incident,
            text=text,
            worst_groups=tuple(worst),
            examples=_examples(mistakes, chief.group) if quality else (),
        )

    def _endings(
        self,
        condition: Condition | None,
        state: RuleIncidents,
        now: float,
    ) -> list[Message]:
        over = [incident for incident in state.open if not incident.firing]
        state.open = [incident for incident in state.open if incident.firing]
        if over and not state.open and state.joining.keys() == state.ended.keys():
            # These came and went within the incident, and are counted in its last message.
            over[-1].group_count += len(state.joining)
            state.joining, state.ended = {}, {}
        messages = []
        for incident in over:
            assert incident.ending
            text = incident.ending.text
            if incident.group_count > (incident.group is not None):
                text += f"; it is over for all {incident.group_count:,} groups"
            messages.append(
                self._message(incident.ending, condition, incident, text=text, time=now)
            )
        return messages

    def _message(
        self, event: Event, condition: Condition | None, incident: Incident, **changes: Any
    ) -> Message:
        view = {"monitor": event.monitor}
        if condition and condition.per == "group" and incident.group is not None:
            view["group"] = incident.group
        if condition:
            view["metric"] = condition.key
        link = self.page_url and f"{self.page_url}?{urlencode(view)}"
        facts: dict[str, Any] = {
            "incident": incident.id,
            "group_count": incident.group_count,
            "link": link,
        }
        return Message(**msgspec.structs.asdict(event) | facts | changes)


def _examples(mistakes: Callable[[Group], Sequence[str]], group: Group) -> tuple[str, ...]:
    with suppress(Exception):  # records that cannot be read must not cost the message
        return tuple(map(str, mistakes(group)[:_EXAMPLES]))
    return ()
