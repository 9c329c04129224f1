"""The weight of each labelled pair, and what stays unknown."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

import streammetrics as sm

from .blanking import M, blanked
from .segmentation import (
    BAND_LABELS,
    QUANTILES,
    TO_CORRECT,
    TO_SET_APART,
    Array,
    Band,
    evidence_of,
    fit,
    log_likelihood,
)

_NEGLIGIBLE = 0.02
"""A relative difference in coverage that is not worth correcting."""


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
        bands, evidence = fit(positions, labelled, _fixed_cuts(threshold, apart))
        pooled = cls(bands, threshold, apart)
        low, high = pooled.coverages
        if evidence < TO_CORRECT or low > (1 - _NEGLIGIBLE) * high:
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
        misfit = evidence_of(predictions, labels, predictions.sum(0), labels.sum(0)).sum(axis=1)
        apart = (misfit > TO_CORRECT + 2 * len(self.bands)) & (labels.sum(1) >= BAND_LABELS)
        if not apart.any():
            return self

        def fitted(rows: Array, groups: dict[str, Correction]) -> Correction:
            cuts = _fixed_cuts(self.threshold, self.classes)
            bands = fit(positions[rows], labelled[rows], cuts)[0]
            return msgspec.structs.replace(self, bands=bands, groups=groups)

        rows = np.split(codes.argsort(kind="stable"), predictions.sum(axis=1).cumsum())
        own = {names[i]: fitted(rows[i], {}) for i in np.flatnonzero(apart)}
        if labels[~apart].sum() < BAND_LABELS:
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
        return float(log_likelihood(predictions, labels).sum() / predictions.sum())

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
            gap = np.abs(np.cumsum(gaps)).max() / QUANTILES
            noise = math.sqrt(sum(band.predictions * (band.weight - 1) for band in bands))
            if gap > max(3 * noise, _NEGLIGIBLE * sum(band.predictions for band in bands)):
                return True
        return False

    @property
    def undefined(self) -> frozenset[str]:
        """The keys of the task's suite that depend on a band with predictions and no labels."""
        return self.undefined_in(sm.Binary() if self.classes is None else sm.Multiclass())

    def undefined_in(self, suite: Any) -> frozenset[str]:
        """The same for a suite that may have further keys."""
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
        keys = self.undefined_in(suite)
        return blanked(suite, keys) if keys else suite


def _coded(column: Any) -> tuple[list[str], Array]:
    """The distinct classes or groups, and each prediction's index among them."""
    items = column.tolist() if hasattr(column, "tolist") else column
    index = {label: i for i, label in enumerate(dict.fromkeys(items))}
    return list(map(str, index)), np.fromiter(map(index.__getitem__, items), int, len(items))


def _classes_apart(classes: Any, labelled: Array) -> tuple[str, ...]:
    """The classes whose coverage stands out. Rare ones cannot, and so share their labels."""
    names, codes = _coded(classes)
    predictions, labels = np.bincount(codes), np.bincount(codes, labelled)
    apart = evidence_of(predictions, labels, len(codes), labels.sum()) > TO_SET_APART
    if labels[~apart].sum() < BAND_LABELS:
        apart[np.where(apart & (labels > 0), predictions, -1).argmax()] = False
    return tuple(sorted(names[i] for i in np.flatnonzero(apart)))


def _positions(scores: Any, classes: Any, apart: tuple[str, ...] | None) -> Array:
    """Each prediction's place on one axis: its score, moved up by 2 for each class apart."""
    if apart is None:
        return np.asarray(scores, float)
    names, codes = _coded(classes)
    offsets = {name: 2.0 * rank for rank, name in enumerate(apart, 1)}
    positions: Array = np.array([offsets.get(name, 0.0) for name in names])[codes]
    if scores is not None:  # which may be on any scale, and must stay within the class's range
        positions += 1 + np.arctan(np.nan_to_num(scores)) / np.pi
    return positions


def _fixed_cuts(threshold: float | None, apart: tuple[str, ...] | None) -> list[float]:
    if apart is not None:
        return [2.0 * rank for rank in range(1, len(apart) + 1)]
    return [] if threshold is None else [threshold]
