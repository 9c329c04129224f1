"""How a batch reaches a state: as whole columns where it can, else sample by sample."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.errors import InvalidSample
from streammetrics.samples.columns import column, extremes, is_numeric, is_single, rows
from streammetrics.samples.reader import Reader, missing
from streammetrics.samples.sample import Batch, Sample
from streammetrics.samples.stamps import Stamps
from streammetrics.states.state import State

# Below this size NumPy's calls cost more than they save.
SMALL = 300


class Columns:
    """The arguments of `update_many`, of one length. `w`, `t` and `key` may be single values."""

    def __init__(self, y_true: Any, y_pred: Any, w: Any, t: Any = None, key: Any = None) -> None:
        self.y_true: Any = column(y_true, "y_true")
        self.size = len(self.y_true)
        self.y_pred: Any = column(y_pred, "y_pred", self.size)
        w = 1.0 if w is None else w
        self.one_weight = is_single(w, "w")
        self.one_time, self.one_key = is_single(t, "t"), is_single(key, "key")
        self.w: Any = w if self.one_weight else column(w, "w", self.size)
        self.t: Any = t if self.one_time else column(t, "t", self.size)
        self.key: Any = key if self.one_key else column(key, "key", self.size)

    def feed(
        self, reader: Reader, stamps: Stamps | None, state: State, skip: bool
    ) -> list[InvalidSample]:
        """Add all samples or none; with `skip`, add the good ones and return the refusals."""
        try:
            batch = self.checked(reader, stamps) if self.size >= SMALL else None
            if batch is not None:
                state.add_many(batch)
                return []
            self.y_true, self.y_pred, self.w = rows(self.y_true), rows(self.y_pred), rows(self.w)
            self.t, self.key = rows(self.t), rows(self.key)
            reader.begin(not skip)
            if not skip:
                self.one_by_one(reader, stamps, None, False)
            return self.one_by_one(reader, stamps, state, skip)
        finally:
            reader.begin(False)

    def checked(self, reader: Reader, stamps: Stamps | None) -> Batch | None:
        """The batch, if all of it passes the checks on whole columns. These name no index."""
        if type(self.y_true) is list and type(self.y_pred) is list:
            return None
        reader.begin(True)
        try:
            w = reader.weight(self.w) if self.one_weight else self.w
            if not (self.one_weight or is_numeric(w)):
                return None
            for weight in extremes(w):
                reader.weight(weight)
            batch: Batch | None = reader.read_many(self.y_true, self.y_pred, w)
            if batch is not None and stamps is not None:
                stamps.read_many(batch, self.t, self.key)
        except (InvalidSample, TypeError):  # a label that cannot be hashed is a TypeError
            return None
        return batch

    def one_by_one(
        self, reader: Reader, stamps: Stamps | None, state: State | None, skip: cython.bint
    ) -> list[InvalidSample]:
        """Without a `state`, only check."""
        sample: Sample = Sample()
        refused = []
        for i in range(self.size):
            try:
                if stamps is not None:
                    t = self.t if self.one_time else self.t[i]
                    if t is None and not self.one_time and stamps.timed:
                        raise missing("t")
                    stamps.read(sample, t, self.key if self.one_key else self.key[i])
                sample.w = reader.weight(self.w if self.one_weight else self.w[i])
                reader.read(sample, self.y_true[i], self.y_pred[i])
            except InvalidSample as error:
                if not skip:
                    raise error.at(i) from None
                refused.append(error.at(i))
            else:
                if state is not None:
                    state.add(sample)
        return refused
