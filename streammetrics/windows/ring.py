"""The last samples themselves."""

from __future__ import annotations

from math import inf
from typing import Annotated, Any, Self

import cython
import msgspec

from streammetrics.metrics.intervals.dependence import BLOCKS, MIN_SAMPLES
from streammetrics.samples.sample import Batch, Label, Sample, output
from streammetrics.states.paired import TwoModels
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
            kind = TwoTrackers if isinstance(self.template, TwoModels) else tracker_for
            self.tracker = kind(self.template, self.samples, self.size)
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


class TwoTrackers(Tracker):
    """For two models: the best tracker for each, over its own side of the samples."""

    def prepare(self) -> None:
        pair: Any = self.view
        self.sides: list[list[Any]] = [[], []]
        self.trackers = [tracker_for(pair.a, side, self.size) for side in self.sides]

    def follow(self, start: cython.longlong, stop: cython.longlong) -> None:
        side: list[Any]
        for i in range(2):
            side = self.sides[i]
            side.extend([None] * (len(self.samples) - len(side)))
            for position in range(max(self.stop, start), stop):
                sample: Sample = self.samples[position % self.size]
                own: Sample = output(0.0, 0.0, 0.0)  # copies of a window share the outputs
                own.assign(sample.outputs[i])  # type: ignore[index]
                own.w = sample.w
                side[position % self.size] = own
            cython.cast(Tracker, self.trackers[i]).follow(start, stop)
        self.start, self.stop = start, stop
        pair: Any = self.view
        pair.a = cython.cast(Tracker, self.trackers[0]).view
        pair.b = cython.cast(Tracker, self.trackers[1]).view
        pair.show(stop - start, self.pairs)

    def pairs(self) -> list[tuple[Sample, Sample]]:
        slots = [position % self.size for position in range(self.start, self.stop)]
        return [(self.sides[0][slot], self.sides[1][slot]) for slot in slots]


_STORED = tuple[Annotated[float, msgspec.Meta(le=1e12)], list[Any]]
