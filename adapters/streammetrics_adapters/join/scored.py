"""The pairs that a metric was given, kept so that it can be rebuilt when a label is corrected.

Pairs lie in blocks, and the blocks are the leaves of a tree whose nodes have their own metrics. A
correction replays one block and merges a few nodes on each level, however many pairs there are.
"""

from collections import deque
from typing import Any

import streammetrics as sm
from streammetrics.windows.replay import append, overwrite, replay

from .spill import TemporaryFile

BLOCK = 2048
_BRANCHES = 8
_MAX_NODES = 64

Key = str | int | bool | tuple[Any, ...] | None
Pair = tuple[Any, Any, float, float, Key]
"""The truth, prediction, weight, time and group."""


class ScoredPairs:
    """Feeds `metric`. If `timed`, it is given each pair's time, and else reads the clock."""

    def __init__(self, metric: sm.Metric, *, timed: bool, grouped: bool) -> None:
        self._metric: Any = metric
        self._timed, self._grouped = timed, grouped
        self._settled = metric.copy()
        """What the metric held before, and the blocks that can no longer be corrected."""
        self._file = TemporaryFile(list[Pair])
        self._open: list[Pair] = []
        self._first = 0
        self._closed_at: deque[float] = deque()
        """When each full block from `_first` on was closed."""
        self._nodes: dict[tuple[int, int], sm.Metric] = {}
        self.size = 0
        self.corrections: dict[int, Any] = {}
        """By position, the labels that the metric has yet to be told of."""

    def add(self, true: Any, pred: Any, weight: float, time: Any, key: Any, now: float) -> int:
        """Score a pair, and return its position. Raises `InvalidSample`."""
        if self._timed or self._grouped:
            self._metric.update(true, pred, weight, t=time, key=key)
        else:
            self._metric.update(true, pred, weight)
        self._open.append((true, pred, weight, now if time is None else time, key))
        self.size += 1
        if len(self._open) == BLOCK:
            self._file.put([self.size // BLOCK - 1], [self._open])
            self._open = []
            self._closed_at.append(now)
        return self.size - 1

    def rebuild(self) -> None:
        """Bring the metric up to date with `corrections`."""
        by_block: dict[int, dict[int, Any]] = {}
        for position, label in self.corrections.items():
            by_block.setdefault(position // BLOCK, {})[position % BLOCK] = label
        self.corrections.clear()
        full = self.size // BLOCK
        for block, labels in by_block.items():
            if block >= self._first:
                pairs = self._open if block == full else self._file.get(block)
                for offset, label in labels.items():
                    pairs[offset] = (label, *pairs[offset][1:])
                if block < full:
                    self._file.put([block], [pairs])
                    self._forget_nodes(block)
        rebuilt, block = self._settled.copy(), self._first
        while block < full:
            level = 0
            while block % (span := _BRANCHES ** (level + 1)) == 0 and block + span <= full:
                level += 1
            append(rebuilt, self._node(level, block // _BRANCHES**level))
            block += _BRANCHES**level
        self._replay(rebuilt, self._open)
        overwrite(self._metric, rebuilt)

    def settle(self, before: float) -> None:
        """Give up the blocks that were closed before a time, whose ids are forgotten by now."""
        while self._closed_at and self._closed_at[0] < before and not self.corrections:
            self._replay(self._settled, self._file.get(self._first))
            self._file.delete(self._first)
            self._forget_nodes(self._first)
            self._closed_at.popleft()
            self._first += 1

    def _node(self, level: int, index: int) -> sm.Metric:
        """The metric of the `index`th run of full blocks, each run as long as `level` says."""
        if (node := self._nodes.pop((level, index), None)) is None:
            node = self._settled.empty()
            if level == 0:
                self._replay(node, self._file.get(index))
            else:
                for child in range(index * _BRANCHES, (index + 1) * _BRANCHES):
                    append(node, self._node(level - 1, child))
        if len(self._nodes) >= _MAX_NODES:  # the lowest node is the cheapest to make again
            del self._nodes[min(self._nodes, key=lambda place: place[0])]
        self._nodes[level, index] = node
        return node

    def _forget_nodes(self, block: int) -> None:
        for level, index in list(self._nodes):
            if block // _BRANCHES**level == index:
                del self._nodes[level, index]

    def _replay(self, metric: sm.Metric, pairs: list[Pair]) -> None:
        if pairs:
            true, pred, weights, times, keys = map(list, zip(*pairs, strict=True))
            groups = keys if self._grouped else None
            replay(metric, true, pred, weights, times, groups, clocked=not self._timed)
