"""A state for each stretch of time."""

from __future__ import annotations

from math import inf
from typing import Annotated, Any, Self

import cython
import msgspec

from streammetrics.samples.sample import Batch, Label, Sample
from streammetrics.states.state import Count, State
from streammetrics.windows.calendar import Periods
from streammetrics.windows.nest import Nest

if not cython.compiled:
    from math import floor

NEVER = cython.declare(cython.longlong, -(2**62))


class Panes(Nest):
    """Pane `i` covers period `i` of `periods`, and `span` panes are kept behind the newest.

    Formulas see the `total` of all panes if `sliding`, or else the newest alone. The total is
    merged afresh after a pane has left, so nothing is ever subtracted. `nested` says that the
    template is timed too. `recent` is the pane last fed, which saves looking it up.
    `packed` has the stored form of the panes that have not changed since the last `dump`.
    """

    def __init__(
        self, template: State, periods: Periods, span: int, sliding: bool, nested: bool
    ) -> None:
        self.periods, self.span, self.sliding, self.nested = periods, span, sliding, nested
        self.width, self.origin = periods.length if periods.uniform else 0.0, periods.origin
        Nest.__init__(self, template)

    def clear(self) -> None:
        self.panes: dict[int, State] = {}
        self.packed: dict[int, msgspec.Raw] = {}
        self.end = -inf
        self.newest = self.recent_number = NEVER
        self.too_late = 0
        self.clocked = False
        self.total: State | None = None
        self.recent: State = self.template

    def empty(self) -> Self:
        return type(self)(self.template, self.periods, self.span, self.sliding, self.nested)

    def number(self, t: float) -> cython.longlong:
        if self.width:
            return cython.cast(cython.longlong, floor((t - self.origin) / self.width))
        return self.periods.number(t)

    def reach(self, t: float) -> None:
        if not t > self.end:
            return
        self.end = t
        newest = self.number(t)
        if newest == self.newest:
            return
        leaving: Any = range(self.newest - self.span, newest - self.span)
        if newest - self.newest > len(self.panes):
            leaving = [number for number in self.panes if number < newest - self.span]
        self.newest, self.recent_number, self.recent = newest, NEVER, self.template
        for number in leaving:
            if self.panes.pop(number, None) is not None:
                self.total = None
                self.packed.pop(number, None)

    def pane(self, number: cython.longlong) -> State:
        if number != self.recent_number:
            found = self.panes.get(number)
            if found is None:
                found = self.panes[number] = self.template.empty()
            self.recent, self.recent_number = found, number
            self.packed.pop(number, None)
        return self.recent

    def add(self, sample: Sample) -> None:
        self.clocked = self.clocked or sample.clocked
        self.reach(sample.t)
        number = self.number(sample.t)
        if number < self.newest - self.span:
            self.too_late += 1
        else:
            self.pane(number).add(sample)
            if self.total is not None:
                self.total.add(sample)

    def add_many(self, batch: Batch) -> None:
        """Each run of samples in one pane goes in whole, if it is long enough to gain by that."""
        start: cython.Py_ssize_t = 0
        while start < batch.size:
            number, latest, stop = self.number(batch.t[start]), batch.t[start], start + 1
            while stop < batch.size and self.number(batch.t[stop]) == number:
                latest, stop = max(latest, batch.t[stop]), stop + 1
            if stop - start < 2000 or number < self.newest - self.span:
                self.add_range(batch, start, stop)
            else:
                self.clocked = self.clocked or batch.clocked
                self.reach(latest)
                self.pane(number).add_many(batch.part(slice(start, stop)))
                self.total = None
            start = stop

    def blocks(self) -> list[State]:
        """The state of each pane that has samples, oldest first. Do not change them."""
        return [self.panes[number] for number in sorted(self.panes)] if self.sliding else []

    def current(self) -> State:
        if not self.sliding:
            newest: State | None = self.panes.get(self.newest)
            return self.template.empty() if newest is None else newest
        if self.total is None:
            total: State = self.template.empty()
            for number in sorted(self.panes):
                total.merge(self.panes[number])
            self.total = total
        return self.total

    def advance(self, t: cython.double, clock: cython.bint) -> None:
        if self.clocked or not clock:
            self.reach(t)
        if self.nested:
            self.current().advance(t, clock)

    def count(self) -> int:
        if self.sliding and self.total is None and self.template.plain():  # saves the merge
            return sum([pane.count() for pane in self.panes.values()])
        return self.current().count()

    def held(self) -> bool:
        return bool(self.panes)

    def late(self) -> int:
        return self.too_late + sum([pane.late() for pane in self.panes.values()])

    def merge(self, other: Any) -> None:
        twin: Panes = other
        self.reach(twin.end)
        self.clocked = self.clocked or twin.clocked
        self.too_late += twin.too_late
        self.total = None
        for number, pane in twin.panes.items():
            if number >= self.newest - self.span:
                self.pane(number).merge(pane)

    def scale(self, factor: float) -> None:
        self.total, self.packed = None, {}
        for pane in self.panes.values():
            pane.scale(factor)

    def labels(self) -> set[Label]:
        return {label for pane in self.panes.values() for label in pane.labels()}

    def dump(self) -> Any:
        """A monitor saves thousands of windows again and again, in which few panes are new."""
        # Other kinds of pane can change behind this state's back.
        packed = self.packed if self.sliding and self.template.plain() else {}
        self.recent, self.recent_number = self.template, NEVER
        for number in self.panes.keys() - packed.keys():
            packed[number] = msgspec.Raw(msgspec.msgpack.encode(self.panes[number].dump()))
        return self.end, self.clocked, self.too_late, [(i, packed[i]) for i in self.panes]

    def load(self, data: Any) -> None:
        end, self.clocked, self.too_late, panes = msgspec.convert(data, _STORED)
        if not (end == -inf or abs(end) <= 1e12):
            raise ValueError("a window's end is impossible")
        self.reach(end)
        for number, stored in panes:
            if number in self.panes or not self.newest - self.span <= number <= self.newest:
                raise ValueError("a pane is out of place")
            self.pane(number).load(stored)


_STORED = tuple[float, bool, Count, list[tuple[Annotated[int, msgspec.Meta(gt=-(2**62))], Any]]]
