"""The tables and tiles that the page, the report and the terminal have in common.

Each table takes one model or several by name. Several stand side by side, with the best marked.
"""

import math
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import Any

import streammetrics as sm
from streammetrics.metrics.tables import amount, figure, span

from .. import text
from ..breakdown import (
    UNDEFINED,
    Measured,
    Measurement,
    Span,
    ideal,
    is_weighted,
    measure,
    readings,
    shortfall,
)
from ..plots import figures
from .content import Cell, Link, Listing, Tile

MISTAKES = 50
WEIGHTED = "Counts are sums of weights."

_URGENCY = {"firing": 0, "suspect": 1}
_NOTHING = Measurement({"n": 0}, {})


def words(value: Hashable, state: str = "", link: Link | None = None) -> Cell:
    return Cell(text.name(value), text.group_name(value), state=state, link=link)


def count(value: float) -> Cell:
    return Cell(amount(value), value)


def share(value: float) -> Cell:
    return Cell(text.percent(value), float(value))


def number(value: float, interval: Span = UNDEFINED) -> Cell:
    return Cell(figure(value), float(value), span(interval))


def tiles(
    metric: Any,
    keys: Iterable[str],
    remarks: Mapping[str, Sequence[str]] = {},
    bare: Container[str] = (),
) -> list[Tile]:
    """Each key's value and, unless it is to be `bare`, its interval.

    Accuracy alone misleads, so it stands beside what always the commonest class would score.
    """
    shown = []
    for key, reading in readings(metric, keys).items():
        notes = ["" if key in bare else span(reading.interval()), *remarks.get(key, ())]
        if key == "accuracy" and hasattr(metric, "baseline") and metric.n:
            notes.append(f"baseline {figure(metric.baseline())}")
        if key == "coverage":
            notes.append(f"promised {figure(ideal(metric, key))}")
        shown.append(Tile(text.heading(key), figure(reading.get()), notes))
    return shown


def metrics(models: Mapping[str, Any]) -> Listing:
    """Every metric in a row, under the key that rules use, with a column for each model."""
    measured = [measure(metric) for metric in models.values()]
    aims = {key: ideal(metric, key) for metric in models.values() for key in readings(metric)}
    rows = [[words("samples"), *(count(each.values["n"]) for each in measured)]]
    for key, aim in aims.items():
        rows.append([words(key), *_compared(measured, key, aim)])
        if key == "accuracy" and all(hasattr(m, "baseline") for m in models.values()):
            baselines = (number(metric.baseline()) for metric in models.values())
            rows.append([words("  always the commonest class"), *baselines])
    note = "The best value of each row is marked." if len(models) > 1 else ""
    return Listing("All metrics", note, 6, ["Metric", *map(text.name, models)], rows)


def groups(
    models: Mapping[str, Mapping[Any, Measured]],
    keys: Sequence[str],
    aim: float,
    cell: Callable[[Any], Cell] = words,
) -> Listing:
    """Groups with an alert come first, and then those that are most surely far from `aim`.

    A group is ranked by the best value in the first model's interval, so that the bad luck of a few
    samples does not outrank a weak spot with many.
    """
    first = next(iter(models.values()))
    cells = {name: cell(name) for model in models.values() for name in model}

    def rank(name: Any) -> tuple[int, float, float]:
        group = first.get(name, _NOTHING)
        low, high = group.intervals.get(keys[0], UNDEFINED)
        value = group.values.get(keys[0], math.nan)
        best = min(max(low, aim), high)
        surely, seemingly = (shortfall(each, aim) for each in (best, value))
        return _URGENCY.get(cells[name].state, 2), _falling(surely), _falling(seemingly)

    names = {name: cells[name] for name in sorted(cells, key=rank)}
    listing = _by_row("Groups", "Group", names, models, keys, aim)
    lead = "Alerts first, then the worst" if any(c.state for c in cells.values()) else "Worst first"
    listing.order = f"{lead}, by the better end of the {text.heading(keys[0])} interval."
    return listing


def windows(
    models: Mapping[str, Mapping[Span, Measured]],
    keys: Sequence[str],
    aim: float,
    zone: tzinfo,
) -> Listing:
    spans = sorted({each for model in models.values() for each in model}, reverse=True)
    dated = any(text.is_date(start) for start, _ in spans)
    names = {s: words(text.moment(s[0], zone) if dated else f"{s[0]:.12g}") for s in spans}
    heading = f"From ({zone})" if dated else "From"
    listing = _by_row("Windows", heading, names, models, keys, aim)
    listing.order = "Newest first."
    return listing


def classes(models: Mapping[str, Any], noun: str, title: str) -> Listing:
    """Worst first for the first model, without the columns that are undefined throughout."""
    reports = {name: metric.per_class() for name, metric in models.items()}
    first = next(iter(reports.values()))
    keys = [
        key
        for key in ("f1", "precision", "recall", "roc_auc")
        if not all(math.isnan(row.get(key, math.nan)) for row in first.values())
    ] or ["f1"]
    measured = {
        name: {label: Measurement(row | {"n": row["support"]}, {}) for label, row in report.items()}
        for name, report in reports.items()
    }
    labels = dict.fromkeys(label for report in reports.values() for label in report)
    worst = sorted(labels, key=lambda c: _falling(-first.get(c, {}).get(keys[0], math.nan)))
    listing = _by_row(title, noun, {c: words(c) for c in worst}, measured, keys, math.inf)
    listing.columns[1], listing.width = "Support", 3
    listing.order = f"Worst first, by {text.heading(keys[0])}."
    return listing


def quantiles(models: Mapping[str, Any]) -> Listing:
    """Whether each quantile has as many truths below it as it should."""
    reports = [metric.per_quantile() for metric in models.values()]
    rows = []
    for level, own in reports[0].items():
        found = [Measurement(report.get(level, {}), {}) for report in reports]
        rows.append([Cell(f"{level:g}", level), *_compared(found, "below", level)])
        rows[-1] += [number(own["pinball"])] if len(models) == 1 else []
    columns = ["Truths below", "Pinball"] if len(models) == 1 else list(map(text.name, models))
    note = "The share of truths at or below each forecast, which should equal its quantile."
    return Listing("Quantiles", note, 3, ["Quantile", *columns], rows)


def confusion(counts: sm.Confusion, n: int) -> Listing:
    rows = [[words(true), *(count(counts[true][p]) for p in counts)] for true in counts]
    columns = ["True \\ predicted", *map(text.name, counts)]
    return Listing("Confusion", WEIGHTED * is_weighted(counts, n), 3, columns, rows)


def mistakes(counts: sm.Confusion, n: int) -> Listing:
    rows = []
    for true, predicted in figures.mistakes(counts, MISTAKES):
        wrong, support = counts[true][predicted], sum(counts[true].values())
        rows.append([words(true), words(predicted), count(wrong), share(wrong / support)])
    columns = ["True class", "Predicted as", "Count", "Of the true class"]
    note = WEIGHTED * is_weighted(counts, n)
    return Listing("Commonest mistakes", note, 3, columns, rows, "The commonest first.")


def _falling(value: float) -> float:
    """A key that sorts the largest value first, and what is undefined last."""
    return math.inf if math.isnan(value) else -value


def _compared(models: Sequence[Measured], key: str, aim: float) -> list[Cell]:
    """Each model's value, with the best marked unless another looks the same."""
    cells = [number(m.values.get(key, math.nan), m.intervals.get(key, UNDEFINED)) for m in models]
    defined = [cell for cell in cells if not math.isnan(float(cell.value))]
    if len(defined) > 1:
        best = min(defined, key=lambda cell: shortfall(float(cell.value), aim))
        if [cell.text for cell in defined].count(best.text) == 1:
            best.state = "best"
    return cells


def _by_row(
    title: str,
    heading: str,
    names: Mapping[Any, Cell],
    models: Mapping[str, Mapping[Any, Measured]],
    keys: Sequence[str],
    aim: float,
) -> Listing:
    """One model has a column for each key. Several have one each, for the first key."""
    rows, others = [], keys[1:] if len(models) == 1 else []
    for name, cell in names.items():
        row = [model.get(name, _NOTHING) for model in models.values()]
        rows.append(
            [cell, count(row[0].values["n"]), *_compared(row, keys[0], aim)]
            + [number(row[0].values.get(key, math.nan)) for key in others]
        )
    if len(models) == 1:
        return Listing(title, "", 6, [heading, "Samples", *map(text.heading, keys)], rows)
    note = f"{text.heading(keys[0])} of each model, with the best marked."
    return Listing(title, note, 6, [heading, "Samples", *map(text.name, models)], rows)
