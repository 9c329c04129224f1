"""The panels that a suite fills, on the page and in the report."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import streammetrics as sm
from streammetrics.metrics.tables import amount, figure

from .. import text
from ..breakdown import readings
from ..plots import figures
from ..plots.drawing import Figure, colour
from . import tables
from .content import Chart, Cut, Listing, Panel, Slider

_COUNTS = ["True positives", "False positives", "False negatives", "True negatives"]


def details(models: Mapping[str, Any], chosen: str) -> Iterator[Panel]:
    """Curves overlay all `models`. What has room for only one shows the `chosen`."""
    metric, whose = models[chosen], f"{text.name(chosen)}. " if len(models) > 1 else ""
    curves = {name: m for name, m in models.items() if _has(m, "roc_auc")}
    if isinstance(metric, sm.Binary | sm.Multiclass) and metric.n:
        matrix = figures.confusion(metric.confusion())
        width = 2 if isinstance(metric, sm.Binary) else 3
        yield Chart("Confusion", f"{whose}Shaded by share of the true class.", width, matrix)
    if isinstance(metric, sm.Multiclass) and metric.n:
        yield Listing("Classes", f"{whose}Worst first.", 3, tables.classes(metric))
    if chosen in curves and metric.n:
        index = list(curves).index(chosen)
        roc = _dotted(figures.roc(curves), "fpr", "recall", index)
        yield Chart("ROC", "The dot is the slider’s threshold.", 2, roc)
        pr = _dotted(figures.precision_recall(curves), "recall", "precision", index)
        yield Chart("Precision and recall", "The dotted line is chance.", 2, pr)
        yield _slider(metric, whose)
        yield Chart("By threshold", whose or " ", 2, figures.against_threshold(metric))
    if _has(metric, "calibration_error") and metric.n:
        calibrated = {name: m for name, m in models.items() if _has(m, "calibration_error")}
        note = "On the dotted line, scores come true as often as they say."
        yield Chart("Calibration", note, 2, figures.calibration(calibrated))
    yield Listing("All metrics", "With 95% intervals.", 3, tables.side_by_side(models))


def _has(metric: sm.Metric, key: str) -> bool:
    return key in readings(metric)


def _dotted(curves: Figure, x: str, y: str, index: int) -> Figure:
    """`curves` with a dot, which the page moves to the slider's rates that `meta` names."""
    marker = {"size": 11, "color": colour(index), "line": {"color": "white", "width": 2}}
    dot = {"meta": [x, y], "mode": "markers", "marker": marker, "cliponaxis": False}
    return curves | {"data": [*curves["data"], dot | {"hoverinfo": "skip", "showlegend": False}]}


def _slider(metric: Any, whose: str) -> Slider:
    own, best = metric.settings.get("threshold", 0.5), metric.best_threshold("f1")
    cuts = []
    for threshold in sorted({own, *figures.cuts(metric), *[best] * math.isfinite(best)}):
        counts = metric.confusion_at(threshold)
        rates = figures.rates(counts)
        # A threshold inside a bin shares its weight out; whole samples are the honest unit then.
        rounded = [round(c) if sum(counts) >= 1000 else c for c in counts]
        values = [f"{threshold:.6g}", *map(amount, rounded), *map(figure, rates.values())]
        cuts.append(Cut(threshold, rates, values))
    note = f"{whose}In use: {own:g}." + (f" Best F1 at {best:.6g}." if math.isfinite(best) else "")
    labels = ["Threshold", *_COUNTS, *map(text.heading, cuts[0].rates)]
    return Slider("Try a threshold", note, 2, labels, cuts, own)
