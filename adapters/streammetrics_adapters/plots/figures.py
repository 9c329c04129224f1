"""Curves and the confusion matrix, of plain metrics by name."""

import heapq
import itertools
import math
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streammetrics.metrics.curves import Counts
from streammetrics.metrics.formulas import divide
from streammetrics.metrics.tables import amount, figure

from .. import text
from ..breakdown import readings
from .drawing import GREY, RED, ZERO_LINE, Figure, Trace, axis, colour, escaped, faded, framed, line

POINTS = 300
DOTS = 1000
CLASSES = 20

Matrix = Mapping[Any, Mapping[Any, float]]


def thinned(x: NDArray[Any], y: NDArray[Any], points: int = POINTS) -> NDArray[np.intp]:
    """The indices of about `points` points of a curve, evenly spaced along it, with its ends."""
    if len(x) <= points:
        return np.arange(len(x))
    length = np.nan_to_num(np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0]))).cumsum()
    ends = np.searchsorted(length, np.linspace(0, length[-1], points // 2))
    # Both ends of a long step are kept, so that no corner is cut.
    return np.unique(np.r_[0, (ends - 1).clip(0), ends, len(x) - 1])


def roc(models: Mapping[str, Any]) -> Figure:
    traces = []
    for i, (name, metric) in enumerate(models.items()):
        fpr, tpr, thresholds = metric.roc_curve()
        traces.append(_curve(fpr, tpr, thresholds, _legend(name, metric, "roc_auc", "AUC"), i))
    return _square(traces, [0, 1], "False positive rate", "Recall")


def precision_recall(models: Mapping[str, Any]) -> Figure:
    traces = []
    for i, (name, metric) in enumerate(models.items()):
        precision, recall, thresholds = metric.pr_curve()
        legend = _legend(name, metric, "average_precision", "AP")
        traces.append(_curve(recall, precision, thresholds, legend, i))
    # Chance is the share of positives, which is the precision of calling everything positive.
    chance = traces[0]["y"][-1:] * 2
    return _square(traces, chance, "Recall", "Precision")


def calibration(models: Mapping[str, Any]) -> Figure:
    traces = []
    for i, (name, metric) in enumerate(models.items()):
        score, share, weight = metric.reliability_curve()
        legend = _legend(name, metric, "calibration_error", "error")
        traces.append(
            line(score.tolist(), share.tolist(), legend, colour(i), width=1.5)
            | {
                "mode": "lines+markers",
                "marker": {"size": (5 + 9 * np.sqrt(weight / weight.sum())).tolist(), "opacity": 1},
                "text": [f"{text.percent(w)} of all" for w in (weight / weight.sum()).tolist()],
                "hovertemplate": "score %{x:.3f}<br>positive %{y:.1%}<br>%{text}<extra></extra>",
            }
        )
    return _square(traces, [0, 1], "Mean score", "Share that was positive")


def rates(counts: Counts) -> dict[str, float]:
    """What a threshold trades off."""
    tp, fp, fn, tn = counts
    return {
        "precision": divide(tp, tp + fp),
        "recall": divide(tp, tp + fn),
        "f1": divide(2 * tp, 2 * tp + fp + fn),
        "fpr": divide(fp, fp + tn),
    }


def round_thresholds(metric: Any) -> list[float]:
    """Round thresholds, ascending, that cover the ROC curve and the range of the scores."""
    fpr, tpr, thresholds = (column[1:] for column in metric.roc_curve())
    if not len(thresholds):
        return []
    kept, steps = thinned(fpr, tpr), np.linspace(0, 1, 30)
    along = thresholds[kept[:: 1 + len(kept) // 60]]
    across = thresholds[-1] * (1 - steps) + thresholds[0] * steps  # a difference could overflow
    # Scores that crowd together, as near 1, need more digits to stay apart.
    digits = next((d for d in range(2, 15) if len(_rounded(along, d)) >= 0.8 * len(along)), 17)
    return sorted(_rounded(along, digits) | _rounded(across, 2))


def called_positive(metric: Any, thresholds: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The TP and FP that `metric.confusion_at` finds, for many thresholds at once."""
    low, high, *weights = metric.score_bins()
    if not len(low):
        return np.zeros(len(thresholds)), np.zeros(len(thresholds))
    at = np.searchsorted(high, thresholds).clip(max=len(low) - 1)
    with np.errstate(all="ignore"):  # a bin of one score has no width
        cut = np.nan_to_num((high[at] - thresholds) / (high[at] - low[at])).clip(0, 1)
    above = np.where(thresholds <= low[at], 1, cut)
    tp, fp = (np.append(w[::-1].cumsum()[::-1], 0)[at + 1] + above * w[at] for w in weights)
    return tp, fp


def cuts(metric: Any) -> dict[float, Counts]:
    """The counts at each of the `round_thresholds`."""
    thresholds = round_thresholds(metric)
    tp, fp = called_positive(metric, np.array([-math.inf, *thresholds]))
    rows = np.column_stack([tp, fp, tp[0] - tp, fp[0] - fp])[1:].tolist()
    return {threshold: Counts(*row) for threshold, row in zip(thresholds, rows, strict=True)}


def against_threshold(counts: Mapping[float, Counts]) -> Figure:
    rows = [rates(cells) for cells in counts.values()]
    traces = [
        line(list(counts), [row[key] for row in rows], text.heading(key), colour(i))
        for i, key in enumerate(rates(Counts(0, 0, 0, 0)))
    ]
    y = axis("", range=[-0.02, 1.02], hoverformat=".3f")
    return framed(traces, axis("Threshold"), y, hovermode="x")


def mistakes(table: Matrix, count: int) -> list[tuple[Any, Any]]:
    """The `count` commonest pairs of a true class and another that was predicted for it."""
    cells = ((t, p, n) for t, row in table.items() for p, n in row.items() if n and t != p)
    return [(true, pred) for true, pred, _ in heapq.nlargest(count, cells, key=itemgetter(2))]


def confusion(table: Matrix, limit: int = CLASSES) -> Figure:
    """At most `limit` classes, those of the commonest mistakes. Colour is the share of the row."""
    support = {label: sum(row.values()) for label, row in table.items()}
    confused = itertools.chain(*mistakes(table, limit**2), sorted(table, key=lambda c: -support[c]))
    shown = set(list(dict.fromkeys(confused))[:limit])
    labels = [label for label in table if label in shown]
    names = {label: escaped(text.name(label, 80)) for label in labels}

    def depth(true: Any, predicted: Any) -> float:
        # The root brings out rare mistakes, which are most of what there is to see.
        root = math.sqrt(table[true][predicted] / (support[true] or 1))
        return round(root if true == predicted else -root, 3)

    def hover(true: Any, predicted: Any) -> str:
        share = text.percent(divide(table[true][predicted], support[true]))
        pair = f"{names[true]} predicted as {names[predicted]}"
        return f"{pair}<br>{amount(table[true][predicted])} ({share})"

    heatmap = {
        "type": "heatmap",
        "z": [[depth(true, predicted) for predicted in labels] for true in labels],
        "text": [[amount(table[true][predicted]) for predicted in labels] for true in labels],
        "hovertext": [[hover(true, predicted) for predicted in labels] for true in labels],
        "hoverinfo": "text",
        "texttemplate": "%{text}" if len(labels) <= 10 else "",
        "textfont": {"color": "#171b22", "size": 15 if len(labels) <= 3 else 11},
        "colorscale": [[0, faded(RED, 0.7)], [0.5, faded(GREY, 0.08)], [1, faded(colour(0), 0.5)]],
        "zmin": -1,
        "zmax": 1,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    short = list(map(escaped, text.short_names(labels, 18)))
    ticks = {"tickvals": list(range(len(labels))), "ticktext": short}
    plain = {"showgrid": False, "ticks": "", "ticklabelstandoff": 4, "fixedrange": True, **ticks}
    part = f" (the {limit} most confused of {len(table):,})" if len(table) > limit else ""
    x = axis(f"Predicted{part}", autotickangles=[0, -45, -90], ticklabeloverflow="allow", **plain)
    return framed([heatmap], x, axis("True", autorange="reversed", **plain))


def residuals(models: Mapping[str, tuple[NDArray[Any], NDArray[Any]]]) -> Figure:
    """Each error against its prediction, and a line through the mean error of each tenth."""
    traces = []
    for i, (name, (y_true, y_pred)) in enumerate(models.items()):
        order = np.argsort(y_pred)
        x, y = y_pred[order], (y_pred - y_true)[order]
        spread = np.arange(0, len(x), 1 + len(x) * len(models) // DOTS)
        kept = np.union1d(spread, np.abs(y).argsort()[-20:])  # the largest errors are never dropped
        dots = {"size": 4 if len(x) > 50 else 7, "color": faded(colour(i), 0.4)}
        hover = "predicted %{x:.4~g}<br>error %{y:.4~g}<extra></extra>"
        own = {"legendgroup": str(i), "hovertemplate": hover}
        traces.append(
            line(x[kept].tolist(), y[kept].tolist(), name, colour(i))
            | {"mode": "markers", "marker": dots, "showlegend": False, **own}
        )
        bins = max(min(10, len(x) // 20), 1)
        means = ([float(part.mean()) for part in np.array_split(v, bins)] for v in (x, y))
        traces.append(line(next(means), next(means), f"{name}, mean error", colour(i)) | own)
    return framed(traces, axis("Prediction"), axis("Prediction − truth", **ZERO_LINE))


def _rounded(values: NDArray[Any], digits: int) -> set[float]:
    return {float(f"{value:.{digits}g}") for value in values.tolist()}


def _legend(name: str, metric: Any, key: str, title: str) -> str:
    reading = readings(metric).get(key)
    return name if reading is None else f"{name} ({title} {figure(reading.get())})"


def _curve(x: NDArray[Any], y: NDArray[Any], thresholds: Any, name: str, index: int) -> Trace:
    kept = thinned(x, y)
    return line(x[kept].round(5).tolist(), y[kept].round(5).tolist(), name, colour(index)) | {
        "customdata": thresholds[kept].tolist(),
        "hovertemplate": "Threshold %{customdata:.4~g}<br>%{xaxis.title.text} %{x:.3f}"
        "<br>%{yaxis.title.text} %{y:.3f}<extra></extra>",
    }


def _square(traces: list[Trace], guide: list[float], x: str, y: str) -> Figure:
    """Curves in the unit square, over a dotted line between the heights in `guide`."""
    dotted = line([0, 1], guide, "", GREY, width=1, dash="dot")
    traces = [dotted | {"hoverinfo": "skip", "showlegend": False}, *traces]
    return framed(traces, axis(x, range=[-0.02, 1.02]), axis(y, range=[-0.02, 1.02]))
