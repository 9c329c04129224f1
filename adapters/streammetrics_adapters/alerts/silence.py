"""Telling which senders have fallen silent."""

import math
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from .ledger import FORGET_AFTER, Group


class Sender(msgspec.Struct, array_like=True):
    last: float
    returned: float = -math.inf
    """When its latest silence ended."""
    unsteady: bool = False


class Silence:
    """When the whole stream (the group `None`) and each of its senders were last heard.

    A sender that falls silent again soon after its return must then keep sending for as long as
    `limit` to count as back. So a device that is merely slow does not raise an alert per message.
    """

    def __init__(self, limit: float, now: float, *, overall: bool, max_senders: int) -> None:
        self.limit = limit
        self.overall = overall
        self.max_senders = max_senders
        self.senders: dict[Group, Sender] = {None: Sender(-math.inf)}
        self._started = now

    def hear(self, groups: Iterable[Group], now: float) -> None:
        for group in (None, *groups):
            sender = self.senders.get(group)
            if sender is None or sender.last == -math.inf:
                if sender or len(self.senders) <= self.max_senders:
                    self.senders[group] = Sender(now)
                continue
            steady = sender.last - sender.returned >= self.limit
            if now - sender.last > self.limit:
                sender.returned, sender.unsteady = now, not steady
            elif steady:
                sender.unsteady = False
            sender.last = max(sender.last, now)

    def review(
        self, now: float, firing: Mapping[Group, float]
    ) -> Iterator[tuple[Group, bool, float]]:
        """(group, whether it is silent, seconds unheard) for those that are or were silent.

        `firing` says since when each was. Time before the monitor started is nobody's silence.
        """
        whole = self.senders[None]
        # One outage should be one alert: if the whole is watched, its parts' clocks stop with it.
        start = max(self._started, whole.returned) if self.overall else self._started
        end = whole.last if self.overall else now
        for group, sender in list(self.senders.items()):
            unheard = now - (self._started if sender.last == -math.inf else sender.last)
            if group is not None and unheard > max(FORGET_AFTER, 2 * self.limit):
                del self.senders[group]
            elif group in firing:
                yield group, sender.unsteady or sender.last < firing[group], unheard
            elif group is None:
                if self.overall:
                    yield None, min(unheard, now - self._started) > self.limit, unheard
            elif end - max(sender.last, start) > self.limit:
                yield group, True, unheard
