"""From a batch's columns to a metric. Files and Spark both come this way."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import streammetrics as sm

from .arrow import Array, Column, read_column, written
from .labels import Label
from .refusals import ARGUMENTS, BadValue, Empty, Rejection, Role, rejection_of, role_of
from .samples import objects
from .screening import refused
from .values import Failed, Values

Mask = NDArray[np.bool_]


class Refusal(NamedTuple):
    """A bad row of a batch, before it is worded. `name` is the column to blame."""

    row: int
    name: str
    error: BadValue | sm.InvalidSample

    @property
    def reason(self) -> str:
        return rejection_of(self.row, None, self.name, self.error, None).reason

    def rejection(self, columns: Mapping[str, Any]) -> Rejection:
        """With the value as `columns` have it written."""
        value = written(columns[self.name], self.row) if self.name in columns else None
        rejection = rejection_of(self.row, None, self.name, self.error, value)
        shown = not isinstance(self.error, Empty) and (
            self.name in columns or isinstance(self.error, sm.InvalidSample)
        )
        return rejection if shown else rejection._replace(value="")

    def describe(self, columns: Mapping[str, Any]) -> str:
        return str(self.rejection(columns))


class Field(NamedTuple):
    """One role's values, from one column or several. Only a truth or prediction may be `empty`."""

    name: str
    values: Any
    empty: Mask
    refusals: list[Refusal]
    unlisted: Callable[[Array, Mask], Failed] | None = None
    """Of predictions: which of the truths in the given rows they have no score for."""


def read_field(values: Values, role: Role, columns: Mapping[str, Any]) -> Field:
    """Several columns make a tuple for each row, or else are the `parts` of a prediction."""
    if role == "pred" and len(columns) > 1:
        return read_classes(values, columns, list(values.parts))
    read = {name: read_column(values, role, raw) for name, raw in columns.items()}
    name, first = next(iter(read.items()))
    empty = first.empty if role in ("true", "pred") else np.zeros_like(first.empty)
    whole: Any = first.values
    if len(read) > 1:
        whole = objects(list(zip(*(part.values.tolist() for part in read.values()), strict=True)))
    unlisted = None if first.widths is None else partial(_unlisted, values, first.widths)
    return Field(name, whole, empty, refusals_in(read, empty), unlisted)


def _unlisted(values: Values, widths: Array, truths: Array, among: Mask) -> Failed:
    failed: Failed = {}
    for width in np.flatnonzero(np.bincount(widths)[1:]).tolist():
        rows = among & (widths == width + 1)
        own = truths if rows.all() else truths[rows]
        if own.dtype == object or values.unlisted(_distinct(own), width + 1):
            places = np.flatnonzero(rows)
            errors = values.unlisted(own.tolist(), width + 1)
            failed |= {int(places[i]): error for i, error in errors.items()}
    return failed


def _distinct(numbers: Array) -> list[Any]:
    """The distinct labels, without sorting in the usual case that there are two."""
    ends = [numbers.min().item(), numbers.max().item()] if len(numbers) else []
    distinct: list[Any] = ends if np.isin(numbers, ends).all() else np.unique(numbers).tolist()
    return distinct


def read_classes(values: Values, columns: Mapping[str, Any], labels: list[Label]) -> Field:
    """A prediction that has a column of probabilities for each of `labels`."""
    read = {name: read_column(values, "weight", raw) for name, raw in columns.items()}
    empty = np.logical_and.reduce([column.empty for column in read.values()])
    scores = {label: column.values for label, column in zip(labels, read.values(), strict=True)}
    return Field(",".join(read), scores, empty, refusals_in(read, empty))


def feed(metric: sm.Metric, fields: Mapping[Role, Field], wanted: Mask) -> list[Refusal]:
    """Give `metric` the good ones among the `wanted` rows. Returns a refusal for each other."""
    bad = {r.row: r for field in fields.values() for r in field.refusals if wanted[r.row]}
    good = _without(wanted, bad)
    bad |= {r.row: r for r in unlisted_truths(fields["true"], fields["pred"], good)}
    good = _without(good, bad)
    rows = slice(None) if good.all() else good
    arguments = {ARGUMENTS[role]: take(field.values, rows) for role, field in fields.items()}
    if errors := metric.update_valid(**arguments):
        positions = np.flatnonzero(good).tolist()
        for error in errors:
            row = positions[error.index or 0]
            bad[row] = Refusal(row, fields.get(role_of(error), fields["pred"]).name, error)
    return list(bad.values())


def unlisted_truths(true: Field, pred: Field, among: Mask) -> list[Refusal]:
    """A refusal for each truth that its prediction, a plain list, has no place for."""
    failed = pred.unlisted(true.values, among) if pred.unlisted else {}
    return [Refusal(row, true.name, error) for row, error in failed.items()]


def _without(mask: Mask, rows: Mapping[int, Refusal]) -> Mask:
    if rows:
        mask = mask.copy()
        mask[list(rows)] = False
    return mask


def refused_truths(metric: sm.Metric, field: Field) -> list[Refusal]:
    """What `feed` would say of these truths, for those that come before their predictions."""
    values = field.values
    if values.dtype.kind in "iu" and not refused(_distinct(values), metric.check_true):
        return []
    rows = np.flatnonzero(np.isinf(values)) if values.dtype.kind == "f" else np.arange(len(values))
    rows = rows[~field.empty[rows]]
    errors = refused(values[rows].tolist(), metric.check_true)
    return [Refusal(int(rows[i]), field.name, error) for i, error in errors.items()]


def take(values: Any, rows: Any) -> Any:
    if isinstance(values, tuple):  # the predictions of two models
        return tuple(take(model, rows) for model in values)
    if isinstance(values, dict):
        return {label: scores[rows] for label, scores in values.items()}
    return values[rows]


def refusals_in(columns: Mapping[str, Column], excused: Mask) -> list[Refusal]:
    """One for each value that failed, and for each empty one outside the `excused` rows."""
    refusals, empty = [], Empty()
    for name, column in columns.items():
        refusals += [Refusal(row, name, error) for row, error in column.failed.items()]
        blank = np.flatnonzero(column.empty & ~excused).tolist()
        refusals += [Refusal(row, name, empty) for row in blank]
    return refusals
