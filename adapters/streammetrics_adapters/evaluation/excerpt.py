"""Some of the scored rows, from which a report plots errors and finds weak segments."""

from typing import Any

import numpy as np

from ..coverage import top_classes
from ..decode.arrow import Array, python_values
from ..decode.features import read_features
from ..decode.samples import objects
from ..decode.scoring import take
from ..options import Options
from ..records.frame import BY, FEATURE, ID, LABEL, PRED, TIME, WEIGHT, Frame
from ..sources.files.arrays import number_array
from .batch import RowBatch, by_row
from .sampling import RowSample

MAX_ROWS = 100_000
MAX_POINTS = 5000

_MODEL = "model:"


class Excerpt:
    def __init__(self, options: Options) -> None:
        self._options, self._task = options, options.description()
        self._sample = RowSample(MAX_ROWS)
        self._models: list[str] = []

    def add(self, batch: RowBatch) -> None:
        self._models = list(batch.predictions)
        self._sample.add(batch.labelled, lambda rows: self._columns(batch, rows))

    def frame(self) -> Frame:
        """The rows as a monitor's records, with the champion's predictions."""
        columns = dict(self._sample.columns())
        predictions = [columns.pop(_MODEL + model) for model in self._models]
        for name, values in columns.items():
            if name.startswith(FEATURE) and str not in set(map(type, values)):
                columns[name] = values.astype(np.float64)
        return Frame(columns | {PRED: predictions[0]})

    def segments(self) -> list[dict[str, Any]]:
        """Where the champion does worse than chance explains, the most added loss first."""
        from ..signals.segments import explain, labelled_sample

        shown = "name", "field", "low", "high", "category", "share", "loss", "loss_elsewhere"
        found = explain(labelled_sample([self.frame()], self._task)) if self._task.has_loss else []
        return [{key: getattr(segment, key) for key in (*shown, "explained")} for segment in found]

    def points(self) -> dict[str, tuple[Array, Array]]:
        """By model, some truths and their predictions, if those are numbers."""
        if self._task.output != "numbers":
            return {}
        columns = self._sample.columns()
        rows = np.random.default_rng(0).permutation(len(columns[LABEL]))[:MAX_POINTS]
        return {name: (columns[LABEL][rows], columns[_MODEL + name][rows]) for name in self._models}

    def _columns(self, batch: RowBatch, rows: Array) -> dict[str, Array]:
        roles: dict[Any, str] = {"true": LABEL, "weight": WEIGHT, "time": TIME}
        columns = {roles[r]: field.values[rows] for r, field in batch.fields.items() if r in roles}
        for model, field in batch.predictions.items():
            values = take(field.values, rows)
            is_class = self._task.output == "classes"
            columns[_MODEL + model] = top_classes(values)[0] if is_class else by_row(values)
        columns |= {BY + name: keys[rows].expanded() for name, keys in batch.by.items()}
        written = {name: _some(raw, rows) for name, raw in batch.written.items()}
        for name in self._options.feature:
            columns[FEATURE + name] = objects(read_features(written[name], batch.decimal))
        if self._options.id:
            ids = zip(*(written[name] for name in self._options.id), strict=True)
            columns[ID] = objects([", ".join(map(str, parts)) for parts in ids])
        return columns


def _some(raw: Any, rows: Array) -> list[Any]:
    if isinstance(raw, list):
        return list(map(raw.__getitem__, rows.tolist()))
    return python_values(raw.take(number_array(rows)))
