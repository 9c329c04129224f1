# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Weights of positives and negatives in ranges of scores: the array inside a histogram.

A score maps to a 64-bit key in the same order. A range is one key, or else all the keys that share
some leading bits, so any two ranges either nest or lie apart, as in a q-digest. A range's weight
is known to lie somewhere within it, and does not include that of the ranges nested in it.
"""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.lazy import np

if not cython.compiled:
    from streammetrics.states.structs import Key, Range

# Up to this many ranges, sorting by insertion is quicker than a call to NumPy.
FEW = cython.declare(cython.Py_ssize_t, 64)


def bit_length(value: Key) -> cython.int:
    length: cython.int = 0
    step: cython.int = 32
    while step:
        shift: cython.int = step * (value >> step > 0)
        value, length, step = value >> shift, length + shift, step >> 1
    return length + (value > 0)


@cython.no_gc
@cython.cclass
class Memory:
    """A block of memory for a C array, which lasts as long as this object."""

    if not cython.compiled:
        start: Any = ()

    def __dealloc__(self) -> None:
        if cython.compiled:
            PyMem_Free(self.start)  # type: ignore[name-defined]  # noqa: F821

    def resize(self, count: cython.Py_ssize_t, size: cython.Py_ssize_t, kind: Any) -> Any:
        """Room for `count` items of `size` bytes. Uncompiled, `kind` is their ctypes type."""
        if cython.compiled:
            start: cython.p_void = PyMem_Realloc(self.start, count * size)  # type: ignore[name-defined]  # noqa: F821
            if not start:
                raise MemoryError
            self.start = start
        else:
            before, self.start = self.start[:count], (kind * count)()
            self.start[: len(before)] = before
        return self.start


@cython.no_gc
@cython.cclass
class Ranges(Memory):
    """The first `used` items of the array `at`.

    The first `ordered` of them are distinct and ascend, with a range ahead of those nested in it.
    The rest are in the order of arrival, which makes an update as cheap as it can be.
    """

    def __init__(self) -> None:
        self.used = self.ordered = self.room = 0
        if not cython.compiled:
            self.reserve(0)

    def reserve(self, room: cython.Py_ssize_t) -> None:
        if cython.compiled:
            start = self.resize(room, cython.sizeof(Range), None)
            self.at: Any = cython.cast(cython.pointer[Range], start)
        else:
            self.at = self.resize(room, 0, Range)
        self.room = room

    def make_room(self, more: cython.Py_ssize_t) -> None:
        if self.used + more > self.room:
            self.reserve(max(self.used + more, self.room + self.room // 4 + 2))

    def trim(self, spare: cython.Py_ssize_t) -> None:
        """Give memory back if there is room for more than `spare` further ranges.

        A block that is cut short where it lies leaves a hole too small for the next like it, so
        the ranges move to a new one.
        """
        if self.room > self.used + spare:
            fresh: Ranges = Ranges()
            fresh.reserve(self.used + 1)
            fresh.extend(self, 0, self.used)
            self.start, fresh.start = fresh.start, self.start
            self.at, self.room = fresh.at, fresh.room

    def append(self, low: Key, high: Key, positive: float, negative: float) -> None:
        self.make_room(1)
        i = self.used
        self.at[i].low, self.at[i].high = low, high
        self.at[i].positive, self.at[i].negative = positive, negative
        self.used = i + 1

    def extend(self, other: Ranges, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> None:
        self.make_room(stop - start)
        self.move(self.used, other, start, stop - start)
        self.used += stop - start

    def move(
        self,
        to: cython.Py_ssize_t,
        source: Ranges,
        start: cython.Py_ssize_t,
        count: cython.Py_ssize_t,
    ) -> None:
        """Copy `count` ranges, for which there is room. The two stretches may overlap."""
        if count > 0 and cython.compiled:
            memmove(self.at + to, source.at + start, count * cython.sizeof(Range))  # type: ignore[name-defined]  # noqa: F821
        elif not cython.compiled:
            for i in range(count) if to <= start else reversed(range(count)):
                self.at[to + i] = source.at[start + i]

    def locate(
        self, key: Key, first: cython.Py_ssize_t, stop: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        """The last range in an ordered stretch that begins at or below `key`, or `first - 1`."""
        count = stop - first
        if count <= 0:
            return first - 1
        while count > 1:
            half = count >> 1
            first += half * (self.at[first + half].low <= key)
            count -= half
        return first - (self.at[first].low > key)

    def totals(self) -> tuple[float, float]:
        """The positive and the negative weight of the ordered ranges."""
        positives = negatives = 0.0
        for i in range(self.ordered):
            positives += self.at[i].positive
            negatives += self.at[i].negative
        return positives, negatives

    def scale(self, positive: float, negative: float) -> None:
        """Multiply each class's weights by a factor, and drop the ranges that are left empty."""
        at, used, ordered = self.at, self.used, self.ordered
        self.used = self.ordered = 0
        for i in range(used):
            at[i].positive *= positive
            at[i].negative *= negative
            if at[i].positive + at[i].negative > 0:
                at[self.used] = at[i]
                self.used += 1
                self.ordered += i < ordered

    def order(self) -> None:
        """Put all the ranges in order, and add up those that are equal."""
        if self.ordered < self.used:
            self.sort_in(self.sorted(self.ordered, self.used))

    def sort_in(self, fresh: Ranges) -> None:
        """Merge, from the top down, the ordered ranges with a sorted copy of the rest."""
        at, new = self.at, fresh.at
        i = self.ordered - 1
        for j in range(fresh.used - 1, -1, -1):
            low, high = new[j].low, new[j].high
            while i >= 0 and (at[i].low > low or (at[i].low == low and at[i].high < high)):
                at[i + j + 1] = at[i]
                i -= 1
            at[i + j + 1] = new[j]
        last = max(i, 0)
        for j in range(last + 1, self.used):
            if at[j].low == at[last].low and at[j].high == at[last].high:
                at[last].positive += at[j].positive
                at[last].negative += at[j].negative
            else:
                last += 1
                if last < j:
                    at[last] = at[j]
        self.used = self.ordered = last + 1

    def sorted(self, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> Ranges:
        """A sorted copy of a stretch.

        NumPy sorts plain integers far faster than anything else, so it gets the leading bits of
        each key with the range's position packed beneath them.
        """
        count, at = stop - start, self.at
        result: Ranges = Ranges()
        result.extend(self, start, start if count > FEW else stop)
        if count > FEW:
            least = most = at[start].low
            for i in range(start, stop):
                least, most = min(least, at[i].low), max(most, at[i].low)
            spare = bit_length(count)
            dropped = max(bit_length(most - least) + spare - 64, 0)
            packed: Any = np.empty(count, np.uint64)
            view: cython.ulonglong[::1] = memoryview(packed).cast("B").cast("Q")
            for i in range(count):
                view[i] = (at[start + i].low - least) >> dropped << spare | i
            packed.sort()
            result.reserve(count)
            result.used = count
            positions: Key = (cython.cast(cython.ulonglong, 1) << spare) - 1
            run: cython.Py_ssize_t = 0
            for i in range(count):
                result.at[i] = at[start + cython.cast(cython.Py_ssize_t, view[i] & positions)]
                if i + 1 == count or (view[i] ^ view[i + 1]) > positions:
                    if dropped and i - run >= FEW:  # these differ only in the dropped bits
                        result.move(run, result.sorted(run, i + 1), 0, i + 1 - run)
                    run = i + 1
        result.finish_sorting()
        return result

    def finish_sorting(self) -> None:
        """Sort by insertion, which is quick when few ranges are out of place."""
        at = self.at
        for i in range(1, self.used):
            low, high, j = at[i].low, at[i].high, i
            if at[i - 1].low >= low:
                positive, negative = at[i].positive, at[i].negative
                while j and (
                    at[j - 1].low > low or (at[j - 1].low == low and at[j - 1].high < high)
                ):
                    at[j] = at[j - 1]
                    j -= 1
                at[j].low, at[j].high = low, high
                at[j].positive, at[j].negative = positive, negative
