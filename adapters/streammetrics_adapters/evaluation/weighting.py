"""The correction for coverage, estimated from one pass and applied in the next."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..coverage import Correction, bands
from ..decode.arrow import Array
from ..decode.scoring import Field, take
from ..tasks import Task
from .batch import RowBatch
from .sampling import RowSample

_ENOUGH_LABELS = 1000


class CoverageSurvey:
    """Which predictions have a label, in a sample of up to `limit`."""

    def __init__(self, task: Task, limit: int) -> None:
        self._task, self._sample = task, RowSample(limit)
        self._models: list[str] = []
        self._all_labelled = True
        self._threshold: float | None = None

    def add(self, batch: RowBatch) -> None:
        def pick(rows: Array) -> dict[Any, Array]:
            columns: dict[Any, Array] = {"labelled": ~empty[rows]}
            if "key" in batch.fields:
                columns["groups"] = batch.fields["key"].values[rows].expanded()
            for model, field in batch.predictions.items():
                scores, self._threshold, classes = bands(self._task, take(field.values, rows))
                columns[model, "scores"] = scores
                if classes is not None:
                    columns[model, "classes"] = classes
            return columns

        empty, self._models = batch.fields["true"].empty, list(batch.predictions)
        self._all_labelled = self._all_labelled and not empty.any()
        if self._task.output in ("scores", "classes"):
            self._sample.add(batch.predicted, pick)

    def needs_more_rows(self) -> bool:
        """Whether the sample left out rows, and they would matter."""
        if self._all_labelled or self._sample.rate == 1:
            return False
        return self._sample.columns()["labelled"].sum() < _ENOUGH_LABELS or bool(self.weighting())

    def weighting(self) -> "Weighting | None":
        """By the model whose predictions best explain which rows have a label, if any does."""
        if self._all_labelled or not (columns := self._sample.columns()):
            return None
        found = {}
        for model in self._models:
            if correction := Correction.estimate(
                columns[model, "scores"],
                columns["labelled"],
                self._threshold,
                columns.get((model, "classes")),
                columns.get("groups"),
            ):
                found[model] = correction
        if not found:
            return None
        model = max(found, key=lambda name: found[name].log_likelihood)
        return Weighting(self._task, model, found[model])


class Weighting:
    """The `correction`, whose bands are of the predictions of `model`."""

    def __init__(self, task: Task, model: str, correction: Correction) -> None:
        self._task, self.model, self.correction = task, model, correction

    def applied(self, batch: RowBatch) -> RowBatch:
        rows = batch.labelled
        scores, _, classes = bands(self._task, take(batch.predictions[self.model].values, rows))
        groups = batch.fields["key"].values[rows].expanded() if "key" in batch.fields else None
        weights = np.ones(len(rows))
        weights[rows] = self.correction.weights(scores, classes, groups)
        own = batch.fields.get("weight") or Field("weight", 1.0, np.zeros_like(rows), [])
        weight = own._replace(values=own.values * weights)
        return replace(batch, fields=batch.fields | {"weight": weight})
