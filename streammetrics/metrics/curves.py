"""Curves and thresholds, from the histogram of scores."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

from streammetrics.lazy import Array, np
from streammetrics.metrics import areas
from streammetrics.samples.settings import choice, real
from streammetrics.states.histogram import Histogram

Criterion = Literal["accuracy", "f1", "youden", "cost"]
T = TypeVar("T")


class Counts(NamedTuple):
    tp: float
    fp: float
    fn: float
    tn: float


class Curves:
    """What a metric with a histogram of scores offers. A score at or above a threshold is positive.

    All is exact while the distinct scores fit; after that, thresholds are the edges of bins.
    """

    def _of_scores(self, formula: Callable[[Histogram], T]) -> T:
        raise NotImplementedError

    def error_bound(self) -> float:
        """The most by which the AUC can differ from the exact one; 0 while all scores fit."""
        return self._of_scores(areas.auc_bound)

    def score_bins(self) -> tuple[Array, Array, Array, Array]:
        """The low and high end and the positive and negative weight of each bin, ascending."""
        low, high, positive, negative = self._of_scores(lambda state: state.bins().T.copy())
        return low, high, positive, negative

    def _sweep(self) -> tuple[Array, Array, Array]:
        """TP and FP as the threshold falls from infinity through every bin, and the thresholds."""
        low, _, positive, negative = self.score_bins()
        tp, fp = (np.append(0.0, weights[::-1].cumsum()) for weights in (positive, negative))
        return tp, fp, np.append(np.inf, low[::-1])

    def roc_curve(self) -> tuple[Array, Array, Array]:
        """(fpr, tpr, thresholds), from (0, 0) to (1, 1). A rate of an absent class is NaN."""
        tp, fp, thresholds = self._sweep()
        return _shares(fp), _shares(tp), thresholds

    def pr_curve(self) -> tuple[Array, Array, Array]:
        """(precision, recall, thresholds), with the thresholds falling."""
        tp, fp, thresholds = self._sweep()
        return tp[1:] / (tp[1:] + fp[1:]), _shares(tp)[1:], thresholds[1:]

    def confusion_at(self, threshold: float) -> Counts:
        """The counts at any threshold. A bin that the threshold cuts is shared out evenly."""
        threshold = real(threshold, "threshold", -math.inf, math.inf)
        low, high, positive, negative = self.score_bins()
        above = (low >= threshold).astype(float)
        for i in np.flatnonzero((low < threshold) & (threshold <= high)):
            above[i] = (high[i] - threshold) / (high[i] - low[i])
        parts = above * positive, above * negative, (1 - above) * positive, (1 - above) * negative
        return Counts(*(float(part.sum()) for part in parts))

    def best_threshold(
        self, by: Criterion | None = None, *, fp_cost: float = 1.0, fn_cost: float = 1.0
    ) -> float:
        """The threshold with the most TP + TN, the best F1 or Youden's J, or the least cost.

        Of equals, the highest. It is infinity if calling nothing positive is best, and NaN until
        both classes have been seen.
        """
        costs = real(fp_cost, "fp_cost", 0, 1e100), real(fn_cost, "fn_cost", 0, 1e100)
        by = "cost" if by is None else by
        choice(by, "by", Criterion)
        if by != "cost" and costs != (1, 1):
            raise ValueError(f"fp_cost and fn_cost go with by='cost', not by={by!r}")
        tp, fp, thresholds = self._sweep()
        if not (tp[-1] > 0 and fp[-1] > 0):
            return math.nan
        if by == "f1":
            merit = tp / (tp + fp + tp[-1])
        elif by == "youden":
            merit = tp * fp[-1] - fp * tp[-1]
        else:
            merit = tp * costs[1] - fp * costs[0]
        return float(thresholds[merit.argmax()])

    def recall_at(self, fpr: float) -> float:
        """The best recall of any threshold whose false positive rate is at most `fpr`."""
        limit = real(fpr, "fpr", 0, 1)
        rates, recalls, _ = self.roc_curve()
        return math.nan if np.isnan(rates[0]) else float(recalls[rates <= limit][-1])

    def threshold_at(
        self,
        *,
        fpr: float | None = None,
        precision: float | None = None,
        recall: float | None = None,
    ) -> float:
        """The threshold that meets one target. It is NaN if none does.

        That is the lowest with at most this `fpr` or at least this `precision`, which finds the
        most positives, or the highest with at least this `recall`, which flags the fewest samples.
        """
        if [fpr, precision, recall].count(None) != 2:
            raise TypeError("threshold_at takes exactly one of fpr=, precision= and recall=")
        tp, fp, thresholds = self._sweep()
        if fpr is not None:
            met = thresholds[_shares(fp) <= real(fpr, "fpr", 0, 1)][-1:]
        elif recall is not None:
            met = thresholds[_shares(tp) >= real(recall, "recall", 0, 1)]
        else:
            precisions = tp[1:] / (tp[1:] + fp[1:])
            met = thresholds[1:][precisions >= real(precision, "precision", 0, 1)][-1:]
        return float(met[0]) if len(met) else math.nan

    def precision_at(self, top: float | None = None, *, k: float | None = None) -> float:
        """The precision among the highest scores: a share `top` of all, such as 0.01, or `k`.

        Both go by weight. Scores that tie at the cut count in proportion.
        """
        if (top is None) == (k is None):
            raise TypeError("precision_at takes either top=, a share such as 0.01, or a count k=")
        tp, fp, _ = self._sweep()
        flagged = tp + fp
        if top is None:
            budget = min(real(k, "k", 0, math.inf), flagged[-1])
        else:
            budget = real(top, "top, a share,", 0, 1) * flagged[-1]
        return min(float(np.interp(budget, flagged, tp) / budget), 1.0) if budget else math.nan


def _shares(running: Array) -> Any:
    return running / running[-1] if running[-1] > 0 else np.full_like(running, np.nan)
