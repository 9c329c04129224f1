"""Our metrics wherever river takes one of its own."""

import functools
from typing import Any, NoReturn

from river import base, metrics
from river.metrics.base import MultiClassMetric, RegressionMetric

import streammetrics as sm

from .breakdown import layers
from .decode.values import takes


def as_river(metric: sm.Metric, key: str | None = None) -> Any:
    """A river metric that feeds `metric`. Of a suite, `key` names the figure to rank models by.

    >>> from river import datasets, evaluate, linear_model, preprocessing
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, as_river(sm.F1()))
    F1(): 0.879713 (n=1,250)
    """
    if not isinstance(metric, sm.Metric):
        raise TypeError(f"as_river takes one of our metrics, such as sm.MAE(), not {metric!r}")
    *wrappers, plain = layers(metric)
    if any(isinstance(wrapper, sm.GroupBy) for wrapper in wrappers):
        raise TypeError("river passes no key with a sample, so it cannot feed a GroupBy")
    if key is not None and not isinstance(plain, sm.Suite):
        raise TypeError(f"key= picks a figure of a suite, and {type(plain).__name__} is none")
    kind = _Regression if takes(plain.check_true, 0.5) else _Classification
    return _named(kind, type(plain).__name__)(metric, key)


@functools.cache
def _named(kind: type, name: str) -> Any:
    """river lists a metric under the name of its class."""
    return type(name, (kind,), {})


class _Bridge:
    def __init__(self, metric: Any, key: str | None = None) -> None:
        self.metric, self.key = metric, key
        self._figure = metric if key is None else metric[key]

    def get(self) -> Any:
        """As in river, what is undefined is 0: its rankings and votes go wrong on a NaN."""
        value = self._figure.get()
        return value if value == value else 0.0

    @property
    def bigger_is_better(self) -> bool:
        better: bool | None = self._figure.higher_is_better
        if better is None:
            raise ValueError(
                f"{self.key or type(self).__name__} cannot rank models; "
                "use a metric such as MAE or F1 or, of a suite, name one with key="
            )
        return better

    def revert(self, *args: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(
            "nothing is ever subtracted; for a window use as_river(sm.Rolling(metric, size=1000))"
        )

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Any:
        return as_river(self.metric.copy() if include_attributes else self.metric.empty(), self.key)

    def _evaluation_update(self) -> tuple[Any, Any]:
        """What progressive validation calls for each sample: here, the compiled method itself."""
        return self, self.metric.update

    def __reduce__(self) -> Any:
        return as_river, (self.metric, self.key)

    def __repr__(self) -> str:
        return str(self._figure)


class _Regression(_Bridge, RegressionMetric):
    def update(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        self.metric.update(y_true, y_pred, w)


class _Classification(_Bridge, MultiClassMetric):
    def __init__(self, metric: Any, key: str | None = None) -> None:
        super().__init__(metric, key)
        plain = metric.empty().snapshot()
        self._takes_score = takes(plain.check_pred, 0.5)
        self._takes_mapping = isinstance(
            plain, sm.Multiclass | sm.ROCAUC | sm.AveragePrecision | sm.KS
        )

    @property
    def requires_labels(self) -> bool:
        return not (self._takes_score or self._takes_mapping)

    def works_with(self, model: base.Estimator) -> bool:
        """With the models that river's nearest metric takes; for scores, anomaly detectors too."""
        return (metrics.ROCAUC() if self._takes_score else metrics.Accuracy()).works_with(model)

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        # A classifier that has learned nothing yet predicts None or {}.
        if y_pred or (y_pred is not None and y_pred != {}):
            self.metric.update(y_true, y_pred, w)
