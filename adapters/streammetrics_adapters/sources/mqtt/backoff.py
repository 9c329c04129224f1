"""Pauses between attempts that keep failing."""

import random


class Backoff:
    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest, self._next = first, longest, first

    def pause(self) -> float:
        """Each is about twice the last. Chance keeps a fleet from returning all at once."""
        seconds, self._next = self._next, min(2 * self._next, self._longest)
        return seconds * random.uniform(0.5, 1)

    def reset(self) -> None:
        self._next = self._first
