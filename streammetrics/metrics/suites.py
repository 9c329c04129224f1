"""The suites for regression, and for two classes or more."""

import functools
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from streammetrics.metrics import (
    areas,
    confusion,
    formulas,
    intervals,
    labels,
    probabilities,
    ranking,
    regression,
)
from streammetrics.metrics.curves import Counts, Criterion, Curves
from streammetrics.metrics.metric import Metric
from streammetrics.metrics.reading import MemberMetric, of_output
from streammetrics.metrics.suite import Suite, part_of
from streammetrics.samples.binary import BinaryReader
from streammetrics.samples.classes import MAX_CLASSES, ClassReader
from streammetrics.samples.numbers import Numbers
from streammetrics.samples.sample import Label
from streammetrics.samples.scores import ABSENT, BRIER, CONFIDENCE, TOP_K, ScoreRules
from streammetrics.samples.settings import choice, real, whole
from streammetrics.states.calibration import Calibration
from streammetrics.states.class_histograms import ClassHistograms
from streammetrics.states.counts import ClassTallies, Tally
from streammetrics.states.histogram import Histogram
from streammetrics.states.pairs import Pairs
from streammetrics.states.state import State

__all__ = ["SCORES", "Binary", "Multiclass", "Regression", "Suite"]

T = TypeVar("T")
ClassScale = Literal["probability", "logit", "score"]

SCORES = "for logits pass predictions='logit', and for raw scores predictions='score'"


class Regression(Suite):
    """Every regression metric. A value at or below -1 only makes `msle` and `rmsle` NaN.

    >>> suite = Regression()
    >>> suite.update_many([1, 2, 4], [1, 3, 2])
    >>> suite.get()["mae"], suite["max_error"].get()
    (1.0, 2.0)
    """

    def __init__(self) -> None:
        metrics = {
            "mae": regression.MAE(),
            "mse": regression.MSE(),
            "rmse": regression.RMSE(),
            "msle": regression.MSLE(),
            "rmsle": regression.RMSLE(),
            "r2": regression.R2(),
            "pearson": regression.Pearson(),
            "mape": regression.MAPE(),
            "smape": regression.SMAPE(),
            "wape": regression.WAPE(),
            "bias": regression.Bias(),
            "max_error": regression.MaxError(),
            "explained_variance": regression.ExplainedVariance(),
            "median_error": regression.ErrorQuantile(0.5),
            "p95_error": regression.ErrorQuantile(0.95),
        }
        super().__init__(Numbers(), metrics)


class Binary(Suite, Curves):
    """Every metric of two classes.

    `predictions` says what the model gives. A "logit" becomes a probability, and `threshold` is by
    default a probability of 0.5. A "score" has any scale, so the metrics of probabilities are left
    out, and those that need a threshold are there once it is given. A "label" has no ranking.

    With `fp_cost` or `fn_cost`, the key `cost` is the mean cost of a sample. The other is then 1.
    """

    def __init__(
        self,
        threshold: float | None = None,
        predictions: Literal["probability", "logit", "score", "label"] = "probability",
        positive: Label | None = None,
        *,
        classes: labels.Classes = None,
        ignore: Label | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
    ) -> None:
        cut = 0.5 if threshold is None else threshold
        reader = BinaryReader(predictions, positive, cut, "", SCORES, classes, ignore)
        decides = threshold is not None or predictions != "score"
        metrics = _of_decisions() if decides else {}
        if predictions != "label":
            metrics["roc_auc"] = ranking.ROCAUC()
            metrics["average_precision"] = ranking.AveragePrecision()
            metrics["ks"] = ranking.KS()
        if predictions in ("probability", "logit"):
            metrics["log_loss"] = probabilities.LogLoss()
            metrics["brier"] = probabilities.Brier()
            metrics["calibration_error"] = probabilities.CalibrationError()
        if fp_cost is not None or fn_cost is not None:
            if not decides:
                raise ValueError(
                    "the cost of scores depends on where they are cut: pass threshold="
                )
            fp_cost = real(1 if fp_cost is None else fp_cost, "fp_cost", 0, 1e100)
            fn_cost = real(1 if fn_cost is None else fn_cost, "fn_cost", 0, 1e100)
            metrics["cost"] = _cost(fp_cost, fn_cost)
        super().__init__(
            reader,
            metrics,
            threshold=reader.threshold if decides else None,
            predictions=predictions,
            positive=reader.positive,
            classes=reader.classes,
            ignore=reader.ignore,
            fp_cost=fp_cost,
            fn_cost=fn_cost,
        )

    @classmethod
    def _implied(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {} if settings["predictions"] == "score" else {"threshold": 0.5}

    def baseline(self) -> float:
        """The accuracy of always predicting the commonest class."""
        return self._of(Tally, formulas.commonest_share)

    def confusion(self) -> confusion.Confusion:
        return self._of(Tally, functools.partial(confusion.of_tally, self.settings["positive"]))

    def per_class(self) -> dict[Label, dict[str, float]]:
        """The support, precision, recall, specificity and F1 of each class."""
        names = confusion.two_labels(self.settings["positive"])
        reports = self._of(Tally, lambda t: list(map(confusion.class_report, (t.flipped(), t))))
        return dict(zip(names, reports, strict=True))

    def confusion_at(self, threshold: float) -> Counts:
        """The counts at any threshold; exact at the suite's own."""
        if threshold == self.settings["threshold"]:
            return self._of(Tally, lambda t: Counts(t.tp, t.fp, t.fn, t.tn))
        return super().confusion_at(threshold)

    def best_threshold(
        self,
        by: Criterion | None = None,
        *,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
    ) -> float:
        """The threshold of least cost, by default at the suite's own costs, or as `by` says."""
        own = self._settings if by in (None, "cost") and "cost" in self._members else {}
        return super().best_threshold(
            by,
            fp_cost=own.get("fp_cost", 1.0) if fp_cost is None else fp_cost,
            fn_cost=own.get("fn_cost", 1.0) if fn_cost is None else fn_cost,
        )

    def reliability_curve(self) -> probabilities.Reliability:
        """The mean probability, share of positives and weight of each bin that has samples."""
        return self._of(Calibration, probabilities.reliability)

    def _of_scores(self, formula: Callable[[Histogram], T]) -> T:
        return self._of(Histogram, formula)


def _of_decisions() -> dict[str, Metric]:
    return {
        "accuracy": labels.Accuracy(),
        "precision": labels.Precision(),
        "recall": labels.Recall(),
        "specificity": labels.Specificity(),
        "fpr": labels.FPR(),
        "npv": labels.NPV(),
        "f1": labels.F1(),
        "balanced_accuracy": labels.BalancedAccuracy(positive=1),
        "mcc": labels.MCC(positive=1),
        "cohen_kappa": labels.CohenKappa(positive=1),
        "jaccard": labels.Jaccard(),
    }


def _cost(fp_cost: float, fn_cost: float) -> Metric:
    """Its interval is that of the cost as a share of the most that a sample can cost."""
    most = max(fp_cost, fn_cost) or 1.0
    share = formulas.cost(fp_cost / most, fn_cost / most)

    def bounds(formula: Any, z: float, state: Tally) -> intervals.Interval:
        low, high = intervals.of_counts(share, z, state)
        return low * most, high * most

    return MemberMetric(Tally(), formulas.cost(fp_cost, fn_cost), bounds, False)


class Multiclass(Suite):
    """Every metric of any number of classes.

    A prediction is a label, a mapping from label to probability, or a row of probabilities for
    `classes`, which are by default 0, 1, 2 and so on. `predictions` may say that they are logits,
    or scores of any scale. The metrics that need probabilities are of the samples that have them.
    """

    def __init__(
        self,
        max_classes: int = MAX_CLASSES,
        *,
        predictions: ClassScale = "probability",
        classes: labels.Classes = None,
        ignore: Label | None = None,
        top_k: int | None = None,
    ) -> None:
        limit = whole(max_classes, "max_classes")
        choice(predictions, "predictions", ClassScale)
        top_k = None if top_k is None else whole(top_k, "top_k")
        metrics: dict[str, Metric] = {
            "accuracy": labels.Accuracy(),
            "balanced_accuracy": labels.BalancedAccuracy(),
            "mcc": labels.MCC(),
            "cohen_kappa": labels.CohenKappa(),
        }
        for average in ("macro", "micro", "weighted"):
            metrics[f"{average}_precision"] = labels.Precision(average=average)
            metrics[f"{average}_recall"] = labels.Recall(average=average)
            metrics[f"{average}_f1"] = labels.F1(average=average)
        if predictions != "score":
            metrics["log_loss"] = probabilities.LogLoss()
        metrics["macro_roc_auc"] = ranking.ROCAUC(average="macro")
        metrics["macro_average_precision"] = ranking.AveragePrecision(average="macro")
        if predictions == "score":
            for key in ("macro_roc_auc", "macro_average_precision"):
                metrics[key] = metrics[key]._over(ClassHistograms(ABSENT))
        else:
            metrics["brier"] = of_output(BRIER, probabilities.Brier())
            metrics["calibration_error"] = of_output(CONFIDENCE, probabilities.CalibrationError())
        if top_k is not None:
            metrics["top_k_accuracy"] = of_output(TOP_K, labels.Accuracy())
        rules = ScoreRules(predictions, derives=True, top_k=top_k or 0, advice=SCORES)
        reader = ClassReader(limit, keeps_scores=True, rules=rules, classes=classes, ignore=ignore)
        super().__init__(
            reader,
            metrics,
            Pairs(),
            max_classes=limit,
            predictions=predictions,
            classes=reader.classes,
            ignore=reader.ignore,
            top_k=top_k,
        )

    @property
    def n_without_probabilities(self) -> int:
        """How many samples `log_loss` leaves out: bare labels, and rows that do not sum to 1."""
        if "brier" not in self._members:
            return self.n
        with self._guard:
            if not self._of_key("log_loss", lambda loss: loss.undefined > 0):
                return 0  # samples of format 1 count for `log_loss`, but not for `brier`
            return self._of_key("brier", lambda output: int(output.n - output.inner.n))

    def _notes(self) -> list[str]:
        without = self.n_without_probabilities
        if not without or "brier" not in self._members:
            return []
        return [
            f"{without:,} of the predictions are bare labels or do not sum to 1. The metrics of "
            f"probabilities are of the other {self.n - without:,}."
        ]

    def reliability_curve(self) -> probabilities.Reliability:
        """The mean top probability, share of right predictions and weight of each bin."""
        if "calibration_error" not in self._members:
            return self._of(Calibration, probabilities.reliability)
        return self._of_key("calibration_error", lambda o: probabilities.reliability(o.inner))

    def baseline(self) -> float:
        """The accuracy of always predicting the commonest class."""
        return self._of(ClassTallies, formulas.commonest_share)

    def confusion(self) -> confusion.Confusion:
        return self._of(Pairs, confusion.of_pairs)

    def per_class(self) -> dict[Label, dict[str, float]]:
        """Each class's support, precision, recall, specificity, F1, AUC and average precision."""
        report: dict[Label, dict[str, float]] = self._read(_per_class)
        return report


def _per_class(*parts: State) -> dict[Label, dict[str, float]]:
    counts, histograms = part_of(parts, ClassTallies), part_of(parts, ClassHistograms).complete()
    reports = dict(zip(counts.classes, map(confusion.class_report, counts.tallies()), strict=True))
    for label, figures in reports.items():
        histogram = histograms.get(label, Histogram())
        figures["roc_auc"] = areas.roc_auc(histogram)
        figures["average_precision"] = areas.average_precision(histogram)
    return {label: reports[label] for label in confusion.in_order(reports)}
