"""A state for each key."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, Self

import cython
import msgspec

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, Label, Sample
from streammetrics.states.state import State, StoredLabel

OTHER = "(other)"


class Groups(State):
    """The first `limit` keys get a group each, and all later ones share `OTHER`.

    If `nested`, the template has groups too, and gets all but the first part of each key.
    """

    def __init__(self, template: State, limit: int, nested: bool) -> None:
        self.template, self.limit, self.nested = template, limit, nested
        self.clear()

    def clear(self) -> None:
        self.groups: dict[Any, State] = {}

    def empty(self) -> Self:
        return type(self)(self.template, self.limit, self.nested)

    def of(self, key: Any) -> State:
        group = self.groups.get(key)
        if group is None:
            if len(self.groups) - (OTHER in self.groups) >= self.limit:
                key = OTHER
                group = self.groups.get(key)
            if group is None:
                group = self.groups[key] = self.template.empty()
        return group

    def add(self, sample: Sample) -> None:
        key = sample.key
        if not self.nested:
            self.of(key).add(sample)
        elif type(key) is tuple and len(key) >= 2:
            sample.key = key[1] if len(key) == 2 else key[1:]
            self.of(key[0]).add(sample)
            sample.key = key
        else:
            raise ValueError(f"nested groups need a key of several parts, not {key!r}")

    def add_many(self, batch: Batch) -> None:
        """A large batch goes in a group at a time, which then stays in the processor's cache."""
        if self.nested or batch.size < 5000:
            self.add_range(batch, 0, batch.size)
            return
        keys: Any = batch.keys
        numbers: dict[State, int] = {}
        of_key = {k: numbers.setdefault(self.of(k), len(numbers)) for k in dict.fromkeys(keys)}
        codes = np.fromiter(map(of_key.get, keys), np.min_scalar_type(len(numbers)), batch.size)
        ordered: Batch = batch.part(codes.argsort(kind="stable"))
        group: State
        start = 0
        for group, stop in zip(numbers, np.bincount(codes).cumsum().tolist(), strict=True):
            if stop - start < 1000:
                group.add_range(ordered, start, stop)
            else:
                group.add_many(ordered.part(slice(start, stop)))
            start = stop

    def merge(self, other: Any) -> None:
        for key, group in other.groups.items():
            self.of(key).merge(group)

    def scale(self, factor: float) -> None:
        for group in self.groups.values():
            group.scale(factor)

    def labels(self) -> set[Label]:
        return {label for group in self.groups.values() for label in group.labels()}

    def plain(self) -> bool:
        return False

    def count(self) -> int:
        return sum([group.count() for group in self.groups.values()])

    def held(self) -> bool:
        return any(group.held() for group in self.groups.values())

    def late(self) -> int:
        return sum([group.late() for group in self.groups.values()])

    def apply(self, formula: Callable[..., Any]) -> Any:
        return {key: group.apply(formula) for key, group in self.groups.items()}

    def pour(self, target: State) -> None:
        for group in self.groups.values():
            group.pour(target)

    def advance(self, t: cython.double, clock: cython.bint) -> None:
        for group in self.groups.values():
            cython.cast(State, group).advance(t, clock)

    def dump(self) -> Any:
        rows = []
        for key, group in self.groups.items():
            rows.append((key, group.dump()))
            if len(rows) % 32 == 0:
                time.sleep(0)  # compiled code lets other threads run only when it is told to
        return rows

    def load(self, data: Any) -> None:
        for key, stored in msgspec.convert(data, _STORED):
            group = self.groups[key] = self.template.empty()
            group.load(stored)


_STORED = list[tuple[StoredLabel | tuple[StoredLabel, ...], Any]]
