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
from streammetrics.states.state import Bundle, State
from streammetrics.states.trie import Trie


def tracker_for(template: State, samples: list[Sample], size: int) -> Tracker:
    kinds = {Histogram: Leaves, Bundle: Together}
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

    A cell is 2 × leaf + class, and `sums` has its front and back sum side by side. For each sample
    of the front, `cells` has its cell, `before` what that cell weighs without it and all older
    samples, and `squares` the same for squared weights.
    After `many` changes it is quicker to sum up the whole trie once than each one's path.
    """

    def prepare(self) -> None:
        self.view = self.trie = Trie()
        self.cells = array("q")
        self.before = self.squares = array("d")
        self.flip()

    def follow(self, start: cython.longlong, stop: cython.longlong) -> None:
        self.many = start > self.boundary or 16 * (stop - self.stop) > self.trie.used
        Tracker.follow(self, start, stop)

    def flip(self) -> None:
        count: cython.longlong = self.boundary - self.start
        if count > len(self.cells):
            self.cells = array("q", bytes(8 * count))
            self.before, self.squares = array("d", bytes(8 * count)), array("d", bytes(8 * count))
        self.trie.clear()
        self.sums = array("d", bytes(64 * count + 64))
        self.front_squares, self.back_squares = [0.0, 0.0], [0.0, 0.0]
        for age in range(count):
            sample = self.at(self.boundary - 1 - age)
            cell = self.cells[age] = self.cell_of(sample)
            self.before[age], self.squares[age] = self.sums[2 * cell], self.front_squares[cell & 1]
            self.sums[2 * cell] += sample.w
            self.front_squares[cell & 1] += sample.w * sample.w
            self.publish(cell)

    def cell_of(self, sample: Sample) -> cython.Py_ssize_t:
        cell: cython.longlong = 2 * self.trie.leaf(sample.p)
        if 2 * cell + 4 > len(self.sums):
            self.sums = _doubled(self.sums)
        return cell + (1 if sample.y else 0)

    def publish(self, cell: cython.longlong) -> None:
        first = 4 * (cell >> 1)
        negative = self.sums[first] + self.sums[first + 1]
        positive = self.sums[first + 2] + self.sums[first + 3]
        self.trie.set_weights(cell >> 1, positive, negative, not self.many)

    def push(self, sample: Sample) -> None:
        cell = self.cell_of(sample)
        self.sums[2 * cell + 1] += sample.w
        self.back_squares[cell & 1] += sample.w * sample.w
        self.publish(cell)

    def present(self, start: cython.longlong) -> None:
        trie = self.trie
        for position in range(self.start, start):
            age = self.boundary - 1 - position
            cell = self.cells[age]
            self.sums[2 * cell], self.front_squares[cell & 1] = self.before[age], self.squares[age]
            self.publish(cell)
        if self.many:
            trie.sum_subtree(1)
        trie.publish()
        trie.n = self.stop - start
        trie.negative_squares = self.front_squares[0] + self.back_squares[0]
        trie.positive_squares = self.front_squares[1] + self.back_squares[1]


def _doubled(values: Any) -> Any:
    return array("d", bytes(values) + bytes(8 * len(values)))


class Together(Tracker):
    """For a bundle: the best tracker for each part."""

    def prepare(self) -> None:
        parts = cython.cast(Bundle, self.view).parts
        self.trackers = [tracker_for(part, self.samples, self.size) for part in parts]
        self.view = Bundle(*[cython.cast(Tracker, tracker).view for tracker in self.trackers])

    def follow(self, start: cython.longlong, stop: cython.longlong) -> None:
        for tracker in self.trackers:
            cython.cast(Tracker, tracker).follow(start, stop)
