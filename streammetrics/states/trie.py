# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""An exact histogram from which samples can leave, for `Rolling` windows."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.states.histogram import Histogram
from streammetrics.states.ranges import Memory, Ranges

if not cython.compiled:
    from streammetrics.states.index import key_of
    from streammetrics.states.ranges import bit_length
    from streammetrics.states.structs import Key, Node


@cython.no_gc
@cython.cclass
class Trie(Histogram):
    """A binary trie over the keys of scores. Its owner sets the weights of its leaves.

    The keys below a node agree above its `bit`, on which its two children differ. A leaf has bit
    -1. Each node sums up its subtree, and is computed afresh from its children when one changes,
    so no rounding error builds up. Node 0 stands for no child, and node 1 is the root. Nodes that
    are `free` form a list through `parent`. While `deferred`, sums wait until `publish`.

    The leaves are `listed` in `ranges` only for formulas that need more than the area.
    """

    def __init__(self) -> None:
        self.memory = Memory()
        self.reserve(16)
        Histogram.__init__(self)

    def clear(self) -> None:
        Histogram.clear(self)
        self.used = self.free = 0
        self.listed = self.deferred = False
        self.grow(0, -1, 0)
        self.grow(0, 63, 0)

    def empty(self) -> Any:
        return Histogram()

    def reserve(self, room: cython.int) -> None:
        if cython.compiled:
            start = self.memory.resize(room, cython.sizeof(Node), None)
            self.nodes: Any = cython.cast(cython.pointer[Node], start)
        else:
            self.nodes = self.memory.resize(room, 0, Node)
        self.room = room

    def grow(self, key: Key, bit: cython.int, parent: cython.int) -> cython.int:
        """A new empty node under `parent`, for which the caller has made room."""
        nodes, i = self.nodes, self.free
        if i:
            self.free = nodes[i].parent
        else:
            i, self.used = self.used, self.used + 1
        nodes[i].key, nodes[i].bit, nodes[i].parent = key, bit, parent
        nodes[i].positives = nodes[i].negatives = nodes[i].area = 0.0
        nodes[i].child[0] = nodes[i].child[1] = 0
        if parent:
            nodes[parent].child[key >> nodes[parent].bit & 1] = i
        return i

    def leaf(self, score: float) -> cython.int:
        """The leaf of a score, which is made if need be."""
        if self.used + 2 > self.room:
            self.reserve(self.room + self.room // 4)
        nodes, key = self.nodes, key_of(score)
        i: cython.int = nodes[1].child[key >> 63]
        if not i:
            return self.grow(key, -1, 1)
        while nodes[i].bit >= 0:
            i = nodes[i].child[key >> nodes[i].bit & 1]
        if nodes[i].key == key:
            return i
        bit = bit_length(key ^ nodes[i].key) - 1
        while nodes[nodes[i].parent].bit < bit:
            i = nodes[i].parent
        fork = self.grow(key, bit, nodes[i].parent)
        nodes[fork].child[1 - (key >> bit & 1)], nodes[i].parent = i, fork
        return self.grow(key, -1, fork)

    def set_weights(self, leaf: cython.int, positive: float, negative: float) -> None:
        """A leaf that is left without weight is removed."""
        nodes = self.nodes
        nodes[leaf].positives, nodes[leaf].negatives = positive, negative
        nodes[leaf].area = positive * negative / 2
        i = nodes[leaf].parent if positive + negative > 0 else self.remove(leaf)
        while i and not self.deferred:
            self.sum_children(i)
            i = nodes[i].parent

    def remove(self, leaf: cython.int) -> cython.int:
        """Put a leaf's sibling in their parent's place. Returns the node above that."""
        nodes = self.nodes
        key, fork = nodes[leaf].key, nodes[leaf].parent
        nodes[leaf].parent, self.free = self.free, leaf
        if fork == 1:
            nodes[1].child[key >> 63] = 0
            return 1
        sibling, above = nodes[fork].child[1 - (key >> nodes[fork].bit & 1)], nodes[fork].parent
        nodes[above].child[key >> nodes[above].bit & 1], nodes[sibling].parent = sibling, above
        nodes[fork].parent, self.free = self.free, fork
        return above

    def sum_children(self, i: cython.int) -> None:
        nodes = self.nodes
        low, high = nodes[i].child[0], nodes[i].child[1]
        across = nodes[high].positives * nodes[low].negatives
        nodes[i].area = nodes[low].area + nodes[high].area + across
        nodes[i].positives = nodes[low].positives + nodes[high].positives
        nodes[i].negatives = nodes[low].negatives + nodes[high].negatives

    def sum_subtree(self, i: cython.int) -> None:
        if self.nodes[i].bit >= 0:
            self.sum_subtree(self.nodes[i].child[0])
            self.sum_subtree(self.nodes[i].child[1])
            self.sum_children(i)

    def publish(self) -> None:
        """Let formulas see the changes."""
        if self.deferred:
            self.sum_subtree(1)
        self.positives, self.negatives = self.nodes[1].positives, self.nodes[1].negatives
        self.listed = False

    def area(self) -> float:
        return self.nodes[1].area  # type: ignore[no-any-return]

    def contents(self) -> Ranges:
        if not self.listed:
            self.ranges.used = 0
            self.list_leaves(1)
            self.ranges.ordered, self.listed = self.ranges.used, True
            self.release()
        return self.ranges

    def list_leaves(self, i: cython.int) -> None:
        node = self.nodes[i]
        if node.positives + node.negatives > 0:
            if node.bit < 0:
                self.ranges.append(node.key, node.key, node.positives, node.negatives)
            else:
                self.list_leaves(node.child[0])
                self.list_leaves(node.child[1])
