"""Finding rows by id, among many millions.

An id is kept as Python's 64-bit hash of its text, in sorted arrays: a tenth of a dict's memory.
"""

from typing import Any

import numpy as np

from .columns import Array
from .scoring import Mask


def hashes(*columns: Array) -> Array:
    """One for each row of the columns."""
    lists = [column.tolist() for column in columns]
    rows: Any = lists[0] if len(lists) == 1 else zip(*lists, strict=True)
    return np.fromiter(map(hash, rows), np.int64, len(lists[0]))


class LabelIndex:
    """The label of each id. As in the live join, the first of several counts."""

    def __init__(self, ids: Array, labels: Array) -> None:
        self.ids, first = _firsts(ids)
        self.labels = labels[first]
        self.used = np.zeros(len(first), bool)
        again = np.ones(len(ids), bool)
        again[first] = False
        self.repeats = len(ids) - len(first)
        self.conflicts = int((self.labels[self._find(ids[again])] != labels[again]).sum())

    def look_up(self, ids: Array) -> tuple[Array, Mask]:
        """A label for each id, and whether it is that id's."""
        places = self._find(ids)
        found = self.ids[places] == ids
        self.used[places[found]] = True
        return self.labels[places], found

    def _find(self, ids: Array) -> Array:
        order = ids.argsort()  # searching in order spares the cache
        places = np.empty_like(order)
        places[order] = _nearest(self.ids, ids[order])
        return places


class Seen:
    """A growing set of ids: sorted runs, each under a quarter as long as the one before."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def add(self, ids: Array) -> Mask:
        """Which of `ids` come for the first time."""
        run, first = _firsts(ids)
        for old in self._runs:
            new = old[_nearest(old, run)] != run
            run, first = run[new], first[new]
        if len(run):
            while self._runs and len(self._runs[-1]) <= 4 * len(run):
                run = np.concatenate([self._runs.pop(), run])
                run.sort(kind="stable")  # which merges two sorted runs in one pass
            self._runs.append(run)
        fresh = np.zeros(len(ids), bool)
        fresh[first] = True
        return fresh


def _firsts(ids: Array) -> tuple[Array, Array]:
    """The distinct ids in order, and where each first stands."""
    order = ids.argsort()
    ids = ids[order]
    starts = np.ones(len(ids), bool)
    starts[1:] = ids[1:] != ids[:-1]
    if starts.all():
        return ids, order
    return ids[starts], np.minimum.reduceat(order, np.flatnonzero(starts))


def _nearest(ordered: Array, ids: Array) -> Array:
    return np.minimum(ordered.searchsorted(ids), len(ordered) - 1)
