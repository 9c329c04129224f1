"""The panels that finished metrics fill, on the page, in the report and in the terminal."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import streammetrics as sm
from streammetrics.metrics.tables import amount, figure

from .. import text
from ..breakdown import Breakdown, confusion_of, headline, readings, scores
from ..plots import figures
from ..plots.drawing import Figure, colour
from . import tables
from .content import Chart, Cut, Facts, Listing, Panel, Slider

_COUNTS = ["True positives", "False positives", "False negatives", "True negatives"]


def curves(models: Mapping[str, Any], chosen: str) -> Iterator[Panel]:
    """Curves overlay all `models`. What has room for only one shows the `chosen`."""
    metric, whose = models[chosen], text.name(chosen) if len(models) > 1 else ""
    if not metric.n:
        return
    ranked = {name: m for name, m in models.items() if _ranks(m)}
    if chosen in ranked:
        index, counts = list(ranked).index(chosen), figures.cuts(metric)
        roc = _dotted(figures.roc(ranked), "fpr", "recall", index)
        yield Chart("ROC", "The dot follows the threshold slider.", 2, roc)
        pr = _dotted(figures.precision_recall(ranked), "recall", "precision", index)
        yield Chart("Precision and recall", "The dotted line is chance.", 2, pr)
        yield _slider(metric, counts, whose)
        note = "What each threshold trades off."
        yield Chart("By threshold", note, 2, figures.against_threshold(counts), scope=whose)
    yield from classes(metric, whose)
    calibrated = {name: m for name, m in models.items() if "calibration_error" in readings(m)}
    if chosen in calibrated:
        note = "On the dotted line, scores come true as often as they say."
        yield Chart("Calibration", note, 2, figures.calibration(calibrated))


def classes(metric: Any, whose: str) -> Iterator[Panel]:
    if confusion := confusion_of(metric):
        note, width = "Shaded by share of the true class.", 2 if len(confusion) <= 2 else 3
        yield Chart("Confusion", note, width, figures.confusion(confusion), scope=whose)
    if isinstance(metric, sm.Multiclass):
        yield Listing("Classes", "Worst first, by F1.", 3, tables.classes(metric), scope=whose)


def listings(parts: Mapping[str, Breakdown]) -> Iterator[Listing]:
    """Each model's groups, and then each one's windows."""
    models = [
        (part, keys, text.name(name) if len(parts) > 1 else "")
        for name, part in parts.items()
        if (keys := headline(part.whole))
    ]
    for part, keys, whose in models:
        if part.groups:
            groups = [(text.name(k), scores(g, keys, intervals=1)) for k, g in part.groups.items()]
            note = f"Worst first, by {text.heading(keys[0])}."
            yield Listing("Groups", note, 6, tables.groups(groups, part.whole, keys), scope=whose)
    for part, keys, whose in models:
        if part.windows:
            windows = {s: scores(w, keys, intervals=1) for s, w in reversed(part.windows.items())}
            yield Listing("Windows", "Newest first.", 6, tables.windows(windows, keys), scope=whose)


def every_metric(metric: sm.Metric, whose: str = "") -> Facts:
    note = f"{text.counted(metric.n, 'sample')}, with 95% intervals."
    return Facts("All metrics", note, 3, tables.tiles(metric, readings(metric)), scope=whose)


def _ranks(metric: sm.Metric) -> bool:
    return not readings(metric).keys().isdisjoint(["roc_auc", "average_precision", "ks"])


def _dotted(curves: Figure, x: str, y: str, index: int) -> Figure:
    """`curves` with a dot, which the page moves to the slider's rates that `meta` names."""
    marker = {"size": 11, "color": colour(index), "line": {"color": "white", "width": 2}}
    dot = {"meta": [x, y], "mode": "markers", "marker": marker, "cliponaxis": False}
    return curves | {"data": [*curves["data"], dot | {"hoverinfo": "skip", "showlegend": False}]}


def _slider(metric: Any, counts: Mapping[float, sm.Counts], whose: str) -> Slider:
    own, best = metric.settings.get("threshold", 0.5), metric.best_threshold("f1")
    marked = {cut: metric.confusion_at(cut) for cut in (own, best) if math.isfinite(cut)}
    cuts = []
    for threshold, cells in sorted({**counts, **marked}.items()):
        rates = figures.rates(cells)
        # A threshold inside a bin shares its weight out; whole samples are the honest unit then.
        rounded = [round(c) if sum(cells) >= 1000 else c for c in cells]
        values = [*map(amount, rounded), *map(figure, rates.values())]
        cuts.append(Cut(threshold, f"{threshold:.6g}", rates, values))
    note = f"In use: {own:g}." + (f" Best F1 at {best:.6g}." if math.isfinite(best) else "")
    labels = [*_COUNTS, *map(text.heading, cuts[0].rates)]
    return Slider("Try a threshold", note, 2, labels, cuts, own, scope=whose)
