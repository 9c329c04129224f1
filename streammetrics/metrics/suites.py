"""All the metrics of a task, fed by one update."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from streammetrics.metrics import (
    areas,
    confusion,
    formulas,
    labels,
    probabilities,
    ranking,
    regression,
)
from streammetrics.metrics.curves import Counts, Curves
from streammetrics.metrics.metric import Metric
from streammetrics.metrics.reading import Member, Reading, report
from streammetrics.samples.binary import BinaryReader
from streammetrics.samples.classes import MAX_CLASSES, ClassReader
from streammetrics.samples.reader import Numbers, Reader
from streammetrics.samples.sample import Label
from streammetrics.samples.settings import whole
from streammetrics.states.calibration import Calibration
from streammetrics.states.counts import ClassTallies, Tally
from streammetrics.states.histogram import ClassHistograms, Histogram
from streammetrics.states.pairs import Pairs
from streammetrics.states.state import Bundle, State

T = TypeVar("T")


class Suite(Metric[dict[str, float]]):
    """Metrics that share their states. `get()` is a dict, and `suite[key]` is one of them."""

    def __init__(
        self, reader: Reader, metrics: Mapping[str, Metric], /, *extra: State, **settings: Any
    ) -> None:
        parts: dict[object, State] = {}

        def position(state: State) -> int:
            kind = type(state), getattr(state, "term", None)
            parts.setdefault(kind, state)
            return list(parts).index(kind)

        self._members = {
            key: Member(metric, tuple(map(position, _parts(metric._state))))
            for key, metric in metrics.items()
        }
        for state in extra:
            position(state)
        formula = formulas.all_of(
            [
                (key, member.metric._formula, member.positions)
                for key, member in self._members.items()
            ]
        )
        bounds = functools.partial(_all_bounds, self._members)
        super().__init__(reader, Bundle(*parts.values()), formula, bounds, **settings)

    @property
    def members(self) -> tuple[str, ...]:
        """The keys of `get()`, but for "n"."""
        return tuple(self._members)

    def __getitem__(self, key: str) -> Reading:
        return Reading(self, self._members, key)

    def _of(self, kind: type, formula: Callable[[Any], T]) -> T:
        """A formula of the part of that kind."""
        result: T = self._read(lambda *parts: formula(_part(parts, kind)))
        return result

    def __str__(self) -> str:
        return report(self._name(), self.snapshot()).text()

    def _repr_html_(self) -> str:
        return report(self._name(), self.snapshot()).html()


def _parts(state: State) -> tuple[State, ...]:
    return state.parts if isinstance(state, Bundle) else (state,)


def _part(parts: tuple[State, ...], kind: type) -> Any:
    for part in parts:
        if isinstance(part, kind):
            return part
    needed = "probabilities" if kind is Calibration else "scores"
    raise ValueError(
        f"this needs {needed}, which the suite was told it does not get (predictions=)"
    )


def _all_bounds(members: Mapping[str, Member], formula: Any, z: float, *parts: State) -> Any:
    return {key: member.bounds(None, z, *parts) for key, member in members.items()}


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
        }
        super().__init__(Numbers(), metrics)


class Binary(Suite, Curves):
    """Every metric of two classes.

    `predictions` says what the model gives. With "score" (logits, or any scale) the metrics of
    probabilities are left out, and with "label" those of ranking too.
    """

    def __init__(
        self,
        threshold: float = 0.5,
        predictions: Literal["probability", "score", "label"] = "probability",
        positive: Label | None = None,
    ) -> None:
        reader = BinaryReader(
            predictions,
            positive,
            threshold,
            score_advice="for logits or raw scores pass predictions='score'",
        )
        metrics: dict[str, Metric] = {
            "accuracy": labels.Accuracy(),
            "precision": labels.Precision(),
            "recall": labels.Recall(),
            "specificity": labels.Specificity(),
            "fpr": labels.FPR(),
            "f1": labels.F1(),
            "balanced_accuracy": labels.BalancedAccuracy(positive=1),
            "mcc": labels.MCC(positive=1),
            "cohen_kappa": labels.CohenKappa(positive=1),
            "jaccard": labels.Jaccard(),
        }
        if predictions != "label":
            metrics["roc_auc"] = ranking.ROCAUC()
            metrics["average_precision"] = ranking.AveragePrecision()
            metrics["ks"] = ranking.KS()
        if predictions == "probability":
            metrics["log_loss"] = probabilities.LogLoss()
            metrics["brier"] = probabilities.Brier()
            metrics["calibration_error"] = probabilities.CalibrationError()
        super().__init__(
            reader,
            metrics,
            threshold=reader.threshold,
            predictions=predictions,
            positive=reader.positive,
        )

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

    def reliability_curve(self) -> probabilities.Reliability:
        """The mean probability, share of positives and weight of each bin that has samples."""
        return self._of(Calibration, probabilities.reliability)

    def _of_scores(self, formula: Callable[[Histogram], T]) -> T:
        return self._of(Histogram, formula)


class Multiclass(Suite):
    """Every metric of any number of classes.

    A prediction is a label, or a mapping from label to probability. The last three metrics need
    mappings, and are NaN while any sample that counts had a bare label.
    """

    def __init__(self, max_classes: int = MAX_CLASSES) -> None:
        limit = whole(max_classes, "max_classes")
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
        metrics["log_loss"] = probabilities.LogLoss()
        metrics["macro_roc_auc"] = ranking.ROCAUC(average="macro")
        metrics["macro_average_precision"] = ranking.AveragePrecision(average="macro")
        super().__init__(ClassReader(limit, keeps_scores=True), metrics, Pairs(), max_classes=limit)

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
    counts, histograms = _part(parts, ClassTallies), _part(parts, ClassHistograms).complete()
    reports = dict(zip(counts.classes, map(confusion.class_report, counts.tallies()), strict=True))
    for label, figures in reports.items():
        histogram = histograms.get(label, Histogram())
        figures["roc_auc"] = areas.roc_auc(histogram)
        figures["average_precision"] = areas.average_precision(histogram)
    return {label: reports[label] for label in confusion.in_order(reports)}
