"""Two models' states over the same samples, and both again for consecutive blocks of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import cython

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, Label, Sample
from streammetrics.states.layouts import convert
from streammetrics.states.state import Count, State, Weight

# A block closes once it has 1 / SHARE of the weight before it. Past MOST they are halved.
SHARE = cython.declare(cython.double, 47.0)
MIN_SIZE = cython.declare(cython.longlong, 5)
MOST = 64
# The bins that a closed block keeps for each model, and what its sums cost in the same unit.
_BINS, _BINS_FOR_A_CLASS, _OVERHEAD = 160, 40, 100


class Block:
    """Both models' states for some samples. Once closed it never changes, so copies share it."""

    def __init__(self, template: State) -> None:
        self.a, self.b = template.empty(), template.empty()
        self.n, self.weight = 0, 0.0

    def take(self, other: Block) -> None:
        self.a.merge(other.a)
        self.b.merge(other.b)
        self.n += other.n
        self.weight += other.weight

    def close(self) -> Block:
        for state in (self.a, self.b):
            if self.n > _BINS_FOR_A_CLASS and state.bin_count():
                state.shrink(max(_BINS, _BINS_FOR_A_CLASS * len(state.labels())))
        return self

    def scaled(self, factor: float) -> Block:
        twin: Block = joined([self])
        twin.a.scale(factor)
        twin.b.scale(factor)
        twin.weight *= factor
        return twin


def joined(blocks: list[Block]) -> Block:
    whole: Block = Block(blocks[0].a)
    for block in blocks:
        whole.take(block)
    return whole


class TwoModels(State):
    """`a` and `b` give the values, and the blocks give the variance of their difference.

    `weight` is that of the `closed` blocks. `memo` is for results that depend only on the first
    `checkpoint` of them, and is emptied when those change.
    """

    def __init__(self, template: State) -> None:
        self.a = template
        self.clear()

    def clear(self) -> None:
        self.n = 0
        self.a, self.b = self.a.empty(), self.a.empty()
        self.clear_blocks()

    def clear_blocks(self) -> None:
        self.closed: list[Block] = []
        self.filling: Block | None = None
        self.weight = 0.0
        self.pending: Any = None
        self.checkpoint = 0
        self.memo: dict[Any, Any] = {}

    def empty(self) -> Self:
        return type(self)(self.a)

    def add(self, sample: Sample) -> None:
        first: Sample = sample.outputs[0]  # type: ignore[index]
        second: Sample = sample.outputs[1]  # type: ignore[index]
        first.w = second.w = sample.w
        self.n += 1
        self.a.add(first)
        self.b.add(second)
        self.add_to_block(first, second, 0.0)

    def add_to_block(self, first: Sample, second: Sample, least: float) -> None:
        block = self.open()
        block.a.add(first)
        block.b.add(second)
        block.n += 1
        block.weight += first.w
        if block.n >= MIN_SIZE and block.weight >= max(self.weight / SHARE, least):
            self.close_block()

    def open(self) -> Block:
        if self.filling is None:
            self.filling = Block(self.a)
        return self.filling

    def close_block(self) -> None:
        block, self.filling = self.open(), None
        self.closed.append(block.close())
        self.weight += block.weight
        if len(self.closed) > MOST:
            self.regroup(MOST // 2)
        elif len(self.closed) % 4 == 0:
            self.mark()

    def mark(self) -> None:
        self.checkpoint, self.memo = len(self.closed) // 4 * 4, {}

    def regroup(self, count: int) -> None:
        """Join neighbours into at most `count` blocks of about equal weight."""
        groups: dict[int, list[Block]] = {}
        before = 0.0
        for block in self.closed:
            middle = (before + block.weight / 2) / self.weight if self.weight > 0 else 0.0
            groups.setdefault(min(int(middle * count), count - 1), []).append(block)
            before += block.weight
        self.closed = [joined(g).close() if len(g) > 1 else g[0] for g in groups.values()]
        self.mark()

    def add_many(self, batch: Batch) -> None:
        first, second = batch.outputs  # type: ignore[misc]
        self.n += batch.size
        self.a.add_many(first)
        self.b.add_many(second)
        running = np.cumsum(batch.w)
        # A large batch goes straight into blocks of their final size.
        least: float = (self.weight + running[-1]) / SHARE if batch.size > 2000 else 0.0
        start: cython.Py_ssize_t = 0
        while start < batch.size:
            block = self.open()
            before: float = running[start - 1] if start else 0.0
            wanted = before + max(self.weight / SHARE, least) - block.weight
            full: cython.Py_ssize_t = running.searchsorted(wanted) + 1
            full = max(full, start + MIN_SIZE - block.n, start + 1)
            stop = min(full, batch.size)
            if stop - start < 100:  # too few to repay the set-up of a batch
                block.a.add_range(first, start, stop)
                block.b.add_range(second, start, stop)
            else:
                block.a.add_many(first.span(start, stop))
                block.b.add_many(second.span(start, stop))
            block.n += stop - start
            block.weight += running[stop - 1] - before
            if stop == full:
                self.close_block()
            start = stop

    def show(self, n: int, pairs: Callable[[], list[tuple[Sample, Sample]]]) -> None:
        """Stand for a window that keeps `a` and `b` itself. Blocks are made only if asked for."""
        self.clear_blocks()
        self.n, self.pending = n, pairs

    def blocks(self) -> list[Block]:
        """All the blocks, oldest first. The last may be open."""
        if self.pending is not None:
            pairs, self.pending = self.pending(), None
            least: float = sum([first.w for first, _ in pairs]) / SHARE
            for first, second in pairs:
                self.add_to_block(first, second, least)
        return self.closed + ([] if self.filling is None else [self.filling])

    def checked_blocks(self) -> list[Block]:
        """The blocks up to the last checkpoint, which is at most an eighth of the stream behind."""
        return self.blocks()[: self.checkpoint]

    def merge(self, other: Any) -> None:
        """The other's samples count as coming after ours."""
        twin: TwoModels = other
        if not twin.n:
            return
        twin.blocks()
        self.n += twin.n
        self.a.merge(twin.a)
        self.b.merge(twin.b)
        if self.filling is not None and twin.closed:
            self.close_block()
        self.closed += twin.closed
        self.weight += twin.weight
        if twin.filling is not None:
            block = self.open()
            block.take(twin.filling)
            if block.n >= MIN_SIZE and block.weight >= self.weight / SHARE:
                self.close_block()
        if len(self.closed) > MOST:
            self.regroup(MOST // 2)
        self.mark()
        if self.n == twin.n and self.checkpoint == twin.checkpoint:
            self.memo = twin.memo  # of the very same blocks

    def scale(self, factor: float) -> None:
        self.a.scale(factor)
        self.b.scale(factor)
        self.closed = [block.scaled(factor) for block in self.closed]
        self.filling = None if self.filling is None else self.filling.scaled(factor)
        self.weight *= factor
        self.mark()

    def children(self) -> list[State]:
        return [self.a, self.b]

    def block_bins(self) -> int:
        return sum([_OVERHEAD + block.a.bin_count() + block.b.bin_count() for block in self.closed])

    def bin_count(self) -> int:
        return State.bin_count(self) + self.block_bins()

    def nbytes(self) -> int:
        return State.nbytes(self) + 32 * self.block_bins() + 3000 * (self.filling is not None)

    def shrink(self, bins: int) -> None:
        """Blocks keep up to a third of the room. In a window, other panes have more of them."""
        if self.filling is not None and self.closed:
            self.close_block()
        if 3 * (used := self.block_bins()) > bins:
            self.regroup(max(len(self.closed) * bins // (3 * used), 1))
        State.shrink(self, max(bins - self.block_bins(), bins // 2))

    def footprint(self) -> int:
        return self.a.footprint()

    def labels(self) -> set[Label]:
        return self.a.labels() | self.b.labels()

    def dump(self) -> Any:
        rows = [(block.n, block.weight, block.a.dump(), block.b.dump()) for block in self.blocks()]
        return self.n, self.a.dump(), self.b.dump(), self.filling is not None, rows

    def load(self, data: Any) -> None:
        self.n, a, b, last_is_open, rows = convert(data, _STORED)
        if len(rows) > MOST + 1:
            raise ValueError("there are too many blocks")
        self.a.load(a)
        self.b.load(b)
        for row in rows:
            block: Block = Block(self.a)
            block.n, block.weight = row[:2]
            block.a.load(row[2])
            block.b.load(row[3])
            self.closed.append(block)
        if last_is_open and rows:
            self.filling = self.closed.pop()
        self.weight = sum([block.weight for block in self.closed])
        self.mark()


_STORED = tuple[Count, Any, Any, bool, list[tuple[Count, Weight, Any, Any]]]
