# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A state for each key."""

from __future__ import annotations

import heapq
import itertools
import time
from collections.abc import Callable
from math import inf
from typing import Any, Self

import cython

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, Label, Sample
from streammetrics.states.layouts import convert
from streammetrics.states.state import FADED_AWAY, OTHER, Count, State, StoredLabel
from streammetrics.windows.budget import MB, Budget

if not cython.compiled:
    from streammetrics.windows.pane import batch_width, is_long, width_of

__all__ = ["OTHER", "Groups"]

MAX_BYTES = 550 * MB
_SERIAL = itertools.count()  # settles ties in a heap, since keys of two types cannot be compared


class Groups(State):
    """Up to `limit` keys have a group each. Another takes an empty group's place, or is `OTHER`.

    If `nested`, the template has groups too, and gets all but the first part of each key.
    `expiries` is a heap of the earliest times at which the groups could be empty, kept once all
    places are taken. Inside a `Fading`, `fed` has the keys fed since the last `forget`, and `faded`
    how far each group has faded since it was fed.
    """

    def __init__(self, template: State, limit: int, nested: bool) -> None:
        self.template, self.limit, self.nested = template, limit, nested
        self.clear()

    def clear(self) -> None:
        self.groups: dict[Any, State] = {}
        self.credit, self.too_late, self.reached = 8192, 0, -inf
        self.budget: Budget | None = None
        self.expiries: Any = None
        self.fed: set[Any] | None = None
        self.faded: dict[Any, float] = {}

    def empty(self) -> Self:
        return type(self)(self.template, self.limit, self.nested)

    def of(self, key: Any, t: float) -> State:
        """The group that is to take a sample of this key at time `t`."""
        if self.fed is not None:
            self.fed.add(key)
        group = self.groups.get(key)
        return self.open(key, t) if group is None else group

    def open(self, key: Any, t: float) -> State:
        if key != OTHER and self.room() <= 0 and not self.evict(max(t, self.reached)):
            return self.of(OTHER, t)
        group = self.groups[key] = self.template.empty()
        if self.expiries is not None and key != OTHER:
            heapq.heappush(self.expiries, (-inf, next(_SERIAL), key))
        return group

    def room(self) -> int:
        return self.limit - len(self.groups) + (OTHER in self.groups)

    def evict(self, t: float) -> cython.bint:
        """Remove a group that is empty at time `t`, if there is one."""
        if self.expiries is None:
            self.expiries = [(-inf, next(_SERIAL), key) for key in self.groups if key != OTHER]
        while self.expiries[0][0] <= t:
            key = self.expiries[0][2]
            gone = self.faded.get(key, 1.0) < FADED_AWAY and key not in (self.fed or ())
            expiry = -inf if gone else self.groups[key].expiry()
            if expiry <= t:
                heapq.heappop(self.expiries)
                self.faded.pop(key, None)
                self.too_late += self.groups.pop(key).late()
                return True
            heapq.heapreplace(self.expiries, (expiry, next(_SERIAL), key))
        return False

    def spend(self, scores: cython.Py_ssize_t) -> None:
        self.credit -= scores
        if self.credit < 0:
            if self.budget is None:
                self.budget = Budget(MAX_BYTES)
            self.credit = self.budget.review(self.credit, self.children)

    def add(self, sample: Sample) -> None:
        key = sample.key
        if not self.nested:
            self.of(key, sample.t).add(sample)
        elif type(key) is tuple and len(key) >= 2:
            sample.key = key[1] if len(key) == 2 else key[1:]
            self.of(key[0], sample.t).add(sample)
            sample.key = key
        else:
            raise ValueError(f"nested groups need a key of several parts, not {key!r}")
        self.spend(width_of(sample))

    def add_many(self, batch: Batch) -> None:
        """A large batch goes in a group at a time, which then stays in the processor's cache."""
        names: Any = batch.names
        width = batch_width(batch)
        scattered = batch.size * width < max(32 * len(names), 500) or batch.size < len(names)
        if self.nested or scattered or self.may_evict(names):
            self.add_range(batch, 0, batch.size)
            return
        numbers: dict[State, int] = {}
        number_of: cython.Py_ssize_t[::1] = np.full(len(names), -1, np.intp)
        ends: cython.Py_ssize_t[::1] = np.zeros(len(names) + 1, np.intp)
        for i in range(batch.size):
            code: cython.Py_ssize_t = batch.codes[i]
            if number_of[code] < 0:
                number_of[code] = numbers.setdefault(self.of(names[code], -inf), len(numbers))
            number: cython.Py_ssize_t = number_of[code]
            ends[number + 1] += 1
        for i in range(len(numbers)):
            ends[i + 1] += ends[i]
        rows = np.empty(batch.size, np.intp)
        row_at: cython.Py_ssize_t[::1] = rows
        for i in range(batch.size):  # a counting sort, which moves each group's start to its end
            number = number_of[batch.codes[i]]
            row_at[ends[number]] = i
            ends[number] += 1
        ordered: Batch = batch.part(rows)
        group: State
        start: cython.Py_ssize_t = 0
        for group in numbers:
            number = numbers[group]
            stop: cython.Py_ssize_t = ends[number]
            if is_long(stop - start, width):
                group.add_many(ordered.span(start, stop))
            else:
                group.add_range(ordered, start, stop)
            self.spend((stop - start) * width)
            start = stop

    def may_evict(self, keys: list[Any]) -> bool:
        """Whether a group might give way to one of these keys. The samples' order then matters."""
        if self.template.plain() and not self.faded:
            return False
        return sum([key not in self.groups for key in keys]) > self.room()

    def merge(self, other: Any) -> None:
        twin: Groups = other
        self.too_late += twin.too_late
        for key, group in twin.groups.items():
            self.of(key, -inf).merge(group)
            self.spend(group.nbytes() // 32)

    def scale(self, factor: float) -> None:
        for key, group in self.groups.items():
            group.scale(factor)
            fresh = self.fed is None or key in self.fed
            self.faded[key] = 1.0 if fresh else self.faded.get(key, 1.0) * factor
        self.expiries = None

    def forget(self, weight: float) -> None:
        """A group that is no longer fed keeps its classes, since they all fade alike."""
        for key in self.groups if self.fed is None else self.fed & self.groups.keys():
            self.groups[key].forget(weight)
            self.faded.pop(key, None)
        self.fed = set()

    def children(self) -> list[State]:
        return list(self.groups.values())

    def labels(self) -> set[Label]:
        return {label for group in self.groups.values() for label in group.labels()}

    def live_labels(self, t: float) -> set[Label]:
        return {label for group in self.groups.values() for label in group.live_labels(t)}

    def expiry(self) -> float:
        return max([group.expiry() for group in self.groups.values()], default=-inf)

    def plain(self) -> bool:
        return False

    def count(self) -> int:
        return sum([group.count() for group in self.groups.values()])

    def held(self) -> bool:
        return any(group.held() for group in self.groups.values())

    def late(self) -> int:
        return self.too_late + sum([group.late() for group in self.groups.values()])

    def apply(self, formula: Callable[..., Any]) -> Any:
        return {key: group.apply(formula) for key, group in self.groups.items()}

    def pour(self, target: State) -> None:
        for group in self.groups.values():
            group.pour(target)

    def advance(self, t: cython.double, clock: cython.bint) -> None:
        self.reached = self.reached if clock else max(self.reached, t)
        for group in self.groups.values():
            cython.cast(State, group).advance(t, clock)

    def dump(self) -> Any:
        rows = []
        for key, group in self.groups.items():
            rows.append((key, group.dump()))
            if len(rows) % 32 == 0:
                time.sleep(0)  # compiled code lets other threads run only when it is told to
        return {"groups": rows, "late": self.too_late}

    def load(self, data: Any) -> None:
        if isinstance(data, dict):  # format 1 has only the rows
            data, self.too_late = data.get("groups"), convert(data.get("late"), Count)
        for key, stored in convert(data, _ROWS):
            group = self.groups[key] = self.template.empty()
            group.load(stored)
            self.spend(group.nbytes() // 32)


_ROWS = list[tuple[StoredLabel | tuple[StoredLabel, ...], Any]]
