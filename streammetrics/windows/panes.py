"""A state for each stretch of time."""

from __future__ import annotations

from math import inf
from typing import Annotated, Any, Self

import cython
import msgspec

from streammetrics.samples.sample import Batch, Label, Sample
from streammetrics.states.layouts import convert
from streammetrics.states.state import Count, State
from streammetrics.windows.budget import MB, Budget, fit
from streammetrics.windows.calendar import Periods
from streammetrics.windows.nest import Nest
from streammetrics.windows.pane import Pane

if not cython.compiled:
    from math import floor

    from streammetrics.windows.pane import batch_width, is_long, width_of

NEVER = cython.declare(cython.longlong, -(2**62))
# The closed panes of any window share the first, and those of a sliding one get no more than the
# second for each histogram in a pane.
MAX_BYTES, BYTES_PER_HISTOGRAM = 400 * MB, 1.75 * MB


def _histograms(state: State) -> int:
    children = state.children()
    return sum(map(_histograms, children)) if children else int(state.bin_count() > 0)


class Panes(Nest):
    """Pane `i` covers period `i` of `periods`, and `span` panes are kept behind the newest.

    Formulas see the `total` of all panes if `sliding`, or else the newest alone. The total is
    merged afresh after a pane has left, so nothing is ever subtracted. `nested` says that the
    template is timed too. `recent` is the pane last fed, which saves looking it up.
    """

    def __init__(
        self, template: State, periods: Periods, span: int, sliding: bool, nested: bool
    ) -> None:
        self.periods, self.span, self.sliding, self.nested = periods, span, sliding, nested
        self.width, self.origin = periods.length if periods.uniform else 0.0, periods.origin
        # So many samples take less room than a state does.
        self.few = min(template.nbytes() // 120, 12) if template.plain() else 0
        Nest.__init__(self, template)

    def clear(self) -> None:
        self.panes: dict[int, Pane] = {}
        self.end, self.faint = -inf, 0.0
        self.newest = self.recent_number = NEVER
        self.too_late, self.credit = 0, 8192
        self.clocked = False
        self.total: State | None = None
        self.recent: Any = None
        self.budget: Budget | None = None
        self.cache: Any = None

    def empty(self) -> Self:
        return type(self)(self.template, self.periods, self.span, self.sliding, self.nested)

    def number(self, t: float) -> cython.longlong:
        if self.width:
            return cython.cast(cython.longlong, floor((t - self.origin) / self.width))
        return self.periods.number(t)

    def reach(self, t: float) -> None:
        if t > self.end:
            self.end = t
            newest = self.number(t)
            if newest != self.newest:
                self.open_pane(newest)

    def open_pane(self, newest: cython.longlong) -> None:
        leaving: Any = range(self.newest - self.span, newest - self.span)
        if newest - self.newest > len(self.panes):
            leaving = [number for number in self.panes if number < newest - self.span]
        self.newest, self.recent_number, self.recent = newest, NEVER, None
        for number in leaving:
            if self.panes.pop(number, None) is not None:
                self.total = None

    def pane(self, number: cython.longlong) -> Pane:
        if number != self.recent_number:
            found = self.panes.get(number)
            if found is None:
                found = self.panes[number] = Pane(self.template, self.few)
            self.recent, self.recent_number = found, number
        return self.recent  # type: ignore[no-any-return]

    def add(self, sample: Sample) -> None:
        self.clocked = self.clocked or sample.clocked
        self.reach(sample.t)
        number = self.newest if sample.t == self.end else self.number(sample.t)
        if number < self.newest - self.span:
            self.too_late += 1
        else:
            self.pane(number).add(sample)
            if self.total is not None:
                self.total.add(sample)
            self.spend(width_of(sample))

    def add_many(self, batch: Batch) -> None:
        """Each run of samples in one pane goes in whole, if it is long enough to gain by that."""
        start: cython.Py_ssize_t = 0
        done: cython.Py_ssize_t = 0
        width = batch_width(batch)
        while start < batch.size:
            number, latest, stop = self.number(batch.t[start]), batch.t[start], start + 1
            while stop < batch.size and self.number(batch.t[stop]) == number:
                latest, stop = max(latest, batch.t[stop]), stop + 1
            if is_long(stop - start, width):
                self.add_range(batch, done, start)
                self.clocked, done = self.clocked or batch.clocked, stop
                self.reach(latest)
                if number < self.newest - self.span:
                    self.too_late += stop - start
                else:
                    run = batch.span(start, stop)
                    self.pane(number).add_many(run)
                    self.total = None
                    self.spend(run.size * width)
            start = stop
        self.add_range(batch, done, batch.size)

    def spend(self, scores: cython.Py_ssize_t) -> None:
        self.credit -= scores
        if self.credit < 0:
            if self.budget is None:
                self.budget = Budget(BYTES_PER_HISTOGRAM if self.sliding else MAX_BYTES)
            self.credit = self.budget.review(self.credit, self.begin_round)

    def begin_round(self) -> list[Pane]:
        """The panes for the budget to visit. The open one and the total have their own limit."""
        budget: Any = self.budget
        if budget.limit < min(sum(budget.sizes), MAX_BYTES) and self.panes:
            histograms = _histograms(max(self.panes.values(), key=Pane.nbytes).view())
            budget.limit = min(max(histograms * BYTES_PER_HISTOGRAM, budget.limit), MAX_BYTES)
        for state in (self.panes.get(self.newest), self.total):
            if state is not None:
                fit(state, MAX_BYTES / 3)
        return [pane for number, pane in self.panes.items() if number != self.newest]

    def blocks(self) -> list[State]:
        """The state of each pane of a sliding window, oldest first. Do not change them."""
        return [self.panes[number].view() for number in sorted(self.panes)] if self.sliding else []

    def current(self) -> State:
        if not self.sliding:
            newest: Pane | None = self.panes.get(self.newest)
            return self.template.empty() if newest is None else newest.open()
        total = self.total
        if total is None:
            total = self.template.empty()
            for number in sorted(self.panes):
                cython.cast(Pane, self.panes[number]).add_to(total)
            if self.faint:
                total.forget(self.faint)
            self.total = total
            self.offer_total()
        return total

    def offer_total(self) -> None:
        """Where there are many windows, only those that were read last keep their totals."""
        total = self.total
        if self.cache is not None and total is not None:
            total.compact(self.cache)
            self.cache.admit(self, total.nbytes())

    def release(self) -> None:
        self.total = None

    def advance(self, t: cython.double, clock: cython.bint) -> None:
        if self.clocked or not clock:
            self.reach(t)
        if self.nested:
            self.current().advance(t, clock)

    def count(self) -> int:
        if self.sliding and self.total is None and self.few:  # saves the merge
            return sum([cython.cast(Pane, pane).n for pane in self.panes.values()])
        return self.current().count()

    def held(self) -> bool:
        return bool(self.panes)

    def late(self) -> int:
        return self.too_late + (0 if self.few else sum([p.late() for p in self.panes.values()]))

    def expiry(self) -> float:
        return self.periods.start(max(self.panes) + self.span + 1) if self.panes else -inf

    def merge(self, other: Any) -> None:
        twin: Panes = other
        self.reach(twin.end)
        self.clocked = self.clocked or twin.clocked
        self.too_late += twin.too_late
        self.total = None
        for number, pane in twin.panes.items():
            if number >= self.newest - self.span:
                self.pane(number).merge(pane)
                self.spend(pane.nbytes() // 32)

    def scale(self, factor: float) -> None:
        self.total, self.faint = None, self.faint * factor
        for pane in self.panes.values():
            pane.scale(factor)

    def forget(self, weight: float) -> None:
        """Only in what formulas see: a closed window keeps its classes."""
        self.faint = weight
        if self.total is not None or not self.sliding:
            self.current().forget(weight)

    def labels(self) -> set[Label]:
        return {label for pane in self.panes.values() for label in pane.labels()}

    def live_labels(self, t: float) -> set[Label]:
        if self.sliding:
            oldest = max(self.number(t), self.newest) - self.span
            panes = [pane for number, pane in self.panes.items() if number >= oldest]
        else:
            panes = [pane for number, pane in self.panes.items() if number == self.number(t)]
        return {label for pane in panes for label in pane.labels()}

    def children(self) -> list[State]:
        return list(self.panes.values())

    def nbytes(self) -> int:
        own = self.total is not None and self.cache is None
        return State.nbytes(self) + (self.current().nbytes() if own else 0)

    def compact(self, cache: Any) -> None:
        self.cache = cache
        self.offer_total()
        for number, pane in self.panes.items():
            if number != self.newest:
                pane.compact(cache)
            elif cython.cast(Pane, pane).state is not None:
                pane.view().compact(cache)

    def dump(self) -> Any:
        panes: list[Any] = [(number, *pane.dump()) for number, pane in self.panes.items()]
        data = self.end, self.clocked, self.too_late, panes
        # Loose samples are encoded at once, or thousands of windows would make millions of objects.
        loose = sum([len(pane[2]) for pane in panes]) > 12
        return msgspec.Raw(msgspec.msgpack.encode(data)) if loose else data

    def load(self, data: Any) -> None:
        end, self.clocked, self.too_late, panes = convert(data, _STORED)
        if not (end == -inf or abs(end) <= 1e12):
            raise ValueError("a window's end is impossible")
        self.reach(end)
        for first, *stored in panes:
            number = convert(first, _Number)
            if number in self.panes or not self.newest - self.span <= number <= self.newest:
                raise ValueError("a pane is out of place")
            pane = self.pane(number)
            pane.load(stored)
            self.spend(pane.nbytes() // 32)


_Number = Annotated[int, msgspec.Meta(gt=-(2**62))]
_STORED = tuple[float, bool, Count, list[list[Any]]]
