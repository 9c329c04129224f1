"""The arguments of a batch, read as whole columns where they can be, else sample by sample."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.errors import InvalidSample
from streammetrics.lazy import np
from streammetrics.samples.columns import (
    Coded,
    Matrix,
    column,
    extremes,
    is_numeric,
    is_single,
    rows,
)
from streammetrics.samples.reader import Reader, missing
from streammetrics.samples.sample import Batch, Sample
from streammetrics.samples.stamps import Stamps

# Below this size NumPy's calls cost more than they save.
SMALL = 300


def _picked(values: Any, positions: Any) -> Any:
    if isinstance(values, np.ndarray | Matrix | Coded):
        return values[positions]
    return [values[i] for i in positions.tolist()]


class Columns:
    """The arguments of `update_many`. `w`, `t` and `key` may be single values."""

    def __init__(self, y_true: Any, y_pred: Any, w: Any, t: Any = None, key: Any = None) -> None:
        self.y_true: Any = y_true
        self.y_pred: Any = y_pred
        self.w: Any = 1.0 if w is None else w
        self.t: Any = t
        self.key: Any = key
        self.one_weight = is_single(w, "w")
        self.one_time, self.one_key = is_single(t, "t"), is_single(key, "key")

    def align(self, reader: Reader) -> None:
        """Give every column one item for each sample."""
        self.y_true, self.y_pred, shape = reader.columns(self.y_true, self.y_pred)
        self.size = len(self.y_true)
        self.w = self.w if self.one_weight else column(self.w, "w", shape)
        self.t = self.t if self.one_time else column(self.t, "t", shape)
        self.key = self.key if self.one_key else column(self.key, "key", shape)

    def unpack(self) -> None:
        """Turn arrays into lists, for reading one sample at a time."""
        self.y_true, self.y_pred, self.w = rows(self.y_true), rows(self.y_pred), rows(self.w)
        self.t, self.key = rows(self.t), rows(self.key)

    def checked(self, reader: Reader, stamps: Stamps | None) -> Batch | None:
        """The batch, if all of it passes the checks on whole columns. These name no index."""
        cells = self.y_pred.values.size if isinstance(self.y_pred, Matrix) else self.size
        if cells < SMALL or (type(self.y_true) is list and type(self.y_pred) is list):
            return None
        reader.begin(True)
        try:
            kept = self if reader.ignore is None else self.without(reader.ignore)
            if kept is None:
                return None
            w = reader.weight(kept.w) if self.one_weight else kept.w
            if not (self.one_weight or is_numeric(w)):
                return None
            for weight in extremes(w):
                reader.weight(weight)
            batch: Batch | None = reader.read_many(kept.y_true, kept.y_pred, w)
            if batch is not None and stamps is not None:
                stamps.read_many(batch, kept.t, kept.key)
        except (InvalidSample, TypeError):  # a label that cannot be hashed is a TypeError
            return None
        return batch

    def without(self, ignore: Any) -> Columns | None:
        """The samples whose truth is not `ignore`; `None` if they must be picked one by one."""
        truths = self.y_true
        # NumPy would round a large integer to the precision of a column of floats.
        if not is_numeric(truths) or type(ignore) is str or abs(ignore) > 1024:
            return None if ignore in rows(truths) else self
        positions = np.flatnonzero(truths != ignore)
        if len(positions) == self.size:
            return self
        if not len(positions):
            return None
        return Columns(
            truths[positions],
            _picked(self.y_pred, positions),
            self.w if self.one_weight else _picked(self.w, positions),
            self.t if self.one_time else _picked(self.t, positions),
            self.key if self.one_key else _picked(self.key, positions),
        )

    def read(
        self, i: cython.Py_ssize_t, reader: Reader, stamps: Stamps | None, sample: Sample
    ) -> cython.bint:
        """Fill `sample` from the unpacked columns. Returns false if it is one to ignore."""
        if reader.ignore is not None and reader.ignores(self.y_true[i]):
            return False
        if stamps is not None:
            t = self.t if self.one_time else self.t[i]
            if t is None and not self.one_time and stamps.timed:
                raise missing("t")
            stamps.read(sample, t, self.key if self.one_key else self.key[i])
        sample.w = reader.weight(self.w if self.one_weight else self.w[i])
        reader.read(sample, self.y_true[i], self.y_pred[i])
        return True
