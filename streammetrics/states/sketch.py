# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The distribution of absolute errors, in which every quantile is right to within 0.8%."""

from __future__ import annotations

import struct
from array import array
from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, Sample
from streammetrics.states.layouts import convert
from streammetrics.states.state import Count, State, Weight

if not cython.compiled:
    from math import fabs, ldexp
    from math import inf as INFINITY
    from math import nan as NAN

ERROR = 2.0**-7
TINY = cython.declare(cython.double, 1e-300)  # a smaller error counts as 0
_NO_BUCKETS, _NO_WEIGHTS = array("i", [0]), array("d", [0.0])  # shared, and never written to


def bucket_of(size: float) -> cython.int:
    """The bits of the nearest float that has six binary digits after its first."""
    bits: cython.longlong = 0
    if cython.compiled:
        memcpy(cython.address(bits), cython.address(size), 8)  # type: ignore[name-defined]  # noqa: F821
    else:
        (bits,) = struct.unpack("q", struct.pack("d", size))
    return ((bits >> 45) + 1) >> 1


def value_of(bucket: cython.int) -> float:
    return ldexp(64 + (bucket & 63), (bucket >> 6) - 1029)


class ErrorSketch(State):
    """As in DDSketch, a weight for each bucket, whose width is in proportion to its value.

    Rounding picks the bucket, so no logarithm is needed and small whole numbers stay exact. The
    `buckets` and their `weights` form a hash table with linear probing, in which 0 marks a free
    slot: a window has many panes, of which most hold few errors.

    A quantile moves little from one sample to the next, so the search for it resumes where it last
    ended. For up to two `levels`, a cursor has that bucket (`stops`), and the weight (`above`) and
    number (`passed`) of the buckets above it. A batch, merge or scaling drops the cursors.
    """

    def __init__(self) -> None:
        if not cython.compiled:
            self.levels, self.above = [0.0, 0.0], [0.0, 0.0]
            self.stops, self.passed = [0, 0], [0, 0]
        self.used = self.mask = 0
        self.buckets, self.weights = _NO_BUCKETS, _NO_WEIGHTS
        self.clear()

    def clear(self) -> None:
        """The table stays, since a rolling window refills it for each read."""
        buckets, weights = self.buckets, self.weights
        for i in range(self.mask + 1 if self.used else 0):
            buckets[i], weights[i] = 0, 0.0
        self.n = self.used = self.cursors = 0
        self.weight = self.squares = self.zero = self.largest = 0.0
        self.smallest = INFINITY

    def slot(self, bucket: cython.int) -> cython.Py_ssize_t:
        """Where the bucket is, or would go. The odd factor parts runs of neighbouring buckets."""
        at = (cython.cast(cython.Py_ssize_t, bucket) * 40503) & self.mask
        while self.buckets[at] != bucket and self.buckets[at] != 0:
            at = (at + 1) & self.mask
        return at

    def put(self, bucket: cython.int, w: float) -> None:
        at = self.slot(bucket)
        if self.buckets[at] == 0:
            if 4 * self.used >= 3 * self.mask:
                self.resize(max(2 * (self.mask + 1), 16))
                at = self.slot(bucket)
            self.buckets[at] = bucket
            self.used += 1
        self.weights[at] += w

    def bucket_for(self, sample: Sample) -> cython.int:
        """The bucket that `add` puts a sample in, or 0 if none."""
        size = fabs(sample.p - sample.y)
        return bucket_of(size) if sample.w > 0 and size >= TINY else 0

    def weight_in(self, bucket: cython.int) -> float:
        weight: float = self.weights[self.slot(bucket)]
        return weight

    def lower(self, bucket: cython.int, w: float) -> None:
        """Give a bucket the smaller weight `w`, or remove it at 0. The totals stay as they are."""
        at = self.slot(bucket)
        for c in range(self.cursors):
            if bucket > self.stops[c]:
                self.above[c] -= self.weights[at] - w
                self.passed[c] -= w == 0
        self.weights[at] = w
        if w == 0:
            self.buckets[at] = 0
            self.used -= 1
            at = (at + 1) & self.mask
            while self.buckets[at] != 0:  # the gap must not hide the buckets that probed past it
                bucket, w = self.buckets[at], self.weights[at]
                self.buckets[at], self.weights[at] = 0, 0.0
                free = self.slot(bucket)
                self.buckets[free], self.weights[free] = bucket, w
                at = (at + 1) & self.mask

    def resize(self, slots: cython.Py_ssize_t) -> None:
        buckets, weights, before = self.buckets, self.weights, self.mask + 1
        self.buckets, self.weights = _NO_BUCKETS * slots, _NO_WEIGHTS * slots
        self.mask = slots - 1
        for i in range(before):
            if buckets[i] != 0:
                at = self.slot(buckets[i])
                self.buckets[at], self.weights[at] = buckets[i], weights[i]

    def add(self, sample: Sample) -> None:
        size, w = fabs(sample.p - sample.y), sample.w
        self.n += 1
        if self.n % 1024 == 0:  # before the rounding errors in `above` could matter
            self.cursors = 0
        if w > 0:
            self.weight += w
            self.squares += w * w
            self.smallest, self.largest = min(self.smallest, size), max(self.largest, size)
            if size < TINY:
                self.zero += w
            else:
                bucket, used = bucket_of(size), self.used
                self.put(bucket, w)
                for c in range(self.cursors):
                    higher: cython.int = bucket > self.stops[c]
                    self.above[c] += higher * w
                    self.passed[c] += higher * (self.used - used)

    def add_many(self, batch: Batch) -> None:
        """As `add`, with the sums in the processor's registers."""
        weight, squares, smallest, largest = 0.0, 0.0, self.smallest, self.largest
        for i in range(batch.size):
            size, w = fabs(batch.p[i] - batch.y[i]), batch.w[i]
            if w > 0:
                weight, squares = weight + w, squares + w * w
                smallest, largest = min(smallest, size), max(largest, size)
                if size < TINY:
                    self.zero += w
                else:
                    self.put(bucket_of(size), w)
        self.n, self.cursors = self.n + batch.size, 0
        self.weight, self.squares = self.weight + weight, self.squares + squares
        self.smallest, self.largest = smallest, largest

    def merge(self, other: Any) -> None:
        twin: ErrorSketch = other
        self.n, self.cursors = self.n + twin.n, 0
        self.weight += twin.weight
        self.squares += twin.squares
        self.zero += twin.zero
        self.smallest = min(self.smallest, twin.smallest)
        self.largest = max(self.largest, twin.largest)
        if twin.mask > self.mask:
            self.resize(twin.mask + 1)
        if twin.used and not self.used and twin.mask == self.mask:
            self.buckets[:], self.weights[:], self.used = twin.buckets, twin.weights, twin.used
        else:
            buckets, weights = twin.buckets, twin.weights
            for i in range(twin.mask + 1):
                if buckets[i] != 0:
                    self.put(buckets[i], weights[i])

    def scale(self, factor: float) -> None:
        self.cursors = 0
        self.weight *= factor
        self.squares *= factor * factor
        self.zero *= factor
        for i in range(self.mask + 1 if self.used else 0):
            self.weights[i] *= factor

    def quantile(self, level: float) -> float:
        """Where `level` falls just between two errors it is their mean, as for a median."""
        if not self.weight > 0:
            return NAN
        # From the top down, since the buckets near zero are many and nearly empty.
        target, slack = (1 - level) * self.weight, 1e-12 * self.weight
        c = self.cursor(level, target - slack)
        bucket, above, seen = self.stops[c], self.above[c], self.passed[c]
        last: cython.int = bucket_of(max(self.smallest, TINY))
        upper = lower = 0.0
        while bucket >= last and seen < self.used:
            at = self.slot(bucket)
            if self.buckets[at] != 0:
                if upper == 0:
                    self.stops[c], self.above[c], self.passed[c] = bucket, above, seen
                seen += 1
                above += self.weights[at]
                if upper == 0 and above >= target - slack:
                    upper = min(max(value_of(bucket), self.smallest), self.largest)
                if above > target + slack or (seen == self.used and self.zero == 0):
                    lower = min(max(value_of(bucket), self.smallest), self.largest)
                    break
            bucket -= 1
        return (upper + lower) / 2

    def cursor(self, level: float, limit: float) -> cython.int:
        """The number of a level's cursor, moved up until less weight than `limit` is above it."""
        for c in range(self.cursors):
            if self.levels[c] == level:
                break
        else:
            c = min(self.cursors, 1)
            self.levels[c], self.passed[c], self.cursors = level, 0, c + 1
        while self.passed[c] and self.above[c] >= limit:
            self.stops[c] += 1
            at = self.slot(self.stops[c])
            if self.buckets[at] != 0:
                self.above[c] -= self.weights[at]
                self.passed[c] -= 1
        if not self.passed[c]:
            self.stops[c], self.above[c] = bucket_of(self.largest), 0.0
        return c

    def nbytes(self) -> int:
        return 500 + (600 + 12 * (self.mask + 1) if self.mask else 0)

    def footprint(self) -> int:
        return max(self.used // 4, 1)

    def dump(self) -> Any:
        buckets = np.asarray(self.buckets)
        order = buckets.argsort()[len(buckets) - self.used :]
        keys = buckets[order].astype("<i4").tobytes()
        weights = np.asarray(self.weights)[order].astype("<f8").tobytes()
        smallest = min(self.smallest, self.largest)
        return self.n, self.weight, self.squares, self.zero, smallest, self.largest, keys, weights

    def load(self, data: Any) -> None:
        stored = convert(data, _STORED)
        self.n, self.weight, self.squares, self.zero, smallest, self.largest = stored[:6]
        self.smallest = smallest if self.weight > 0 else INFINITY
        buckets, weights = np.frombuffer(stored[6], "<i4"), np.frombuffer(stored[7], "<f8")
        if not ((buckets > 0) & (buckets < 2046 * 64) & (weights >= 0) & (weights < 1e300)).all():
            raise ValueError("a bucket of errors is impossible")
        for bucket, w in zip(buckets.tolist(), weights.tolist(), strict=True):
            self.put(bucket, w)


_STORED = tuple[Count, Weight, Weight, Weight, Weight, Weight, bytes, bytes]
