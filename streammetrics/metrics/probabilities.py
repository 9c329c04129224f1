"""Metrics of predicted probabilities."""

from typing import Any, Literal

from streammetrics.lazy import Array, np
from streammetrics.metrics import formulas, intervals
from streammetrics.metrics.labels import Classes
from streammetrics.metrics.metric import Metric
from streammetrics.samples.binary import BinaryReader
from streammetrics.samples.classes import ClassReader
from streammetrics.samples.reader import Reader
from streammetrics.samples.sample import Label
from streammetrics.samples.scores import BRIER, CONFIDENCE, ScoreRules
from streammetrics.samples.settings import choice, whole
from streammetrics.states.calibration import Calibration
from streammetrics.states.means import Mean
from streammetrics.states.terms import Term

Reliability = tuple[Array, Array, Array]
Scale = Literal["probability", "logit"]

LOGITS = "for logits pass predictions='logit'"


def _reading(
    positive: Label | None,
    predictions: Scale,
    classes: Classes,
    ignore: Label | None,
    measure: int = -1,
) -> tuple[Reader, dict[str, Any]]:
    """The reader of one probability or, unless `positive` is named, of one for each class."""
    choice(predictions, "predictions", Scale)
    advice = ", or predict a mapping from label to probability"
    binary = BinaryReader(predictions, positive, 0.5, advice, LOGITS, classes, ignore)
    shared: dict[str, Any] = {"classes": binary.classes, "ignore": binary.ignore}
    rules = ScoreRules(predictions, strict=True, measure=measure, advice=LOGITS)
    reader = ClassReader(binary=binary, rules=rules, **shared) if positive is None else binary
    return reader, {"positive": binary.positive, "predictions": predictions} | shared


class LogLoss(Metric[float]):
    """The mean of -log(the true class's probability), clipped at float64's epsilon.

    A prediction is the positive class's probability, or a row or mapping with every class's.

    >>> loss = LogLoss()
    >>> loss.update_many([1, 0, 1], [0.9, 0.2, 0.7])
    >>> round(loss.get(), 4)
    0.2284
    """

    higher_is_better = False

    def __init__(
        self,
        *,
        positive: Label | None = None,
        predictions: Scale = "probability",
        classes: Classes = None,
        ignore: Label | None = None,
    ) -> None:
        reader, settings = _reading(positive, predictions, classes, ignore)
        # In a suite, the samples that have no probabilities are left out.
        formula = formulas.mean_where_defined
        super().__init__(reader, Mean(Term.SURPRISE), formula, intervals.of_mean, **settings)


class Brier(Metric[float]):
    """The mean squared error of the positive class's probability, or its sum over all classes."""

    higher_is_better = False

    def __init__(
        self,
        *,
        positive: Label | None = None,
        predictions: Scale = "probability",
        classes: Classes = None,
        ignore: Label | None = None,
    ) -> None:
        reader, settings = _reading(positive, predictions, classes, ignore, BRIER)
        super().__init__(reader, Mean(Term.SQUARED), formulas.mean, intervals.of_mean, **settings)


class CalibrationError(Metric[float]):
    """The mean gap between the promised and the observed share of positives, over equal bins.

    For more than two classes, the promise is the top probability, and it is kept if that is right.
    """

    higher_is_better = False

    def __init__(
        self,
        *,
        positive: Label | None = None,
        bins: int = 10,
        predictions: Scale = "probability",
        classes: Classes = None,
        ignore: Label | None = None,
    ) -> None:
        reader, settings = _reading(positive, predictions, classes, ignore, CONFIDENCE)
        settings["bins"] = bins = whole(bins, "bins", 1000)
        formula, bounds = formulas.calibration_error, intervals.of_calibration
        super().__init__(reader, Calibration(bins), formula, bounds, **settings)

    def reliability_curve(self) -> Reliability:
        """The mean probability, share of positives and weight of each bin that has samples."""
        curve: Reliability = self._read(reliability)
        return curve


def reliability(state: Calibration) -> Reliability:
    weight, promised, observed = np.array([r for r in state.rows() if r[0] > 0]).reshape(-1, 3).T
    return promised / weight, observed / weight, weight
