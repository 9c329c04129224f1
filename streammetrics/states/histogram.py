# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Scores by true class, in bounded room. Every curve, and the area under it, comes from here."""

from __future__ import annotations

from typing import Any, Self

import cython

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, ClassBatch, Label, Sample
from streammetrics.states.bins import Bins
from streammetrics.states.index import Index
from streammetrics.states.layouts import convert
from streammetrics.states.ranges import Ranges
from streammetrics.states.ranks import Ranks
from streammetrics.states.state import Count, State, StoredLabel, Weight

if not cython.compiled:
    from streammetrics.states.folding import fold
    from streammetrics.states.index import add_batch, key_of
    from streammetrics.states.packing import pack, unpack, unpack_version_1

CAPACITY = 4096
# With fewer bins than this a histogram would say next to nothing.
FEWEST_BINS = 12
# How many scores of small batches may wait to be added together.
MAX_WAITING = 4_000_000


@cython.no_gc
@cython.cclass
class Histogram(State):
    """Exact up to `capacity` distinct scores. Past that, neighbouring scores share a bin.

    New scores are only appended to `ranges`. They are sorted in when the histogram is read, or
    when there are twice `capacity` in all. `light` is the limit that the last fold worked to.
    """

    def __init__(self) -> None:
        self.ranges, self.capacity = Ranges(), CAPACITY
        self.cache: Any = None
        self.clear()

    def clear(self) -> None:
        self.n = self.ranges.used = self.ranges.ordered = 0
        self.positives = self.negatives = self.positive_squares = self.negative_squares = 0.0
        self.light = 0.0
        self.release()

    def release(self) -> None:
        """Drop what was derived for reading."""
        self.known_ranks: Ranks | None = None
        self.known_bins: Bins | None = None

    def add(self, sample: Sample) -> None:
        self.add_score(sample.p, sample.y, sample.w)

    def add_score(self, score: float, y: float, w: float) -> None:
        self.n += 1
        if w > 0:
            positive = w * y
            negative = w - positive
            self.positives += positive
            self.negatives += negative
            self.positive_squares += w * positive
            self.negative_squares += w * negative
            key = key_of(score)
            self.ranges.append(key, key, positive, negative)
            if self.ranges.used >= 2 * self.capacity:
                self.settle(True)

    def add_many(self, batch: Batch) -> None:
        """A large batch goes in by stages, each of which mostly fits the bins left by the last."""
        ranges, stage = self.ranges, 4 * self.capacity
        start: cython.Py_ssize_t = 0
        while batch.size - start > stage:
            index: Index | None = Index(ranges, self.light) if ranges.ordered else None
            stop = min(start + max(self.n // 2, stage), batch.size)
            while start < stop and ranges.used < stage:
                self.append(index, batch, start, min(start + 2048, stop))
                start = min(start + 2048, stop)
            self.settle(False)
        self.append(None, batch, start, batch.size)
        if ranges.used >= 2 * self.capacity:
            self.settle(True)
        if ranges.room > 2 * self.capacity:
            ranges.trim(self.capacity)

    def append(
        self, index: Index | None, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t
    ) -> None:
        sums = add_batch(self.ranges, index, batch, start, stop)
        self.n += stop - start
        self.positives += sums[0]
        self.negatives += sums[1]
        self.positive_squares += sums[2]
        self.negative_squares += sums[3]

    def settle(self, absorb: cython.bint) -> None:
        """Sort in the new ranges, and fold if there are too many."""
        ranges = self.ranges
        if absorb and 0 < ranges.ordered < 8 * (ranges.used - ranges.ordered):
            Index(ranges, self.light).absorb()
        ranges.order()
        if ranges.used > self.capacity:
            self.light = fold(ranges, self.capacity - self.capacity // 8)
        self.release()

    def merge(self, other: Any) -> None:
        twin: Histogram = other
        ranges, theirs = self.ranges, twin.contents()
        self.n += twin.n
        self.positives += twin.positives
        self.negatives += twin.negatives
        self.positive_squares += twin.positive_squares
        self.negative_squares += twin.negative_squares
        if not ranges.used:
            ranges.ordered, self.light = theirs.ordered, twin.light
        ranges.extend(theirs, 0, theirs.used)
        self.release()
        if ranges.used >= 2 * self.capacity:
            self.settle(True)

    def scale(self, factor: float) -> None:
        self.positives *= factor
        self.negatives *= factor
        self.positive_squares *= factor * factor
        self.negative_squares *= factor * factor
        self.ranges.scale(factor, factor)
        self.release()

    def contents(self) -> Ranges:
        return self.ranges

    def ordered(self) -> Ranges:
        ranges = self.contents()
        if ranges.ordered < ranges.used:
            self.settle(ranges.used > self.capacity)
        return ranges

    def ranks(self) -> Ranks:
        """The ranks of all the ranges, which are put in order for it."""
        ranges, ranks = self.ordered(), self.known_ranks
        if ranks is None:
            ranks = self.known_ranks = Ranks(ranges)
            if self.cache is not None:
                self.cache.admit(self, 128 * ranges.used)
        return ranks

    def area(self) -> float:
        """The weight of the pairs in which a positive scores above a negative; ties count half."""
        ranks = self.known_ranks
        if ranks is None or self.ranges.used - ranks.seen > 200 or ranks.worn():
            return self.ranks().area
        ranks.catch_up()
        return ranks.area

    def spread(self) -> Bins:
        ranges, bins = self.contents(), self.known_bins
        # Each new score moves half of the bins along, and may add two.
        most = 16 if ranges.used <= self.capacity else 0
        if bins is not None and ranges.used - bins.seen <= most:
            bins.catch_up()
            return bins
        bins = Bins(self.ordered())
        self.known_bins = bins
        if self.cache is not None:
            self.cache.admit(self, 128 * ranges.used)
        return bins

    def totals(self) -> tuple[float, float]:
        """All the positive and all the negative weight."""
        return self.positives, self.negatives

    def bins(self) -> Any:
        """Rows of (low, high, positive, negative), apart and ascending."""
        return self.spread().rows()

    def weigh(self, edges: cython.double[::1], out: cython.double[:, ::1]) -> None:
        """Add to `out[k]` the (positive, negative) weight from `edges[k - 1]` up to `edges[k]`.

        The edges ascend, and `out` has a row more. A folded bin goes whole, by its middle.
        """
        ranges = self.contents()
        count: cython.Py_ssize_t = len(edges)
        if len(out) != count + 1 or len(out[0]) != 2:
            raise ValueError("out needs two columns, and a row more than there are edges")
        for i in range(ranges.used):
            middle = ranges.at[i].low + (ranges.at[i].high - ranges.at[i].low) // 2
            row: cython.Py_ssize_t = 0
            left = count
            while left:
                half = left >> 1
                above: cython.bint = key_of(edges[row + half]) <= middle
                row, left = row + above * (left - half), half
            out[row, 0] += ranges.at[i].positive
            out[row, 1] += ranges.at[i].negative

    def footprint(self) -> int:
        return self.ranges.used

    def nbytes(self) -> int:
        derived = (self.known_ranks is not None) + (self.known_bins is not None)
        return 200 + 32 * self.ranges.room + 48 * derived * (self.cache is None) * self.ranges.used

    def bin_count(self) -> int:
        return self.ranges.used

    def shrink(self, bins: int) -> None:
        self.ranges.order()
        if self.ranges.used > max(bins, FEWEST_BINS):
            fold(self.ranges, max(bins, FEWEST_BINS))
            self.light = 0.0  # or later samples would be folded just as hard
        self.ranges.trim(1)
        self.release()

    def compact(self, cache: Any) -> None:
        if self.cache is not cache:
            self.cache = cache
            self.release()
        self.ranges.trim(self.ranges.used // 2 + 4)

    def dump(self) -> Any:
        ranges, ranks = self.ranges, self.known_ranks
        if ranks is not None and ranges.ordered < ranks.seen == ranges.used:
            ranges.order()  # without a fold, which would move the value that was just read
            self.release()
        squares = [self.positive_squares, self.negative_squares]
        short = [int(each) if each < 1e9 and each.is_integer() else each for each in squares]
        return self.n, *short, pack(self.ordered())

    def load(self, data: Any) -> None:
        if len(data) == 4:
            stored: Any = convert(data, _HISTOGRAM)
            unpack(self.ranges, stored[3])
        else:
            stored = convert(data, _HISTOGRAM_1)
            unpack_version_1(self.ranges, stored[3], stored[4], stored[5])
        self.n, self.positive_squares, self.negative_squares = stored[:3]
        self.positives, self.negatives = self.ranges.totals()


_HISTOGRAM = tuple[Count, Weight, Weight, bytes]
_HISTOGRAM_1 = tuple[Count, Weight, Weight, bytes, bytes, bytes]


class ClassHistograms(State):
    """A `Histogram` for each class against the rest, of the `scored` samples: those with scores.

    A class that a prediction leaves out has the score `absent`. Such negatives are added only when
    read, so that a top-5 prediction costs five steps and not one for every class.

    A histogram takes thousands of scores at once far quicker than a few, so small batches are kept
    `waiting`, as their matrices of scores, truths and weights. `columns` names their classes.
    """

    def __init__(self, absent: float = 0.0) -> None:
        self.absent = absent
        self.clear()

    def clear(self) -> None:
        self.n = self.scored = 0
        self.weight = self.squares = 0.0
        self.classes: dict[Label, Histogram] = {}
        self.capacity, self.waiting_rows = CAPACITY, 0
        self.waiting: list[Any] = []
        self.columns: list[Label] = []

    def empty(self) -> Self:
        return type(self)(self.absent)

    def of(self, label: Any) -> Histogram:
        found = self.classes.get(label)
        if found is None:
            found = self.classes[label] = Histogram()
            # Many classes share the room of 32.
            self.capacity = min(max(32 * CAPACITY // len(self.classes), 400), CAPACITY)
        histogram: Histogram = found
        histogram.capacity = self.capacity
        return histogram

    def add(self, sample: Sample) -> None:
        self.n += 1
        if sample.scores is not None:
            self.scored += 1
            self.weight += sample.w
            self.squares += sample.w * sample.w
            for label, score in sample.scores.items():
                self.of(label).add_score(score, 1.0 if label == sample.label else 0.0, sample.w)
            if sample.label not in sample.scores:
                self.of(sample.label).add_score(self.absent, 1.0, sample.w)

    def add_many(self, batch: Batch) -> None:
        if not isinstance(batch, ClassBatch):
            State.add_many(self, batch)
            return
        classes: ClassBatch = batch
        self.n += batch.size
        if classes.matrix is None:
            return
        self.scored += batch.size
        width: cython.Py_ssize_t = classes.matrix.values.shape[1]
        for i in range(batch.size):
            self.weight += batch.w[i]
            self.squares += batch.w[i] * batch.w[i]
            if classes.true[i] >= width:
                self.of(classes.labels[classes.true[i]]).add_score(self.absent, 1.0, batch.w[i])
        if classes.labels[:width] != self.columns:
            self.caught_up()
            self.columns = classes.labels[:width]
        self.waiting_rows += batch.size
        full = self.waiting_rows >= min(4096, MAX_WAITING // width)
        # The caller may change its arrays afterwards.
        keep: Any = np.asarray if full else np.array
        self.waiting.append((keep(classes.matrix.values), keep(classes.true), keep(batch.w)))
        if full:
            self.caught_up()

    def caught_up(self) -> dict[Label, Histogram]:
        """The histograms, once the waiting rows have gone in, a class at a time."""
        if self.waiting:
            parts = zip(*self.waiting, strict=True)
            scores, true, w = [np.concatenate(part) if part[1:] else part[0] for part in parts]
            self.waiting, self.waiting_rows = [], 0
            # One batch serves for all classes, with its two columns filled anew for each.
            batch: Batch = Batch(len(true), 0.0, 0.0, 1.0 if (w == 1).all() else w)
            codes: cython.const[cython.Py_ssize_t][:] = true  # type: ignore[valid-type]
            own: cython.double[::1] = np.empty(batch.size)
            batch.y = own
            code: cython.Py_ssize_t
            for code in range(len(self.columns)):
                if code % 32 == 0:  # in blocks, so that each cache line is read once
                    block: cython.double[:, ::1] = np.array(
                        scores[:, code : code + 32].T, np.float64, order="C"
                    )
                for i in range(batch.size):
                    own[i] = 1.0 if codes[i] == code else 0.0
                batch.p = block[code % 32]
                self.of(self.columns[code]).add_many(batch)
        return self.classes

    def complete(self) -> dict[Label, Histogram]:
        """Each class's histogram with all its negatives."""
        whole = dict(self.caught_up())
        histogram: Histogram
        for label, histogram in self.classes.items():
            missing = self.weight - (histogram.positives + histogram.negatives)
            if histogram.n < self.scored and missing > 0:
                histogram.ordered()
                histogram = whole[label] = histogram.copy()
                histogram.add_score(self.absent, 0.0, missing)
                histogram.negative_squares = max(self.squares - histogram.positive_squares, 0.0)
        return whole

    def merge(self, other: Any) -> None:
        twin: ClassHistograms = other
        self.n += twin.n
        self.scored += twin.scored
        self.weight += twin.weight
        self.squares += twin.squares
        for label, histogram in twin.caught_up().items():
            self.of(label).merge(histogram)

    def scale(self, factor: float) -> None:
        self.weight *= factor
        self.squares *= factor * factor
        for histogram in self.caught_up().values():
            histogram.scale(factor)
        self.forget(max(self.weight * 2.0**-53, 5e-324))

    def forget(self, weight: float) -> None:
        """A class that is still given scores but is no longer true only leaves the averages."""
        histogram: Histogram
        for label, histogram in list(self.caught_up().items()):
            if histogram.positives + histogram.negatives < weight:
                del self.classes[label]
            elif 0 < histogram.positives < weight:
                histogram.positives = histogram.positive_squares = 0.0
                histogram.ranges.scale(0.0, 1.0)
                histogram.release()

    def children(self) -> list[State]:
        return list(self.caught_up().values())

    def nbytes(self) -> int:
        waiting = sum([300 + scores.nbytes + 16 * len(scores) for scores, _, _ in self.waiting])
        return 200 + waiting + sum([50 + each.nbytes() for each in self.classes.values()])

    def bin_count(self) -> int:
        waiting = self.waiting_rows * len(self.columns) // 4  # a score takes a quarter of a bin
        return waiting + sum([each.bin_count() for each in self.classes.values()])

    def compact(self, cache: Any) -> None:
        for histogram in self.classes.values():
            histogram.compact(cache)

    def footprint(self) -> int:
        return max(self.bin_count() // max(len(self.classes), 1), len(self.classes))

    def labels(self) -> set[Label]:
        return set(self.classes).union(self.columns if self.waiting else ())

    def dump(self) -> Any:
        rows = [(label, each.dump()) for label, each in self.caught_up().items()]
        return self.n, self.scored, self.weight, self.squares, rows, None

    def load(self, data: Any) -> None:
        if len(data) == 6:
            self.n, self.scored, self.weight, self.squares, rows, _ = convert(data, _CLASSES)
        else:  # Format 1 has the weight of all samples, and then that of those without scores.
            self.n, weight, squares, unscored, rows = convert(data, _CLASSES_1)
            share = max(1 - unscored / weight, 0.0) if weight else 1.0
            self.scored = round(self.n * share)
            self.weight, self.squares = weight * share, squares * share
        for label, stored in rows:
            if label in self.classes:
                raise ValueError("a class is there twice")
            self.of(label).load(stored)


_Rows = list[tuple[StoredLabel, Any]]
_CLASSES = tuple[Count, Count, Weight, Weight, _Rows, None]
_CLASSES_1 = tuple[Count, Weight, Weight, Weight, _Rows]
