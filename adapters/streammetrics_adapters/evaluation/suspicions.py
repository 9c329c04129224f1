"""Signs that the options do not fit the data, although every row could be read."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..decode import Label, Role
from ..decode.arrow import written
from ..decode.scoring import Field, Mask
from ..errors import brief, nearest
from ..options import Options
from ..text import counted

_MAX_LABELS = 10_000
_SHOWN = 5


class Suspicions:
    """Remembers which labels occur, and an example of each file's ids."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.defaulted = 0
        self._true: set[Label] = set()
        self._predicted: dict[str, set[Label]] = {}
        self._listing: set[str] = set()
        self._ids: dict[str, str] = {}

    def saw(self, fields: Mapping[Role, Field], models: Mapping[str, Field], rows: Mask) -> None:
        if self.options.task == "regression":
            return
        _note(self._true, fields["true"], rows)
        if self.options.task == "multiclass" or self.options.predictions == "label":
            for model, field in models.items():
                known = self._predicted.setdefault(model, set())
                if isinstance(field.values, dict):
                    known.update(field.values)
                    self._listing.add(model)
                else:
                    _note(known, field, rows & ~field.empty)

    def saw_ids(self, side: str, columns: Mapping[str, Any]) -> None:
        if side not in self._ids:
            self._ids[side] = ", ".join(brief(written(raw, 0)) for raw in columns.values())

    def no_id_in_common(self) -> str:
        examples = " and ".join(f"the {side} have {id}" for side, id in self._ids.items())
        return f"no prediction has the id of a label: {examples}; check --id and --label-id"

    def notes(self) -> list[str]:
        notes = list(self._binary() if self.options.task == "binary" else self._multiclass())
        if self.defaulted:
            label = brief(self.options.default_label)
            notes.append(f"Gave {counted(self.defaulted, 'row')} the default label {label}.")
        if self.options.window_size:
            each = " of each group" if self.options.by else ""
            last = counted(self.options.window_size, "sample")
            notes.append(f"Only the last {last}{each} count, in the order of the files.")
        return notes

    def _binary(self) -> Iterable[str]:
        positive = self.options.values().positive
        wanted = 1 if positive is None else positive
        if wanted not in self._true:
            close = f"; {nearest(wanted, map(str, self._true))}" if isinstance(wanted, str) else "."
            yield f"The positive label {brief(wanted)} never occurs in {self.options.true!r}{close}"
        negatives = self._true.union(*self._predicted.values()) - {wanted}
        if wanted in self._true and len(negatives) > 1:
            yield f"All of {_listed(negatives)} count as negative."

    def _multiclass(self) -> Iterable[str]:
        spellings: dict[str, set[Label]] = {}
        for label in self._true.union(*self._predicted.values()):
            spellings.setdefault(re.sub(r"(?!-\d)[\s._-]", "", str(label)), set()).add(label)
        for alike in [labels for labels in spellings.values() if len(labels) > 1][:_SHOWN]:
            yield f"{_listed(alike)} count as different classes."
        for model, predicted in self._predicted.items():
            if model in self._listing and (missing := self._true - predicted):
                yield (
                    f"{model!r} has no probability for {_listed(missing)}, only for "
                    f"{_listed(predicted)}. In a pattern such as 'p_*', the * stands for the class."
                )
            elif predicted and not predicted & self._true:
                yield (
                    f"{model!r} has {_listed(predicted)}, but the true labels are "
                    f"{_listed(self._true)}."
                )


def _note(known: set[Label], field: Field, rows: Mask) -> None:
    if len(known) > _MAX_LABELS:
        return
    rows = rows.copy()
    rows[[refusal.row for refusal in field.refusals]] = False
    labels = field.values[rows]
    if labels.dtype != object:
        known.update(np.unique(labels[~np.isin(labels, list(known))]).tolist())
    elif dict not in set(map(type, labels)):
        known.update(labels.tolist())


def _listed(labels: set[Label]) -> str:
    shown = ", ".join(map(brief, sorted(labels, key=str)[:_SHOWN]))
    return shown if len(labels) <= _SHOWN else f"{shown} and {len(labels) - _SHOWN:,} more"
