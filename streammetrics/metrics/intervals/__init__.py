"""Confidence intervals. `docs/intervals.md` gives the methods and what they promise.

Each `of_` function takes a metric's formula, the normal quantile `z` and the metric's states, and
assumes independent samples. Where a window finds that they are not, `dependence` raises `z`.
"""

from streammetrics.metrics.intervals.basics import (
    UNDEFINED,
    Interval,
    effective,
    none,
    quantile,
    wilson,
)
from streammetrics.metrics.intervals.counts import of_agreement, of_calibration, of_counts
from streammetrics.metrics.intervals.dependence import Dependence, of_metric
from streammetrics.metrics.intervals.means import of_mean, of_ratio, of_root_mean
from streammetrics.metrics.intervals.ranks import of_auc, of_average_precision, of_ks
from streammetrics.metrics.intervals.variances import of_correlation, of_variance_share

__all__ = [
    "UNDEFINED",
    "Dependence",
    "Interval",
    "effective",
    "none",
    "of_agreement",
    "of_auc",
    "of_average_precision",
    "of_calibration",
    "of_correlation",
    "of_counts",
    "of_ks",
    "of_mean",
    "of_metric",
    "of_ratio",
    "of_root_mean",
    "of_variance_share",
    "quantile",
    "wilson",
]
