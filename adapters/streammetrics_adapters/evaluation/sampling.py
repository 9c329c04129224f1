"""A uniform random sample of a pass's rows, in bounded memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..decode.arrow import Array
from ..decode.scoring import Mask
from .hashing import mixed


class RowSample:
    """Every row up to `limit`; after that, between half as many and as many. It is seeded."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.rate = 1.0
        """The chance of each row to be in the sample."""
        self._parts: list[dict[Any, Array]] = []
        self._size = 0
        self._drawn = 0

    def add(self, among: Mask, pick: Callable[[Array], dict[Any, Array]]) -> None:
        """Offer some rows of a batch. `pick` gives the columns of those that are chosen."""
        offered = int(np.count_nonzero(among))
        while self._size + offered * self.rate > self._limit:
            self._halve()
        chosen = np.arange(offered) if self.rate == 1 else self._choose(offered, self.rate)
        if len(chosen):
            self._parts.append(
                pick(chosen if offered == len(among) else among.nonzero()[0][chosen])
            )
            self._size += len(chosen)

    def columns(self) -> dict[Any, Array]:
        """Empty if there is no row."""
        if len(self._parts) > 1:
            self._parts = [{k: np.concatenate([p[k] for p in self._parts]) for k in self._parts[0]}]
        return self._parts[0] if self._parts else {}

    def _choose(self, count: int, rate: float) -> Array:
        """The gaps between chosen rows are geometric, so only those rows cost time."""
        start, self._drawn = self._drawn, self._drawn + int(1.1 * count * rate) + 100
        # SplitMix64, since `numpy.random` takes longer to import than all of this takes to run.
        bits = mixed(np.arange(start, self._drawn, dtype=np.uint64) * 0x9E3779B97F4A7C15)
        gaps = np.log(((bits >> 11) + 1) / 2**53) / np.log1p(-rate)
        rows: Array = (gaps.astype(np.int64) + 1).cumsum() - 1
        return rows[: rows.searchsorted(count)]

    def _halve(self) -> None:
        kept = self._choose(self._size, 0.5)
        if columns := self.columns():
            self._parts = [{name: column[kept] for name, column in columns.items()}]
        self._size, self.rate = len(kept), self.rate / 2
