"""Plotly figures for notebooks and scripts. The report and the page draw the same ones.

Each takes a metric, a suite or a window of one; most also take several, by name.
"""

from collections.abc import Mapping
from typing import Any

import streammetrics as sm

from ..breakdown import Breakdown, confusion_of, headline, layers, measure, readings
from ..errors import brief, nearest
from ..text import heading
from . import figures
from .drawing import Figure
from .timeline import Timeline

__all__ = ["calibration", "confusion", "over_time", "precision_recall", "roc", "thresholds"]

Models = sm.Metric | Mapping[str, sm.Metric]


def roc(models: Models) -> Any:
    """ROC curves over the chance line."""
    return _plotted("ROC", figures.roc(_having("roc_curve", models)))


def precision_recall(models: Models) -> Any:
    """Precision against recall, over the first model's share of positives."""
    return _plotted("Precision and recall", figures.precision_recall(_having("pr_curve", models)))


def calibration(models: Models) -> Any:
    """How often each probability came true. A larger dot holds more samples."""
    return _plotted("Calibration", figures.calibration(_having("reliability_curve", models)))


def thresholds(metric: sm.Metric) -> Any:
    """Precision, recall, F1 and the false positive rate against the threshold."""
    [plain] = _having("confusion_at", _one(metric)).values()
    return _plotted("By threshold", figures.against_threshold(figures.cuts(plain)))


def confusion(metric: sm.Metric) -> Any:
    """The confusion matrix. Of more than 20 classes, it shows those that are confused the most."""
    plain = Breakdown(_one(metric)).whole
    if (counts := confusion_of(plain)) is None:
        raise TypeError(
            f"{type(plain).__name__} keeps no confusion matrix; "
            "this plot suits Binary(), Multiclass() and ConfusionMatrix()"
        )
    return _plotted("Confusion", figures.confusion(counts))


def over_time(models: Models, *keys: str) -> Any:
    """The windows of a `Tumbling`, in their 95% intervals; by default for the task's main key."""
    named = _named(models)
    broken_down = {model: Breakdown(metric) for model, metric in named.items()}
    timeline = Timeline(next(iter(broken_down.values())).zone)
    shown: dict[str, None] = {}
    for model, metric in named.items():
        if not any(isinstance(layer, sm.Tumbling) for layer in layers(metric)):
            raise TypeError("over_time needs windows, as in Tumbling(Binary(), period='1h')")
        parts = broken_down[model]
        for key in keys or headline(parts.whole)[:1]:
            if key not in (known := readings(parts.whole)):
                raise ValueError(f"there is no metric {brief(key)}; {nearest(key, known)}")
            name = f"{model} {heading(key)}" if len(named) > 1 else heading(key)
            periods = {span: measure(window, [key]) for span, window in parts.windows.items()}
            timeline.measured(name, periods, key, len(shown))
            shown[name] = None
    return _plotted("Over time", timeline.figure(), width=None)


def _one(metric: sm.Metric) -> sm.Metric:
    if not isinstance(metric, sm.Metric):
        raise TypeError(f"this plot shows one metric, and got a {type(metric).__name__}")
    return metric


def _named(models: Models) -> Mapping[str, sm.Metric]:
    if isinstance(models, sm.Metric):
        return {"model": models}
    if not (isinstance(models, Mapping) and all(isinstance(m, sm.Metric) for m in models.values())):
        raise TypeError("pass a metric, or several by name: {'champion': a, 'challenger': b}")
    if not models:
        raise ValueError("there is nothing to plot; pass a metric, or several by name")
    return {str(name): metric for name, metric in models.items()}


def _having(method: str, models: Models) -> dict[str, Any]:
    plain = {name: Breakdown(metric).whole for name, metric in _named(models).items()}
    for metric in plain.values():
        if not hasattr(metric, method):
            raise TypeError(f"{type(metric).__name__} has no {method}(); this plot suits Binary()")
    return plain


def _plotted(title: str, figure: Figure, width: int | None = 560) -> Any:
    import plotly.graph_objects as go  # type: ignore[import-untyped]

    return go.Figure(figure).update_layout(
        title={"text": title, "x": 0.02, "y": 0.98, "yanchor": "top"},
        margin={"t": 76, "r": 24},
        template="plotly_white",
        width=width,
        height=480,
    )
