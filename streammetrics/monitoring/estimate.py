"""A binary model's quality, from its scores alone."""

import math
from typing import Any

from streammetrics.lazy import Array, np
from streammetrics.metrics.metric import Metric
from streammetrics.metrics.suites import Binary
from streammetrics.monitoring.predictions import Span, negatives, over, stamp


class Estimate:
    """What `labelled` would report on new predictions, before their labels arrive.

    It learns from `labelled`, as that is at each `get`, how often each score is a positive. So it
    follows a change in the inputs, and cannot see a change in what the inputs mean.

    >>> labelled = Binary()
    >>> labelled.update_many([0, 0, 0, 1, 0, 1, 1, 1], [0.4] * 4 + [0.6] * 4)
    >>> estimate = Estimate(labelled)
    >>> estimate.update_many([0.6] * 8 + [0.4] * 2)
    >>> estimate.get()["precision"]
    0.75
    """

    def __init__(self, labelled: Metric, *, window: Span = None) -> None:
        """`window` is a number of predictions or a length of time; without one, all count."""
        plain = labelled.empty().snapshot() if isinstance(labelled, Metric) else None
        if not isinstance(plain, Binary) or plain.settings["predictions"] == "label":
            raise TypeError(f"an estimate needs a Binary suite of scores, not {labelled!r}")
        self.labelled: Any = labelled
        settings = plain.settings
        self._positive = settings.pop("positive")
        self._blank = Binary(**settings)
        self.recent = over(self._blank.empty(), window)

    def update(self, y_pred: Any, w: Any = 1.0, *, t: Any = None) -> None:
        """Take one prediction: a score, or a mapping from label to score."""
        self.recent.update(0, self._score(y_pred), w, **stamp(t))

    def update_many(self, y_pred: Any, w: Any = None, *, t: Any = None) -> None:
        if self._positive is not None and isinstance(y_pred, list):
            y_pred = list(map(self._score, y_pred))
        self.recent.update_many(negatives(y_pred), y_pred, w, **stamp(t))

    def _score(self, y_pred: Any) -> Any:
        named = self._positive is not None and isinstance(y_pred, dict)
        return y_pred.get(self._positive, 0.0) if named else y_pred

    @property
    def n(self) -> int:
        return int(self.recent.n)

    def get(self) -> dict[str, float]:
        """The suite's keys. They are NaN until `labelled` has seen both classes."""
        recent = self.recent.snapshot()
        low, high, _, weights = recent.score_bins()
        scores = _middles(low, high)
        chances = calibrate(scores, *self.labelled.score_bins())
        # Each prediction counts as its chance of a positive, and the rest of a negative.
        expected = self._blank.empty()
        if not np.isnan(chances).any():
            expected.update_many(np.ones(len(scores)), scores, weights * chances)
            expected.update_many(np.zeros(len(scores)), scores, weights * (1 - chances))
        return {**expected.get(), "n": recent.n}

    def __repr__(self) -> str:
        values = self.get()
        shown = ", ".join(f"{key} {values[key]:.3g}" for key in HEADLINES)
        return f"Estimated, not measured: {shown} (n={values['n']:,})"


HEADLINES = ("accuracy", "precision", "recall", "f1", "roc_auc")


def calibrate(scores: Array, low: Array, high: Array, positive: Array, negative: Array) -> Array:
    """The chance of a positive at each score, by isotonic regression on labelled bins."""
    if not (positive.sum() > 0 and negative.sum() > 0):
        return np.full(len(scores), math.nan)
    # Neighbours are pooled until the share of positives only rises.
    pools: list[tuple[float, float, int]] = []
    for hits, weight in zip(positive.tolist(), (positive + negative).tolist(), strict=True):
        bins = 1
        while pools and pools[-1][0] * weight >= hits * pools[-1][1]:
            more_hits, more_weight, more_bins = pools.pop()
            hits, weight, bins = hits + more_hits, weight + more_weight, bins + more_bins
        pools.append((hits, weight, bins))
    shares = np.repeat([hits / weight for hits, weight, _ in pools], [bins for *_, bins in pools])
    return np.asarray(np.interp(scores, _middles(low, high), shares)).clip(0, 1)


def _middles(low: Array, high: Array) -> Array:
    return np.clip(low / 2 + high / 2, low, high)
