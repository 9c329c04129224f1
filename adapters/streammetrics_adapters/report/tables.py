"""The tables and tiles that the page, the report and the terminal have in common."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import streammetrics as sm
from streammetrics.metrics.tables import amount, figure, span

from .. import text
from ..breakdown import UNDEFINED, Scored, Span, readings, scores
from .content import Cell, Table, Tile

_URGENCY = {"firing": 0, "suspect": 1}


def words(value: Hashable) -> Cell:
    shown = text.name(value)
    return Cell(shown, shown)


def count(value: float) -> Cell:
    return Cell(amount(value), value)


def number(value: float, interval: Span = UNDEFINED) -> Cell:
    return Cell(figure(value), value, span(interval))


def tiles(
    metric: Any, keys: Iterable[str], estimate: Mapping[str, float | None] = {}
) -> list[Tile]:
    """Accuracy alone misleads, so it stands beside what always the commonest class would score."""
    values, intervals = scores(metric, keys)
    shown = []
    for key, interval in intervals.items():
        notes = [span(interval)]
        if (estimated := estimate.get(key)) is not None:
            notes.append(f"estimate {figure(estimated)}")
        if key == "accuracy" and isinstance(metric, sm.Binary | sm.Multiclass) and metric.n:
            notes.append(f"baseline {figure(metric.baseline())}")
        shown.append(Tile(text.heading(key), figure(values[key]), notes))
    return shown


def side_by_side(models: Mapping[str, Any]) -> Table:
    """Every metric in a row, under the key that rules use, with a column for each model."""
    scored = [scores(metric) for metric in models.values()]
    rows = [[words("samples"), *(count(s.values["n"]) for s in scored)]]
    for key in dict.fromkeys(key for s in scored for key in s.intervals):
        rows.append([words(key), *(_measure(s, key) for s in scored)])
        if key == "accuracy" and all(hasattr(m, "baseline") for m in models.values()):
            baselines = (number(metric.baseline()) for metric in models.values())
            rows.append([words("  always the commonest class"), *baselines])
    return Table(["Metric", *map(text.name, models)], rows)


def groups(
    scored: Iterable[tuple[str, Scored]],
    metric: sm.Metric,
    keys: Sequence[str],
    states: Mapping[str, str] = {},
) -> Table:
    """Worst first: groups with an alert, then by the first key, with the undefined last."""
    higher_is_better = readings(metric)[keys[0]].higher_is_better

    def rank(group: tuple[str, Scored]) -> tuple[int, float]:
        value = group[1].values[keys[0]]
        merit = value if higher_is_better else -abs(value)  # a bias is bad on either side
        return _URGENCY.get(states.get(group[0], ""), 2), math.inf if math.isnan(merit) else merit

    rows = [
        (Cell(text.name(name), name, state=states.get(name, "")), group)
        for name, group in sorted(scored, key=rank)
    ]
    return _scored("Group", rows, keys)


def windows(scored: Mapping[Span, Scored], keys: Sequence[str]) -> Table:
    dated = all(text.is_date(start) for start, _ in scored)
    rows = [(words(text.moment(start)), period) for (start, _), period in scored.items()]
    return _scored("From (UTC)" if dated else "From", rows, keys)


def classes(suite: sm.Multiclass) -> Table:
    """Worst first by F1, without the columns that are undefined throughout."""
    report = suite.per_class()
    keys = [
        key
        for key in ("f1", "precision", "recall", "roc_auc")
        if not all(math.isnan(figures[key]) for figures in report.values())
    ]
    rows = [
        [words(label), count(figures["support"]), *(number(figures[key]) for key in keys)]
        for label, figures in sorted(report.items(), key=lambda item: item[1]["f1"])
    ]
    return Table(["Class", "Support", *map(text.heading, keys)], rows)


def confusion(counts: sm.Confusion) -> Table:
    rows = [[words(true), *(count(counts[true][p]) for p in counts)] for true in counts]
    return Table(["True \\ predicted", *map(text.name, counts)], rows)


def _measure(scored: Scored, key: str) -> Cell:
    return number(scored.values.get(key, math.nan), scored.intervals.get(key, UNDEFINED))


def _scored(title: str, rows: Sequence[tuple[Cell, Scored]], keys: Sequence[str]) -> Table:
    """Only the first key has room for its interval."""
    return Table(
        [title, "Samples", *map(text.heading, keys)],
        [
            [name, count(s.values["n"]), _measure(s, keys[0])]
            + [number(s.values[key]) for key in keys[1:]]
            for name, s in rows
        ],
    )
