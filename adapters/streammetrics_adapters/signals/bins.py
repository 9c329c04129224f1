"""Dividing a column's values into a few bins, so that two distributions can be compared."""

import math
from collections import Counter
from itertools import repeat
from typing import Any, Self

import msgspec
import numpy as np

from ..records.frame import Array


class Binning(msgspec.Struct, dict=True):
    """Ranges that end at `edges`, or `categories`. One more bin takes every other value."""

    edges: list[float] = []
    categories: list[Any] = []

    def __post_init__(self) -> None:
        self._edges = np.array(self.edges)
        self._codes = {category: code for code, category in enumerate(self.categories)}

    @classmethod
    def fit(cls, values: Array, ranges: int, categories: int) -> Self:
        """Ranges of equal shares or, for text or with no `ranges`, the commonest values.

        No value may be missing.
        """
        found = numbers(values) if ranges else np.empty(0)
        found = found[np.isfinite(found)]
        if 2 * len(found) <= len(values):
            common = Counter(values.tolist()).most_common(categories)
            return cls(categories=[c.item() if isinstance(c, np.generic) else c for c, _ in common])
        # The first edge lies below all values, so that a move out of the range is seen either way.
        edges = np.unique(np.quantile(found, np.linspace(0, 1, ranges + 1)[1:], method="lower"))
        return cls(edges=[math.nextafter(found.min(), -math.inf), *edges.tolist()])

    @property
    def size(self) -> int:
        return len(self.edges) + len(self.categories) + 1

    def codes(self, values: Array) -> Array:
        """The bin of each value."""
        if self.edges:
            return self._edges.searchsorted(numbers(values))
        codes = map(self._codes.get, values.tolist(), repeat(len(self.categories)))
        return np.fromiter(codes, np.intp, len(values))

    def distance(self, first: Array, second: Array) -> Array:
        """Between shares by bin, on the last axis: Kolmogorov-Smirnov, or total variation."""
        if self.edges:
            return self.largest_gap(first, second)
        total: Array = np.abs(first - second).sum(-1) / 2
        return np.minimum(total, 1.0)

    def largest_gap(self, first: Array, second: Array) -> Array:
        """The most by which the share of a category, or that below an edge, differs."""
        gaps = first - second
        largest: Array = np.abs(gaps.cumsum(-1) if self.edges else gaps).max(-1)
        return largest


def numbers(values: Array) -> Array:
    """The column as floats, with NaN in the place of anything else."""
    if values.dtype != object:
        return values.astype(np.float64, copy=False)
    floats = [v if isinstance(v, float | int) else math.nan for v in values.tolist()]
    return np.array(floats, np.float64)


def shares(counts: Array) -> Array:
    """Counts as shares of their sum on the last axis, or zeros where that is zero."""
    result: Array = counts / np.maximum(counts.sum(-1, keepdims=True), 1)
    return result
