"""The correction for labels whose chance of arriving depends on the prediction.

Where inspectors look mostly at what was flagged, the labelled pairs overstate recall. The
predictions are cut into bands of about equal coverage (the share that has a label), and each
labelled pair is weighted by 1 / the coverage of its band.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

import streammetrics as sm

Array = NDArray[Any]
M = TypeVar("M", bound=sm.Metric)

# Evidence is the likelihood-ratio statistic G, which is about the square of a z-score.
_TO_CORRECT = 40.0
"""With equal coverage, even the best of all cuts reaches this less than once in a million."""
_TO_SPLIT = 8.0
"""Low, because a needless band costs a little precision and a missing one is a bias."""
_TO_SET_APART = 16.0
"""For a class of its own, or a band with fewer than `_BAND_LABELS` labels."""
_BAND_LABELS = 20
_FEWEST_LABELS = 5
_MAX_DEPTH = 8
_CANDIDATES = 128
_QUANTILES = 16
_NEGLIGIBLE = 0.02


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


class Correction(msgspec.Struct, frozen=True):
    """A weight for each band of predictions. It holds plain data, which msgspec can store.

    >>> scores = np.repeat([0.1, 0.9], 1000)
    >>> labelled = (scores > 0.5) | (np.arange(2000) % 10 == 0)
    >>> Correction.estimate(scores, labelled, 0.5).weights([0.1, 0.9]).tolist()
    [10.0, 1.0]
    """

    bands: tuple[Band, ...]
    threshold: float | None = None
    classes: tuple[str, ...] | None = None
    """The predicted classes that have bands of their own. All others share theirs."""
    groups: dict[str, Correction] = {}
    """The groups, by `str`, that are labelled so unlike the rest that they have their own."""

    @classmethod
    def estimate(
        cls,
        scores: Any,
        labelled: Any,
        threshold: float | None = None,
        classes: Any = None,
        groups: Any = None,
    ) -> Correction | None:
        """The correction for all predictions, or a random sample; None if none is needed.

        For a binary model pass its scores and threshold; if it gives labels, 1.0 for a positive
        one and 0.0 for another, with the threshold 0.5. For a multiclass model pass the predicted
        `classes`, with their probabilities as `scores` if it has any, or else None.
        """
        labelled = np.asarray(labelled, bool)
        if labelled.all() or not labelled.any():
            return None
        apart = None if classes is None else _classes_apart(classes, labelled)
        positions = _positions(scores, classes, apart)
        bands, evidence = _fit(positions, labelled, _fixed_cuts(threshold, apart))
        pooled = cls(bands, threshold, apart)
        low, high = pooled.coverages
        if evidence < _TO_CORRECT or low > (1 - _NEGLIGIBLE) * high:
            return None
        return pooled if groups is None else pooled._by_group(positions, labelled, groups)

    def _by_group(self, positions: Array, labelled: Array, groups: Any) -> Correction:
        """One site may inspect everything and another only what is flagged."""
        names, codes = _coded(groups)
        cells = codes * len(self.bands) + self._band_of(positions)
        predictions, labels = (
            np.bincount(rows, minlength=len(names) * len(self.bands)).reshape(len(names), -1)
            for rows in (cells, cells[labelled])
        )
        misfit = _evidence(predictions, labels, predictions.sum(0), labels.sum(0)).sum(axis=1)
        apart = (misfit > _TO_CORRECT + 2 * len(self.bands)) & (labels.sum(1) >= _BAND_LABELS)
        if not apart.any():
            return self

        def fitted(rows: Array, groups: dict[str, Correction]) -> Correction:
            cuts = _fixed_cuts(self.threshold, self.classes)
            bands = _fit(positions[rows], labelled[rows], cuts)[0]
            return msgspec.structs.replace(self, bands=bands, groups=groups)

        rows = np.split(codes.argsort(kind="stable"), predictions.sum(axis=1).cumsum())
        own = {names[i]: fitted(rows[i], {}) for i in np.flatnonzero(apart)}
        if labels[~apart].sum() < _BAND_LABELS:
            return msgspec.structs.replace(self, groups=own)
        return fitted(~apart[codes], own)

    def weights(self, scores: Any, classes: Any = None, groups: Any = None) -> Array:
        """What to multiply each labelled pair's weight by."""
        positions = _positions(scores, classes, self.classes)
        weights = self._weights_at(positions)
        if self.groups and groups is not None:
            names, codes = _coded(groups)
            rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum())
            for name, own in zip(names, rows, strict=False):
                if name in self.groups:
                    weights[own] = self.groups[name]._weights_at(positions[own])
        return weights

    def _every_band(self) -> list[Band]:
        parts = self, *self.groups.values()
        return [band for part in parts for band in part.bands if band.predictions]

    @property
    def coverages(self) -> tuple[float, float]:
        """The lowest and the highest coverage of a band."""
        shares = [band.labels / band.predictions for band in self._every_band()]
        return min(shares), max(shares)

    @property
    def log_likelihood(self) -> float:
        """The mean for a prediction: how well the bands explain which ones have a label."""
        predictions, labels = np.array([(b.predictions, b.labels) for b in self._every_band()]).T
        return float(_log_likelihood(predictions, labels).sum() / predictions.sum())

    def _band_of(self, positions: Any) -> Array:
        cuts = [band.start for band in self.bands[1:]]
        return np.asarray(np.searchsorted(cuts, positions, "right"))

    def _weights_at(self, positions: Any) -> Array:
        return np.take([band.weight for band in self.bands], self._band_of(positions))

    def differs(self, other: Correction | None) -> bool:
        """Whether `other` weights this one's labelled pairs differently by more than noise."""
        if other is None or (self.threshold, self.classes) != (other.threshold, other.classes):
            return True
        if self._known_keys() != other._known_keys() or self.groups.keys() != other.groups.keys():
            return True
        if any(own.differs(other.groups[name]) for name, own in self.groups.items()):
            return True
        strata = [-math.inf, *_fixed_cuts(self.threshold, self.classes), math.inf]
        for low, high in pairwise(strata):
            bands = [band for band in self.bands if low <= band.start < high and band.labels]
            if not bands:
                continue
            # By how many predictions the two disagree about the number below each quantile.
            gaps = [(other._weights_at(b.quantiles) - b.weight) * b.labels for b in bands]
            gap = np.abs(np.cumsum(gaps)).max() / _QUANTILES
            noise = math.sqrt(sum(band.predictions * (band.weight - 1) for band in bands))
            if gap > max(3 * noise, _NEGLIGIBLE * sum(band.predictions for band in bands)):
                return True
        return False

    @property
    def undefined(self) -> frozenset[str]:
        """The keys of the task's suite that depend on a band with predictions and no labels."""
        return self._undefined_in(sm.Binary() if self.classes is None else sm.Multiclass())

    def _undefined_in(self, suite: Any) -> frozenset[str]:
        known = self._known_keys()
        return frozenset() if known is None else frozenset(suite.empty().get()) - known - {"n"}

    def _known_keys(self) -> set[str] | None:
        """The keys that no unknown band affects, or None if no band is unknown."""
        unknown = [band.start for band in self._every_band() if band.is_unknown]
        if not unknown:
            return None
        if self.threshold is not None and max(unknown) < self.threshold:
            return {"precision"}
        return {"npv"} if self.threshold is not None and min(unknown) >= self.threshold else set()

    def blank(self, suite: M) -> M:
        """`suite`, or if some of its keys are undefined, a copy in which those are NaN."""
        keys = self._undefined_in(suite)
        return blanked(suite, keys) if keys else suite


def blanked(suite: M, keys: frozenset[str]) -> M:
    """A copy of `suite`, still of its class, in which the keys in its `undefined` are NaN."""
    copy: Any = suite.copy()
    copy.undefined = keys & frozenset(copy.empty().get())
    if not isinstance(copy, _Blanked):
        copy.__class__ = _blanked_class(copy.__class__)
    return copy  # type: ignore[no-any-return]


def _fit(positions: Array, labelled: Array, cuts: list[float]) -> tuple[tuple[Band, ...], float]:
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
        steps = first + (np.arange(_QUANTILES) + 0.5) * (last - first) / _QUANTILES
        quantiles = self.labelled[steps.astype(int)].tolist() if last > first else []
        return Band(low, end - start, last - first, tuple(quantiles))

    def contrast(self, low: float, high: float) -> float:
        """The evidence that the coverage of this range differs from that of the rest."""
        predictions, labels = np.diff(self._below([low, high]))[:, 0]
        return float(_evidence(predictions, labels, len(self.everything), len(self.labelled)))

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
            evidence = _evidence(lower[0], lower[1], predictions, labels)
            fewest = np.minimum(lower[1], labels - lower[1])
            evidence *= evidence >= np.select(
                [fewest >= _BAND_LABELS, fewest >= _FEWEST_LABELS], [0, _TO_SET_APART], _TO_CORRECT
            )
            best = evidence.argmax()
            if step == 1:
                return float(cuts[best]), float(evidence[best])
            centre = tried[best % len(tried)]
            first, last = max(first, centre - step), min(last, centre + step + 1)


def _evidence(predictions: Any, labels: Any, all_predictions: Any, all_labels: Any) -> Any:
    """G for the hypothesis that a part's coverage differs from that of the rest."""
    rest = _log_likelihood(all_predictions - predictions, all_labels - labels)
    together = _log_likelihood(all_predictions, all_labels)
    return 2 * (_log_likelihood(predictions, labels) + rest - together)


def _log_likelihood(predictions: Any, labels: Any) -> Any:
    whole = np.maximum(predictions, 1)
    return sum(
        part * np.log(np.maximum(part, 1) / whole) for part in (labels, predictions - labels)
    )


def _coded(column: Any) -> tuple[list[str], Array]:
    """The distinct classes or groups, and each prediction's index among them."""
    items = column.tolist() if hasattr(column, "tolist") else column
    index = {label: i for i, label in enumerate(dict.fromkeys(items))}
    return list(map(str, index)), np.fromiter(map(index.__getitem__, items), int, len(items))


def _classes_apart(classes: Any, labelled: Array) -> tuple[str, ...]:
    """The classes whose coverage stands out. Rare ones cannot, and so share their labels."""
    names, codes = _coded(classes)
    predictions, labels = np.bincount(codes), np.bincount(codes, labelled)
    apart = _evidence(predictions, labels, len(codes), labels.sum()) > _TO_SET_APART
    if labels[~apart].sum() < _BAND_LABELS:
        apart[np.where(apart & (labels > 0), predictions, -1).argmax()] = False
    return tuple(sorted(names[i] for i in np.flatnonzero(apart)))


def _positions(scores: Any, classes: Any, apart: tuple[str, ...] | None) -> Array:
    """Each prediction's place on one axis: its score, moved up by 2 for each class apart."""
    if apart is None:
        return np.asarray(scores, float)
    names, codes = _coded(classes)
    offsets = {name: 2.0 * rank for rank, name in enumerate(apart, 1)}
    positions: Array = np.array([offsets.get(name, 0.0) for name in names])[codes]
    return positions if scores is None else positions + np.nan_to_num(scores).clip(0, 1)


def _fixed_cuts(threshold: float | None, apart: tuple[str, ...] | None) -> list[float]:
    if apart is not None:
        return [2.0 * rank for rank in range(1, len(apart) + 1)]
    return [] if threshold is None else [threshold]


class _Blanked:
    """Mixed into a suite's class, it makes the keys in `undefined` NaN."""

    undefined: frozenset[str]

    def get(self) -> Any:
        return super().get() | dict.fromkeys(self.undefined, math.nan)  # type: ignore[misc]

    def interval(self, level: float = 0.95) -> Any:
        intervals = super().interval(level)  # type: ignore[misc]
        return intervals | dict.fromkeys(self.undefined, (math.nan, math.nan))

    def __getitem__(self, key: str) -> Any:
        reading = super().__getitem__(key)  # type: ignore[misc]
        return _UndefinedReading(reading) if key in self.undefined else reading


class _UndefinedReading:
    def __init__(self, reading: Any) -> None:
        self.key, self.n = reading.key, reading.n
        self.higher_is_better = reading.higher_is_better

    def get(self) -> float:
        return math.nan

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        return math.nan, math.nan


@functools.cache
def _blanked_class(suite: type) -> type:
    return type(suite.__name__, (_Blanked, suite), {})
