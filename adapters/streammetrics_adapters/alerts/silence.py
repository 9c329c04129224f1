"""Telling which senders have fallen silent. Times are those of the supervisor's steady clock."""

import math
from collections.abc import Collection, Iterable

import msgspec
import numpy as np

from streammetrics.monitoring.evidence import Verdict

from ..signals.baseline import Group

FORGET_AFTER = 7 * 86_400.0
# After a start, the broker needs a moment to hand over what it kept.
_GRACE = 60.0


class Sender(msgspec.Struct, array_like=True, gc=False):
    last: float
    returned: float = -math.inf
    """When its latest silence ended."""
    unsteady: bool = False
    """Whether it fell silent again soon after its return, and has not sent steadily since."""


class StoredSenders(msgspec.Struct):
    names: list[Group]
    table: bytes


class Senders:
    """When the whole stream (the group `None`) and each of its senders were last heard.

    A sender that falls silent again soon after its return must then keep sending for as long as
    `limit` to count as back. So a device that is merely slow does not raise an alert per message.
    """

    def __init__(self, limit: float, started: float, *, overall: bool, most: int) -> None:
        self.limit, self._overall, self._most = limit, overall, most
        self.senders: dict[Group, Sender] = {None: Sender(started)}
        self._started = started
        self._heard: set[Group] = set()
        """Those that have spoken since the start."""

    def hear(self, groups: Iterable[Group], elapsed: float, replayed: bool = False) -> None:
        """Note that these senders have spoken. A `replayed` batch is old, and ends no silence."""
        for group in (None, *groups):
            sender = self.senders.get(group)
            if sender is None:
                if len(self.senders) > self._most:
                    continue
                sender = self.senders[group] = Sender(elapsed)
            if replayed:
                sender.last = elapsed
                continue
            steady = sender.last - sender.returned >= self.limit
            if elapsed - sender.last > self.limit:
                sender.returned, sender.unsteady = elapsed, not steady
            elif steady:
                sender.unsteady = False
            sender.last = elapsed
            self._heard.add(group)

    def names(self) -> Collection[Group]:
        return self.senders.keys()

    def judge(self, group: Group, before: Verdict, elapsed: float) -> Verdict | None:
        """None for a sender that is not known, or that has been gone for very long."""
        if (sender := self.senders.get(group)) is None:
            return None
        unheard = elapsed - sender.last
        if group is not None and unheard > max(FORGET_AFTER, 2 * self.limit):
            del self.senders[group]
            self._heard.discard(group)
            return None
        if before.state == "firing":
            silent = sender.unsteady or unheard > self.limit or group not in self._heard
        elif elapsed - self._started <= min(self.limit, _GRACE):
            silent = False
        elif group is not None and self._overall:
            # One outage should be one alert, so its parts' clocks stop while the whole is silent.
            whole = self.senders[None]
            silent = whole.last - max(sender.last, whole.returned) > self.limit
        else:
            silent = unheard > self.limit
        return Verdict("firing" if silent else "ok", unheard)

    def dump(self, elapsed: float) -> StoredSenders:
        rows = [(elapsed - s.last, elapsed - s.returned, s.unsteady) for s in self.senders.values()]
        return StoredSenders(list(self.senders), np.array(rows, "<f4").tobytes())

    def load(self, stored: StoredSenders) -> None:
        rows = np.frombuffer(stored.table, "<f4").reshape(-1, 3).tolist()
        for name, (unheard, back, unsteady) in zip(stored.names, rows, strict=True):
            self.senders[name] = Sender(self._started - unheard, self._started - back, unsteady > 0)
