"""Up to which time predictions have about as many labels as they will ever get."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from ..records.frame import Array

_ENOUGH_LABELS = 10
_MATURE, _OVERDUE = 0.8, 0.25
"""The share of the usual coverage that shows maturity, and the share that will do once the
usual delay has passed."""
_STEPS_A_DOUBLING, _SHORTEST = 32, 0.001
_WORTH_FADING = 100


class Delays(msgspec.Struct):
    """How long labels take, in bins that are 2% apart."""

    counts: dict[int, float] = {}
    faded_at: float = 0.0

    def add(self, delays: Sequence[float], now: float, half_life: float) -> None:
        """Old delays fade by time and not by count, or quick labels would hide a slow batch."""
        if now - self.faded_at > half_life and sum(self.counts.values()) > _WORTH_FADING:
            self.counts = {step: count / 2 for step, count in self.counts.items() if count > 0.1}
        if not 0 <= now - self.faded_at <= half_life:
            self.faded_at = now
        steps = np.round(np.log2(np.maximum(delays, _SHORTEST)) * _STEPS_A_DOUBLING).astype(int)
        for step, count in zip(
            *(a.tolist() for a in np.unique(steps, return_counts=True)), strict=True
        ):
            self.counts[step] = self.counts.get(step, 0.0) + count

    def quantile(self, share: float) -> float:
        """NaN before the first label."""
        if not self.counts:
            return math.nan
        steps, counts = np.array(sorted(self.counts.items())).T
        step = steps[counts.cumsum().searchsorted(share * counts.sum())]
        return float(2 ** (step / _STEPS_A_DOUBLING))

    def longest_usual(self) -> float:
        """The delay after which a label is overdue; infinite while there are too few to tell."""
        known = sum(self.counts.values()) >= _ENOUGH_LABELS
        return 1.5 * self.quantile(0.97) if known else math.inf


def mature_until(
    times: Array, predictions: Array, labels: Array, earlier: tuple[int, int], overdue: float
) -> float | None:
    """The newest of `times` that is mature, if any is.

    At each of the `times` so many `predictions` were made, of which so many have `labels`.
    `earlier` has the same two counts for all that is mature already. Predictions up to the time
    `overdue` have waited longer than labels usually take.

    A stretch is mature if its coverage is about that of the earlier predictions, or the best of
    its own. A stretch that is overdue need only match itself, since coverage may have fallen for
    good. Either way it ends where coverage drops, so a lone early label beyond that moves nothing.
    """
    if not labels.any():
        return None
    order = times.argsort()
    times = times[order]
    last = np.append(times[1:] != times[:-1], True)
    times, made, got = times[last], predictions[order].cumsum()[last], labels[order].cumsum()[last]
    usual = float(_least_coverage(*earlier)) if earlier[1] >= _ENOUGH_LABELS else 0.0
    old = int(times.searchsorted(overdue, "right"))
    ends = [
        _end_of_plateau(made, got, usual, usual, _MATURE),
        _end_of_plateau(made[:old], got[:old], 0.0, usual, _OVERDUE),
    ]
    return float(times[max(ends)]) if max(ends) >= 0 else None


def _end_of_plateau(made: Array, got: Array, least: float, usual: float, share: float) -> int:
    """Where the running surplus of labels over `share` of the expected number peaks, or -1."""
    if not len(made):
        return -1
    coverage = max(least, float(_least_coverage(made, got).max()))
    surplus = got - share * coverage * made
    end = len(surplus) - 1 - int(surplus[::-1].argmax())
    convincing = got[end] >= min(_ENOUGH_LABELS, (share * usual or 0.5) * made[end])
    return end if surplus[end] > 0 and convincing else -1


def _least_coverage(predictions: Array | int, labels: Array | int) -> Array:
    """The lower end of Wilson's interval, at two standard errors."""
    spread = 2 * np.sqrt(labels * (1 - labels / np.maximum(predictions, 1)) + 1)
    least: Array = (labels + 2 - spread) / (predictions + 4)
    return least
