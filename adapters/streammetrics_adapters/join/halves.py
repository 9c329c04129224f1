"""Reading a record as a prediction, a label or both, checked before it waits for the other half."""

import math
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import streammetrics as sm

from ..decode import BadValue, Fields, Label, Path, Record, Rejection, Role, screen
from ..decode.fields import joined_id
from ..decode.paths import ABSENT, find

Prediction = tuple[str, Any, float, float | None, Any]
"""The id, prediction, weight, time and group."""
Halves = tuple[Sequence[Prediction], Sequence[tuple[str, Any]], Sequence[Rejection]]

_MAX_REMEMBERED = 1000


class HalfReader:
    """`predictions` and `labels` are the mappings of the two halves, and share their `values`."""

    def __init__(self, predictions: Fields, labels: Fields, metric: sm.Metric) -> None:
        self._predictions, self._labels, self._metric = predictions, labels, metric
        self._values = predictions.values
        paths = [path for fields in (predictions, labels) for _, path in fields.paths]
        self._plain = sum(map(len, predictions.models.values())) == 1 and all(
            path.repeats is None and not path.reads_arrays for path in paths
        )
        self._saw_vectors = False
        # What the metric has let pass: every number between two good ones is good too.
        self._lowest, self._highest = math.inf, -math.inf
        self._good_labels: set[Label] = set()
        self._pred, self._true = (_getter(half.paths[0][1]) for half in (predictions, labels))
        self._id, self._label_id = self._reader(predictions, "id"), self._reader(labels, "id")
        roles: tuple[Role, ...] = ("weight", "time", "key")
        self._weight, self._time, self._key = (self._reader(predictions, role) for role in roles)

    def read(self, item: Any) -> Halves:
        """A usual record is read here, by the readers that `_read_any` would use, only faster."""
        if not self._plain or type(item) is list:
            return self._read_any(item)
        values, pred, true = self._values, self._pred(item), self._true(item)
        predictions: Sequence[Prediction] = ()
        labels: Sequence[tuple[str, Any]] = ()
        try:
            if pred is not ABSENT and pred is not None:
                width = 0
                if type(pred) is not float or not self._lowest <= pred <= self._highest:
                    pred, width = values.measured(pred)
                    self._check_pred(pred)
                weight = self._weight(item) if self._weight else 1.0
                time, key = self._time and self._time(item), self._key and self._key(item)
                if not 0.0 <= weight < 1e100:
                    return self._read_any(item)
                predictions = ((self._id(item), pred, weight, time, key),)
                if width or self._saw_vectors:
                    self._saw_vectors = True
                    values.audit(None, {0: width} if width else {}, 1)
            if true is not ABSENT and true is not None:
                true = values.truth(true)
                if type(true) is dict or type(true) is list or true not in self._good_labels:
                    self._check_true(true)
                if self._saw_vectors and values.audit([true], {}, None):
                    return self._read_any(item)
                labels = ((self._label_id(item), true),)
        except (BadValue, sm.InvalidSample):
            return self._read_any(item)
        return (predictions, labels, ()) if predictions or labels else self._read_any(item)

    def _check_pred(self, pred: Any) -> None:
        self._metric.check_pred(pred)
        if type(pred) is float and self._values.is_number("pred"):
            self._lowest, self._highest = min(self._lowest, pred), max(self._highest, pred)

    def _check_true(self, true: Any) -> None:
        self._metric.check_true(true)
        if type(true) in (int, str) and len(self._good_labels) < _MAX_REMEMBERED:
            self._good_labels.add(true)

    def _read_any(self, item: Any) -> Halves:
        record, topics = (item.payload, [item.topic]) if type(item) is Record else (item, [])
        halves = [
            screen(fields.read([record], topics), self._metric, fields)
            for fields in (self._predictions, self._labels)
        ]
        made, known = halves
        # Having only one half is no fault, so of the two readings the telling one is reported.
        rejected = [r for half in halves for r in half.rejected if not r.empty]
        if not rejected and not (made or known):
            rejected = made.rejected[:1]
        if len(made.rejected) == len(known.rejected) == 1:
            rejected = rejected[:1]
        rest = made.weight or repeat(1.0), made.time or repeat(None), made.key or repeat(None)
        predictions = list(zip(made.id, made.pred, *rest, strict=False))
        return predictions, list(zip(known.id, known.true, strict=True)), rejected

    def _reader(self, fields: Fields, role: Role) -> Any:
        """The function from a record to its value in a role, or None if no field has the role."""
        read = self._values.reader(role)
        getters = [_getter(path) for own, path in fields.paths if own == role]

        if not getters:
            return None

        def one(item: Any, get: Callable[[Any], Any] = getters[0]) -> Any:
            return read(None if (value := get(item)) is ABSENT else value)

        def several(item: Any) -> Any:
            parts = tuple([one(item, get) for get in getters])
            return joined_id(parts) if role == "id" else parts

        return one if len(getters) == 1 else several


def _getter(path: Path) -> Callable[[Any], Any]:
    """The function from a record to a field's raw value, or `ABSENT`."""

    def anywhere(item: Any) -> Any:
        if type(item) is Record:
            return path.column([item.payload], [item.topic])[0]
        return ABSENT if path.in_topic else find(item, path.steps)

    def by_key(item: Any, key: str = path.text) -> Any:
        return item.get(key, ABSENT) if type(item) is dict else anywhere(item)

    return by_key if path.steps == [path.text] else anywhere
