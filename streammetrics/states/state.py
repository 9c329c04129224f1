"""What every state can do, and the bundle that lets several states share one stream."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf
from typing import Annotated, Any, Self

import cython
import msgspec

from streammetrics.samples.sample import Batch, Label, Sample

# What `load` holds stored numbers to.
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e300)]
Finite = Annotated[float, msgspec.Meta(ge=-1.7e308, le=1.7e308)]
StoredLabel = str | int | bool

# A weight below this share of a total cannot change it.
NEGLIGIBLE = 2.0**-53
# Samples that have faded to this share of their weight no longer hold a place for their group.
FADED_AWAY = 2.0**-20
# What groups past their limit, or the lightest cells of a huge confusion matrix, are pooled as.
OTHER = "(other)"


class State:
    """A summary of samples that takes one more, joins another of its kind, and can be saved.

    Windows and groups are states too, made of states, which is why they nest.
    """

    def __init__(self) -> None:
        self.n = 0
        self.clear()

    def add(self, sample: Sample) -> None:
        raise NotImplementedError

    def add_many(self, batch: Batch) -> None:
        self.add_range(batch, 0, batch.size)

    def add_range(self, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> None:
        sample: Sample = Sample()
        for i in range(start, stop):
            batch.load(i, sample)
            if batch.stamped:
                batch.load_stamps(i, sample)
            self.add(sample)

    def merge(self, other: Any) -> None:
        """Take in another state of the same kind and settings, which stays as it is."""
        raise NotImplementedError

    def scale(self, factor: float) -> None:
        """Multiply the weight of every sample so far."""
        raise NotImplementedError

    def clear(self) -> None:
        self.n = 0

    def empty(self) -> Self:
        return type(self)()

    def copy(self) -> Self:
        twin = self.empty()
        twin.merge(self)
        return twin

    def dump(self) -> Any:
        """The contents as plain data; `docs/formats.md` lists the layouts."""
        raise NotImplementedError

    def load(self, data: Any) -> None:
        """Fill an empty state from `dump`'s data, which may be damaged: check all of it."""
        raise NotImplementedError

    def footprint(self) -> int:
        """Roughly how many samples could be added in the time of one merge."""
        return 1

    def labels(self) -> set[Label]:
        """The classes for which anything is kept."""
        return set()

    # A state that holds others names them in `children`, and the next methods then reach them.

    def children(self) -> list[State]:
        return []

    def nbytes(self) -> int:
        """Roughly how much memory this takes."""
        children = self.children()
        return 150 + (sum([c.nbytes() for c in children]) if children else 70 * self.footprint())

    def bin_count(self) -> int:
        """How many bins of histograms, or cells of a confusion matrix, `shrink` could fold."""
        return sum([child.bin_count() for child in self.children()])

    def shrink(self, bins: int) -> None:
        """Give up detail until about `bins` are left in all. Small parts are the last to lose any.

        Counts and sums stay exact, and error bounds grow to match. Later samples add bins again.
        """
        children = self.children()
        counts = [child.bin_count() for child in children]
        share = fair_share(counts, bins)
        for child, count in zip(children, counts, strict=True):
            if count > share:
                child.shrink(int(share))

    def compact(self, cache: Any) -> None:
        """Take less memory and lose nothing. What reads derive is from now on `cache`'s to drop."""
        for child in self.children():
            child.compact(cache)

    def forget(self, weight: float) -> None:
        """Drop the classes that weigh less than `weight`."""
        for child in self.children():
            child.forget(weight)

    # Windows and groups override the rest, to pass it on to the states inside them.

    def plain(self) -> bool:
        """Whether every sample counts, and their order does not matter."""
        return True

    def count(self) -> int:
        """How many samples a formula would see."""
        return self.n

    def held(self) -> bool:
        """Whether any sample is kept, be it in a closed window."""
        return self.count() > 0

    def apply(self, formula: Callable[..., Any]) -> Any:
        return formula(self)

    def pour(self, target: State) -> None:
        """Merge the samples that a formula would see into a state of the innermost kind."""
        target.merge(self)

    def advance(self, t: cython.double, clock: cython.bint) -> None:
        """Move the end of time windows up to `t`; with `clock`, only of those fed by the clock."""

    def late(self) -> int:
        """How many samples came too late for their time window."""
        return 0

    def expiry(self) -> float:
        """The time from which, without new samples, nothing that is held would count."""
        return inf

    def live_labels(self, t: float) -> set[Label]:
        """The classes that would still count at time `t`."""
        return self.labels()


def fair_share(sizes: Sequence[float], total: float) -> float:
    """The highest cap on each of `sizes` under which they add up to no more than `total`."""
    if sum(sizes) > total:
        for i, size in enumerate(sorted(sizes)):
            if size * (len(sizes) - i) > total:
                return total / (len(sizes) - i)
            total -= size
    return inf


class Bundle(State):
    """Several states fed together. A formula gets them as its arguments."""

    def __init__(self, *parts: State) -> None:
        self.parts = parts

    def add(self, sample: Sample) -> None:
        for part in self.parts:
            cython.cast(State, part).add(sample)

    def add_many(self, batch: Batch) -> None:
        for part in self.parts:
            part.add_many(batch)

    def merge(self, other: Any) -> None:
        twin: Bundle = other
        for i in range(len(self.parts)):
            cython.cast(State, self.parts[i]).merge(twin.parts[i])

    def scale(self, factor: float) -> None:
        for part in self.parts:
            part.scale(factor)

    def clear(self) -> None:
        for part in self.parts:
            cython.cast(State, part).clear()

    def empty(self) -> Self:
        return type(self)(*[part.empty() for part in self.parts])

    def dump(self) -> Any:
        return [part.dump() for part in self.parts]

    def load(self, data: Any) -> None:
        """Suites gain parts at the end, so an earlier release may have stored fewer."""
        stored = msgspec.convert(data, list)
        if not 0 < len(stored) <= len(self.parts):
            raise ValueError("the number of parts is wrong")
        for part, contents in zip(self.parts, stored, strict=False):
            part.load(contents)

    def children(self) -> list[State]:
        return list(self.parts)

    def footprint(self) -> int:
        return max([part.footprint() for part in self.parts])

    def labels(self) -> set[Label]:
        return {label for part in self.parts for label in part.labels()}

    def count(self) -> int:
        return self.parts[0].count()

    def apply(self, formula: Callable[..., Any]) -> Any:
        return formula(*self.parts)
