"""A state in which older samples weigh less."""

from __future__ import annotations

from math import inf, log2
from typing import Any, Self

import cython
import msgspec

from streammetrics.samples.sample import Label, Sample
from streammetrics.states.layouts import convert
from streammetrics.states.state import FADED_AWAY, State
from streammetrics.windows.nest import Nest

if not cython.compiled:
    from math import exp2, floor

# A class is forgotten when all its samples together weigh less than this share of a new one.
FAINT_CLASS = 1e-4


class Faded(Nest):
    """Rather than shrink every old weight at each step, new weights grow.

    A sample at `origin` has its own weight; every 20 half-lives the origin moves up to `now` and
    all weights shrink at once. Ratios cannot tell. Formulas that can, need `eager`. Unless
    `timed`, the time is the number of samples so far. `last` is the newest sample's time, and
    `lightest` the least weight that any came with.
    """

    def __init__(self, template: State, half_life: float, timed: bool, eager: bool) -> None:
        self.half_life, self.timed, self.eager = half_life, timed, eager
        Nest.__init__(self, template)

    def clear(self) -> None:
        self.inner = self.template.empty()
        self.now = self.origin = self.last = -inf if self.timed else 0.0
        self.lightest = inf
        self.clocked = False

    def empty(self) -> Self:
        return type(self)(self.template, self.half_life, self.timed, self.eager)

    def rebase(self) -> None:
        if self.now > self.origin:
            self.inner.scale(exp2((self.origin - self.now) / self.half_life))
            self.origin = self.now

    def add(self, sample: Sample) -> None:
        t = sample.t if self.timed else self.now + 1
        self.now = max(self.now, t)
        self.clocked = self.clocked or (self.timed and sample.clocked)
        if t - self.origin > 20 * self.half_life:
            self.rebase()
        w = sample.w
        sample.w *= exp2((t - self.origin) / self.half_life)
        self.inner.add(sample)
        sample.w = w
        if 0 < w < self.lightest:
            self.lightest = w
        if t > self.last:
            before, self.last = self.last, t
            if before == -inf or floor(t / self.half_life) > floor(before / self.half_life):
                self.forget_classes()

    def forget_classes(self) -> None:
        """A class would otherwise count in full in macro averages, however far it had faded."""
        if self.lightest < inf:
            growth = exp2((self.last - self.origin) / self.half_life)
            self.inner.forget(FAINT_CLASS * self.lightest * growth)

    def current(self) -> State:
        # Once the stream has long stopped, the samples must also be seen to be gone.
        if self.eager or self.now - self.origin > 40 * self.half_life:
            self.rebase()
        return self.inner

    def pour(self, target: State) -> None:
        self.rebase()
        self.inner.pour(target)

    def advance(self, t: cython.double, clock: cython.bint) -> None:
        if self.timed and (self.clocked or not clock):
            self.now = max(self.now, t)
        self.inner.advance(t, clock)

    def held(self) -> bool:
        return self.inner.held()

    def merge(self, other: Any) -> None:
        """By time, both go to the later end. By count, the other's samples come after ours."""
        twin: Faded = other
        self.clocked = self.clocked or twin.clocked
        self.now = max(self.now, twin.now) if self.timed else self.now + twin.now
        self.rebase()
        age = (self.now if self.timed else twin.now) - twin.origin
        theirs = twin.inner
        if age > 0:
            theirs = theirs.copy()
            theirs.scale(exp2(-age / self.half_life))
        self.inner.merge(theirs)
        self.last = max(self.last, twin.last) if self.timed else self.now
        self.lightest = min(self.lightest, twin.lightest)
        self.forget_classes()

    def scale(self, factor: float) -> None:
        self.inner.scale(factor)
        self.lightest = self.lightest * factor if self.lightest < inf else inf

    def children(self) -> list[State]:
        return [self.inner]

    def forget(self, weight: float) -> None:
        self.rebase()
        self.inner.forget(weight)

    def expiry(self) -> float:
        faded = self.last - log2(FADED_AWAY) * self.half_life if self.timed else inf
        return min(faded, self.inner.expiry())

    def live_labels(self, t: float) -> set[Label]:
        return set() if t >= self.expiry() else self.inner.live_labels(t)

    def labels(self) -> set[Label]:
        return self.inner.labels()

    def dump(self) -> Any:
        return self.now, self.origin, self.clocked, self.inner.dump(), self.last, self.lightest

    def load(self, data: Any) -> None:
        fields = msgspec.convert(data, list)
        if len(fields) == 4:  # format 1
            fields = [*fields, fields[0], inf]
        stored = convert(fields, _STORED)
        self.now, self.origin, self.clocked, inner, self.last, self.lightest = stored
        if not (self.last <= self.now and self.lightest >= 0):
            raise ValueError("a fading window's last sample is impossible")
        if not self.origin <= self.now < inf or (self.origin == -inf and not self.timed):
            raise ValueError("a fading window's time is impossible")
        self.inner.load(inner)


_STORED = tuple[float, float, bool, Any, float, float]
