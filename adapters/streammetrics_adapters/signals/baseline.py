"""How one column was distributed in the reference, and how far a window is from that.

Counts are kept by group, time of day and bin. Where the reference shows a daily cycle, a window
is compared with the reference at the window's own times of day (post-stratification).
"""

import math
import zlib
from collections.abc import Collection, Generator
from itertools import repeat
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from ..records.frame import Array, as_objects
from .bins import Binning, shares
from .figures import Distance
from .reference import DAY, Reference

Group = str | None
"""A group's name or a topic. `None` is the whole stream."""

# Thousands of groups must fit in memory, so theirs are coarser.
_RANGES, _RANGES_OF_GROUPS = 100, 20
_CATEGORIES, _CATEGORIES_OF_GROUPS = 1000, 40
_SLOTS, _SLOTS_OF_GROUPS = 96, 24
_SAMPLE = 8192
_GROUPS_PER_STEP = 250
_FORGET_AFTER = 7 * DAY

# `start` is the time of the reference's `count`th value, and `last` that of its last. `ties` of
# its values have the time `last`. `heard` is the time of the group's newest value of any kind.
_PROGRESS = np.dtype(
    [("n", "<i8"), ("start", "<f8"), ("last", "<f8"), ("ties", "<i8"), ("heard", "<f8")]
)
_NEW = (0, math.inf, -math.inf, 0, -math.inf)


class Observations(NamedTuple):
    """The values that a column has in some records, oldest first."""

    values: Array
    times: Array
    day_shares: Array
    """The local time of day, from 0 up to 1."""
    groups: Array | None


class Histograms(NamedTuple):
    """A window's values of one column, for each group: by bin, and by time of day."""

    by_bin: Array
    by_slot: Array


class StoredBaseline(msgspec.Struct):
    bins: Binning | None
    groups: list[Group]
    progress: bytes
    counts: bytes
    oldest: float
    cursor: float


class Baseline:
    """Takes the records in order of time, and keeps the ones that belong to the reference.

    Each group has a reference of its own, which starts when the group does.
    """

    def __init__(
        self, reference: Reference, max_groups: int, classes: bool, bins: Binning | None = None
    ) -> None:
        """With `max_groups` 0 it is of the whole stream. With `classes`, numbers are categories."""
        self.reference, self.max_groups, self.classes = reference, max_groups, classes
        self.bins = bins
        self.cursor = reference.since
        """The records before this time have been read."""
        self.oldest = math.inf
        self.late = 0
        """How many predictions arrived for a time that it had read already."""
        self.rows: dict[Group, int] = {}
        self.progress = np.empty(0, _PROGRESS)
        self._slots = 1 if not reference.spans_days else _SLOTS_OF_GROUPS if max_groups else _SLOTS
        self._counts = np.zeros((0, self._slots, bins.size if bins else 0), "<u4")
        self._sample, self._priorities = np.empty(0), np.empty(0)
        self._random = np.random.default_rng(0)

    @property
    def n(self) -> int:
        return int(self.progress["n"].sum())

    @property
    def last(self) -> float:
        """The time of the newest value in any group's reference."""
        return float(self.progress["last"].max(initial=-math.inf))

    @property
    def has_start(self) -> bool:
        return bool(np.isfinite(self.progress["start"]).any())

    @property
    def end(self) -> float:
        """No record from this time on can belong to the reference."""
        if self.max_groups or not self.rows:
            return self.reference.until
        end = self.progress["start"][0] + self.reference.span
        return min(math.nextafter(end, math.inf), self.reference.until)

    def add(self, seen: Observations, drifting: Collection[Group] = ()) -> None:
        """Count the values that belong to the reference.

        The references of `drifting` groups do not grow, or they would absorb the drift.
        """
        if not len(seen.values):
            return
        rows = self._register_groups(seen)
        progress, times, count = self.progress, seen.times, self.reference.count
        known = np.flatnonzero(rows >= 0)
        rows, times = rows[known], times[known]
        np.maximum.at(progress["heard"], rows, times)
        ranks = progress["n"][rows] + _ranks(rows)
        progress["start"][rows[ranks == count - 1]] = times[ranks == count - 1]
        taken = (ranks < count) | (times < progress["start"][rows] + self.reference.span)
        if paused := [self.rows[group] for group in drifting if group in self.rows]:
            taken &= ~(np.isin(rows, paused) & self.ready()[rows])
        if not taken.any():
            return
        known, rows, times = known[taken], rows[taken], times[taken]
        self.oldest = min(self.oldest, float(times[0]))
        progress["ties"][rows[times > progress["last"][rows]]] = 0
        np.maximum.at(progress["last"], rows, times)
        np.add.at(progress["ties"], rows[times == progress["last"][rows]], 1)
        np.add.at(progress["n"], rows, 1)
        values = seen.values[known]
        if self.bins is None:
            self.bins = self._fit(values)
            self._counts = np.zeros((len(self._counts), self._slots, self.bins.size), "<u4")
        cells = rows * self._slots + self._slot(seen.day_shares[known])
        cells = cells * self.bins.size + self.bins.codes(values)
        np.add.at(self._counts.reshape(-1), cells, np.uint32(1))
        self._keep_sample(values)

    def _register_groups(self, seen: Observations) -> Array:
        """Each value's row in the tables, or -1 if there is no room for its group."""
        rows = self._rows_of(seen)
        if rows.min() >= 0:
            return rows
        names = [None] if seen.groups is None else dict.fromkeys(seen.groups[rows < 0].tolist())
        if len(self.rows) >= self.max_groups > 0:
            self._forget(self.progress["heard"] < seen.times[0] - _FORGET_AFTER)
        for name in list(names)[: max(self.max_groups, 1) - len(self.rows)]:
            self.rows[name] = len(self.rows)
        added = np.array([_NEW] * (len(self.rows) - len(self.progress)), _PROGRESS)
        self.progress = np.append(self.progress, added)
        if len(self.rows) > len(self._counts):
            room = min(len(self.rows), max(self.max_groups - len(self.rows), 0))
            more = len(self.rows) + room - len(self._counts)
            self._counts = np.pad(self._counts, ((0, more), (0, 0), (0, 0)))
        return self._rows_of(seen)

    def _forget(self, gone: Array) -> None:
        if gone.any():
            names = [name for name, row in self.rows.items() if not gone[row]]
            self.rows = {name: row for row, name in enumerate(names)}
            self.progress, self._counts = self.progress[~gone], self._counts[: len(gone)][~gone]

    def _rows_of(self, seen: Observations) -> Array:
        if seen.groups is None:
            return np.full(len(seen.values), self.rows.get(None, -1))
        rows = map(self.rows.get, seen.groups.tolist(), repeat(-1))
        return np.fromiter(rows, np.intp, len(seen.values))

    def _slot(self, day_shares: Array) -> Array:
        return np.minimum((day_shares * self._slots).astype(np.intp), self._slots - 1)

    def _fit(self, values: Array) -> Binning:
        if self.max_groups:
            return Binning.fit(
                values, 0 if self.classes else _RANGES_OF_GROUPS, _CATEGORIES_OF_GROUPS
            )
        return Binning.fit(values, 0 if self.classes else _RANGES, _CATEGORIES)

    def _keep_sample(self, values: Array) -> None:
        """Keep a uniform random sample of the values, to which better bins can be fitted."""
        priorities = self._random.random(len(values))
        if len(self._sample) >= _SAMPLE:
            wanted = priorities < self._priorities.max()
            values, priorities = values[wanted], priorities[wanted]
        if values.dtype != self._sample.dtype:
            values, self._sample = as_objects(values), as_objects(self._sample)
        self._sample = np.append(self._sample, values)
        self._priorities = np.append(self._priorities, priorities)
        if len(self._sample) > 2 * _SAMPLE:
            kept = self._priorities.argpartition(_SAMPLE)[:_SAMPLE]
            self._sample, self._priorities = self._sample[kept], self._priorities[kept]

    def better_bins(self) -> Binning | None:
        """Bins that suit all the values so far, if those that the first values gave do not."""
        if self.bins is None or len(self._sample) < min(self.n, _SAMPLE // 2):
            return None
        bins = self._fit(self._sample)
        old, new = (
            shares(np.bincount(b.codes(self._sample), minlength=b.size)) for b in (self.bins, bins)
        )
        if bool(bins.edges) != bool(self.bins.edges):
            return bins
        if not bins.edges:
            return bins if old[-1] > new[-1] + 0.02 else None
        # A bin hides what moves inside it, so none should hold much more than it must.
        coarse = np.square(old).sum() > 1.5 * np.square(new).sum()
        return bins if coarse or max(old[0], old[-1]) > 0.02 else None

    def histograms(self) -> Histograms:
        """Empty histograms with this baseline's bins, for `count` to fill."""
        size = self.bins.size if self.bins else 0
        return Histograms(*(np.zeros((len(self.rows), n), np.int64) for n in (size, self._slots)))

    def count(self, seen: Observations, into: Histograms, ties: Array | None) -> None:
        """Count the values that came after the reference.

        `ties` starts as zeros, one for each group, and must be passed on from call to call.
        Without it, the reference's own values are counted too.
        """
        if self.bins is None or not len(into.by_bin):
            return
        rows = self._rows_of(seen)
        after = (rows >= 0) & (rows < len(into.by_bin))
        if ties is not None and not self.reference.file:
            last = self.progress["last"][rows]
            tied = np.flatnonzero(after & (seen.times == last))
            after &= seen.times > last
            after[tied] = ties[rows[tied]] + _ranks(rows[tied]) >= self.progress["ties"][rows[tied]]
            np.add.at(ties, rows[tied], 1)
        rows = rows[after]
        codes = self.bins.codes(seen.values[after]), self._slot(seen.day_shares[after])
        for table, columns in zip(into, codes, strict=True):
            np.add.at(table.reshape(-1), rows * table.shape[1] + columns, 1)

    def ready(self) -> Array:
        """Which groups have enough of a reference. A long period needs only its first day."""
        reference = self.reference
        ready: Array = self.progress["n"] >= (1 if reference.file else reference.count)
        if reference.is_period:
            ready &= self.cursor >= self.progress["start"] + min(reference.span, DAY)
        return ready

    def distances(self, window: Histograms) -> Generator[None, None, dict[Group, Distance]]:
        found: dict[Group, Distance] = {}
        names = list(self.rows)
        usable = np.flatnonzero(self.ready()[: len(window.by_bin)] & window.by_bin.any(1))
        for at in range(0, len(usable), _GROUPS_PER_STEP):
            assert self.bins
            rows = usable[at : at + _GROUPS_PER_STEP]
            expected, sizes = _expected(self.bins, self._counts[rows], window.by_slot[rows])
            observed = window.by_bin[rows]
            values, counts = self.bins.distance(expected, shares(observed)), observed.sum(1)
            pooled = shares(expected * sizes[:, None] + observed)
            diversity = np.sqrt(pooled * (1 - pooled).clip(0)).sum(1).tolist()
            facts = values.tolist(), counts.tolist(), sizes.tolist()
            figures = map(Distance, *facts, repeat(None) if self.bins.edges else diversity)
            found.update(zip((names[row] for row in rows), figures, strict=True))
            yield
        return found

    def dump(self) -> Generator[None, None, StoredBaseline]:
        packer, parts = zlib.compressobj(1), []
        for at in range(0, len(self.rows), _GROUPS_PER_STEP):
            parts.append(
                packer.compress(self._counts[: len(self.rows)][at:][:_GROUPS_PER_STEP].data)
            )
            yield
        progress, counts = self.progress.tobytes(), b"".join([*parts, packer.flush()])
        names = list(self.rows)
        return StoredBaseline(self.bins, names, progress, counts, self.oldest, self.cursor)

    def load(self, stored: StoredBaseline) -> Self:
        self.bins, self.oldest, self.cursor = stored.bins, stored.oldest, stored.cursor
        self.rows = {name: row for row, name in enumerate(stored.groups)}
        self.progress = np.frombuffer(stored.progress, _PROGRESS).copy()
        shape = len(self.rows), self._slots, self.bins.size if self.bins else 0
        self._counts = np.frombuffer(zlib.decompress(stored.counts), "<u4").reshape(shape).copy()
        return self


def _expected(bins: Binning, counts: Array, by_slot: Array) -> tuple[Array, Array]:
    """For each group: its reference's shares by bin, and the effective size of that reference."""
    sizes, by_time = counts.sum(2).astype(np.float64), shares(counts)
    pooled, total = shares(counts.sum(1)), sizes.sum(1)
    # Without a cycle, size × distance² has Kolmogorov's squared distribution in each slot, whose
    # mean is 0.82 and whose standard deviation is 0.52.
    slots = np.count_nonzero(sizes, 1)
    unevenness = (sizes * bins.largest_gap(by_time, pooled[:, None]) ** 2).sum(1)
    cyclic = unevenness > 0.82 * slots + 0.52 * np.sqrt(slots)
    weights = shares(by_slot) * (sizes > 0) * cyclic[:, None]
    rest = 1 - weights.sum(1)
    expected = np.einsum("gs,gsb->gb", weights, by_time) + rest[:, None] * pooled
    variance = (weights**2 / np.maximum(sizes, 1)).sum(1) + rest**2 / total
    return expected, np.minimum(1 / variance, total)


def _ranks(rows: Array) -> Any:
    """For each element, how many equal ones come before it."""
    order = rows.argsort(kind="stable")
    ranks = np.empty(len(rows), np.intp)
    ranks[order] = np.arange(len(rows)) - rows[order].searchsorted(rows[order])
    return ranks
