"""The reader of samples with two models' predictions."""

from __future__ import annotations

from typing import Any

from streammetrics.lazy import np
from streammetrics.samples.columns import misshapen, rows
from streammetrics.samples.reader import Holdings, Reader, refusal
from streammetrics.samples.sample import Batch, Sample, output


class TwoColumns:
    """A column of pairs, kept as a column for each model."""

    def __init__(self, a: Any, b: Any) -> None:
        self.a, self.b = a, b
        self.pairs: list[Any] | None = None

    def __len__(self) -> int:
        return len(self.a)

    def __getitem__(self, i: int) -> Any:
        if self.pairs is None:
            a, b = rows(self.a), rows(self.b)
            self.pairs = [(a[row], b[row]) for row in range(len(a))]
        return self.pairs[i]


class PairReader(Reader):
    """`inner` reads the truth with each model's prediction, into the sample's two `outputs`."""

    def __init__(self, inner: Reader) -> None:
        self.inner, self.ignore = inner, inner.ignore

    def bind(self, state: Holdings, text: Any = None) -> Reader:
        return PairReader(self.inner.bind(state, text))

    def holds_text(self) -> bool | None:
        return self.inner.holds_text()

    def begin(self, batch: bool) -> None:
        self.inner.begin(batch)

    def admit(self, other: Any, state: Holdings) -> None:
        twin: PairReader = other
        self.inner.admit(twin.inner, state)

    def both(self, y_pred: Any) -> tuple[Any, ...]:
        sequence = isinstance(y_pred, (tuple, list)) or getattr(y_pred, "ndim", 0) > 0
        if not sequence or len(y_pred) != 2:
            advice = "pass both models' predictions, as (a, b)"
            raise refusal("y_pred", y_pred, "wrong_shape", "is not a pair", advice)
        return tuple(y_pred)

    def read(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        outputs = []
        for prediction in self.both(y_pred):
            each = output(0.0, 0.0, 0.0)
            each.w, each.t = sample.w, sample.t
            self.inner.read(each, y_true, prediction)
            outputs.append(each)
        sample.outputs = outputs

    def truth(self, sample: Sample, y_true: Any) -> None:
        self.inner.truth(sample, y_true)

    def prediction(self, sample: Sample, y_pred: Any) -> None:
        for prediction in self.both(y_pred):
            self.inner.prediction(sample, prediction)

    def columns(self, y_true: Any, y_pred: Any) -> tuple[Any, Any, tuple[int, ...]]:
        """A tuple is the two models' columns. Anything else has a pair for each sample."""
        if not hasattr(y_true, "__len__") and hasattr(y_true, "__next__"):
            y_true = list(y_true)  # it is read twice
        if hasattr(y_pred, "__array__"):
            table = np.asarray(y_pred)
            y_pred = tuple(table.swapaxes(0, 1)) if table.ndim > 1 else table.tolist()
        if not isinstance(y_pred, tuple) and hasattr(y_pred, "__iter__"):
            pairs = list(y_pred)
            y, _, shape = self.inner.columns(y_true, y_true)
            if len(pairs) == len(y):
                return rows(y), pairs, shape
        if not isinstance(y_pred, tuple) or len(y_pred) != 2:
            problem = "has neither a pair for each sample nor the form (a_column, b_column)"
            raise misshapen("y_pred", problem)
        y, a, shape = self.inner.columns(y_true, y_pred[0])
        _, b, _ = self.inner.columns(y_true, y_pred[1])
        return y, TwoColumns(a, b), shape

    def read_many(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        if not isinstance(y_pred, TwoColumns) or (type(y_true) is list and type(y_pred.a) is list):
            return None
        outputs = [self.inner.read_many(y_true, column, w) for column in (y_pred.a, y_pred.b)]
        if None in outputs:
            return None
        batch: Batch = Batch(len(y_true), 0.0, 0.0, w)
        batch.outputs = outputs  # type: ignore[assignment]
        return batch
