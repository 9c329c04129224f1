"""Finding rows by id, among many millions.

An id is kept as a 64-bit hash of its text, in sorted arrays: a tenth of a dict's memory.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..payloads import Values
from ..payloads.labels import ISO_TIME, MAX_LENGTH
from .columns import Array, is_text, read_column
from .scoring import Field, Mask, refusals_in

_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def read_ids(values: Values, columns: Mapping[str, Any]) -> Field:
    """The hash of each row's id, which may have several parts."""
    size = len(next(iter(columns.values())))
    field = Field(",".join(columns), np.zeros(size, np.uint64), np.zeros(size, bool), [])
    for name, raw in columns.items():
        if not isinstance(raw, list) and pa.types.is_integer(raw.type):
            raw = raw.cast(pa.string())
        if not _is_plain(raw):
            column = read_column(values, "id", raw)
            field.refusals.extend(refusals_in({name: column}, field.empty))
            raw = pa.array(list(map(str, column.values.tolist())))
        _absorb(field.values, raw)
    return field


def with_groups(ids: Array, keys: Array) -> Array:
    """The hash of each pair of id and group."""
    return _mixed(ids ^ np.fromiter(map(hash, keys.tolist()), np.int64, len(keys)).view(np.uint64))


def _is_plain(raw: Any) -> bool:
    """`are_plain_ids`, for a column that stays in Arrow."""
    if isinstance(raw, list) or not is_text(raw) or raw.null_count:
        return False
    data, _, lengths = _bytes(raw)
    if lengths.min() == 0 or lengths.max() > MAX_LENGTH or data.min() <= 32 or data.max() >= 127:
        return False
    odd = rf"\.0$|^{ISO_TIME.pattern}"
    marked = ((data == ord(".")) | (data == ord(":"))).any()
    return not (marked and pc.any(pc.match_substring_regex(raw, odd)).as_py())


def _bytes(texts: Any) -> tuple[Array, Array, Array]:
    """All the texts' bytes, and where each text starts and how long it is."""
    texts = texts.cast(pa.large_string())
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return np.frombuffer(data, np.uint8)[ends[0] : ends[-1]], ends[:-1] - ends[0], np.diff(ends)


def _absorb(hashes: Array, texts: Any) -> None:
    """Mix each text into its row's hash: first its length, then its bytes, eight at a time."""
    data, starts, left = _bytes(texts)
    words: Array = np.ndarray(len(data) + 1, "<u8", np.pad(data, (0, 8)), strides=(1,))
    hashes[:] = _mixed(hashes + left.view(np.uint64))
    rows = np.arange(len(hashes))
    while len(rows):
        hashes[rows] = _mixed(hashes[rows] ^ (words[starts] & _LOW_BYTES[np.minimum(left, 8)]))
        more = left > 8
        rows, starts, left = rows[more], starts[more] + 8, left[more] - 8


def _mixed(x: Array) -> Array:
    """The finaliser of SplitMix64: one to one, and each bit depends on all."""
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    mixed: Array = x ^ x >> 31
    return mixed


class LabelIndex:
    """The label of each id. As in the live join, the first of several counts."""

    def __init__(self, ids: Array, labels: Array) -> None:
        self.ids, first = _firsts(ids)
        self.labels = labels[first]
        self.used = np.zeros(len(first), bool)
        again = np.ones(len(ids), bool)
        again[first] = False
        self.repeats = len(ids) - len(first)
        self.conflicts = int((self.labels[self._find(ids[again])] != labels[again]).sum())

    def look_up(self, ids: Array) -> tuple[Array, Mask]:
        """A label for each id, and whether it is that id's."""
        places = self._find(ids)
        found = self.ids[places] == ids
        self.used[places[found]] = True
        return self.labels[places], found

    def _find(self, ids: Array) -> Array:
        order = ids.argsort()  # searching in order spares the cache
        places = np.empty_like(order)
        places[order] = _nearest(self.ids, ids[order])
        return places


class Seen:
    """A growing set of ids: sorted runs, each under a quarter as long as the one before."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def add(self, ids: Array) -> Mask:
        """Which of `ids` come for the first time."""
        run, first = _firsts(ids)
        for old in self._runs:
            new = old[_nearest(old, run)] != run
            run, first = run[new], first[new]
        if len(run):
            while self._runs and len(self._runs[-1]) <= 4 * len(run):
                run = np.concatenate([self._runs.pop(), run])
                run.sort(kind="stable")  # which merges two sorted runs in one pass
            self._runs.append(run)
        fresh = np.zeros(len(ids), bool)
        fresh[first] = True
        return fresh


def _firsts(ids: Array) -> tuple[Array, Array]:
    """The distinct ids in order, and where each first stands."""
    order = ids.argsort()
    ids = ids[order]
    starts = np.ones(len(ids), bool)
    starts[1:] = ids[1:] != ids[:-1]
    if starts.all():
        return ids, order
    return ids[starts], np.minimum.reduceat(order, np.flatnonzero(starts))


def _nearest(ordered: Array, ids: Array) -> Array:
    return np.minimum(ordered.searchsorted(ids), len(ordered) - 1)
