"""Metrics of predicted probabilities."""

from streammetrics.lazy import Array, np
from streammetrics.metrics import formulas, intervals
from streammetrics.metrics.metric import Metric
from streammetrics.samples.binary import BinaryReader
from streammetrics.samples.classes import ClassReader
from streammetrics.samples.sample import Label
from streammetrics.samples.settings import whole
from streammetrics.states.calibration import Calibration
from streammetrics.states.means import Mean, Term

Reliability = tuple[Array, Array, Array]


class LogLoss(Metric[float]):
    """The mean of -log(the true class's probability), clipped at float64's epsilon.

    A prediction is the positive class's probability, or a mapping from label to probability.

    >>> loss = LogLoss()
    >>> loss.update_many([1, 0, 1], [0.9, 0.2, 0.7])
    >>> round(loss.get(), 4)
    0.2284
    """

    higher_is_better = False

    def __init__(self, *, positive: Label | None = None) -> None:
        advice = ", or predict a mapping from label to probability"
        binary = BinaryReader("probability", positive, label_advice=advice)
        reader = ClassReader(binary=binary) if positive is None else binary
        state = Mean(Term.SURPRISE)
        super().__init__(reader, state, formulas.mean, intervals.of_mean, positive=binary.positive)


class Brier(Metric[float]):
    """The mean squared error of the positive class's probability."""

    higher_is_better = False

    def __init__(self, *, positive: Label | None = None) -> None:
        reader, state = BinaryReader("probability", positive), Mean(Term.SQUARED)
        super().__init__(reader, state, formulas.mean, intervals.of_mean, positive=reader.positive)


class CalibrationError(Metric[float]):
    """The mean gap between the promised and the observed share of positives, over equal bins."""

    higher_is_better = False

    def __init__(self, *, positive: Label | None = None, bins: int = 10) -> None:
        reader, bins = BinaryReader("probability", positive), whole(bins, "bins", 1000)
        super().__init__(
            reader,
            Calibration(bins),
            formulas.calibration_error,
            intervals.of_calibration,
            positive=reader.positive,
            bins=bins,
        )

    def reliability_curve(self) -> Reliability:
        """The mean probability, share of positives and weight of each bin that has samples."""
        curve: Reliability = self._read(reliability)
        return curve


def reliability(state: Calibration) -> Reliability:
    weight, promised, observed = np.array([r for r in state.rows() if r[0] > 0]).reshape(-1, 3).T
    return promised / weight, observed / weight, weight
