"""The variance of any formula, from how it changes as each block of samples is left out."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from streammetrics.lazy import Array, np
from streammetrics.samples.sample import Batch
from streammetrics.states.class_histograms import ClassHistograms
from streammetrics.states.histogram import Histogram
from streammetrics.states.state import Bundle, State

Blocks = Sequence[Sequence[State]]
"""Each block is given as the states that together hold its samples."""
Summary = Callable[[bool], list[State]]
"""Makes the states without each block in turn or, if told to, those of halves of the blocks."""


class Jackknife:
    """A summary of some blocks of a state's samples. It shares nothing with them.

    Histograms are reduced to about `ranges` ranges of score that are the same for all blocks. That
    is quicker than merging them, and keeps the noise of binning out of the differences.
    """

    def __init__(self, whole: State, blocks: Blocks, ranges: int) -> None:
        self._whole, self._blocks, self._ranges = whole, blocks, ranges
        self._summaries: dict[int, Summary] = {}
        self._replicates: dict[tuple[int, bool], list[State]] = {}

    def summarize(self, position: int) -> None:
        """Read one part of the blocks' states."""
        whole = parts_of(self._whole)[position]
        blocks: Any = self._blocks
        if isinstance(self._whole, Bundle):
            blocks = [[state.parts[position] for state in block] for block in blocks]
        summary = _of_classes if isinstance(whole, ClassHistograms) else _of_sums
        summary = _of_scores if isinstance(whole, Histogram) else summary
        self._summaries[position] = summary(whole, blocks, self._ranges)

    def detach(self) -> None:
        """Let go of the blocks, which may then change. Only summarized parts stay usable."""
        del self._whole, self._blocks

    def values(
        self, formula: Callable[..., float], positions: Sequence[int], halves: bool = False
    ) -> list[float]:
        """The formula of those parts, without each block in turn.

        With `halves` it is of half of the blocks at a time. That is slower, but unlike the
        jackknife it gives the variance of a formula with kinks, such as a maximum or a quantile.
        """
        for position in positions:
            if position not in self._summaries:
                self.summarize(position)
            if (position, halves) not in self._replicates:
                self._replicates[position, halves] = self._summaries[position](halves)
        return list(map(formula, *[self._replicates[position, halves] for position in positions]))


@functools.cache
def _halves(count: int) -> Array:
    """Rows of a Hadamard matrix as 0 and 1, so that any two blocks are together in half of them.

    Flipping columns at random keeps that so, and gives each row about half of the blocks.
    """
    rows, flips = np.arange(1 << count.bit_length()), np.random.default_rng(0).permutation(count)
    return np.asarray(
        (np.bitwise_count(rows[:, None] & np.arange(1, count + 1)) + flips) % 2, float
    )


def parts_of(state: State) -> tuple[State, ...]:
    return state.parts if isinstance(state, Bundle) else (state,)


def _of_sums(whole: Any, blocks: Blocks, ranges: int) -> Summary:
    merged = []
    for first, *rest in blocks:
        merged.append(total := first.copy())
        for state in rest:
            total.merge(state)

    def half(row: Array) -> State:
        total = merged[0].empty()
        for block in itertools.compress(merged, row.tolist()):
            total.merge(block)
        return total

    def replicates(halves: bool) -> list[State]:
        if halves:
            return list(map(half, _halves(len(merged))))
        # Each is the blocks before one and the blocks after it, since floats do not subtract.
        before, after, found = merged[0].empty(), merged[0].empty(), []
        for block in merged:
            found.append(before.copy())
            before.merge(block)
        for replicate, block in zip(reversed(found), reversed(merged), strict=True):
            replicate.merge(after)
            after.merge(block)
        return found

    return replicates


def _of_scores(whole: Any, blocks: Any, ranges: int) -> Summary:
    edges = score_edges(whole, ranges)
    weights = np.zeros((len(blocks), len(edges) + 1, 2))
    for block, row in zip(blocks, weights, strict=True):
        for histogram in block:
            histogram.weigh(edges, row)

    def replicates(halves: bool) -> list[State]:
        chosen = _halves(len(weights)) if halves else 1 - np.eye(len(weights))
        others = chosen @ weights.reshape(len(weights), -1)
        scores, truths = np.arange(len(edges) + 1.0).repeat(2), np.tile([1.0, 0.0], len(edges) + 1)
        found: list[State] = [Histogram() for _ in others]
        for histogram, row in zip(found, others, strict=True):
            histogram.add_many(Batch(len(row), truths, scores, row))
        return found

    return replicates


def score_edges(whole: Histogram, ranges: int) -> Array:
    """The edges of the bins that the histogram would keep, had it room for only so many."""
    coarse = whole.copy()
    coarse.shrink(ranges)
    return np.array(coarse.bins()[1:, 0])


def _of_classes(whole: Any, blocks: Any, ranges: int) -> Summary:
    complete = [[state.complete() for state in block] for block in blocks]
    by_class = {
        label: _of_scores(
            histogram, [[c[label] for c in b if label in c] for b in complete], ranges
        )
        for label, histogram in whole.complete().items()
    }
    count = len(blocks)

    def replicates(halves: bool) -> list[State]:
        found: list[Any] = [ClassHistograms() for _ in (_halves(count) if halves else range(count))]
        for label, summary in by_class.items():
            for state, histogram in zip(found, summary(halves), strict=True):
                state.classes[label] = histogram
        return found

    return replicates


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

    def refine(self, halves: Sequence[float]) -> None:
        """Take the variance, and each block's part in it, from the values of half samples."""
        changes = np.array(halves) - np.mean(halves)
        effects = changes @ _halves(len(self.each))
        if (squares := float(effects @ effects)) > 0:
            self.variance = float(changes @ changes) / len(changes)
            self.each = (effects * math.sqrt(self.variance / squares)).tolist()

    @functools.cached_property
    def robust_freedom(self) -> float:
        """Fewer degrees of freedom where a few blocks give most of the variance."""
        if not 0 < self.variance < math.inf:
            return self.freedom
        return min(self.freedom, 2 / sum((d * d / self.variance) ** 2 for d in self.each))

    @functools.cached_property
    def correlation(self) -> float:
        """Between neighbouring blocks, less the bias that centring gives it."""
        products = sum(a * b for a, b in zip(self.each, self.each[1:], strict=False))
        return products / self.variance + 1 / len(self.each) if self.variance > 0 else 0.0
