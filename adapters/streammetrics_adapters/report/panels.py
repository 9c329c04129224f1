"""The panels that plain metrics fill, on the page and in the report."""

import math
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import streammetrics as sm

from .. import text
from ..breakdown import confusion_of, is_weighted, readings
from ..plots import figures
from ..plots.drawing import Figure, colour
from ..tasks import task_of
from . import tables
from .content import Chart, Facts, Listing, Panel, Slider

MATRIX_CLASSES = 10
"""More would not leave room for their names and counts."""

Points = Mapping[str, tuple[NDArray[Any], NDArray[Any]]]
"""Some of each model's truths, and its predictions for them."""

_TABLES: dict[str, Callable[[Mapping[str, Any]], Listing]] = {
    "classes": lambda models: tables.classes(models, "Class", "Classes"),
    "labels": lambda models: tables.classes(models, "Label", "Labels"),
    "quantiles": tables.quantiles,
}


def details(models: Mapping[str, Any], chosen: str) -> Iterator[Panel]:
    """Curves and tables hold all `models`. What has room for only one shows the `chosen`."""
    metric, whose = models[chosen], text.name(chosen, 64) if len(models) > 1 else ""
    if not is_complete(metric):
        return
    ranked = {name: m for name, m in models.items() if is_complete(m) and _ranks(m)}
    if chosen in ranked:
        index = list(ranked).index(chosen)
        roc = _dotted(figures.roc(ranked), "fpr", "recall", index)
        yield Chart("ROC", "The dot follows the threshold slider.", 2, roc)
        pr = _dotted(figures.precision_recall(ranked), "recall", "precision", index)
        yield Chart("Precision and recall", "The dotted line is chance.", 2, pr)
        yield _slider(metric, whose)
        trade = figures.against_threshold(figures.cuts(metric))
        yield Chart("By threshold", "What each threshold trades off.", 2, trade, scope=whose)
    yield from confusions(metric, whose)
    yield from listings(models, chosen)
    calibrated = {name: m for name, m in models.items() if _calibrates(m)}
    if chosen in calibrated:
        note = "On the dotted line, scores come true as often as they say."
        yield Chart("Calibration", note, 2, figures.calibration(calibrated))


def listings(models: Mapping[str, Any], chosen: str) -> Iterator[Listing]:
    """The task's own tables, with the `chosen` model first."""
    for panel, table in _TABLES.items():
        having = {name: m for name, m in models.items() if m.n and _has_panel(m, panel)}
        if chosen in having:
            yield table({chosen: having[chosen]} | having)


def confusions(metric: Any, whose: str) -> Iterator[Panel]:
    """The commonest mistakes among several classes, and the matrix."""
    if not (is_complete(metric) and (confusion := confusion_of(metric))):
        return
    if len(confusion) > 2 and (mistakes := tables.mistakes(confusion, metric.n)).rows:
        mistakes.scope = whose
        yield mistakes
    note = "Shaded by share of the true class."
    note += f" {tables.WEIGHTED}" * is_weighted(confusion, metric.n)
    matrix = figures.confusion(confusion, MATRIX_CLASSES)
    yield Chart("Confusion", note, 2 if len(confusion) <= 2 else 3, matrix, scope=whose)


def residuals(points: Points) -> Iterator[Panel]:
    if points := {name: pair for name, pair in points.items() if len(pair[0])}:
        note = "Where the line leaves zero, predictions of that size are too high or too low."
        yield Chart("Errors against predictions", note, 3, figures.residuals(points))


def every_metric(metric: sm.Metric, whose: str = "", bare: Container[str] = ()) -> Facts:
    note = f"{text.counted(metric.n, 'sample')}, with 95% intervals."
    note += " Choose a metric to see an interval that is left out." if bare else ""
    shown = tables.tiles(metric, readings(metric), bare=bare)
    return Facts("All metrics", note, 3, shown, scope=whose)


def is_complete(metric: sm.Metric) -> bool:
    """Whether there are samples, and from every band of scores, as curves and counts need."""
    return metric.n > 0 and not getattr(metric, "undefined", None)


def _has_panel(metric: sm.Metric, name: str) -> bool:
    return (task := task_of(metric)) is not None and name in task.panels


def _ranks(metric: sm.Metric) -> bool:
    return not readings(metric).keys().isdisjoint(["roc_auc", "average_precision", "ks"])


def _calibrates(metric: sm.Metric) -> bool:
    return "calibration_error" in readings(metric) and hasattr(metric, "reliability_curve")


def _dotted(curves: Figure, x: str, y: str, index: int) -> Figure:
    """`curves` with a dot, which the page moves to the slider's rates that `meta` names."""
    marker = {"size": 11, "color": colour(index), "line": {"color": "white", "width": 2}}
    dot = {"meta": [x, y], "mode": "markers", "marker": marker, "cliponaxis": False}
    return curves | {"data": [*curves["data"], dot | {"hoverinfo": "skip", "showlegend": False}]}


def _slider(metric: Any, whose: str) -> Slider:
    """The slider has about 100 round steps. Ten times as many thresholds can be typed."""
    own, best = metric.settings.get("threshold"), metric.best_threshold("f1")
    rounded = figures.round_thresholds(metric)
    start = next(t for t in (own, best, *rounded, 0.5) if t is not None and math.isfinite(t))
    low, high = (0.0, 1.0) if all(0 <= t <= 1 for t in rounded) else (rounded[0], rounded[-1])
    step = 10.0 ** round(math.log10(high / 100 - low / 100 or 0.01))
    first, last = math.floor(low / step), math.ceil(high / step)
    grid = [float(f"{step * i / 10:.12g}") for i in range(10 * first, 10 * last + 1)]
    thresholds = sorted({t for t in (*grid, *rounded, start, best) if math.isfinite(t)})
    tp, fp = figures.called_positive(metric, np.array([-math.inf, *thresholds]))
    (positives, *true), (negatives, *false) = tp.tolist(), fp.tolist()
    at = thresholds.index(start)
    true[at], false[at], *_ = metric.confusion_at(start)  # exact, even where scores are binned
    weighted = not math.isclose(positives + negatives, metric.n, rel_tol=1e-5)
    note = "None is in use." if own is None else f"In use: {own:g}."
    note += f" Best F1 at {best:.6g}." if math.isfinite(best) else ""
    note += f" {tables.WEIGHTED}" * weighted
    counts = thresholds, true, false, positives, negatives
    limits = grid[0], grid[-1], step
    return Slider("Try a threshold", note, 2, *counts, limits, start, weighted, scope=whose)
