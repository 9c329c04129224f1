"""Telling a window of live predictions from one that an import has filled."""

import math

import msgspec


class LivePredictions(msgspec.Struct):
    """How many predictions have come live, and between which times they were made."""

    count: float = 0
    first: float = math.inf
    last: float = -math.inf

    def add(self, count: int, first: float, last: float) -> None:
        self.count += count
        self.first, self.last = min(self.first, first), max(self.last, last)

    def could_fill(self, n: float, end: float, seconds: float) -> bool:
        """Whether a window of `n` samples may be of live predictions. `seconds` 0 is any length."""
        overlaps = self.first <= end and (not seconds or self.last >= end - 2 * seconds)
        return overlaps and n <= self.count
