"""The metrics to expect of unlabelled predictions, given how labelled ones turned out.

Each model here has `values()`, and `replicates()`: the values again with the labelled samples
resampled and the missing labels drawn, whose spread is the error of the estimate.
"""

import math
from collections.abc import Iterator
from typing import Any

from streammetrics.lazy import Array, np
from streammetrics.metrics.intervals.jackknife import score_edges
from streammetrics.metrics.suites import Binary, Multiclass
from streammetrics.states.class_histograms import ClassHistograms
from streammetrics.states.histogram import Histogram

REPLICATES = 100
_RANGES = 100
# A class gets its own calibration if it is among the commonest and has enough confident labels.
_OWN_CLASSES, _OWN_LABELS = 20, 200
# The share of an excess of chances that is the top class's. Simulated softmax models with 3 to 30
# classes, from three times too timid to three times too confident, gave 0.3 to 0.6.
_RIVALS = 0.45
_PRIOR = 0.5  # samples of the unusual outcome at each end of the scores, in a replicate

Values = dict[str, float]


def calibrate(scores: Array, known: Array, positive: Array, negative: Array) -> Array:
    """The chance of a positive at each score, by isotonic regression on ascending `known` ones."""
    weights = positive + negative
    filled = weights > 0
    # Neighbours are pooled until the share of positives only rises.
    pools: list[tuple[float, float, int]] = []
    for hits, weight in zip(positive[filled].tolist(), weights[filled].tolist(), strict=True):
        bins = 1
        while pools and pools[-1][0] * weight >= hits * pools[-1][1]:
            more_hits, more_weight, more_bins = pools.pop()
            hits, weight, bins = hits + more_hits, weight + more_weight, bins + more_bins
        pools.append((hits, weight, bins))
    shares = np.repeat([hits / weight for hits, weight, _ in pools], [bins for *_, bins in pools])
    return np.asarray(np.interp(scores, known[filled], shares)).clip(0, 1)


def _rows(histogram: Histogram) -> Array:
    """Rows of a score, and the positive and negative weight that has it."""
    low, high, positive, negative = histogram.bins().T
    return np.column_stack([np.clip(low / 2 + high / 2, low, high), positive, negative])


def _coarse(rows: Array, edges: Array) -> Array:
    """One row for each range between the edges that has any weight, at its mean score."""
    scores, positive, negative = rows.T
    ranges, total = edges.searchsorted(scores, "right"), positive + negative
    sums = np.bincount(ranges, total)
    means = np.bincount(ranges, scores * (total / np.maximum(sums, 1e-300)[ranges]))
    columns = means, np.bincount(ranges, positive), np.bincount(ranges, negative)
    return np.column_stack(columns)[sums > 0]


def _units(histogram: Histogram) -> Array:
    """The typical weight of a positive and of a negative."""
    squares = np.array([histogram.positive_squares, histogram.negative_squares])
    return np.asarray(np.maximum(squares / np.maximum(histogram.totals(), 1e-300), 1e-300))


def _resampled(rng: Any, rows: Array, units: Array, scores: Array) -> Array:
    """The Bayesian bootstrap of labelled rows, with a weak prior as far out as `scores` reach."""
    ends = min(rows[0, 0], scores.min()), max(rows[-1, 0], scores.max())
    # Each end leans to the outcome that is usual there, so that it can reach 0 or 1.
    counts = np.vstack([[_PRIOR, 1.0], rows[:, 1:] / units, [1.0, _PRIOR]])
    return np.column_stack([[ends[0], *rows[:, 0], ends[1]], rng.gamma(counts) * units])


def _drawn(rng: Any, chances: Array, weights: Array, unit: float) -> Array:
    """The shares of positives that labels would show."""
    counts = np.clip(np.rint(weights / unit), 1, 1e15).astype(np.int64)
    return np.asarray(rng.binomial(counts, chances) / counts)


def _part(suite: Any, kind: type) -> Any:
    return next(part for part in suite._state.parts if isinstance(part, kind))


class TwoClasses:
    """Each prediction counts as its chance of a positive, and the rest of a negative."""

    def __init__(self, labelled: Binary, recent: Binary) -> None:
        self.labelled, self.recent = _part(labelled, Histogram), _part(recent, Histogram)
        self.defined = min(*self.labelled.totals(), sum(self.recent.totals())) > 0
        # Histograms hold logits as probabilities, and labels as 0 and 1.
        settings = labelled.settings
        settings.update(positive=None, classes=None, ignore=None)
        if settings["predictions"] == "logit":
            settings["predictions"] = "probability"
        self.suite = Binary(**settings)

    def _values(self, rows: Array, chances: Array) -> Values:
        self.suite.reset()
        weights = rows[:, 1] + rows[:, 2]
        shares = np.append(weights * chances, weights * (1 - chances))
        self.suite.update_many(np.repeat([1, 0], len(rows)), np.tile(rows[:, 0], 2), shares)
        return self.suite.get()

    def values(self) -> Values:
        recent = _rows(self.recent)
        return self._values(recent, calibrate(recent[:, 0], *_rows(self.labelled).T))

    def replicates(self, rng: Any) -> Iterator[Values]:
        """First the values from the same coarse ranges, for the others to be compared with."""
        edges, threshold = score_edges(self.labelled, _RANGES), self.suite.settings["threshold"]
        known = _coarse(_rows(self.labelled), edges)
        edges = np.concatenate([edges, score_edges(self.recent, _RANGES), [threshold or 0.0]])
        recent = _coarse(_rows(self.recent), np.unique(edges))
        scores, units, unit = recent[:, 0], _units(self.labelled), _units(self.recent).max()
        yield self._values(recent, calibrate(scores, *known.T))
        for _ in range(REPLICATES):
            chances = calibrate(scores, *_resampled(rng, known, units, scores).T)
            yield self._values(recent, _drawn(rng, chances, recent[:, 1] + recent[:, 2], unit))


def _total_chance(known: dict[Any, Histogram], new: dict[Any, Histogram], own: Any) -> float:
    """The calibrated chances of all classes, summed over the new predictions.

    They add up to 1 a prediction if the inputs are as before. More means that the top class now
    has stronger rivals than it had at the same probability, and so is right less often.
    """
    edges = 1 / (1 + np.exp(-np.linspace(-30, 8, 96)))
    ranges = np.arange(len(edges) + 1.0)
    tables = np.zeros((2, len(own) + 1, len(ranges), 2))
    for histograms, side in zip((known, new), tables, strict=True):
        for label, histogram in histograms.items():
            histogram.weigh(edges, side[own.get(label, 0)])
    return float(
        sum(
            calibrate(ranges, ranges, *old.T) @ recent.sum(axis=1)
            for old, recent in zip(*tables, strict=True)
            if old.any()
        )
    )


class ManyClasses:
    """Each prediction counts as its chance of being right, which its top probability tells.

    The rest goes to the classes that such a prediction has been mistaken for. Above one half a
    class's probability is the top one, so its own histogram calibrates it. Below, the suite's
    reliability curve does. In `recent`, each prediction has its own top class for a truth.
    """

    def __init__(self, labelled: Multiclass, recent: Multiclass) -> None:
        promised, right, weights = labelled.reliability_curve()
        known, new = (_part(suite, ClassHistograms).complete() for suite in (labelled, recent))
        tops = {label: h for label, h in new.items() if h.positives > 0}
        self.defined = bool(tops) and len(weights) > 0
        if not self.defined:
            return
        self.unit = max(_units(histogram)[0] for histogram in tops.values())
        self.units = np.full(2, max(_units(histogram)[0] for histogram in known.values()))
        unsure = np.column_stack([promised, right * weights, (1 - right) * weights])
        unsure = unsure[promised <= 0.5]
        if (chance := 1 / len(known)) < promised[0]:  # a model that has no idea does no better
            unsure = np.vstack([[chance, *self.units * [chance, 1 - chance]], unsure])
        sure = {c: rows[rows[:, 0] > 0.5] for c, h in known.items() for rows in [_rows(h)]}
        self.tables, table_of = self._tables(sure, unsure)

        edges = np.union1d(self.tables[0][:, 0], np.linspace(0, 1, 41))
        parts = [_coarse(_rows(histogram) * [1, 1, 0], edges) for histogram in tops.values()]
        self.scores, self.weights, _ = np.vstack(parts).T
        self.predicted = np.repeat(np.arange(len(tops)), [len(part) for part in parts])
        self.table = np.array([table_of.get(label, 0) for label in tops])[self.predicted]
        self.mistakes = self._mistakes(labelled, list(tops))
        self.correction = _RIVALS * (_total_chance(known, new, table_of) / self.weights.sum() - 1)
        self.suite = Multiclass(labelled.settings["max_classes"] * 2 + 1)

    def _tables(self, sure: dict[Any, Array], unsure: Array) -> tuple[list[Array], dict[Any, int]]:
        """The labelled rows of all classes together, and then of each that has enough."""
        sizes = {label: rows[:, 1:].sum() / self.units[0] for label, rows in sure.items()}
        commonest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_OWN_CLASSES]
        own = [label for label in commonest if sizes[label] >= _OWN_LABELS]
        pooled = np.vstack(list(sure.values()))
        edges = np.quantile(np.append(pooled[:, 0], 0.5), np.linspace(0, 1, 40))
        # A class has its share of the unsure rows, or they would outweigh its own.
        shares = [1.0, *(sizes[label] / sum(sizes.values()) for label in own)]
        tables = [
            np.vstack([unsure * [1, share, share], _coarse(rows, edges)])
            for share, rows in zip(shares, [pooled, *map(sure.__getitem__, own)], strict=True)
        ]
        return tables, {label: i for i, label in enumerate(own, 1)}

    @staticmethod
    def _mistakes(labelled: Multiclass, labels: list[Any]) -> Array:
        """Columns of the true class, the predicted class and the weight of each kind of mistake."""
        confusion = labelled.confusion()
        codes = {label: code for code, label in enumerate(dict.fromkeys([*labels, *confusion]))}
        cells = [
            (codes[true], codes[guess], weight)
            for true, row in confusion.items()
            for guess, weight in row.items()
            if weight > 0 and guess != true and codes.get(guess, math.inf) < len(labels)
        ]
        # A class that has never been wrong would be mistaken for the next one.
        cells += [((code + 1) % max(len(codes), 2), code, 1e-100) for code in range(len(labels))]
        return np.array(cells).T

    def _values(self, chances: Array, mistakes: Array) -> Values:
        true, guess = self.mistakes[:2].astype(np.intp)
        right = np.bincount(self.predicted, self.weights * chances)
        wrong = np.bincount(self.predicted, self.weights * (1 - chances))
        shares = mistakes / np.bincount(guess, mistakes)[guess]
        codes = np.arange(len(right))
        weights = np.append(right, wrong[guess] * shares)
        kept = weights > 1e-12 * weights.sum()
        self.suite.reset()
        self.suite.update_many(
            np.append(codes, true)[kept], np.append(codes, guess)[kept], weights[kept]
        )
        return self.suite.get()

    def _chances(self, tables: list[Array], correction: float) -> Array:
        chances = np.empty(len(self.scores))
        for i in np.unique(self.table).tolist():
            chances[self.table == i] = calibrate(self.scores[self.table == i], *tables[i].T)
        return (chances * (1 - min(max(correction, -0.1), 0.1))).clip(0, 1)

    def values(self) -> Values:
        return self._values(self._chances(self.tables, self.correction), self.mistakes[2])

    def replicates(self, rng: Any) -> Iterator[Values]:
        """First the values, for the others to be compared with."""
        yield self.values()
        for _ in range(REPLICATES):
            tables = [_resampled(rng, table, self.units, self.scores) for table in self.tables]
            chances = self._chances(tables, self.correction * rng.normal(1, 0.5))
            chances = _drawn(rng, chances, self.weights, self.unit)
            yield self._values(chances, rng.gamma(self.mistakes[2] / self.units[0]) + 1e-100)
