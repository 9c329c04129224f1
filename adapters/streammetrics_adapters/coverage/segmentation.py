"""Cutting predictions, by their positions on one axis, into bands of about equal coverage."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Evidence is the likelihood-ratio statistic G, which is about the square of a z-score.
TO_CORRECT = 40.0
"""With equal coverage, even the best of all cuts reaches this less than once in a million."""
_TO_SPLIT = 8.0
"""Low, because a needless band costs a little precision and a missing one is a bias."""
TO_SET_APART = 16.0
"""For a class of its own, or a band with fewer than `BAND_LABELS` labels."""
BAND_LABELS = 20
_FEWEST_LABELS = 5
_MAX_DEPTH = 8
_CANDIDATES = 128
QUANTILES = 16


class Band(msgspec.Struct, frozen=True):
    """The predictions from the position `start` up to that of the next band."""

    start: float
    predictions: int
    labels: int
    quantiles: tuple[float, ...]
    """Evenly spaced positions of its labelled predictions."""

    @property
    def weight(self) -> float:
        return self.predictions / self.labels if self.labels else 1.0

    @property
    def is_unknown(self) -> bool:
        """Whether it has no labels, or a mere handful that would stand for very many."""
        return self.labels < _FEWEST_LABELS and self.predictions > 10 * self.labels


def fit(positions: Array, labelled: Array, cuts: list[float]) -> tuple[tuple[Band, ...], float]:
    """Bands that also start at `cuts`, and the strongest evidence that their coverage differs."""
    axis = _Axis(np.sort(positions), np.sort(positions[labelled]))
    starts, evidence = [-math.inf, *cuts], 0.0
    for low, high in pairwise([*starts, math.inf]):
        evidence = max(evidence, axis.contrast(low, high))
        for cut, strength in axis.cuts(low, high):
            starts.append(cut)
            evidence = max(evidence, strength)
    return tuple(axis.band(*ends) for ends in pairwise([*sorted(starts), math.inf])), evidence


class _Axis:
    """The sorted positions of all predictions, and of the labelled ones."""

    def __init__(self, everything: Array, labelled: Array) -> None:
        self.everything, self.labelled = everything, labelled

    def _below(self, positions: Any) -> Array:
        """Two rows: how many predictions, and how many labelled ones, lie below each position."""
        return np.array([part.searchsorted(positions) for part in (self.everything, self.labelled)])

    def band(self, low: float, high: float) -> Band:
        (start, end), (first, last) = self._below([low, high]).tolist()
        steps = first + (np.arange(QUANTILES) + 0.5) * (last - first) / QUANTILES
        quantiles = self.labelled[steps.astype(int)].tolist() if last > first else []
        return Band(low, end - start, last - first, tuple(quantiles))

    def contrast(self, low: float, high: float) -> float:
        """The evidence that the coverage of this range differs from that of the rest."""
        predictions, labels = np.diff(self._below([low, high]))[:, 0]
        return float(evidence_of(predictions, labels, len(self.everything), len(self.labelled)))

    def cuts(self, low: float, high: float, depth: int = 0) -> Iterator[tuple[float, float]]:
        """Where coverage changes within a range, and the evidence, by binary segmentation."""
        cut, evidence = self._best_cut(low, high)
        if evidence >= _TO_SPLIT and depth < _MAX_DEPTH:
            yield cut, evidence
            yield from self.cuts(low, cut, depth + 1)
            yield from self.cuts(cut, high, depth + 1)

    def _best_cut(self, low: float, high: float) -> tuple[float, float]:
        """The likeliest change of coverage. Only a clear one may leave a side with few labels.

        It lies next to a labelled prediction. Those are tried in coarse steps, then finer ones.
        """
        ends = self._below([low, high])
        predictions, labels = ends[:, 1] - ends[:, 0]
        first, last = ends[1]
        if labels in (0, predictions):
            return low, 0.0
        while True:
            step = (last - first) // _CANDIDATES + 1
            tried = np.append(np.arange(first, last, step), last - 1)
            cuts = np.append(self.labelled[tried], np.nextafter(self.labelled[tried], math.inf))
            lower = self._below(cuts) - ends[:, :1]
            evidence = evidence_of(lower[0], lower[1], predictions, labels)
            fewest = np.minimum(lower[1], labels - lower[1])
            evidence *= evidence >= np.select(
                [fewest >= BAND_LABELS, fewest >= _FEWEST_LABELS], [0, TO_SET_APART], TO_CORRECT
            )
            best = evidence.argmax()
            if step == 1:
                return float(cuts[best]), float(evidence[best])
            centre = tried[best % len(tried)]
            first, last = max(first, centre - step), min(last, centre + step + 1)


def evidence_of(predictions: Any, labels: Any, all_predictions: Any, all_labels: Any) -> Any:
    """G for the hypothesis that a part's coverage differs from that of the rest."""
    rest = log_likelihood(all_predictions - predictions, all_labels - labels)
    together = log_likelihood(all_predictions, all_labels)
    return 2 * (log_likelihood(predictions, labels) + rest - together)


def log_likelihood(predictions: Any, labels: Any) -> Any:
    whole = np.maximum(predictions, 1)
    return sum(
        part * np.log(np.maximum(part, 1) / whole) for part in (labels, predictions - labels)
    )
