"""The readers of samples that have several targets, or several labels at once."""

from __future__ import annotations

from collections.abc import Set
from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.samples.classes import ClassReader
from streammetrics.samples.columns import Matrix, check_length, is_numeric, misshapen, rows, table
from streammetrics.samples.reader import Holdings, Reader, refusal
from streammetrics.samples.sample import Batch, Sample, output


class OutputReader(Reader):
    """A truth and a prediction for each output, as rows or as mappings by name.

    `inner` reads each output's pair. `names` checks the outputs' names as it would classes.
    """

    def __init__(self, inner: Reader, names: ClassReader) -> None:
        self.inner, self.names = inner, names

    def bind(self, state: Holdings, text: Any = None) -> Reader:
        return OutputReader(self.inner.bind(state, text), self.names.bind(state))  # type: ignore[arg-type]

    def holds_text(self) -> bool | None:
        return self.inner.holds_text()

    def begin(self, batch: bool) -> None:
        self.inner.begin(batch)
        self.names.begin(batch)

    def admit(self, other: Any, state: Holdings) -> None:
        twin: OutputReader = other
        self.names.admit(twin.names, state)
        self.inner.admit(twin.inner, state)

    def by_name(self, row: Any, argument: str) -> dict[Any, Any]:
        given = self.by_class(row, argument) if type(row) is list else row
        name = f"{argument}'s label"
        return {self.names.of_class(key, name): value for key, value in given.items()}

    def each(self, value: Any, argument: str) -> dict[Any, Any]:
        row = self.row(value)
        if not row:
            raise refusal(argument, value, "wrong_shape", "does not have a value for each output")
        return self.by_name(row, argument)

    def read(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        self.names.start(sample)
        truths, predictions = self.each(y_true, "y_true"), self.each(y_pred, "y_pred")
        if truths.keys() != predictions.keys():
            raise refusal("y_pred", y_pred, "wrong_shape", "has other outputs than the truth")
        outputs = []
        for name, truth in truths.items():
            if self.inner.ignore is None or not self.inner.ignores(truth):
                each = output(0.0, 0.0, 0.0)
                each.w, each.t, each.key = sample.w, sample.t, name
                self.inner.read(each, truth, predictions[name])
                outputs.append(each)
        sample.outputs = outputs

    def truth(self, sample: Sample, y_true: Any) -> None:
        for value in self.each(y_true, "y_true").values():
            if self.inner.ignore is None or not self.inner.ignores(value):
                self.inner.truth(sample, value)

    def prediction(self, sample: Sample, y_pred: Any) -> None:
        for value in self.each(y_pred, "y_pred").values():
            self.inner.prediction(sample, value)

    def columns(self, y_true: Any, y_pred: Any) -> tuple[Any, Any, tuple[int, ...]]:
        y, p = _by_sample(y_true, "y_true"), _by_sample(y_pred, "y_pred")
        check_length(p, "y_pred", len(y))
        return y, p, (len(y),)

    def stacked(self, y_true: Any, y_pred: Any, w: Any) -> tuple[list[Any], Batch] | None:
        """The outputs' names, and one batch of all their samples, output after output."""
        if not (isinstance(y_true, Matrix) and isinstance(y_pred, Matrix)):
            return None
        names, others = self.column_classes(y_true), self.column_classes(y_pred)
        if names is None or others is None or list(names) != list(others):
            return None
        names = [self.names.of_class(name, "y_true") for name in names]
        if len(set(names)) < len(names) or y_pred.values.ndim > 2:
            return None
        y, p = y_true.values.T.reshape(-1), y_pred.values.T.reshape(-1)
        ignore = self.inner.ignore
        if ignore is not None and ignore in (y if is_numeric(y) else rows(y)):
            return None
        batch = self.inner.read_many(y, p, w if isinstance(w, float) else np.tile(w, len(names)))
        return None if batch is None else (names, batch)

    def read_many(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        found = self.stacked(y_true, y_pred, w)
        return None if found is None else _split(Batch(len(y_true), 0.0, 0.0, w), *found)


def _by_sample(values: Any, name: str) -> Any:
    shaped = table(values, name)
    if isinstance(shaped, list | Matrix):
        return shaped
    if shaped.ndim == 1 and is_numeric(shaped) and len(shaped):
        raise misshapen(
            name, "has one value for each sample, not a row; for one sample call update"
        )
    return shaped if shaped.ndim == 1 else Matrix(None, shaped)


def _split(batch: Batch, names: list[Any], stacked: Batch) -> Batch:
    batch.outputs = []
    for i, name in enumerate(names):
        each = stacked.span(i * batch.size, (i + 1) * batch.size)
        each.name = name
        batch.outputs.append(each)
    return batch


class MultilabelReader(OutputReader):
    """Two classes for each label. A label that is left out is negative, with the score `absent`.

    Beside rows and mappings it takes the labels that apply, as a set or as a list of texts. The
    sample's `guess` is whether all labels are right, and `p - y` the number that are wrong.
    """

    def __init__(self, inner: Reader, names: ClassReader, absent: float) -> None:
        OutputReader.__init__(self, inner, names)
        self.classes, self.absent = names.classes, absent

    def bind(self, state: Holdings, text: Any = None) -> Reader:
        return MultilabelReader(self.inner, self.names.bind(state, text), self.absent)  # type: ignore[arg-type]

    def holds_text(self) -> bool | None:
        return self.names.holds_text()

    def by_label(self, value: Any, argument: str) -> dict[Any, Any]:
        """The labels that are only named get the value `_NAMED`."""
        row = dict.fromkeys(value, _NAMED) if isinstance(value, Set) else self.row(value)
        if row is None and getattr(value, "ndim", 0) == 1:  # an array of one value
            row = value.tolist()
        if row is None:
            advice = "pass a set of labels, a row with a value for each label, or a mapping"
            raise refusal(argument, value, "wrong_shape", "is not a collection of labels", advice)
        if type(row) is list and (not row or isinstance(row[0], str)):
            row = dict.fromkeys([self.label(label, argument) for label in row], _NAMED)
        found = self.by_name(row, argument)
        if self.classes is not None and type(row) is not list:
            for label in found:
                if label not in self.classes:
                    raise self.no_column(f"{argument}'s label", label, 0)
        return found

    def read(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        self.names.start(sample)
        truths, predictions = self.by_label(y_true, "y_true"), self.by_label(y_pred, "y_pred")
        if _is_positional(self.row(y_pred)):
            if _is_positional(self.row(y_true)) and len(truths) != len(predictions):
                advice = "a list of numbers has a value for each label; name labels with a set"
                problem = "differs in length from the truth"
                raise refusal("y_pred", y_pred, "wrong_shape", problem, advice)
            for label in truths.keys() - predictions.keys():
                raise self.no_column("y_true's label", label, len(predictions))
        outputs = []
        wrong = 0.0
        for label in self.classes or truths | predictions:
            each = output(0.0, self.absent, 0.0)
            each.key = label
            if label in truths:
                self.inner.truth(each, True if truths[label] is _NAMED else truths[label])
            if predictions.get(label) is _NAMED:
                each.p = each.guess = 1.0
            elif label in predictions:
                self.inner.prediction(each, predictions[label])
            wrong += each.y != each.guess
            outputs.append(each)
        sample.y, sample.p, sample.guess, sample.outputs = 1.0, 1 + wrong, wrong == 0, outputs

    def truth(self, sample: Sample, y_true: Any) -> None:
        for value in self.by_label(y_true, "y_true").values():
            if value is not _NAMED:
                self.inner.truth(sample, value)

    def prediction(self, sample: Sample, y_pred: Any) -> None:
        for value in self.by_label(y_pred, "y_pred").values():
            if value is not _NAMED:
                self.inner.prediction(sample, value)

    def read_many(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        found = self.stacked(y_true, y_pred, w)
        if found is None or (self.classes is not None and set(found[0]) != set(self.classes)):
            return None
        size: cython.Py_ssize_t = len(y_true)
        misses = np.asarray(found[1].y) != np.asarray(found[1].guess)
        wrong = misses.reshape(-1, size).sum(axis=0)
        return _split(Batch(size, 1.0, 1 + wrong, w, wrong == 0), *found)


_NAMED = object()


def _is_positional(row: Any) -> bool:
    return type(row) is list and len(row) > 0 and not isinstance(row[0], str)
