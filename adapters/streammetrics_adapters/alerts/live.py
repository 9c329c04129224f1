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
        """Whether a window of `n` samples may be of live predictions.

        A window of `seconds` holds only the recent past, so half is enough. One of samples, whose
        `seconds` are 0, may reach back any length of time.
        """
        if not seconds:
            return self.first <= end and n <= self.count
        return self.first <= end and self.last >= end - 2 * seconds and n <= 2 * self.count
