"""The share of recent records that were rejected."""

from collections import deque

import msgspec

from ..signals.figures import Share

_PANES = 60


class RejectionPane(msgspec.Struct, array_like=True):
    start: float
    rejected: int = 0
    records: int = 0


class Rejections:
    """Over the last `seconds` of the steady clock or, if that is 0, the last `size` records."""

    def __init__(self, seconds: float, size: int) -> None:
        self._seconds, self._size = seconds, size
        self.panes: deque[RejectionPane] = deque()

    def add(self, elapsed: float, rejected: int, records: int) -> None:
        last = self.panes[-1] if self.panes else None
        if last is None or (
            elapsed - last.start >= self._seconds / _PANES
            if self._seconds
            else last.records >= self._size / _PANES
        ):
            self.panes.append(last := RejectionPane(elapsed))
        last.rejected += rejected
        last.records += records

    def share(self, elapsed: float) -> Share:
        panes, records = self.panes, sum(pane.records for pane in self.panes)
        while panes and (
            elapsed - panes[0].start > self._seconds * (1 + 1 / _PANES)
            if self._seconds
            else records - panes[0].records >= self._size
        ):
            records -= panes.popleft().records
        return Share(sum(pane.rejected for pane in panes), records)
