# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Keeping the state of the last samples current as old ones leave, without ever subtracting.

All use the two-stack queue. At a *flip*, the window's samples become the *front*, and sums are
taken from its newest sample back to its oldest. As samples leave, the sum of those that remain is
looked up. New samples go to the *back*. Once the front is used up there is another flip, so each
sample is added twice in all, whatever the window's size.
"""

from __future__ import annotations

from array import array
from typing import Any

import cython

from streammetrics.samples.sample import Sample
from streammetrics.states.histogram import Histogram
from streammetrics.states.sketch import ErrorSketch
from streammetrics.states.state import Bundle, State
from streammetrics.states.trie import Trie


def tracker_for(template: State, samples: list[Sample], size: int) -> Tracker:
    kinds = {Histogram: Leaves, ErrorSketch: Buckets, Bundle: Together}
    kind = kinds.get(type(template), Checkpoints) if template.plain() else Replay
    return kind(template, samples, size)


class Tracker:
    """`view` holds the samples numbered `start` to `stop`; the front ends at `boundary`."""

    def __init__(self, template: State, samples: list[Sample], size: int) -> None:
        self.view = template.empty()
        self.samples, self.size = samples, size
        self.start = self.boundary = self.stop = 0
        self.prepare()

    def prepare(self) -> None:
        pass

    def at(self, position: cython.longlong) -> Sample:
        sample: Sample = self.samples[position % self.size]
        return sample

    def follow(self, start: cython.longlong, stop: cython.longlong) -> None:
        if start > self.boundary:
            self.start, self.boundary, self.stop = start, stop, stop
            self.flip()
        for position in range(self.stop, stop):
            self.push(self.at(position))
        self.stop = stop
        self.present(start)
        self.start = start

    def flip(self) -> None:
        raise NotImplementedError

    def push(self, sample: Sample) -> None:
        raise NotImplementedError

    def present(self, start: cython.longlong) -> None:
        """Let the samples before `start` go, and bring `view` up to date."""
        raise NotImplementedError


class Replay(Tracker):
    """For windows and groups, which depend on order: start afresh whenever a sample has left."""

    def follow(self, start: cython.longlong, stop: cython.longlong) -> None:
        if start > self.start:
            self.view.clear()
            self.start = self.stop = start
        for position in range(self.stop, stop):
            self.view.add(self.at(position))
        self.stop = stop


class Checkpoints(Tracker):
    """For states that merge. The front's sum is kept every few samples; the rest are replayed.

    The first `kept` of `suffixes` hold the front's samples from their `positions` on. Larger
    states are kept more rarely, so memory stays in step with the window's size.
    """

    def prepare(self) -> None:
        self.back = self.view.empty()
        self.suffixes: list[State] = []
        self.positions: list[int] = []
        self.kept = 0

    def flip(self) -> None:
        self.back.clear()
        self.view.clear()
        self.kept = 0
        self.positions.clear()
        due: cython.longlong = self.boundary - 8
        for position in range(self.boundary - 1, self.start - 1, -1):
            self.view.add(self.at(position))
            if position == due:
                if self.kept == len(self.suffixes):
                    self.suffixes.append(self.view.empty())
                suffix: State = self.suffixes[self.kept]
                suffix.clear()
                suffix.merge(self.view)
                self.positions.append(position)
                self.kept += 1
                due -= max(8, self.view.footprint())

    def push(self, sample: Sample) -> None:
        self.back.add(sample)
        if self.boundary == 0:
            self.view.add(sample)

    def present(self, start: cython.longlong) -> None:
        if self.boundary == 0:  # no sample has left yet
            return
        while self.kept and self.positions[self.kept - 1] < start:
            self.kept -= 1
        self.view.clear()
        replay_to: cython.longlong = self.boundary
        if self.kept:
            self.view.merge(self.suffixes[self.kept - 1])
            replay_to = self.positions[self.kept - 1]
        for position in range(start, replay_to):
            self.view.add(self.at(position))
        self.view.merge(self.back)


class Leaves(Tracker):
    """For a histogram: an exact trie, with a front and a back sum for each class of each leaf.

    A cell is 2 × leaf + class, and `sums` has its front and back sum side by side. Cell 0 stands
    for the samples without weight. For each sample, `cells` and `weights` have its own. For each of
    the front, `before` has what its cell weighs without it and all older samples, and `squares` the
    same for its class's squared weights.
    """

    def prepare(self) -> None:
        self.view = self.trie = Trie()
        self.cells = array("q")
        self.weights = self.before = self.squares = array("d")
        self.sums = array("d", bytes(64))
        self.front_squares, self.back_squares = [0.0, 0.0], [0.0, 0.0]

    def follow(self, start: cython.longlong, stop: cython.longlong) -> None:
        trie = self.trie
        if start > self.stop:  # every sample has left
            trie.clear()
            self.sums = array("d", bytes(8 * len(self.sums)))
            self.front_squares, self.back_squares = [0.0, 0.0], [0.0, 0.0]
            self.start = self.boundary = self.stop = start
        if min(stop, self.size) > len(self.cells):
            self.make_room(min(2 * stop, self.size))
        # After many changes it is quicker to sum up the whole trie once than each one's path.
        trie.deferred = 16 * (stop - self.stop) > stop - start
        while self.start < start:
            if self.start == self.boundary:
                self.flip()
            self.leave(self.start % self.size)
            self.start += 1
        while self.stop < stop:
            self.push(self.at(self.stop))
            self.stop += 1
        trie.publish()
        trie.n = stop - start
        trie.negative_squares = self.front_squares[0] + self.back_squares[0]
        trie.positive_squares = self.front_squares[1] + self.back_squares[1]

    def make_room(self, room: cython.Py_ssize_t) -> None:
        self.cells, self.weights = _grown("q", self.cells, room), _grown("d", self.weights, room)
        self.before, self.squares = _grown("d", self.before, room), _grown("d", self.squares, room)

    def flip(self) -> None:
        """Each leaf's total stays the same, so the trie is left as it is."""
        self.boundary = self.stop
        self.front_squares, self.back_squares = [0.0, 0.0], [0.0, 0.0]
        for position in range(self.stop - 1, self.start - 1, -1):
            i = position % self.size
            cell, w = self.cells[i], self.weights[i]
            self.before[i], self.squares[i] = self.sums[2 * cell], self.front_squares[cell & 1]
            self.sums[2 * cell] += w
            self.sums[2 * cell + 1] = 0.0
            self.front_squares[cell & 1] += w * w

    def push(self, sample: Sample) -> None:
        cell: cython.longlong = 0
        if sample.w > 0:
            cell = 2 * self.trie.leaf(sample.p) + (1 if sample.y else 0)
            if 2 * cell + 4 > len(self.sums):
                self.sums = _grown("d", self.sums, 3 * cell + 4)
            self.sums[2 * cell + 1] += sample.w
            self.back_squares[cell & 1] += sample.w * sample.w
            self.publish(cell)
        i = self.stop % self.size
        self.cells[i], self.weights[i] = cell, sample.w

    def leave(self, i: cython.Py_ssize_t) -> None:
        cell = self.cells[i]
        if cell:
            self.sums[2 * cell], self.front_squares[cell & 1] = self.before[i], self.squares[i]
            self.publish(cell)

    def publish(self, cell: cython.longlong) -> None:
        first = 4 * (cell >> 1)
        negative = self.sums[first] + self.sums[first + 1]
        self.trie.set_weights(cell >> 1, self.sums[first + 2] + self.sums[first + 3], negative)


def _grown(kind: str, values: Any, size: int) -> Any:
    return array(kind, bytes(values).ljust(8 * size, b"\0"))


class Buckets(Tracker):
    """For a sketch of errors, in which a sample that comes or leaves changes only its own bucket.

    For each sample of the front, `buckets` has its bucket, and `rest` has six numbers about the
    newer samples of the front: their weight in that bucket, and then the sketch's five totals.
    """

    def prepare(self) -> None:
        self.sketch, self.back = ErrorSketch(), ErrorSketch()
        self.view = self.sketch
        self.buckets, self.rest = array("i"), array("d")
        self.peak = 0.0

    def flip(self) -> None:
        sketch = self.sketch
        sketch.clear()
        self.back.clear()
        if not len(self.buckets):
            self.buckets, self.rest = array("i", [0]) * self.size, array("d", [0]) * (6 * self.size)
        for position in range(self.boundary - 1, self.start - 1, -1):
            sample, i = self.at(position), position % self.size
            self.buckets[i] = sketch.bucket_for(sample)
            self.rest[6 * i] = sketch.weight_in(self.buckets[i])
            self.rest[6 * i + 1], self.rest[6 * i + 2] = sketch.weight, sketch.squares
            self.rest[6 * i + 3], self.rest[6 * i + 4] = sketch.zero, sketch.smallest
            self.rest[6 * i + 5] = sketch.largest
            sketch.add(sample)

    def push(self, sample: Sample) -> None:
        self.back.add(sample)
        self.sketch.add(sample)

    def present(self, start: cython.longlong) -> None:
        sketch, back = self.sketch, self.back
        self.peak = max(self.peak, sketch.weight)
        for position in range(self.start, start):
            i = position % self.size
            bucket = self.buckets[i]
            if bucket:
                sketch.lower(bucket, self.rest[6 * i] + back.weight_in(bucket))
            sketch.n -= 1
            sketch.weight = self.rest[6 * i + 1] + back.weight
            sketch.squares = self.rest[6 * i + 2] + back.squares
            sketch.zero = self.rest[6 * i + 3] + back.zero
            sketch.smallest = min(self.rest[6 * i + 4], back.smallest)
            sketch.largest = max(self.rest[6 * i + 5], back.largest)
            # The cursors do subtract, so they are dropped before their rounding errors can matter.
            if position % 256 == 0 or 2 * sketch.weight < self.peak:
                sketch.cursors, self.peak = 0, sketch.weight


class Together(Tracker):
    """For a bundle: the best tracker for each part."""

    def prepare(self) -> None:
        parts = cython.cast(Bundle, self.view).parts
        self.trackers = [tracker_for(part, self.samples, self.size) for part in parts]
        self.view = Bundle(*[cython.cast(Tracker, tracker).view for tracker in self.trackers])

    def follow(self, start: cython.longlong, stop: cython.longlong) -> None:
        for tracker in self.trackers:
            cython.cast(Tracker, tracker).follow(start, stop)
