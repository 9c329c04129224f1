"""Arrow's many types, brought down to the few that the readers know."""

import importlib
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_MLLIB_FIELDS = ["type", "size", "indices", "values"]
_UUID_GROUPS = (4, 2, 2, 2, 6)


class _Compute:
    """`pyarrow.compute`, which is slow to import, and which the usual columns can do without."""

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("pyarrow.compute"), name)


pc = _Compute()


def is_text(raw: Any) -> bool:
    return bool(pa.types.is_string(raw.type) or pa.types.is_large_string(raw.type))


def is_list(raw: Any) -> bool:
    return hasattr(raw, "value_lengths") and not pa.types.is_map(raw.type)


def as_numpy(numbers: Any) -> NDArray[Any]:
    """An array of numbers or booleans, as floats with NaN if it has nulls."""
    # Arrow's own conversion imports pandas, if it is there, which takes longer than most files.
    validity, data = numbers.buffers()
    if pa.types.is_boolean(numbers.type):
        array = _bits(data, numbers)
    else:
        array = np.from_dlpack(
            pa.Array.from_buffers(numbers.type, len(numbers), [None, data], offset=numbers.offset)
        )
    return np.where(_bits(validity, numbers), array, np.nan) if numbers.null_count else array


def _bits(buffer: Any, array: Any) -> NDArray[Any]:
    """The part of a bitmap that belongs to an array."""
    start, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(buffer or b"", np.uint8)[start:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:]


def simplified(raw: Any) -> Any:
    """The same values, in a type that Arrow's functions and Python both take."""
    if isinstance(raw, pa.ChunkedArray):
        raw = raw.combine_chunks()
    kind = raw.type
    if pa.types.is_dictionary(kind):
        return simplified(raw.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        is_uuid = kind.extension_name == "arrow.uuid"
        return _uuids(raw.storage) if is_uuid else simplified(raw.storage)
    if pa.types.is_timestamp(kind):
        return raw if kind.unit == "us" else raw.cast(pa.timestamp("us", kind.tz), safe=False)
    if pa.types.is_null(kind) or pa.types.is_string_view(kind):
        return raw.cast(pa.string())
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind):
        with suppress(pa.ArrowInvalid):
            return raw.cast(pa.string())
        return raw.cast(pa.binary())
    if pa.types.is_struct(kind) and [field.name for field in kind] == _MLLIB_FIELDS:
        dense = pc.struct_field(raw, "indices").null_count == len(raw)
        return pc.struct_field(raw, "values") if dense else raw
    return raw.cast(pa.float32()) if pa.types.is_float16(kind) else raw


def python_values(raw: Any) -> list[Any]:
    """The values as JSON would give them: a map is a dict, however deep it lies."""
    if isinstance(raw, list):
        return raw
    raw = simplified(raw)
    items: list[Any] = raw.to_pylist()
    return [_with_dicts(item, raw.type) for item in items] if "map<" in str(raw.type) else items


def _with_dicts(value: Any, kind: Any) -> Any:
    if value is None:
        return None
    if pa.types.is_map(kind) and not pa.types.is_nested(kind.key_type):
        return {key: _with_dicts(item, kind.item_type) for key, item in value}
    if pa.types.is_struct(kind):
        return {field.name: _with_dicts(value[field.name], field.type) for field in kind}
    if isinstance(value, list) and hasattr(kind, "value_type"):
        return [_with_dicts(item, kind.value_type) for item in value]
    return value


def _uuids(raw: Any) -> Any:
    """Sixteen bytes each, as text with its dashes."""
    data = np.frombuffer(raw.buffers()[1], np.uint8, 16 * len(raw), 16 * raw.offset)
    digits = np.frombuffer(data.tobytes().hex().encode(), np.uint8).reshape(-1, 32)
    text = np.insert(digits, 2 * np.cumsum(_UUID_GROUPS[:-1]), ord("-"), axis=1)
    whole = pa.Array.from_buffers(pa.binary(36), len(raw), [None, pa.py_buffer(text.tobytes())])
    written = whole.cast(pa.binary()).cast(pa.string())
    return pc.if_else(raw.is_valid(), written, pa.nulls(len(raw), pa.string()))
