"""Keeps the panes of a window, or the groups of a `GroupBy`, within a shared amount of memory."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from math import inf
from typing import Any

from streammetrics.states.state import State, fair_share

MB = 1_000_000
# Past this many bytes, closed panes are packed, which loses nothing but makes reading slower.
COMPACT_AT = 40 * MB
CACHE_BYTES = 40 * MB


class ReadCache:
    """Bounds what states derive for reading, by telling the oldest to `release()` it."""

    def __init__(self) -> None:
        self._sizes: OrderedDict[Any, int] = OrderedDict()
        self._total = 0
        self._closed = False

    def close(self) -> None:
        """States refer back to their cache, and some are hidden from the cycle collector."""
        self._closed = True
        self._sizes.clear()

    def admit(self, state: Any, size: int) -> None:
        if self._closed:
            return
        self._total += size - self._sizes.pop(state, 0)
        self._sizes[state] = size
        while self._total > CACHE_BYTES and len(self._sizes) > 1:
            oldest, freed = self._sizes.popitem(last=False)
            self._total -= freed
            oldest.release()


class Budget:
    """Visits some states in rounds, a few at a time so that no update has to wait for all.

    Each round measures them. If they took more than `limit` bytes, the next round shrinks those
    that took more than a fair share, so small states stay exact beside large ones.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.cache: ReadCache | None = None
        self.sizes: list[int] = []
        self._waiting: list[State] = []
        self._share = inf
        self._step = self._measured = 0

    def __del__(self) -> None:
        if self.cache is not None:
            self.cache.close()

    def review(self, credit: int, states: Callable[[], Iterable[State]]) -> int:
        """Make the visits that are due. `credit` is how many more scores may come before the next.

        The owner counts it down, and calls this when it is negative. Returns the new credit.
        """
        rounds = 0
        while credit < 0 and rounds < 3:
            if self._waiting:
                credit += self._visit(self._waiting.pop())
            else:
                self._begin_round(list(states()))
                rounds += 1
        return credit if credit >= 0 else self._step

    def _begin_round(self, states: list[State]) -> None:
        self._share = fair_share(self.sizes, self.limit)
        self.sizes, self._waiting, self._measured = [], states, 0
        # The scores that come in a round take about an eighth of the limit, or less.
        self._step = max(int(min(self.limit / 256, 250_000)) // max(len(states), 1), 16)

    def _visit(self, state: State) -> int:
        """Returns the credit earned: more for a large state or a shrunk one, which took longer."""
        if self.cache is None and self._measured > COMPACT_AT:
            self.cache = ReadCache()
        if self.cache is not None:
            state.compact(self.cache)
        size = state.nbytes()
        self._measured += size
        self.sizes.append(fit(state, self._share) if size > self._share else size)
        step = max(self._step, size // 512) if size > MB else self._step
        return step * (3 if self.sizes[-1] < size else 1)


def fit(state: State, limit: float) -> int:
    """Shrink a state that takes more than `limit` bytes to well below that. Returns its size."""
    size = state.nbytes()
    if size <= limit:
        return size
    state.shrink(int(0.75 * state.bin_count() * limit / size))
    return state.nbytes()
