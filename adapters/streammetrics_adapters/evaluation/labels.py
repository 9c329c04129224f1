"""Finding each prediction's label, by the rules of the live join."""

import numpy as np

from ..decode.arrow import Array
from ..decode.scoring import Mask
from .ids import Directory, firsts, locate


class LabelIndex:
    """The label of each id. Of several, the last counts."""

    def __init__(self, ids: Array, labels: Array) -> None:
        ids, labels = ids[::-1], labels[::-1]
        self._ids, last = firsts(ids)
        self._labels = labels[last]
        self._directory: Directory | None = None
        self.used = np.zeros(len(last), bool)
        earlier = np.ones(len(ids), bool)
        earlier[last] = False
        self.replaced = len(ids) - len(last)
        """How many labels gave way to a later one."""
        latest = self._labels[locate(self._ids, ids[earlier])]
        self.corrected = int(_differ(latest, labels[earlier]).sum())
        """How many of those differed from it."""

    def look_up(self, ids: Array, times: Array | None = None) -> tuple[Array, Mask]:
        """A label for each id, and whether it is that id's."""
        places, found = self._match(ids, times)
        self.used[places[found]] = True
        return self._labels[places], found

    def _match(self, ids: Array, times: Array | None) -> tuple[Array, Mask]:
        self._directory = self._directory or Directory(self._ids)
        places = self._directory.locate(ids)
        return places, self._ids[places] == ids


class NearestIndex(LabelIndex):
    """For each id, the label nearest in time, up to `within` seconds; of two, the earlier."""

    def __init__(self, ids: Array, times: Array, labels: Array, within: float) -> None:
        self._stems, stems = np.unique(ids, return_inverse=True)
        self._times, ranks = np.unique(_microseconds(times), return_inverse=True)
        self._within = round(within * 1e6)
        # One number for each label, which orders them by id and then by time.
        super().__init__(stems * len(self._times) + ranks, labels)

    def _match(self, ids: Array, times: Array | None) -> tuple[Array, Mask]:
        assert times is not None
        stems, times = locate(self._stems, ids), _microseconds(times)
        after = locate(self._ids, stems * len(self._times) + locate(self._times, times))
        places = np.array([np.maximum(after - 1, 0), after])
        their_stems, ranks = np.divmod(self._ids[places], len(self._times))
        is_ours = self._stems[their_stems] == ids
        gaps = np.where(is_ours, np.abs(self._times[ranks] - times), self._within + 1)
        return np.where(gaps[0] <= gaps[1], *places), gaps.min(axis=0) <= self._within


def _microseconds(seconds: Array) -> Array:
    """Whole numbers, in which two gaps that were written as equal are equal."""
    return np.array(np.rint(np.nan_to_num(seconds) * 1e6), np.int64)


def _differ(some: Array, others: Array) -> Mask:
    unequal = some != others
    return np.asarray(unequal.any(axis=tuple(range(1, unequal.ndim))))
