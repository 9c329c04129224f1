"""Stored records as today's options see them: their groups, their models and their samples."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

import streammetrics as sm

from ..coverage import Correction, bands
from ..decode.binary import BinaryValues
from ..decode.labels import NO_GROUP
from ..records.chunks import POSITION, is_scored
from ..records.frame import (
    BY,
    GROUP,
    LABEL,
    PRED,
    TIME,
    WEIGHT,
    Array,
    Frame,
    Mask,
    as_objects,
    column,
    factorize,
)
from ..text import group_name
from .settings import Settings

MAX_MODELS = 8
_LONGEST_NAME = 1000


class Scorer:
    """Picks the samples out of records, and gives them to the metrics.

    `models` maps each model's name to its stored column, and the champion comes first.

    With `reread`, stored labels are read again, because `--positive` may have changed. `earlier`
    has the options of older records, each with the position at which those records end.
    """

    def __init__(
        self,
        settings: Settings,
        models: dict[str, str],
        reread: bool,
        earlier: Sequence[tuple[int, bytes]],
    ) -> None:
        self.settings, self.models, self.task = settings, models, settings.description()
        self.reread = reread
        self.empty = self.task.suite().empty
        """Makes an empty suite, far more quickly than the task does."""
        values = settings.values()
        self._values = values if isinstance(values, BinaryValues) else None
        self._name = lru_cache(maxsize=1 << 16)(_name_of)
        self._earlier = earlier
        self._task_of = cache(lambda old: Settings.from_stored(old, settings.folder).description())

    @property
    def champion(self) -> str:
        return next(iter(self.models.values()), stored_column(0))

    @property
    def challengers(self) -> list[str]:
        return list(self.models)[1:]

    @property
    def columns(self) -> list[str]:
        """The stored columns that scoring needs."""
        by = [BY + field for field in self.settings.by]
        weight = [WEIGHT] if self.settings.weight else []
        return [TIME, LABEL, *weight, self.champion, *self.models.values(), *by]

    def view(self, records: Frame) -> Frame:
        """The records with the champion's prediction as `PRED`, and with `GROUP`."""
        if WEIGHT in records and not self.settings.weight:  # the option was given at the time
            records = records.without(WEIGHT)
        if self._earlier and PRED not in records:  # or else it is a view already
            records = records.having({n: self._converted(records, n) for n in self.models.values()})
        columns = {PRED: records[self.champion]}
        if self.reread and self._values:
            columns[LABEL] = self._reread(records[LABEL])
        if by := self.settings.by:
            parts = [as_objects(records[BY + field]) for field in by]
            if len(by) > 1:
                names = map(self._name, zip(*(part.tolist() for part in parts), strict=True))
                columns[GROUP] = np.fromiter(names, object, len(records))
            else:
                columns[GROUP] = np.where(records.has(BY + by[0]), parts[0], NO_GROUP)
        return records.having(columns)

    def groupings(self, samples: Frame) -> Iterator[tuple[str | None, Array]]:
        """Each sample's group and, with several `--by`, its name under each field alone."""
        if by := self.settings.by:
            yield None, samples[GROUP]
        for field in by if len(by) > 1 else ():
            values, codes = factorize(as_objects(samples[BY + field]))
            names = [f"{field}={value or NO_GROUP}"[:_LONGEST_NAME] for value in values]
            yield field, column(names)[codes]

    def in_group(self, samples: Frame, name: str) -> Mask:
        found = np.zeros(len(samples), bool)
        for _, names in self.groupings(samples):
            found |= names == name
        return found

    def is_sample(self, records: Frame, *challengers: str) -> Mask:
        """Which records have a label, the champion's prediction and those of `challengers`."""
        mask = is_scored(records) & records.has(self.champion)
        for name in challengers:
            mask &= records.has(self.models[name])
        return mask

    def samples(self, records: Frame) -> Frame:
        """The `view` of the records that can be scored."""
        return self.view(records.take(self.is_sample(records)))

    def arguments(
        self, samples: Frame, model: str | None = None, correction: Correction | None = None
    ) -> tuple[Any, Any, Any]:
        """The truths, predictions and weights, as `update_many` takes them."""
        weights = np.nan_to_num(samples[WEIGHT], nan=1.0) if WEIGHT in samples else None
        if correction is not None:
            scores, _, classes = bands(self.task, samples[PRED])
            weights = correction.weights(scores, classes, _groups(samples)) * (
                1.0 if weights is None else weights
            )
        predictions = samples[self.models[model] if model else PRED]
        if self.reread and self._values and self.task.output == "classes":
            predictions = self._reread(predictions)
        return _narrowed(samples[LABEL]), _narrowed(predictions), weights

    def suite(
        self, samples: Frame, model: str | None = None, correction: Correction | None = None
    ) -> sm.Suite:
        suite = self.empty()
        suite.update_valid(*self.arguments(samples, model, correction))
        return suite

    def loss(self, samples: Frame) -> Array:
        return self.task.loss(*self.arguments(samples)[:2]) if len(samples) else np.empty(0)

    def correction(self, predictions: Frame) -> Correction | None:
        """The weights that make the labelled ones among mature `predictions` stand for them all."""
        settings = self.settings
        if settings.default_label is not None or not len(predictions):
            return None
        if self.task.output not in ("scores", "classes"):
            return None
        scores, threshold, classes = bands(self.task, predictions[PRED])
        return Correction.estimate(
            scores, is_scored(predictions), threshold, classes, _groups(predictions)
        )

    def _converted(self, records: Frame, name: str) -> Array:
        """One model's predictions, with the older ones in the form of today's."""
        values, start, positions = records[name], 0, records[POSITION]
        for end, options in self._earlier:
            task = self._task_of(options)
            rows = (start <= positions) & (positions < end) & records.has(name)
            if task.form != self.task.form and rows.any():
                converted = self.task.converted(values[rows], task)
                values = (as_objects(values) if converted.dtype == object else values).copy()
                values[rows] = converted
            start = end
        return values

    def _reread(self, labels: Array) -> Array:
        """Stored labels as today's `--positive` reads them. Those that it refuses are kept."""
        assert self._values is not None
        if labels.dtype != object and not isinstance(self._values.positive, str):
            return labels
        distinct, codes = factorize(as_objects(labels))
        read, failed = self._values.column("true", distinct)
        values = column([distinct[i] if i in failed else label for i, label in enumerate(read)])
        reread: Array = values[codes]
        return reread


def stored_column(number: int) -> str:
    """The name of the column that holds a model's predictions."""
    return f"{PRED}:{number}"


def _groups(records: Frame) -> Array | None:
    return records.columns.get(GROUP)


def _name_of(parts: tuple[str | None, ...]) -> str:
    return group_name([part or NO_GROUP for part in parts])[:_LONGEST_NAME]


def _narrowed(values: Array) -> Any:
    """A column in the form that the engine is quickest at: numbers if it can be."""
    if values.dtype != object or not len(values) or isinstance(values[0], str):
        return values
    narrowed = column(items := values.tolist())
    return items if narrowed.dtype == object else narrowed
