"""Metrics of numeric predictions."""

import functools
import math
from typing import Any

from streammetrics.metrics import formulas, intervals
from streammetrics.metrics.metric import Metric
from streammetrics.samples.numbers import MAX_SUMMED, Numbers
from streammetrics.samples.quantiles import QuantileReader
from streammetrics.samples.settings import fraction
from streammetrics.states.means import Mean, Peak
from streammetrics.states.moments import Moments
from streammetrics.states.sketch import ERROR, ErrorSketch
from streammetrics.states.state import Bundle
from streammetrics.states.terms import Term

# Values that are squared must be smaller than values that are only summed.
_SQUARED = Numbers()
_SUMMED = Numbers(high=MAX_SUMMED)
_LOGGED = Numbers(low=-1, high=MAX_SUMMED)


class MAE(Metric[float]):
    """Mean absolute error.

    >>> mae = MAE()
    >>> mae.update(3.0, 2.5)
    >>> mae.update_many([1, 2], [1, 3])
    >>> mae
    MAE(): 0.5 (n=3)
    """

    higher_is_better = False

    def __init__(self) -> None:
        super().__init__(_SUMMED, Mean(Term.ABSOLUTE), formulas.mean, intervals.of_mean)


class MSE(Metric[float]):
    """Mean squared error."""

    higher_is_better = False

    def __init__(self) -> None:
        super().__init__(_SQUARED, Mean(Term.SQUARED), formulas.mean, intervals.of_mean)


class RMSE(Metric[float]):
    """The root of the mean squared error."""

    higher_is_better = False

    def __init__(self) -> None:
        super().__init__(_SQUARED, Mean(Term.SQUARED), formulas.root_mean, intervals.of_root_mean)


class MSLE(Metric[float]):
    """Mean squared error of log(1 + x). A value at or below -1 is refused."""

    higher_is_better = False

    def __init__(self) -> None:
        super().__init__(_LOGGED, Mean(Term.SQUARED_LOG), formulas.mean, intervals.of_mean)


class RMSLE(Metric[float]):
    """The root of `MSLE`."""

    higher_is_better = False

    def __init__(self) -> None:
        state = Mean(Term.SQUARED_LOG)
        super().__init__(_LOGGED, state, formulas.root_mean, intervals.of_root_mean)


class R2(Metric[float]):
    """1 - SSE / SST. NaN while the truth is constant."""

    higher_is_better = True

    def __init__(self) -> None:
        super().__init__(_SQUARED, Moments(), formulas.r2, intervals.of_variance_share)


class ExplainedVariance(Metric[float]):
    """`R2` that forgives a constant offset."""

    higher_is_better = True

    def __init__(self) -> None:
        formula = formulas.explained_variance
        super().__init__(_SQUARED, Moments(), formula, intervals.of_variance_share)


class Pearson(Metric[float]):
    """The correlation of truth and prediction. NaN while either is constant."""

    higher_is_better = True

    def __init__(self) -> None:
        super().__init__(_SQUARED, Moments(), formulas.pearson, intervals.of_correlation)


class MAPE(Metric[float]):
    """Mean of |error| / |truth|, as a fraction. Samples whose truth is 0 are left out."""

    higher_is_better = False

    def __init__(self) -> None:
        state = Mean(Term.RELATIVE)
        super().__init__(_SQUARED, state, formulas.mean_where_defined, intervals.of_mean)


class SMAPE(Metric[float]):
    """Mean of 2 |error| / (|truth| + |prediction|), from 0 to 2."""

    higher_is_better = False

    def __init__(self) -> None:
        super().__init__(_SUMMED, Mean(Term.SYMMETRIC), formulas.mean, intervals.of_mean)


class WAPE(Metric[float]):
    """The sum of |error| over the sum of |truth|."""

    higher_is_better = False

    def __init__(self) -> None:
        state = Bundle(Mean(Term.ABSOLUTE), Mean(Term.SIZE))
        super().__init__(_SUMMED, state, formulas.ratio_of_sums, intervals.of_ratio)


class Bias(Metric[float]):
    """Mean of prediction - truth: above 0 when the model predicts too much."""

    def __init__(self) -> None:
        super().__init__(_SUMMED, Mean(Term.SIGNED), formulas.mean, intervals.of_mean)


class MaxError(Metric[float]):
    """The largest absolute error."""

    higher_is_better = False

    def __init__(self) -> None:
        super().__init__(_SUMMED, Peak(), formulas.max_error, intervals.none)


class ErrorQuantile(Metric[float]):
    """The absolute error that a share `quantile` of the samples stay within, to within 1%.

    >>> median = ErrorQuantile(0.5)
    >>> median.update_many([0, 0, 0], [1, -2, 50])
    >>> median.get()
    2.0
    """

    higher_is_better = False

    def __init__(self, quantile: float) -> None:
        level = fraction(quantile, "quantile")
        formula = functools.partial(formulas.error_quantile, level)
        bounds = functools.partial(_between_ranks, level)
        super().__init__(_SUMMED, ErrorSketch(), formula, bounds, quantile=level)


def _between_ranks(level: float, formula: Any, z: float, state: ErrorSketch) -> intervals.Interval:
    """The errors at the ends of an interval for the share, whatever their distribution."""
    n, tail = intervals.effective(state.weight, state.squares), math.erfc(z / math.sqrt(2)) / 2
    if not max(level, 1 - level) ** n < tail:  # every sample may well lie on one side of it
        return intervals.UNDEFINED
    low, high = intervals.wilson(level, n, z)
    low, high = max(low - 0.5 / n, 1e-9), min(high + 0.5 / n, 1 - 1e-9)
    return state.quantile(low) * (1 - ERROR), state.quantile(high) * (1 + ERROR)


class Pinball(Metric[float]):
    """The mean loss of a forecast of a `quantile`.

    Each unit by which it is too low costs `quantile`, and each by which it is too high the rest.
    """

    higher_is_better = False

    def __init__(self, quantile: float) -> None:
        level = fraction(quantile, "quantile")
        reader, state = QuantileReader((level,)), Mean(Term.ABSOLUTE)
        super().__init__(reader, state, formulas.mean, intervals.of_mean, quantile=level)
