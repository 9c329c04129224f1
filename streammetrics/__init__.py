"""Online metrics for deployed models: one sample at a time, in bounded memory.

>>> import streammetrics as sm
>>> f1 = sm.Rolling(sm.F1(threshold=0.5), size=1000)
>>> f1.update(1, 0.9)
>>> f1.get()
1.0
"""

from streammetrics.errors import DecodeError, InvalidSample, MergeError
from streammetrics.metrics.comparison import Comparison, compare
from streammetrics.metrics.confusion import Confusion
from streammetrics.metrics.core import COMPILED
from streammetrics.metrics.curves import Counts
from streammetrics.metrics.forecasts import Quantiles
from streammetrics.metrics.labels import (
    F1,
    FPR,
    MCC,
    NPV,
    Accuracy,
    BalancedAccuracy,
    CohenKappa,
    ConfusionMatrix,
    FBeta,
    Jaccard,
    Precision,
    Recall,
    Specificity,
)
from streammetrics.metrics.metric import Metric
from streammetrics.metrics.multilabel import Multilabel
from streammetrics.metrics.paired import Paired
from streammetrics.metrics.peroutput import PerOutput
from streammetrics.metrics.probabilities import Brier, CalibrationError, LogLoss
from streammetrics.metrics.ranking import KS, ROCAUC, AveragePrecision
from streammetrics.metrics.reading import Reading
from streammetrics.metrics.regression import (
    MAE,
    MAPE,
    MSE,
    MSLE,
    R2,
    RMSE,
    RMSLE,
    SMAPE,
    WAPE,
    Bias,
    ErrorQuantile,
    ExplainedVariance,
    MaxError,
    Pearson,
    Pinball,
)
from streammetrics.metrics.storage import from_bytes
from streammetrics.metrics.suites import Binary, Multiclass, Regression, Suite
from streammetrics.monitoring import Alert, Drift, Estimate
from streammetrics.samples.settings import seconds
from streammetrics.windows.groupby import GroupBy
from streammetrics.windows.groups import OTHER
from streammetrics.windows.recent import Fading, Rolling, Sliding, Tumbling, Window
from streammetrics.windows.wrapper import Wrapper

__version__ = "0.2.0"

__all__ = [
    "COMPILED",
    "F1",
    "FPR",
    "KS",
    "MAE",
    "MAPE",
    "MCC",
    "MSE",
    "MSLE",
    "NPV",
    "OTHER",
    "R2",
    "RMSE",
    "RMSLE",
    "ROCAUC",
    "SMAPE",
    "WAPE",
    "Accuracy",
    "Alert",
    "AveragePrecision",
    "BalancedAccuracy",
    "Bias",
    "Binary",
    "Brier",
    "CalibrationError",
    "CohenKappa",
    "Comparison",
    "Confusion",
    "ConfusionMatrix",
    "Counts",
    "DecodeError",
    "Drift",
    "ErrorQuantile",
    "Estimate",
    "ExplainedVariance",
    "FBeta",
    "Fading",
    "GroupBy",
    "InvalidSample",
    "Jaccard",
    "LogLoss",
    "MaxError",
    "MergeError",
    "Metric",
    "Multiclass",
    "Multilabel",
    "Paired",
    "Pearson",
    "PerOutput",
    "Pinball",
    "Precision",
    "Quantiles",
    "Reading",
    "Recall",
    "Regression",
    "Rolling",
    "Sliding",
    "Specificity",
    "Suite",
    "Tumbling",
    "Window",
    "Wrapper",
    "compare",
    "from_bytes",
    "seconds",
]
