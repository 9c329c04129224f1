"""From figures to the points that the page shows."""

from collections.abc import Sequence

from streammetrics.monitoring.rules import ESTIMATED

from ..records.frame import FEATURE
from .summary import POSITIVE_SHARE, Figures, drift_key, missing_key
from .view import FeatureReading, Point, defined

ENOUGH_PREDICTIONS = 500
"""With so many predictions, the noise of a drift is too small to be taken for a real one."""


def point_of(time: float, size: int, figures: Figures, features: Sequence[str]) -> Point:
    """`size` is the number of predictions that the figures are from."""

    def value(key: str) -> float | None:
        if (figure := figures.get(key, {}).get(None)) is None:
            return None
        # Just after the reference is complete, few of the window's values are compared.
        few = figure.n < min(size / 2, ENOUGH_PREDICTIONS) and not figure.interval(0.999)[0]
        return None if few else defined(figure.get())

    return Point(
        time,
        {key.removeprefix(ESTIMATED): value(key) for key in figures if key.startswith(ESTIMATED)},
        value("drift"),
        value(POSITIVE_SHARE),
        {f: FeatureReading(value(drift_key(FEATURE + f)), value(missing_key(f))) for f in features},
    )
