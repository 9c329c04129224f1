# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A binary trie over scores that can trade exactness for room, and knows what it gave up.

A score maps to a 64-bit key in the same order. A node is the range of keys that agree above its
`bit`, on which its two children differ; a leaf, with bit -1, is one key. Each node has its own
`positive` and `negative` weight, which lies somewhere in its range: in a leaf exactly, and in any
other node because a light subtree was folded into it, as in a q-digest.

`positives`, `negatives` and `area` sum up a subtree. They are recomputed from the children when
`stale`, never adjusted, so no rounding error builds up.

Node 0 stands for "no child", and node 1 is the root. A pointer to a node holds until the next is
placed.
"""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.lazy import np

if not cython.compiled:
    import struct
    from types import SimpleNamespace as Node

SIGN = cython.declare(cython.ulonglong, 1 << 63)
ONES = cython.declare(cython.ulonglong, (1 << 64) - 1)
LARGEST: float = 1.7976931348623157e308


def key_of(score: float) -> cython.ulonglong:
    score += 0.0  # -0.0 becomes 0.0
    bits: cython.ulonglong = 0
    if cython.compiled:
        memcpy(cython.address(bits), cython.address(score), 8)  # type: ignore[name-defined]  # noqa: F821
    else:
        (bits,) = struct.unpack("Q", struct.pack("d", score))
    return bits ^ (SIGN | (ONES * (bits >> 63)))


def score_of(key: cython.ulonglong) -> float:
    """The inverse of `key_of`. The end of a wide range may lie past the finite numbers."""
    bits: cython.ulonglong = key ^ (SIGN if key >> 63 else ONES)
    score: float = 0.0
    if cython.compiled:
        memcpy(cython.address(score), cython.address(bits), 8)  # type: ignore[name-defined]  # noqa: F821
    else:
        (score,) = struct.unpack("d", struct.pack("Q", bits))
    if score - score != 0:
        return LARGEST if key >> 63 else -LARGEST
    return score


class Trie:
    def __init__(self, room: int = 4) -> None:
        self.memory = bytearray()
        if not cython.compiled:
            self.nodes: Any = []
        self.used = self.room = 0
        self.per_positive = self.per_negative = self.light = 0.0
        self.reserve(max(room, 4))
        self.grow(0, -1)
        self.grow(0, 63)

    def at(self, i: cython.int) -> Any:
        return cython.address(self.nodes[i]) if cython.compiled else self.nodes[i]

    def reserve(self, room: cython.int) -> None:
        if cython.compiled:
            memory = bytearray(room * cython.sizeof(Node))
            start: cython.p_char = memory
            if self.used:
                memcpy(start, self.nodes, self.used * cython.sizeof(Node))  # type: ignore[name-defined]  # noqa: F821
            self.memory, self.nodes = memory, cython.cast(cython.pointer[Node], start)
        else:
            self.nodes += [Node(child=[0, 0]) for _ in range(room - self.room)]
        self.room = room

    def grow(self, key: cython.ulonglong, bit: cython.int) -> cython.int:
        """A new empty node, for which the caller has made room."""
        node = self.at(self.used)
        node.key = key if bit < 0 else key & ~(ONES >> (63 - bit))
        node.bit, node.stale = bit, self.used > 0
        node.positive = node.negative = node.positives = node.negatives = node.area = 0.0
        node.child[0] = node.child[1] = 0
        self.used += 1
        return self.used - 1

    def place(
        self, i: cython.int, key: cython.ulonglong, bit: cython.int, share: float
    ) -> cython.int:
        """The node for a range below node `i`, made if need be, with the way to it marked stale.

        A folded node that would still be light with `share` more stands in for a new leaf: the
        next fold would only put the leaf back.
        """
        if self.used + 2 > self.room:
            self.reserve(self.room + self.room // 8 + 8)
        node = self.at(i)
        while True:
            node.stale = True
            if node.bit == bit:
                return i
            side: cython.int = (key >> node.bit) & 1
            below: cython.int = node.child[side]
            child = self.at(below)
            differ: cython.ulonglong = key ^ child.key
            if below == 0 or child.bit < bit or differ >> (child.bit + 1):
                break
            i, node = below, child
        own = self.share(node.positive, node.negative)
        if below == 0 and own > 0 and own + share < self.light:
            return i
        if below == 0:
            node.child[side] = self.grow(key, bit)
            return self.used - 1
        split: cython.int = max(bit, child.bit + 1)
        while differ >> (split + 1):
            split += 1
        fork = self.grow(key, split)
        node.child[side] = fork
        node = self.at(fork)
        node.child[(child.key >> split) & 1] = below
        if split != bit:
            node.child[(key >> split) & 1] = self.grow(key, bit)
        return self.used - 1

    def approach(self, scores: Any, found: Any, count: cython.int) -> None:
        """Go down to the last node that holds each score, for `put_score` to start from.

        Each step waits on memory, so up to 16 scores go down abreast.
        """
        keys: cython.ulonglong[16]
        if not cython.compiled:
            keys = [0] * 16
        for j in range(count):
            keys[j], found[j] = key_of(scores[j]), 1
        moved: cython.int = 1
        while moved:
            moved = 0
            for j in range(count):
                node = self.at(found[j])
                node.stale = True
                below: cython.int = node.child[(keys[j] >> (node.bit & 63)) & 1]
                child = self.at(below)
                holds: cython.int = (below > 0) & ((keys[j] ^ child.key) >> (child.bit + 1) == 0)
                found[j] += (below - found[j]) * holds
                moved |= holds

    def put(
        self,
        i: cython.int,
        key: cython.ulonglong,
        bit: cython.int,
        positive: float,
        negative: float,
    ) -> cython.int:
        share = self.share(positive, negative) if bit < 0 else self.light
        i = self.place(i, key, bit, share)
        node = self.at(i)
        node.positive += positive
        node.negative += negative
        return i

    def put_score(self, i: cython.int, score: float, y: float, w: float) -> cython.int:
        return self.put(i, key_of(score), -1, w * y, w * (1 - y))

    def refresh(self, i: cython.int) -> None:
        """Sum up a stale subtree. The one path that a single sample leaves takes no recursion."""
        path: cython.int[66]
        if not cython.compiled:
            path = [0] * 66
        depth: cython.int = 0
        while self.at(i).stale:
            path[depth] = i
            depth += 1
            node = self.at(i)
            if self.at(node.child[0]).stale & self.at(node.child[1]).stale:
                self.refresh(node.child[0])
            i = node.child[self.at(node.child[1]).stale]
        while depth:
            depth -= 1
            node = self.at(path[depth])
            low, high = self.at(node.child[0]), self.at(node.child[1])
            positives, negatives = low.positives + high.positives, low.negatives + high.negatives
            node.positives, node.negatives = positives + node.positive, negatives + node.negative
            undecided = node.positive * node.negatives + node.negative * positives
            node.area = (low.area + high.area) + (high.positives * low.negatives + undecided / 2)
            node.stale = False

    def root(self) -> Any:
        if self.at(1).stale:
            self.refresh(1)
        return self.at(1)

    def totals(self) -> tuple[float, float]:
        """All the positive and all the negative weight."""
        root = self.root()
        return root.positives, root.negatives

    def undecided(self) -> float:
        """The weight of the pairs of a positive and a negative whose order was given up."""
        self.root()
        pairs = 0.0
        for i in range(1, self.used):
            node = self.at(i)
            if node.bit >= 0:
                pairs += node.positive * node.negatives
                pairs += node.negative * (node.positives - node.positive)
        return pairs

    def share(self, positive: float, negative: float) -> float:
        """Each class weighs 1 in all, so that a rare class gets as many nodes as a common one."""
        return positive * self.per_positive + negative * self.per_negative

    def bulk(self, node: Any) -> float:
        """A range of several powers of two folds late: a moving stream may yet fill it."""
        return self.share(node.positives, node.negatives) * (64 if node.bit >= 52 else 1)

    def weigh_classes(self) -> None:
        root = self.root()
        self.per_positive = 1 / max(root.positives, 1e-300)
        self.per_negative = 1 / max(root.negatives, 1e-300)

    def folded(self, room: int) -> Trie:
        """A copy that fills half of `room` at most: the lightest subtrees become single nodes."""
        self.weigh_classes()
        shares = np.zeros(self.used)
        view: cython.double[::1] = shares
        for i in range(1, self.used):
            node = self.at(i)
            if node.child[0] or node.child[1]:
                view[i] = self.bulk(node)
        forks = room // 4 - 1
        twin: Trie = Trie(room + 2)
        twin.per_positive, twin.per_negative = self.per_positive, self.per_negative
        twin.light = np.partition(shares, -forks)[-forks].item()
        twin.used = 1
        twin.graft(self, 1, twin.light)
        return twin

    def copy(self) -> Trie:
        twin: Trie = Trie(self.used + 2)
        self.root()
        twin.used = 1
        twin.graft(self, 1, -1.0)
        return twin

    def graft(self, source: Trie, i: cython.int, light: float) -> cython.int:
        """Copy a fresh subtree, folding every part whose share is at most `light`."""
        old = source.at(i)
        j = self.grow(old.key, old.bit)
        new = self.at(j)
        if i > 1 and self.bulk(old) <= light:
            new.positive, new.negative = old.positives, old.negatives
            return j
        new.positive, new.negative = old.positive, old.negative
        for side in range(2):
            if old.child[side]:
                new.child[side] = self.graft(source, old.child[side], light)
        return j

    def join(self, other: Trie) -> None:
        """Ranges nest or are apart, so another trie's nodes go in as they are."""
        self.light = 0.0
        for i in range(1, other.used):
            node = other.at(i)
            if node.positive > 0 or node.negative > 0:
                self.put(1, node.key, node.bit, node.positive, node.negative)

    def scale(self, factor: float) -> None:
        self.light = 0.0
        for i in range(1, self.used):
            node = self.at(i)
            node.positive *= factor
            node.negative *= factor
            node.stale = True

    def bins(self) -> Any:
        """Rows of (low, high, positive, negative), apart and ascending."""
        rows = np.empty((self.used, 4))
        view: cython.double[::1] = rows.reshape(-1)
        root = self.root()
        weights = 1 / max(root.positives, 1e-300), 1 / max(root.negatives, 1e-300)
        cells = cython.address(view[0]) if cython.compiled else view
        return rows[: self.spread(1, 0.0, 0.0, weights, cells, 0) // 4]

    def spread(
        self,
        i: cython.int,
        positive: float,
        negative: float,
        weights: tuple[float, float],
        cells: Any,
        filled: cython.Py_ssize_t,
    ) -> cython.Py_ssize_t:
        """Hand a node's own weight, and that given from above, to its children by their sizes."""
        node = self.at(i)
        positive, negative = positive + node.positive, negative + node.negative
        low, high = self.at(node.child[0]), self.at(node.child[1])
        below = low.positives * weights[0] + low.negatives * weights[1]
        above = high.positives * weights[0] + high.negatives * weights[1]
        if below + above > 0:
            for side in range(2):
                part = (above if side else below) / (below + above)
                if part > 0:
                    child = node.child[side]
                    filled = self.spread(
                        child, positive * part, negative * part, weights, cells, filled
                    )
        elif positive + negative > 0:
            last = node.key if node.bit < 0 else node.key | (ONES >> (63 - node.bit))
            cells[filled], cells[filled + 1] = score_of(node.key), score_of(last)
            cells[filled + 2], cells[filled + 3] = positive, negative
            filled += 4
        return filled

    def columns(self) -> tuple[Any, Any, Any]:
        """The keys, bits and pairs of weights of the nodes that have weight of their own."""
        keys, bits = np.empty(self.used, np.uint64), np.empty(self.used, np.int8)
        weights = np.empty((self.used, 2))
        key_view: cython.ulonglong[::1] = keys
        bit_view: cython.schar[::1] = bits
        weight_view: cython.double[:, ::1] = weights
        filled: cython.Py_ssize_t = 0
        for i in range(1, self.used):
            node = self.at(i)
            if node.positive > 0 or node.negative > 0:
                key_view[filled], bit_view[filled] = node.key, node.bit
                weight_view[filled, 0], weight_view[filled, 1] = node.positive, node.negative
                filled += 1
        return keys[:filled], bits[:filled], weights[:filled]

    def fill(self, keys: Any, bits: Any, weights: Any) -> None:
        """The inverse of `columns`."""
        if not ((bits >= -1) & (bits <= 63)).all():
            raise ValueError("a range of scores is impossible")
        for key, bit, pair in zip(keys.tolist(), bits.tolist(), weights.tolist(), strict=True):
            self.put(1, key, bit, pair[0], pair[1])
