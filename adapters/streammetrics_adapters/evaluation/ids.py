"""Finding rows by id, among many millions.

An id is kept as a 64-bit hash of its text, in arrays, which take a fraction of a dict's memory.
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
from ..sources.files.arrays import text_array
from .hashing import absorb, mixed, text_bytes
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
    places[order] = np.minimum(ordered.searchsorted(ids[order]), len(ordered) - 1)
    return places


class Directory:
    """Finds hashes in a sorted array of them by their leading bits, faster than by bisection."""

    def __init__(self, ordered: Array) -> None:
        bits = len(ordered).bit_length()
        self._ordered, self._shift = ordered, 64 - bits
        counts = np.bincount((ordered >> self._shift).view(np.int64), minlength=1 << bits)
        starts = np.minimum(counts.cumsum() - counts, len(ordered) - 1)
        self._starts = starts.astype(np.min_scalar_type(len(ordered)))

    def locate(self, ids: Array) -> Array:
        """Where each id is, if it is there; any valid place if it is not."""
        places: Array = self._starts.take((ids >> self._shift).view(np.int64)).astype(np.intp)
        rows = np.flatnonzero(self._ordered.take(places) < ids)
        while len(rows := rows[places[rows] < len(self._ordered) - 1]):
            places[rows] += 1
            rows = rows[self._ordered.take(places[rows]) < ids[rows]]
        return places


class RepeatFilter:
    """Lets the first row with each of the `repeated` ids pass, and all rows with other ids.

    Without them, it lets every row pass and finds out which ids are repeated. Most logs have none,
    and one sort at the end costs far less than a growing set.
    """

    def __init__(self, repeated: Array | None = None) -> None:
        self._repeated = repeated
        self._parts = [np.empty(0, np.uint64)]
        if repeated is not None:
            self._directory, self._taken = Directory(repeated), np.zeros(len(repeated), bool)

    def passes(self, ids: Array) -> Mask:
        if self._repeated is None:
            self._parts.append(ids)
            return np.ones(len(ids), bool)
        places = self._directory.locate(ids)
        passes: Mask = self._repeated[places] != ids
        rows = np.flatnonzero(~passes & ~self._taken[places])
        passes[rows[firsts(places[rows])[1]]] = True
        self._taken[places[rows]] = True
        return passes

    def found(self) -> Array:
        """The ids that passed more than once, in order."""
        ids = np.concatenate(self._parts)
        del self._parts[1:]
        ids.sort()
        return firsts(ids[1:][ids[1:] == ids[:-1]])[0]


def firsts(ids: Array) -> tuple[Array, Array]:
    """The distinct ids in order, and where each first stands."""
    order = ids.argsort()
    ids = ids[order]
    starts = np.ones(len(ids), bool)
    starts[1:] = ids[1:] != ids[:-1]
    if starts.all():
        return ids, order
    return ids[starts], np.minimum.reduceat(order, np.flatnonzero(starts))
