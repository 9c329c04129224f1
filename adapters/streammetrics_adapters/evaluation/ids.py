"""Finding rows by id, among many millions.

An id is kept as a 64-bit hash of its text, in sorted arrays: a tenth of a dict's memory.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..decode import Values
from ..decode.arrow import Array, is_text, read_column
from ..decode.arrow_types import pc
from ..decode.labels import ISO_TIME, MAX_LENGTH
from ..decode.scoring import Field, Mask, refusals_in
from ..records.hashing import absorb, mixed, text_bytes
from ..sources.files.arrays import text_array
from .keys import Keys


def read_ids(values: Values, columns: Mapping[str, Any], size: int) -> Field:
    """The hash of each row's id, which may have any number of parts."""
    field = Field(",".join(columns), np.zeros(size, np.uint64), np.zeros(size, bool), [])
    for name, raw in columns.items():
        if not isinstance(raw, list) and pa.types.is_integer(raw.type):
            raw = raw.cast(pa.string())
        if not _is_plain(raw):
            column = read_column(values, "id", raw)
            field.refusals.extend(refusals_in({name: column}, field.empty))
            raw = text_array(list(map(str, column.values.tolist())))
        absorb(field.values, raw)
    return field


def with_keys(ids: Array, keys: Keys) -> Array:
    """The hash of each pair of id and key."""
    return mixed(ids ^ keys.hashes())


def _is_plain(raw: Any) -> bool:
    """`are_plain_ids`, for a column that stays in Arrow."""
    if isinstance(raw, list) or not is_text(raw) or raw.null_count:
        return False
    data, _, lengths = text_bytes(raw)
    if lengths.min() == 0 or lengths.max() > MAX_LENGTH or data.min() <= 32 or data.max() >= 127:
        return False
    if not ((data == ord(".")) | (data == ord(":"))).any():
        return True
    return not pc.any(pc.match_substring_regex(raw, rf"\.0$|^{ISO_TIME.pattern}")).as_py()


def locate(ordered: Array, ids: Array) -> Array:
    """Where each id is in `ordered`, if it is there; any valid place if it is not."""
    order = ids.argsort()  # searching in order spares the cache
    places = np.empty_like(order)
    places[order] = _nearest(ordered, ids[order])
    return places


class Seen:
    """A growing set of ids: sorted runs, each under a quarter as long as the one before."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def add(self, ids: Array) -> Mask:
        """Which of `ids` come for the first time."""
        run, first = firsts(ids)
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


def firsts(ids: Array) -> tuple[Array, Array]:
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
