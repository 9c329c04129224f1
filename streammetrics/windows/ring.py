"""The last samples themselves."""

from __future__ import annotations

from math import inf
from typing import Annotated, Any, Self

import cython
import msgspec

from streammetrics.metrics.intervals.dependence import BLOCKS, MIN_SAMPLES
from streammetrics.samples.sample import Batch, Label, Sample
from streammetrics.states.state import State
from streammetrics.windows.nest import Nest
from streammetrics.windows.trackers import Tracker, tracker_for


class Ring(Nest):
    """An update only stores the sample; a tracker catches up when the window is read.

    Sample number `i` of the `n` so far is at `i % size`. `ordered` is for a template that is itself
    a window or groups, and `reached` is the time to which such a one was advanced.
    """

    def __init__(self, template: State, size: int) -> None:
        self.size, self.ordered = size, not template.plain()
        Nest.__init__(self, template)

    def clear(self) -> None:
        self.n = self.slot = self.followed = 0
        self.reached = -inf
        self.samples: list[Sample] = []
        self.tracker: Tracker | None = None

    def empty(self) -> Self:
        return type(self)(self.template, self.size)

    def add(self, sample: Sample) -> None:
        if self.n < self.size:
            self.samples.append(Sample())
        cython.cast(Sample, self.samples[self.slot]).assign(sample)
        self.n += 1
        self.slot = self.slot + 1 if self.slot + 1 < self.size else 0

    def add_many(self, batch: Batch) -> None:
        self.add_range(batch, max(batch.size - self.size, 0), batch.size)

    def in_order(self) -> list[Sample]:
        return self.samples[self.slot :] + self.samples[: self.slot]

    def blocks(self) -> list[State]:
        """The samples in consecutive blocks, oldest first; none if they are too few to tell."""
        size: cython.Py_ssize_t = len(self.samples)
        count: cython.Py_ssize_t = BLOCKS if size >= MIN_SAMPLES else 0
        blocks = [self.template.empty() for _ in range(count)]
        i: cython.Py_ssize_t
        for i in range(size if count else 0):
            sample: Sample = self.samples[(self.slot + i) % size]
            cython.cast(State, blocks[i * count // size]).add(sample)
        return blocks

    def current(self) -> State:
        if self.tracker is None:
            self.tracker = tracker_for(self.template, self.samples, self.size)
            self.followed = 0
        if self.followed != self.n:
            self.tracker.follow(max(self.n - self.size, 0), self.n)
            self.followed = self.n
            if self.ordered and self.reached > -inf:
                self.tracker.view.advance(self.reached, False)
        return self.tracker.view

    def count(self) -> int:
        return self.current().count() if self.ordered else len(self.samples)

    def held(self) -> bool:
        return bool(self.samples)

    def advance(self, t: cython.double, clock: cython.bint) -> None:
        if self.ordered:
            self.reached = self.reached if clock else max(self.reached, t)
            self.current().advance(t, clock)

    def merge(self, other: Any) -> None:
        """As if the other's samples came next, which suits copies and a time window's panes."""
        twin: Ring = other
        for sample in twin.in_order():
            self.add(sample)
        self.reached = max(self.reached, twin.reached)

    def scale(self, factor: float) -> None:
        for sample in self.samples:
            sample.w *= factor
        self.tracker = None

    def labels(self) -> set[Label]:
        return self.current().labels()

    def dump(self) -> Any:
        return self.reached, [sample.dump() for sample in self.in_order()]

    def load(self, data: Any) -> None:
        self.reached, rows = msgspec.convert(data, _STORED)
        sample: Sample = Sample()
        for row in rows:
            sample.restore(row)
            self.add(sample)
        if self.ordered:
            self.current()  # keys that do not fit the groups fail now, not at some later read


_STORED = tuple[Annotated[float, msgspec.Meta(le=1e12)], list[Any]]
