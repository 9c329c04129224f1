"""From a batch's columns to a metric. Files and Spark both come this way."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import streammetrics as sm

from ..errors import brief
from . import BadValue, Label, Role, Values
from .arrow import Column, objects, read_column, written
from .refusals import Empty, with_value

Mask = NDArray[np.bool_]

_ARGUMENTS: dict[Role, str]
_ARGUMENTS = {"true": "y_true", "pred": "y_pred", "weight": "w", "time": "t", "key": "key"}
_SUBJECTS: dict[str, Role] = {"y_true": "true", "y_pred": "pred", "weight": "weight", "t": "time"}
_SUBJECT = re.compile(rf"^({'|'.join(_SUBJECTS)})\b('s value)?")
"""How the engine's refusals begin."""


class Refusal(NamedTuple):
    """A bad row, by its position in the batch. `name` is the column to blame."""

    row: int
    name: str
    error: BadValue | sm.InvalidSample

    @property
    def reason(self) -> str:
        if isinstance(self.error, BadValue):
            return f"{self.name!r} {self.error}"
        return _SUBJECT.sub(lambda _: f"{self.name!r}:", self.error.reason)

    def describe(self, columns: Mapping[str, Any]) -> str:
        """The reason, with the value as it is written."""
        if isinstance(self.error, Empty | sm.InvalidSample):
            return self.reason
        return with_value(self.reason, brief(written(columns[self.name], self.row)))


class Field(NamedTuple):
    """One role's values, from one column or several. Only a truth or prediction may be `empty`."""

    name: str
    values: Any
    empty: Mask
    refusals: list[Refusal]


def read_field(values: Values, role: Role, columns: Mapping[str, Any]) -> Field:
    """Several columns make a tuple for each row."""
    read = {name: read_column(values, role, raw) for name, raw in columns.items()}
    name, first = next(iter(read.items()))
    empty = first.empty if role in ("true", "pred") else np.zeros_like(first.empty)
    whole: Any = first.values
    if len(read) > 1:
        whole = objects(list(zip(*(part.values.tolist() for part in read.values()), strict=True)))
    elif whole.ndim == 2:
        whole = {values.label(i): scores for i, scores in enumerate(whole.T)}
    return Field(name, whole, empty, refusals_in(read, empty))


def read_classes(values: Values, columns: Mapping[str, Any], labels: list[Label]) -> Field:
    """A prediction that has a column of probabilities for each of `labels`."""
    read = {name: read_column(values, "weight", raw) for name, raw in columns.items()}
    empty = np.logical_and.reduce([column.empty for column in read.values()])
    scores = {label: column.values for label, column in zip(labels, read.values(), strict=True)}
    return Field(",".join(read), scores, empty, refusals_in(read, empty))


def feed(metric: sm.Metric, fields: Mapping[Role, Field], wanted: Mask) -> list[Refusal]:
    """Give `metric` the good ones among the `wanted` rows. Returns a refusal for each other."""
    bad = {r.row: r for field in fields.values() for r in field.refusals if wanted[r.row]}
    good = wanted.copy()
    good[list(bad)] = False
    rows = slice(None) if good.all() else good
    arguments = {_ARGUMENTS[role]: _take(field.values, rows) for role, field in fields.items()}
    if errors := metric.update_valid(**arguments):
        positions = np.flatnonzero(good).tolist()
        for error in errors:
            row = positions[error.index or 0]
            subject = _SUBJECT.match(error.reason)
            role = _SUBJECTS[subject[1]] if subject else "pred"
            bad[row] = Refusal(row, fields[role].name, error)
    return list(bad.values())


def refused_truths(metric: sm.Metric, field: Field) -> list[Refusal]:
    """What `feed` would say of these truths, for those that come before their predictions."""
    values, errors = field.values, {}
    suspects = values[np.isinf(values)] if values.dtype.kind == "f" else values
    for value in set(suspects.tolist()):
        try:
            metric.check_true(value)
        except sm.InvalidSample as error:
            errors[value] = error
    rows = enumerate(values.tolist() if errors else ())
    return [Refusal(row, field.name, errors[value]) for row, value in rows if value in errors]


def _take(values: Any, rows: Any) -> Any:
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
