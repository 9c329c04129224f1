# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""From scores to ranges: a score's key, and a table that finds the range which holds a key.

Most samples of a long stream fall in ranges that exist, and so need never be sorted.
"""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.samples.sample import Batch
from streammetrics.states.ranges import Memory, Ranges

if not cython.compiled:
    import struct

    from streammetrics.states.folding import limits
    from streammetrics.states.ranges import bit_length
    from streammetrics.states.structs import ONES, Key, Position, Section

LARGEST = cython.declare(cython.double, 1.7976931348623157e308)


def key_of(score: float) -> Key:
    score += 0.0  # -0.0 becomes 0.0
    bits: Key = 0
    if cython.compiled:
        memcpy(cython.address(bits), cython.address(score), 8)  # type: ignore[name-defined]  # noqa: F821
    else:
        (bits,) = struct.unpack("Q", struct.pack("d", score))
    return bits ^ (ONES - (ONES >> 1) | ONES * (bits >> 63))


def score_of(key: Key) -> float:
    """The inverse of `key_of`. The end of a wide range may lie past the finite numbers."""
    bits: Key = key ^ (ONES - (ONES >> 1) if key >> 63 else ONES)
    score: float = 0.0
    if cython.compiled:
        memcpy(cython.address(score), cython.address(bits), 8)  # type: ignore[name-defined]  # noqa: F821
    else:
        (score,) = struct.unpack("d", struct.pack("Q", bits))
    if score - score != 0:
        score = LARGEST if key >> 63 else -LARGEST
    return score


class Index:
    """A table from the leading bits of a key to a range. It holds until the ranges are ordered.

    Each power of two has a section of the `table`, with a few slots for each range that begins in
    it. A slot names the last range that begins in or before it. Where scores crowd into one slot,
    it has a section of its own, and holds that section's number with a minus sign.
    """

    def __init__(self, ranges: Ranges, light: float) -> None:
        at, count = ranges.at, ranges.ordered
        self.ranges, self.limits = ranges, limits(ranges, light)
        self.first_power, self.last_power = at[0].low >> 52, at[count - 1].low >> 52
        self.section_count, self.slot_count = self.last_power - self.first_power + 1, 0
        self.section_memory, self.table_memory = Memory(), Memory()
        most = self.section_count + count
        if cython.compiled:
            start = self.section_memory.resize(most, cython.sizeof(Section), None)
            self.sections: Any = cython.cast(cython.pointer[Section], start)
        else:
            self.sections = self.section_memory.resize(most, 0, Section)
        self.room = 0
        stop: cython.Py_ssize_t = 0
        for i in range(self.section_count):
            first = stop
            while stop < count and (at[stop].low >> 52) - self.first_power == i:
                stop += 1
            self.build_section(i, first, stop)

    def build_section(
        self, number: cython.Py_ssize_t, first: cython.Py_ssize_t, stop: cython.Py_ssize_t
    ) -> None:
        at, offset = self.ranges.at, self.slot_count
        least = at[min(first, stop - 1)].low
        most = at[stop - 1].low
        shift = max(bit_length(most - least) - bit_length(stop - first) - 2, 0)
        base: Key = least >> shift
        self.sections[number].base, self.sections[number].last = base, most >> shift
        self.sections[number].shift, self.sections[number].offset = shift, offset
        self.add_slots((most >> shift) - base + 1)
        self.table[offset] = stop - 1
        while first < stop:
            prefix, end = at[first].low >> shift, first + 1
            while end < stop and at[end].low >> shift == prefix:
                end += 1
            slot: cython.Py_ssize_t = offset + (prefix - base)
            following: cython.Py_ssize_t = (at[end].low >> shift) - prefix if end < stop else 1
            for i in range(slot, slot + following):
                self.table[i] = end - 1
            if end - first > 3 and at[first].low < at[end - 1].low:
                self.table[slot] = -self.section_count
                self.section_count += 1
                self.build_section(self.section_count - 1, first, end)
            first = end

    def add_slots(self, count: cython.Py_ssize_t) -> None:
        self.slot_count += count
        if self.slot_count > self.room:
            self.room = self.slot_count + 6 * self.ranges.ordered
            if cython.compiled:
                start = self.table_memory.resize(self.room, cython.sizeof(cython.int), None)
                self.table: Any = cython.cast(cython.p_int, start)
            else:
                self.table = self.table_memory.resize(self.room, 0, Position)

    def take(self, low: Key, high: Key, positive: float, negative: float) -> cython.bint:
        """Add weight to the range that holds it, unless there is none or that is full."""
        at = self.ranges.at
        i: cython.Py_ssize_t = min(max(low >> 52, self.first_power), self.last_power)
        i -= self.first_power
        while True:
            section = self.sections[i]
            prefix: Key = min(max(low >> section.shift, section.base), section.last)
            i = self.table[section.offset + (prefix - section.base)]
            if i >= 0:
                break
            i = -i
        while at[i].low > low:
            if i == 0:
                return False
            i -= 1
        positive, negative = at[i].positive + positive, at[i].negative + negative
        if high > at[i].high or positive > self.limits[2 * i] or negative > self.limits[2 * i + 1]:
            return False
        at[i].positive, at[i].negative = positive, negative
        return True

    def absorb(self) -> None:
        """Take what fits out of the unordered ranges."""
        at, left = self.ranges.at, self.ranges.ordered
        for j in range(self.ranges.ordered, self.ranges.used):
            if not self.take(at[j].low, at[j].high, at[j].positive, at[j].negative):
                at[left] = at[j]
                left += 1
        self.ranges.used = left


def add_batch(
    ranges: Ranges,
    index: Index | None,
    batch: Batch,
    start: cython.Py_ssize_t,
    stop: cython.Py_ssize_t,
) -> tuple[float, float, float, float]:
    """Append the samples that the index does not take.

    Returns the positives' and the negatives' weight, and the same of their squared weights.
    """
    ranges.make_room(stop - start)
    at, used = ranges.at, ranges.used
    unweighted: cython.bint = batch.unweighted
    scores, truths, weights = batch.p, batch.y, batch.w
    positives = negatives = positive_squares = negative_squares = 0.0
    for i in range(start, stop):
        w: float = 1.0 if unweighted else weights[i]
        key, positive = key_of(scores[i]), w * truths[i]
        negative = w - positive
        positives += positive
        negatives += negative
        if not unweighted:
            positive_squares += w * positive
            negative_squares += w * negative
        if w > 0 and (index is None or not index.take(key, key, positive, negative)):
            at[used].low = at[used].high = key
            at[used].positive, at[used].negative = positive, negative
            used += 1
    ranges.used = used
    if unweighted:
        return positives, negatives, positives, negatives
    return positives, negatives, positive_squares, negative_squares
