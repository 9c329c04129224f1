"""States of a sample's outputs: of the one at a position, or of each by its name."""

from __future__ import annotations

from math import inf
from typing import Any, Self

import cython

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, Label, Sample
from streammetrics.states.counts import Tally
from streammetrics.states.histogram import Histogram
from streammetrics.states.layouts import convert
from streammetrics.states.state import Count, State, StoredLabel

_ONE = tuple[Count, Any]
_EACH = tuple[Count, list[tuple[StoredLabel, Any]]]


class OutputState(State):
    """`inner` gets the output at `index`, of the samples that have one whose `p` is a number."""

    def __init__(self, index: int, inner: State) -> None:
        self.n, self.index, self.inner = 0, index, inner

    def clear(self) -> None:
        self.n = 0
        self.inner.clear()

    def empty(self) -> Self:
        return type(self)(self.index, self.inner.empty())

    def add(self, sample: Sample) -> None:
        self.n += 1
        if sample.outputs is not None and self.index < len(sample.outputs):
            chosen: Sample = sample.outputs[self.index]
            if chosen.p == chosen.p:
                chosen.w = sample.w
                self.inner.add(chosen)

    def add_many(self, batch: Batch) -> None:
        self.n += batch.size
        if batch.outputs is not None:
            chosen: Batch = batch.outputs[self.index]
            undefined = np.isnan(chosen.p)
            self.inner.add_many(
                chosen.part(np.flatnonzero(~undefined)) if undefined.any() else chosen
            )

    def merge(self, other: Any) -> None:
        twin: OutputState = other
        self.n += twin.n
        self.inner.merge(twin.inner)

    def scale(self, factor: float) -> None:
        self.inner.scale(factor)

    def children(self) -> list[State]:
        return [self.inner]

    def dump(self) -> Any:
        return self.n, self.inner.dump()

    def load(self, data: Any) -> None:
        self.n, inner = convert(data, _ONE)
        self.inner.load(inner)


def _weight(state: Any) -> float:
    """What a label of a multilabel task weighs. Targets, whose states are others, always stay."""
    if isinstance(state, Tally):
        return state.tp + state.fp + state.fn + state.tn
    return sum(state.totals()) if isinstance(state, Histogram) else inf


class Outputs(State):
    """A state like `template` for each output that any sample had."""

    def __init__(self, template: State) -> None:
        self.template = template
        self.clear()

    def clear(self) -> None:
        self.n = 0
        self.states: dict[Label, State] = {}

    def empty(self) -> Self:
        return type(self)(self.template)

    def of(self, name: Any) -> State:
        state = self.states.get(name)
        if state is None:
            state = self.states[name] = self.template.empty()
        return state

    def add(self, sample: Sample) -> None:
        each: Sample
        self.n += 1
        for each in sample.outputs or ():
            each.w = sample.w
            self.of(each.key).add(each)

    def add_many(self, batch: Batch) -> None:
        each: Batch
        self.n += batch.size
        for each in batch.outputs or ():
            self.of(each.name).add_many(each)

    def merge(self, other: Any) -> None:
        twin: Outputs = other
        self.n += twin.n
        for name, state in twin.states.items():
            self.of(name).merge(state)

    def scale(self, factor: float) -> None:
        for state in self.states.values():
            state.scale(factor)

    def children(self) -> list[State]:
        return list(self.states.values())

    def forget(self, weight: float) -> None:
        self.states = {name: s for name, s in self.states.items() if _weight(s) >= weight}
        State.forget(self, weight)

    def footprint(self) -> int:
        return max([cython.cast(State, s).footprint() for s in self.states.values()], default=1)

    def labels(self) -> set[Label]:
        return set(self.states).union(*[state.labels() for state in self.states.values()])

    def dump(self) -> Any:
        return self.n, [(name, state.dump()) for name, state in self.states.items()]

    def load(self, data: Any) -> None:
        self.n, rows = convert(data, _EACH)
        for name, stored in rows:
            self.states[name] = self.template.empty()
            self.states[name].load(stored)
