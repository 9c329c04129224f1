"""Metrics of how well scores put the positives above the negatives. Scores may have any scale."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

from streammetrics.metrics import areas, intervals
from streammetrics.metrics.curves import Curves
from streammetrics.metrics.labels import Average
from streammetrics.metrics.metric import Metric
from streammetrics.samples.binary import BinaryReader
from streammetrics.samples.classes import MAX_CLASSES, ClassReader
from streammetrics.samples.sample import Label
from streammetrics.samples.scores import ABSENT, ScoreRules
from streammetrics.samples.settings import choice, whole
from streammetrics.states.class_histograms import ClassHistograms
from streammetrics.states.histogram import Histogram

T = TypeVar("T")
Predictions = Literal["probability", "logit", "score"]


class _Ranking(Metric[float], Curves):
    """A metric of two classes or, with `average=`, of each class against the rest."""

    higher_is_better = True
    _value: Callable[[Histogram], float]
    _interval_of: Callable[..., intervals.Interval]

    def __init__(
        self,
        *,
        positive: Label | None = None,
        average: Average | None = None,
        predictions: Predictions = "probability",
        max_classes: int = MAX_CLASSES,
        classes: Iterable[Label] | None = None,
        ignore: Label | None = None,
    ) -> None:
        binary = BinaryReader(
            "score", positive, label_advice=", or pass average=", classes=classes, ignore=ignore
        )
        limit = whole(max_classes, "max_classes")
        settings = {"positive": binary.positive, "average": average, "max_classes": limit}
        choice(predictions, "predictions", Predictions)
        # Only the order of one class's scores matters, so without `average` any kind will do.
        settings["predictions"] = "probability" if average is None else predictions
        settings |= {"classes": binary.classes, "ignore": binary.ignore}
        if average is None:
            super().__init__(binary, Histogram(), self._value, self._interval_of, **settings)
            return
        choice(average, "average", Average)
        if positive is not None:
            raise ValueError("pass positive= for one class or average= for all, not both")
        super().__init__(
            ClassReader(
                limit,
                needs_scores=True,
                keeps_scores=True,
                rules=ScoreRules(predictions, advice="for logits pass predictions='logit'"),
                classes=binary.classes,
                ignore=ignore,
            ),
            ClassHistograms(ABSENT if predictions == "score" else 0.0),
            functools.partial(_averaged, self._value, average),
            functools.partial(_averaged_interval, self._value, self._interval_of, average),
            **settings,
        )

    def _of_scores(self, formula: Callable[[Histogram], T]) -> T:
        if self.settings["average"] is not None:
            raise ValueError(
                "curves are of one class against the rest: use positive=, not average="
            )
        result: T = self._read(formula)
        return result

    def error_bound(self) -> float:
        """The most by which the AUC can differ from the exact one; 0 while all scores fit."""
        if (average := self.settings["average"]) is None:
            return super().error_bound()
        return float(self._read(functools.partial(_averaged, areas.auc_bound, average)))


class ROCAUC(_Ranking):
    """The chance that a positive scores above a negative, to within `error_bound()`.

    >>> auc = ROCAUC()
    >>> auc.update_many([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> auc.get(), auc.error_bound()
    (0.75, 0.0)
    """

    _value = staticmethod(areas.roc_auc)
    _interval_of = staticmethod(intervals.of_auc)


class AveragePrecision(_Ranking):
    """The mean, over the positives, of the precision at their scores."""

    _value = staticmethod(areas.average_precision)
    _interval_of = staticmethod(intervals.of_average_precision)


class KS(_Ranking):
    """The widest gap between the two classes' distributions of scores (Kolmogorov-Smirnov)."""

    _value = staticmethod(areas.ks)
    _interval_of = staticmethod(intervals.of_ks)


def _classes(state: ClassHistograms, average: Average) -> list[tuple[float, Histogram]]:
    """The histograms to average, with their shares. A class that is never true has no curve."""
    histograms = list(state.complete().values())
    if average == "micro":
        pool = Histogram()
        for histogram in histograms:
            pool.merge(histogram)
        return [(1.0, pool)]
    supports = [(support, h) for h in histograms if (support := h.totals()[0]) > 0]
    weights = [(support if average == "weighted" else 1.0, h) for support, h in supports]
    total = sum(weight for weight, _ in weights)
    return [(weight / total, histogram) for weight, histogram in weights]


def _averaged(value: Any, average: Average, state: ClassHistograms) -> float:
    parts = [share * value(histogram) for share, histogram in _classes(state, average)]
    return min(math.fsum(parts), 1.0) if parts else math.nan


def _averaged_interval(
    value: Any, bounds: Any, average: Average, formula: Any, z: float, state: ClassHistograms
) -> intervals.Interval:
    """The classes' margins, added in squares.

    The classes share their samples: two vary as one, and K about as K - 1 independent ones.
    """
    classes, mean = _classes(state, average), formula(state)
    if math.isnan(mean):
        return intervals.UNDEFINED
    margins = [[share * (end - value(h)) for end in bounds(value, z, h)] for share, h in classes]
    shared = math.sqrt(len(classes) / (len(classes) - 1) if len(classes) > 1 else 1)
    down, up = (shared * math.hypot(*side) for side in zip(*margins, strict=True))
    return max(mean - down, 0.0), min(mean + up, 1.0)
