"""From an Arrow column to the array that a metric takes.

`Values` decides what a value means. Arrow only does, for a whole column at once, the cases on which
the two agree; in any other column `Values` reads each distinct value.
"""

import re
from contextlib import suppress
from datetime import UTC
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .arrow_types import as_numpy, is_list, is_text, pc, python_values, simplified
from .numbers import BLANKS, UNKNOWNS
from .paths import ABSENT
from .predictions import is_entry_record
from .refusals import Empty, Role
from .samples import objects
from .times import YEAR_ONE, epoch_unit
from .values import Failed, Values

__all__ = ["Array", "Column", "is_text", "python_values", "read_column", "written"]

Array = NDArray[Any]

_SMALL = 256
_BLANK = f"(?i)^({'|'.join(map(re.escape, BLANKS | UNKNOWNS))})$"


class Column(NamedTuple):
    """Where a value is `empty` or has `failed`, `values` holds a filler."""

    values: Any
    """An array with a value for each row. Scores may instead be such an array for each class."""
    empty: NDArray[np.bool_]
    failed: Failed
    widths: Array | None = None
    """For each prediction whose classes go by position, its length; for the others, 0."""


def read_column(values: Values, role: Role, raw: Any) -> Column:
    """`raw` is an Arrow array or a list."""
    if isinstance(raw, list):
        return _from_list(values, role, raw)
    numeric = values.is_number(role) or role == "time"
    if isinstance(raw, pa.DictionaryArray) and not numeric and not raw.null_count:
        return _from_distinct(values, role, raw.dictionary, as_numpy(raw.indices))
    raw = simplified(raw)
    if pa.types.is_nested(raw.type):
        return _from_nested(values, role, raw)
    if numeric:
        numbers = _seconds(raw, values) if role == "time" else _numbers(raw, values.decimal)
        if numbers is not None:
            return Column(numbers, np.isnan(numbers), {})
    elif column := _from_integers(values, role, raw):
        return column
    encoded = pc.dictionary_encode(raw, null_encoding="encode")
    return _from_distinct(values, role, encoded.dictionary, as_numpy(encoded.indices))


def written(raw: Any, row: int) -> Any:
    """One value as the file has it."""
    value = python_values(raw[row : row + 1])[0]
    return None if value is ABSENT else value


def _from_list(values: Values, role: Role, raw: list[Any]) -> Column:
    by_row: dict[int, int] = {}
    items, failed = values.column(role, raw, by_row)
    empty = np.zeros(len(items), bool)
    empty[[i for i, error in failed.items() if isinstance(error, Empty)]] = True
    for i in failed:
        items[i] = 0
    numeric = role != "key" and set(map(type, items)) <= {int, float}
    others = {i: error for i, error in failed.items() if not isinstance(error, Empty)}
    widths = None
    if by_row:
        widths = np.zeros(len(items), np.intp)
        widths[list(by_row)] = list(by_row.values())
    return Column(np.array(items) if numeric else objects(items), empty, others, widths)


def _from_distinct(values: Values, role: Role, distinct: Any, codes: Array) -> Column:
    read = _from_list(values, role, python_values(distinct))
    bad = np.flatnonzero(np.isin(codes, list(read.failed))) if read.failed else codes[:0]
    return Column(
        read.values.take(codes),
        read.empty.take(codes) if read.empty.any() else np.zeros(len(codes), bool),
        {i: read.failed[codes[i]] for i in bad.tolist()},
        None if read.widths is None else read.widths.take(codes),
    )


def _from_integers(values: Values, role: Role, raw: Any) -> Column | None:
    """Labels or groups that are whole numbers, which need no hashing."""
    is_label = role in ("true", "pred")
    if raw.null_count or not len(raw):
        return None
    if is_label and values.keeps_integers() and pa.types.is_boolean(raw.type):
        return Column(as_numpy(raw), np.zeros(len(raw), bool), {})
    if not pa.types.is_integer(raw.type):
        return None
    numbers = as_numpy(raw)
    if is_label and values.keeps_integers():
        return Column(numbers, np.zeros(len(raw), bool), {})
    if numbers.min() < 0 or (greatest := int(numbers.max())) >= _SMALL:
        return None
    return _from_distinct(values, role, list(range(greatest + 1)), numbers)


def _from_nested(values: Values, role: Role, raw: Any) -> Column:
    width = _common_length(raw)
    if width == 1 and is_list(raw) and values.unwraps(role):
        inner = simplified(raw.flatten())
        if not pa.types.is_nested(inner.type):
            return read_column(values, role, inner)
    if role == "pred" and (table := _table(raw, width)):
        scores, names = table
        if np.isfinite(scores).all() and (read := values.matrix(scores, names)) is not None:
            widths = np.full(len(raw), width) if names is None else None
            return Column(read, np.zeros(len(raw), bool), {}, widths)
    return _from_list(values, role, python_values(raw))


def _common_length(raw: Any) -> int | None:
    """The length of the lists or maps, if they all have the same."""
    if raw.null_count or not len(raw) or not (is_list(raw) or pa.types.is_map(raw.type)):
        return None
    is_map = pa.types.is_map(raw.type)
    lengths = np.diff(as_numpy(raw.offsets)) if is_map else as_numpy(raw.value_lengths())
    return int(lengths[0]) if (lengths == lengths[0]).all() else None


def _table(raw: Any, width: int | None) -> tuple[Array, list[Any] | None] | None:
    """Rows that all have floats for the same classes: the floats, and any names of the classes."""
    names = None
    if pa.types.is_struct(raw.type) and not raw.null_count:
        names, columns = [field.name for field in raw.type], raw.flatten()
        if not columns or not all(pa.types.is_floating(column.type) for column in columns):
            return None
        scores = np.stack([as_numpy(column.cast(pa.float64())) for column in columns]).T
        return None if is_entry_record(names) else (scores, names)
    if not width:
        return None
    if pa.types.is_map(raw.type):
        start, size = raw.offsets[0].as_py(), len(raw) * width
        keys, cells = raw.keys.slice(start, size), raw.items.slice(start, size)
        if pa.types.is_nested(keys.type):
            return None
        codes = as_numpy(pc.dictionary_encode(simplified(keys)).indices).reshape(-1, width)
        names = python_values(keys[:width])
        if (codes != codes[0]).any() or is_entry_record(names):
            return None
    else:
        cells = raw.flatten()
    if not pa.types.is_floating(cells.type):
        return None
    return as_numpy(cells.cast(pa.float64())).reshape(-1, width), names


def _numbers(raw: Any, decimal: str | None) -> Array | None:
    """NaN where there is no value."""
    if not is_text(raw):
        return None if pa.types.is_temporal(raw.type) else _floats(raw)
    if decimal != "," and (numbers := _floats(raw)) is not None:
        return numbers
    text = pc.ascii_trim_whitespace(raw)
    text = pc.if_else(pc.match_substring_regex(text, _BLANK), pa.nulls(len(text), text.type), text)
    if decimal == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    return _floats(text)


def _floats(raw: Any) -> Array | None:
    if pa.types.is_integer(raw.type) or pa.types.is_floating(raw.type):
        return as_numpy(raw).astype(np.float64, copy=False)
    floats = _cast(raw, pa.float64())
    return None if floats is None else as_numpy(floats)


def _cast(raw: Any, kind: pa.DataType) -> Any:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raw[:16].cast(kind, safe=False)  # Arrow is slow to fail: it words an error for each value
        return raw.cast(kind, safe=False)
    return None


def _seconds(raw: Any, values: Values) -> Array | None:
    if not len(raw) or pa.types.is_boolean(raw.type):
        return None
    if not pa.types.is_temporal(raw.type) and (epochs := _floats(raw)) is not None:
        unit = epoch_unit(np.fmin.reduce(epochs), np.fmax.reduce(epochs), values.time_format)
        return None if unit is None else epochs / unit
    if is_text(raw):
        zoned = _cast(raw, pa.timestamp("us", "UTC"))
        raw = _cast(raw, pa.timestamp("us")) if zoned is None else zoned
    if raw is None or not pa.types.is_timestamp(raw.type):
        return None
    if raw.type.tz is None and values.zone is not UTC:
        # Arrow's rules for a zone end in 2037, and it refuses an hour that the clocks skip.
        latest = pc.max(raw.cast(pa.int64())).as_py()
        if latest is None or latest > 2e15:
            return None
        try:
            raw = pc.assume_timezone(raw, str(values.zone), ambiguous="earliest")
        except pa.ArrowInvalid:
            return None
    if (microseconds := _floats(raw.view(pa.int64()))) is None:
        return None
    seconds: Array = microseconds / 1e6
    seconds[seconds < YEAR_ONE + 366 * 86_400] = np.nan
    return seconds
