"""Signs that the options do not fit the data, although every row could be read."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from ..decode import Label
from ..decode.scoring import Field, Mask
from ..errors import brief, nearest
from ..options import Options
from ..text import counted
from .batch import RowBatch

_MAX_LABELS = 10_000
_SHOWN = 5


class Suspicions:
    """Remembers which labels occur."""

    def __init__(self, options: Options) -> None:
        self.options, self._task = options, options.description()
        self._is_binary = hasattr(self._task, "positive")
        self.defaulted = 0
        self._true: set[Label] = set()
        self._predicted: dict[str, set[Label]] = {}
        self._groups: dict[str, set[Label]] = {}
        self._listing: set[str] = set()

    def saw(self, batch: RowBatch) -> None:
        fields, models, rows = batch.fields, batch.predictions, batch.labelled
        for name, keys in batch.by.items():
            if len(groups := self._groups.setdefault(name, set())) < _MAX_LABELS:
                groups.update(keys.categories)
        if self._task.output not in ("scores", "classes"):
            return
        _note(self._true, fields["true"], rows)
        if self._task.output == "classes":
            for model, field in models.items():
                known = self._predicted.setdefault(model, set())
                if isinstance(field.values, dict):
                    known.update(field.values)
                    self._listing.add(model)
                else:
                    _note(known, field, rows)

    def notes(self) -> list[str]:
        notes = list(self._binary() if self._is_binary else self._multiclass())
        for name, groups in self._groups.items():
            notes += [
                f"{_listed(each)} count as different groups of {name!r}." for each in _alike(groups)
            ]
        if self.defaulted:
            label = brief(self.options.default_label)
            notes.append(f"Gave {counted(self.defaulted, 'row')} the default label {label}.")
        if self.options.window_size:
            each = " of each group" if self.options.by else ""
            last = counted(self.options.window_size, "sample")
            notes.append(f"Only the last {last}{each} count, in the order of the files.")
        return notes

    def _binary(self) -> Iterable[str]:
        positive = getattr(self._task, "positive", None)
        wanted = 1 if positive is None else positive
        if wanted not in self._true:
            close = f"; {nearest(wanted, map(str, self._true))}" if isinstance(wanted, str) else "."
            yield f"The positive label {brief(wanted)} never occurs in {self.options.true!r}{close}"
        negatives = self._true.union(*self._predicted.values()) - {wanted}
        if wanted in self._true and len(negatives) > 1:
            yield f"All of {_listed(negatives)} count as negative."

    def _multiclass(self) -> Iterable[str]:
        for alike in _alike(self._true.union(*self._predicted.values())):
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
    labels = field.values if rows.all() else field.values[rows]
    if labels.dtype.kind in "iu" and len(labels):
        low, high = int(labels.min()), int(labels.max())
        known.update((low, high) if high - low < 2 else np.unique(labels).tolist())
    else:
        with suppress(TypeError):  # a mapping of probabilities
            known.update(labels.tolist())


def _alike(names: set[Label]) -> list[set[Label]]:
    """Some sets of names that differ only in case, spacing or punctuation."""
    spellings: dict[str, set[Label]] = {}
    for name in names:
        folded = unicodedata.normalize("NFKC", str(name)).casefold()
        spellings.setdefault(re.sub(r"(?![-.]\d)[\s._-]", "", folded), set()).add(name)
    return [spellings[key] for key in sorted(spellings) if len(spellings[key]) > 1][:_SHOWN]


def _listed(labels: set[Label]) -> str:
    shown = ", ".join(map(brief, sorted(labels, key=str)[:_SHOWN]))
    return shown if len(labels) <= _SHOWN else f"{shown} and {len(labels) - _SHOWN:,} more"
