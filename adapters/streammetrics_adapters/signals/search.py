"""The search for the one segment whose loss stands out most surely.

Each candidate gets a z-score, corrected for the skew of the losses and for errors that come in
runs. The best must pass a Bonferroni bound over all the candidates. Weights play no part, since a
heavy sample is no more evidence than a light one.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..records.frame import FEATURE, Array, Frame, Mask, present
from .bins import Binning, numbers

_RISK = 0.05
_RANGES, _CATEGORIES = 20, 10_000
_SMALLEST = 10
_FEWEST_BEFORE = 100


def dot(first: Array, second: Array) -> float:
    """Unlike `@`, it starts no BLAS threads, which cost far more on a busy machine."""
    return float((first * second).sum())


class Selector(NamedTuple):
    """The values from `low` to `high`, or those equal to `category`, or else the missing ones."""

    column: str
    low: float | None = None
    high: float | None = None
    category: str | int | float | bool | None = None

    def select(self, frame: Frame) -> Mask:
        values = frame[self.column]
        if self.low is not None and self.high is not None:
            values = numbers(values)
            return (values >= self.low) & (values <= self.high)
        if self.category is None:
            return ~present(values)
        equal: Mask = values.astype(object, copy=False) == self.category
        return equal


class _Candidates:
    """The segments of one column: each run of adjacent ranges or each category, and the missing."""

    def __init__(self, column: str, values: Array) -> None:
        self.column, known = column, values[present(values)]
        ranges = _RANGES if column.startswith(FEATURE) else 0
        bins = Binning.fit(known[:: len(known) // 50_000 + 1], ranges, _CATEGORIES)
        if not bins.edges:
            self.first = np.arange(len(bins.categories))
            self.last = self.first
        else:
            # A value that very many samples have, as from a stuck sensor, gets a range to itself.
            found = numbers(known)
            common = [e for e in bins.edges if (found == e).sum() > len(found) / _RANGES / 2]
            edges = {*bins.edges[1:-1], *(math.nextafter(edge, -math.inf) for edge in common)}
            bins = Binning(sorted({*edges, *common, math.inf}))
            self.first, self.last = np.triu_indices(len(bins.edges))
        self.bins = bins
        self.first, self.last = (np.append(ends, bins.size) for ends in (self.first, self.last))

    def sums(self, values: Array, losses: Array) -> Array:
        """For each segment: its number of samples, and the sums of their losses and squares."""
        known = present(values)
        codes = np.full(len(values), self.bins.size)
        codes[known] = self.bins.codes(values[known])
        by_bin = [np.bincount(codes, w, self.bins.size + 1) for w in (None, losses, losses**2)]
        running = np.pad(np.cumsum(by_bin, axis=1), ((0, 0), (1, 0)))
        sums: Array = running[:, self.last + 1] - running[:, self.first]
        return sums

    def selector(self, index: int) -> Selector:
        first, last, edges = self.first[index], self.last[index], self.bins.edges
        if first == self.bins.size:
            return Selector(self.column)
        if not edges:
            return Selector(self.column, category=self.bins.categories[first])
        low = math.nextafter(edges[first - 1], math.inf) if first else -math.inf
        return Selector(self.column, low, edges[last])


def find_segment(
    samples: Frame, before: Frame | None, columns: Sequence[str], loss: str
) -> Selector | None:
    losses = samples[loss]
    if len(losses) < 2 * _SMALLEST or losses.min() == losses.max():
        return None
    # One wild error is no segment's fault. Scaling keeps the cubes of large losses finite.
    cap = np.quantile(losses[losses > losses.min()], 0.99, method="lower") or 1.0
    losses = np.minimum(losses, cap) / cap
    if before is not None and len(before) < _FEWEST_BEFORE:
        before = None
    best, tested = [], 0
    for column in columns:
        candidates = _Candidates(column, samples[column])
        sums = candidates.sums(samples[column], losses)
        usable = (sums[0] >= _SMALLEST) & (sums[0] <= len(losses) - _SMALLEST)
        if not usable.any():
            continue
        tested += int(usable.sum())
        with np.errstate(all="ignore"):
            scores = _scores(sums[0], sums[1], losses)
            rises = np.full(len(scores), math.inf)
            if before is not None:
                earlier = np.minimum(before[loss], cap) / cap
                rises = _rises(sums, losses, candidates.sums(before[column], earlier), earlier)
            index = int(np.where(usable, np.fmin(scores, rises), -math.inf).argmax())
        best.append((float(scores[index]), float(rises[index]), candidates.selector(index)))
    if not tested:
        return None
    needed, chosen = -NormalDist().inv_cdf(_RISK / tested), None
    for score, rise, selector in sorted(best, key=lambda found: -min(found[:2])):
        if min(score, rise) > needed:
            inside = selector.select(samples)
            factor = _run_factor(inside, losses)
            score = float(_scores(inside.sum(), losses[inside].sum(), losses, factor))
            if (score := min(score, rise / math.sqrt(factor))) > needed:
                needed, chosen = score, selector
    return chosen and _refined(chosen, samples, losses)


def _scores(sizes: Array, sums: Array, losses: Array, factor: float = 1.0) -> Array:
    """How far each segment's loss is above the others', as a standard normal deviate.

    The sum of a few rare errors is skewed, which the Wilson-Hilferty cube root undoes. `factor` is
    how many samples are worth one independent sample.
    """
    centred, shares = losses - losses.mean(), sizes / len(losses)
    spread, effective = centred.std(), sizes * (1 - shares) / factor
    z = (sums - sizes * losses.mean()) / factor / (spread * np.sqrt(effective))
    skew = np.mean(centred * centred * centred) / spread**3 * (1 - 2 * shares) / np.sqrt(effective)
    skew = np.maximum(skew, 1e-4)
    scores: Array = 6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6
    return scores


def _rises(sums: Array, losses: Array, earlier_sums: Array, earlier: Array) -> Array:
    """In standard errors, how much more loss per sample each segment adds than it did."""
    (added, variance), (was, old_variance) = _added(sums, losses), _added(earlier_sums, earlier)
    rises: Array = (added - was) / np.sqrt(variance + old_variance + 1e-18)
    return rises


def _added(sums: Array, losses: Array) -> tuple[Array, Array]:
    """Each segment's share of samples times its excess over the others' loss, and the variance."""
    n, (sizes, inside, squares) = len(losses), sums
    others = np.maximum(n - sizes, 1)
    mean = (losses.sum() - inside) / others
    spread = (dot(losses, losses) - squares) / others - mean**2
    added = (inside - sizes * mean) / n
    second_moment = (squares - 2 * mean * inside + sizes * mean**2) / n
    variance = (second_moment - added**2) / n + (sizes / n) ** 2 * spread / others
    return np.where(sizes < n, added, 0), np.where(sizes < n, np.maximum(variance, 0), 0)


def _run_factor(inside: Mask, losses: Array) -> float:
    """How much runs in both the segment and the losses raise the variance (Bartlett's formula).

    The segment's own effect is taken out first, or a fault that began at some time would look like
    one long run.
    """
    residuals = losses - np.where(inside, losses[inside].mean(), losses[~inside].mean())
    if not residuals.any():
        return 1.0
    lags = len(losses) // 10
    size = 1 << (len(losses) + lags).bit_length()
    first, second = (
        np.fft.irfft(np.abs(np.fft.rfft(series, size)) ** 2)[:lags] / dot(series, series)
        for series in (residuals, inside - inside.mean())
    )
    return max(2 * dot(first, second) - 1, 1.0)


def _refined(selector: Selector, samples: Frame, losses: Array) -> Selector:
    """Move each end of a range to the value nearby that best parts high losses from low ones."""
    if selector.low is None or selector.high is None:
        return selector
    values = numbers(samples[selector.column])
    known = np.isfinite(values)
    distinct, codes = np.unique(values[known], return_inverse=True)
    sizes, sums = (
        np.append(0, np.bincount(codes, w).cumsum()) for w in (None, losses[known] - losses.mean())
    )
    start, end = distinct.searchsorted(selector.low), distinct.searchsorted(selector.high, "right")

    def near(position: Any) -> Array:
        return np.flatnonzero(np.abs(sizes - sizes[position]) <= sizes[-1] / _RANGES)

    def surest(starts: Any, ends: Any) -> int:
        size = sizes[ends] - sizes[starts]
        usable = (size >= _SMALLEST) & (size < len(losses))
        spread = np.sqrt(np.maximum(size * (len(losses) - size), 1))
        return int(np.where(usable, (sums[ends] - sums[starts]) / spread, -math.inf).argmax())

    start = near(start)[surest(near(start), end)]
    end = near(end)[surest(start, near(end))]
    return Selector(selector.column, float(distinct[start]), float(distinct[max(end - 1, start)]))
