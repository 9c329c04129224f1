"""From an Arrow column to the array that a metric takes.

`Values` decides what a value means. Arrow only does, for a whole column at once, the cases on which
the two agree; in any other column `Values` reads each distinct value.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from . import BadValue, Role, Values
from .numbers import BLANKS
from .refusals import Empty
from .times import epoch_unit

Array = NDArray[Any]


class Column(NamedTuple):
    """Where a value is `empty` or has `failed`, `values` holds a filler."""

    values: Array
    """One value for each row; for probabilities of the classes 0, 1, 2…, a row of them."""
    empty: NDArray[np.bool_]
    failed: dict[int, BadValue]


def read_column(values: Values, role: Role, raw: Any) -> Column:
    """`raw` is an Arrow array or a list."""
    if isinstance(raw, list):
        return _from_list(values, role, raw)
    raw = _simplified(raw)
    numbers = None
    if pa.types.is_nested(raw.type):
        numbers = _vectors(values, raw) if role == "pred" else None
    elif values.is_number(role):
        numbers = _numbers(raw, values.decimal)
    elif role == "time":
        numbers = _seconds(raw, values)
    if numbers is not None:
        empty: Array = np.isnan(numbers if numbers.ndim == 1 else numbers.sum(axis=1))
        return Column(numbers, empty, {})
    if pa.types.is_nested(raw.type):
        return _from_list(values, role, raw.to_pylist())
    encoded = pc.dictionary_encode(raw, null_encoding="encode")
    distinct = _from_list(values, role, encoded.dictionary.to_pylist())
    codes = _numpy(encoded.indices)
    bad = np.flatnonzero(np.isin(codes, list(distinct.failed))) if distinct.failed else codes[:0]
    failed = {i: distinct.failed[codes[i]] for i in bad.tolist()}
    return Column(distinct.values[codes], distinct.empty[codes], failed)


def is_text(raw: Any) -> bool:
    return bool(pa.types.is_string(raw.type) or pa.types.is_large_string(raw.type))


def written(raw: Any, row: int) -> Any:
    """One value as the file has it."""
    return raw[row] if isinstance(raw, list) else _simplified(raw[row : row + 1])[0].as_py()


def objects(items: Sequence[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def _from_list(values: Values, role: Role, raw: list[Any]) -> Column:
    items, failed = values.column(role, raw)
    empty = np.zeros(len(items), bool)
    empty[[i for i, error in failed.items() if isinstance(error, Empty)]] = True
    for i in failed:
        items[i] = 0
    numeric = role != "key" and set(map(type, items)) <= {int, float}
    others = {i: error for i, error in failed.items() if not isinstance(error, Empty)}
    return Column(np.array(items) if numeric else objects(items), empty, others)


def _simplified(raw: Any) -> Any:
    """The same values, in a type that Arrow's functions and Python both take."""
    kind = raw.type
    if pa.types.is_dictionary(kind):
        return _simplified(raw.dictionary_decode())
    if pa.types.is_timestamp(kind):
        return raw.cast(pa.timestamp("us", kind.tz), safe=False)
    if pa.types.is_null(kind) or pa.types.is_string_view(kind) or pa.types.is_binary(kind):
        return raw.cast(pa.string())
    return raw.cast(pa.float32()) if pa.types.is_float16(kind) else raw


def _numbers(raw: Any, decimal: str | None) -> Array | None:
    """NaN where there is no value."""
    if not is_text(raw):
        return None if pa.types.is_temporal(raw.type) else _floats(raw)
    if decimal != "," and (numbers := _floats(raw)) is not None:
        return numbers
    text = pc.ascii_trim_whitespace(raw)
    text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(BLANKS, text.type)), None, text)
    if decimal == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    return _floats(text)


def _floats(raw: Any) -> Array | None:
    floats = _cast(raw, pa.float64())
    return None if floats is None else _numpy(floats)


def _numpy(numbers: Any) -> Array:
    # Arrow's own conversion imports pandas, if it is there, which takes longer than most files.
    array: Array = numbers.to_numpy(False) if numbers.null_count else np.from_dlpack(numbers)
    return array


def _cast(raw: Any, kind: pa.DataType) -> Any:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raw[:16].cast(kind, safe=False)  # Arrow is slow to fail: it words an error for each value
        return raw.cast(kind, safe=False)
    return None


def _vectors(values: Values, raw: Any) -> Array | None:
    """Lists of one length, with a probability for each class."""
    if not hasattr(raw, "value_lengths") or not pa.types.is_floating(raw.type.value_type):
        return None
    if raw.null_count or len(lengths := pc.unique(raw.value_lengths())) != 1:
        return None
    matrix: Array = raw.flatten().to_numpy(zero_copy_only=False).reshape(len(raw), -1)
    if values.task == "binary" and values.scores and values.positive is None:
        return matrix[:, -1] if lengths[0].as_py() in (1, 2) else None
    return matrix if values.task == "multiclass" and matrix.shape[1] > 1 else None


def _seconds(raw: Any, values: Values) -> Array | None:
    if not pa.types.is_temporal(raw.type) and (epochs := _floats(raw)) is not None:
        unit = epoch_unit(epochs.min(), epochs.max(), values.time_format)
        return None if unit is None else epochs / unit
    if is_text(raw):
        zoned = _cast(raw, pa.timestamp("us", "UTC"))
        raw = _cast(raw, pa.timestamp("us")) if zoned is None else zoned
    if raw is None or not pa.types.is_timestamp(raw.type):
        return None
    if raw.type.tz is None and values.zone is not UTC:
        return None
    microseconds = _floats(raw.cast(pa.int64()))
    return None if microseconds is None else microseconds / 1e6
