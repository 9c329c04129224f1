"""The suite for forecasts of several quantiles."""

from collections.abc import Iterable
from typing import Any

from streammetrics.metrics.labels import Accuracy
from streammetrics.metrics.metric import Metric
from streammetrics.metrics.reading import of_output
from streammetrics.metrics.regression import MAE
from streammetrics.metrics.suite import Suite
from streammetrics.samples.quantiles import QuantileReader
from streammetrics.samples.settings import fraction

MAX_QUANTILES = 1000


class Quantiles(Suite):
    """A prediction has a value for each of `quantiles`, in their order or keyed by them.

    `pinball` is the mean of their losses. `coverage` is the share of truths in the band from the
    lowest quantile's value to the highest's, ends included, and `width` is the band's mean width.

    >>> band = Quantiles([0.1, 0.5, 0.9])
    >>> band.update_many([10, 20], [[8, 10, 12], [12, 15, 18]])
    >>> band["coverage"].get(), band["width"].get()
    (0.5, 5.0)
    """

    def __init__(self, quantiles: Iterable[float]) -> None:
        given = quantiles if isinstance(quantiles, Iterable) else [quantiles]
        levels = tuple(fraction(level, "each quantile") for level in given)
        if not 2 <= len(set(levels)) == len(levels) <= MAX_QUANTILES:
            raise ValueError(
                f"quantiles must be 2 to {MAX_QUANTILES:,} distinct levels, not {quantiles!r}; "
                "for one, use Pinball"
            )
        # An output's `y` is 0, so it is "right" where the truth is inside the band, or not above.
        band = len(levels)
        metrics: dict[str, Metric] = {
            "pinball": MAE(),
            "coverage": of_output(band, Accuracy()),
            "width": of_output(band, MAE()),
        }
        metrics["coverage"].higher_is_better = None  # it should be what the quantiles promise
        self._each = {
            level: {"pinball": of_output(i, MAE()), "below": of_output(i, Accuracy())}
            for i, level in enumerate(levels)
        }
        extra = [part._state for parts in self._each.values() for part in parts.values()]
        super().__init__(QuantileReader(levels), metrics, *extra, quantiles=levels)

    def per_quantile(self) -> dict[float, dict[str, float]]:
        """Each quantile's `pinball` loss, and the share of truths at or `below` its forecast."""

        def report(*parts: Any) -> dict[float, dict[str, float]]:
            states = iter(parts[len(self._members) :])
            return {
                level: {key: part._formula(next(states)) for key, part in each.items()}
                for level, each in self._each.items()
            }

        result: dict[float, dict[str, float]] = self._read(report)
        return result
