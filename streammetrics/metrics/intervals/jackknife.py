"""The variance of any formula, from how it changes as each block of samples is left out."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from streammetrics.lazy import Array, np
from streammetrics.samples.sample import Batch
from streammetrics.states.histogram import ClassHistograms, Histogram
from streammetrics.states.state import Bundle, State

Blocks = Sequence[Sequence[State]]
"""Each block is given as the states that together hold its samples."""


class Jackknife:
    """A summary of some blocks of a state's samples. It shares nothing with them.

    Histograms are reduced to about `ranges` ranges of score that are the same for all blocks. That
    is quicker than merging them, and keeps the noise of binning out of the differences.
    """

    def __init__(self, whole: State, blocks: Blocks, ranges: int) -> None:
        self._whole, self._blocks, self._ranges = whole, blocks, ranges
        self._summaries: dict[int, Callable[[], list[State]]] = {}
        self._replicates: dict[int, list[State]] = {}

    def summarize(self, position: int) -> None:
        """Read one part of the blocks' states."""
        whole = parts_of(self._whole)[position]
        blocks: Any = self._blocks
        if isinstance(self._whole, Bundle):
            blocks = [[state.parts[position] for state in block] for block in blocks]
        summary = _SUMMARIES.get(type(whole), _of_sums)
        self._summaries[position] = summary(whole, blocks, self._ranges)

    def detach(self) -> None:
        """Let go of the blocks, which may then change. Only summarized parts stay usable."""
        del self._whole, self._blocks

    def values(self, formula: Callable[..., float], positions: Sequence[int]) -> list[float]:
        """The formula of those parts, without each block in turn."""
        for position in positions:
            if position not in self._summaries:
                self.summarize(position)
            if position not in self._replicates:
                self._replicates[position] = self._summaries[position]()
        return list(map(formula, *[self._replicates[position] for position in positions]))


def parts_of(state: State) -> tuple[State, ...]:
    return state.parts if isinstance(state, Bundle) else (state,)


def _of_sums(whole: State, blocks: Blocks, ranges: int) -> Callable[[], list[State]]:
    merged = []
    for first, *rest in blocks:
        merged.append(total := first.copy())
        for state in rest:
            total.merge(state)

    def replicates() -> list[State]:
        """Each is the blocks before it and the blocks after it, since floats do not subtract."""
        before, after, found = merged[0].empty(), merged[0].empty(), []
        for block in merged:
            found.append(before.copy())
            before.merge(block)
        for replicate, block in zip(reversed(found), reversed(merged), strict=True):
            replicate.merge(after)
            after.merge(block)
        return found

    return replicates


def _of_scores(whole: Any, blocks: Any, ranges: int) -> Callable[[], list[State]]:
    edges = _edges(whole, ranges)
    weights = np.zeros((len(blocks), len(edges) + 1, 2))
    for block, row in zip(blocks, weights, strict=True):
        for histogram in block:
            _weigh(histogram, edges, row)

    def replicates() -> list[State]:
        others = (1 - np.eye(len(weights))) @ weights.reshape(len(weights), -1)
        scores, truths = np.arange(len(edges) + 1.0).repeat(2), np.tile([1.0, 0.0], len(edges) + 1)
        found: list[State] = [Histogram() for _ in others]
        for histogram, row in zip(found, others, strict=True):
            histogram.add_many(Batch(len(row), truths, scores, row))
        return found

    return replicates


def _weigh(histogram: Histogram, edges: Array, out: Array) -> None:
    bins = histogram.bins()
    np.add.at(out, edges.searchsorted(bins[:, 0] / 2 + bins[:, 1] / 2, "right"), bins[:, 2:])


def _edges(whole: Histogram, ranges: int) -> Array:
    """Quantiles of each class, closer together in the tails, where the classes overlap."""
    bins = whole.bins()
    if len(bins) <= ranges:
        return np.array(bins[1:, 0])
    levels = np.sin(np.linspace(0, math.pi / 2, ranges // 2)) ** 4
    below = bins[:, 2:].cumsum(axis=0)
    positives = below[:, 0].searchsorted(levels * below[-1, 0], "right")
    negatives = below[:, 1].searchsorted((1 - levels) * below[-1, 1]) + 1
    return np.array(bins[np.union1d(positives, negatives).clip(1, len(bins) - 1), 0])


def _of_classes(whole: Any, blocks: Any, ranges: int) -> Callable[[], list[State]]:
    complete = [[state.complete() for state in block] for block in blocks]
    by_class = {
        label: _of_scores(
            histogram, [[c[label] for c in b if label in c] for b in complete], ranges
        )
        for label, histogram in whole.complete().items()
    }
    count = len(blocks)

    def replicates() -> list[State]:
        found: list[Any] = [ClassHistograms() for _ in range(count)]
        for label, summary in by_class.items():
            for state, histogram in zip(found, summary(), strict=True):
                state.classes[label] = histogram
        return found

    return replicates


_SUMMARIES: dict[type, Any] = {Histogram: _of_scores, ClassHistograms: _of_classes}


class Deviations:
    """How much each block adds to a value, from its jackknife values and the blocks' sizes."""

    def __init__(self, values: Sequence[float], sizes: Sequence[float]) -> None:
        total = sum(sizes)
        kept = [(v, 1 - size / total) for v, size in zip(values, sizes, strict=True) if v == v]
        self.complete = len(kept) == len(values)
        """Whether the value is defined without any one block."""
        weight = sum(rest for _, rest in kept)
        self.centre = sum(v * rest for v, rest in kept) / weight if weight > 0 else math.nan
        self.each = [(self.centre - v) * math.sqrt(rest) for v, rest in kept]
        self.variance = sum(d * d for d in self.each)
        self.freedom = total * total / sum(size * size for size in sizes) - 1

    @cached_property
    def robust_freedom(self) -> float:
        """Fewer degrees of freedom where a few blocks give most of the variance."""
        if not 0 < self.variance < math.inf:
            return self.freedom
        return min(self.freedom, 2 / sum((d * d / self.variance) ** 2 for d in self.each))

    @cached_property
    def correlation(self) -> float:
        """Between neighbouring blocks, less the bias that centring gives it."""
        products = sum(a * b for a, b in zip(self.each, self.each[1:], strict=False))
        return products / self.variance + 1 / len(self.each) if self.variance > 0 else 0.0
