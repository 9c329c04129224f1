"""A state for each key."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import cython
import msgspec

from streammetrics.samples.sample import Label, Sample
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
            return
        if type(key) is not tuple or len(key) < 2:
            raise ValueError(f"nested groups need a key of several parts, not {key!r}")
        sample.key = key[1] if len(key) == 2 else key[1:]
        self.of(key[0]).add(sample)
        sample.key = key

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
        return [(key, group.dump()) for key, group in self.groups.items()]

    def load(self, data: Any) -> None:
        for key, stored in msgspec.convert(data, _STORED):
            group = self.groups[key] = self.template.empty()
            group.load(stored)


_STORED = list[tuple[StoredLabel | tuple[StoredLabel, ...], Any]]
