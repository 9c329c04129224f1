"""The samples of one stretch of time, in whichever form takes the least room."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import cython
import msgspec

from streammetrics.samples.sample import Batch, Label, Sample
from streammetrics.states.layouts import convert
from streammetrics.states.state import State

shared = lru_cache(maxsize=16)(tuple)
"""Panes with the same classes share one tuple of them, since each decodes its own copies."""


def width_of(sample: Sample) -> cython.Py_ssize_t:
    """How many scores a sample brings, which is what makes states grow."""
    width: cython.Py_ssize_t = 1 if sample.scores is None else len(sample.scores)
    if sample.outputs is not None:
        for output in sample.outputs:
            width += width_of(output)
    return width


def batch_width(batch: Batch) -> cython.Py_ssize_t:
    matrix = getattr(batch, "matrix", None)
    width: cython.Py_ssize_t = 1 if matrix is None else len(matrix.labels)
    for output in batch.outputs or ():
        width += batch_width(output)
    return width


def is_long(rows: cython.Py_ssize_t, width: cython.Py_ssize_t) -> cython.bint:
    """Whether so many samples are quicker to add as a batch than one by one."""
    return rows >= 100 or rows * width >= 400


@cython.no_gc
@cython.cclass
class Pane(State):
    """Stands for a state like `template`, and holds it live, or `packed` as bytes, or not yet.

    Until there is a live `state`, up to `few` new `samples` are kept as they are. A live state
    stays `packed` too while it is unchanged, since a monitor saves the same panes again and again.
    `size` is 0 and `known_labels` is `None` until they are asked for. `bins` and `too_late`
    describe the packed state, and `at_floor` says that it cannot shrink any more.
    """

    def __init__(self, template: State, few: cython.int) -> None:
        self.template, self.few = template, few
        self.state: State | None = None
        self.packed: bytes | None = None
        self.samples: tuple[Sample, ...] = ()
        self.n = self.bins = self.too_late = 0
        self.changed()

    def changed(self) -> None:
        self.size, self.at_floor = 0, False
        self.known_labels: tuple[Label, ...] | None = None

    def unpacked(self) -> State:
        state: State = self.template.empty()
        if self.packed is not None:
            state.load(msgspec.msgpack.decode(self.packed))
        return state

    def view(self) -> State:
        """The state, for reading. It is built for the occasion unless it is live."""
        if self.state is not None:
            return self.state
        state = self.unpacked()
        for sample in self.samples:
            state.add(sample)
        return state

    def open(self) -> State:
        """The live state, which the caller may change."""
        state = self.state = self.view()
        self.samples, self.packed = (), None
        self.changed()
        return state

    def add(self, sample: Sample) -> None:
        self.n += 1
        if self.state is not None and not self.size:
            self.state.add(sample)
        elif self.state is None and len(self.samples) < self.few:
            kept: Sample = Sample()
            kept.assign(sample)
            kept.key = None
            self.samples += (kept,)
            self.changed()
        else:
            self.open().add(sample)

    def add_many(self, batch: Batch) -> None:
        self.n += batch.size
        self.open().add_many(batch)

    def add_to(self, target: State) -> None:
        """Merge this pane into a state like the template."""
        if self.state is not None:
            target.merge(self.state)
        elif self.packed is not None:
            target.merge(self.unpacked())
        for sample in self.samples:
            target.add(sample)

    def merge(self, other: Any) -> None:
        twin: Pane = other
        if twin.state is None and twin.packed is None:
            twin.add_to(self)
        elif twin.state is None and not (self.state or self.packed or self.samples):
            self.changed()
            self.n, self.packed, self.samples = twin.n, twin.packed, twin.samples
            self.bins, self.too_late, self.known_labels = (
                twin.bins,
                twin.too_late,
                twin.known_labels,
            )
        else:
            self.n += twin.n
            twin.add_to(self.open())

    def scale(self, factor: float) -> None:
        self.open().scale(factor)

    def labels(self) -> set[Label]:
        if self.state is not None:
            return self.state.labels()
        if self.known_labels is None:
            self.known_labels, self.size = shared(frozenset(self.view().labels())), 0
        return set(self.known_labels)

    def late(self) -> int:
        return self.too_late if self.state is None else self.state.late()

    def nbytes(self) -> int:
        if not self.size:
            size: cython.Py_ssize_t = 200 if self.packed is None else 240 + len(self.packed)
            for sample in self.samples:
                size += 50 + 70 * width_of(sample)
            size += 0 if self.known_labels is None else 8 * len(self.known_labels)
            self.size = size if self.state is None else size + self.state.nbytes()
        return self.size

    def bin_count(self) -> int:
        if self.state is not None:
            return self.state.bin_count()
        return self.bins + sum([width_of(sample) for sample in self.samples])

    def shrink(self, bins: int) -> None:
        if self.at_floor or (self.state is None and self.packed is None and self.nbytes() < 2000):
            return
        live, state = self.state is not None, self.open()
        state.shrink(bins)
        at_floor = state.bin_count() > bins
        if not live:
            self.compact(None)
        self.nbytes()
        self.at_floor = at_floor

    def pack(self) -> None:
        if self.state is not None and self.packed is None:
            # The copy lacks the encoder's spare room.
            self.packed, self.size = bytes(memoryview(msgspec.msgpack.encode(self.state.dump()))), 0
            self.nbytes()

    def compact(self, cache: Any) -> None:
        """A few samples of one score each are smaller as they are."""
        if self.state is None and not (self.samples and self.nbytes() > 2000):
            return
        state = self.view() if self.state is not None else self.open()
        self.pack()
        self.bins, self.too_late = state.bin_count(), state.late()
        self.state, self.known_labels, self.size = None, shared(frozenset(state.labels())), 0

    def dump(self) -> Any:
        self.pack()
        return self.packed, tuple([sample.dump() for sample in self.samples])

    def load(self, data: Any) -> None:
        """Format 1 has the state's own data, and no samples."""
        if len(data) == 1:
            self.open().load(data[0])
            rows = []
        else:
            self.packed, rows = convert(data, _STORED)
        if self.packed is not None:
            self.state = self.unpacked()
            self.nbytes()
        self.n = 0 if self.state is None else self.state.count()
        sample: Sample = Sample()
        for row in rows:
            sample.restore(row)
            self.add(sample)
        if self.state is None and not self.samples:
            raise ValueError("a pane is empty")


_STORED = tuple[bytes | None, list[Any]]
