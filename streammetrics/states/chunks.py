# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A batch in pieces that stay in the processor's cache and that the compiler can vectorise.

A compiler may not reorder a sum of floats, so it adds one sample at a time. The loops over a chunk
therefore keep each sum twice, in two lanes for the even and the odd samples, and add the lanes at
the end. GCC turns the inner loop over the lanes into single SSE2 or NEON instructions, provided
that its body has no branch and reads through plain pointers. `-fopt-info-vec` tells if it did.
"""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch


class Chunks:
    """Steps through a batch. `y`, `p` and `w` point to the `size` samples of the current chunk.

    `size` is a multiple of 4, up to `limit`. The samples from `end` on are left for the caller to
    add one by one: the last few, or all of a batch that is too small to gain from chunks. `w` is
    not set if the chunk is `unweighted`. Sums about the `heaviest` sample lose the fewest digits.
    """

    if not cython.compiled:
        w: Any = None

    def __init__(self, batch: Batch, limit: cython.Py_ssize_t) -> None:
        self.batch = batch
        self.end = batch.size - batch.size % 4 if batch.size >= 64 else 0
        self.limit, self.stop = min(limit, self.end), 0
        self.spare: Any = None

    def advance(self) -> bool:
        """Move to the next chunk, if there is one."""
        self.size = min(self.limit, self.end - self.stop)
        if self.size == 0:
            return False
        self.stop += self.size
        self.y, self.p = self.column(self.batch.y, 0), self.column(self.batch.p, 1)
        self.unweighted, self.heaviest = True, 0
        if not self.batch.unweighted:
            self.weigh(self.column(self.batch.w, 2))
        return True

    def column(self, values: Any, row: cython.Py_ssize_t) -> Any:
        """This chunk's part of a column. Values that are not adjacent are copied to `row`."""
        start = self.stop - self.size
        if cython.compiled and values.strides[0] == 8:
            return cython.address(values[start])
        copy = self.scratch(row)
        for i in range(self.size):
            copy[i] = values[start + i]
        return copy

    def scratch(self, row: cython.Py_ssize_t) -> Any:
        """One of the four rows of `spare`. The first three are for `y`, `p` and `w`."""
        if self.spare is None:
            self.spare = self.rows = np.empty((4, self.limit))
        if cython.compiled:
            first = cython.address(self.rows[row, 0])
        else:
            first = memoryview(self.spare[row])
        return first

    def weigh(self, w: Any) -> None:
        """Give the chunk these weights."""
        heaviest: cython.Py_ssize_t = 0
        i: cython.Py_ssize_t = 0
        while i < self.size:
            heaviest, largest = i, w[i]
            i += 1
            while i < self.size and w[i] <= largest:  # a branch, which is quicker than a maximum
                i += 1
        self.w, self.unweighted, self.heaviest = w, False, heaviest

    def drop_undefined(self, terms: Any) -> float:
        """Give no weight to the samples whose term is NaN. Returns the weight that they had."""
        weights, undefined = self.scratch(2), 0.0
        for i in range(self.size):
            weights[i] = 1.0 if self.unweighted else self.w[i]
            if terms[i] != terms[i]:
                undefined += weights[i]
                terms[i] = weights[i] = 0.0
        self.weigh(weights)
        return undefined
