"""A column of records as compressed bytes, with a checksum. `docs/formats.md` has the layout."""

import zlib
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ..decode.samples import objects
from .frame import Array, factorize

_ZSTD = pa.Codec("zstd", 1)
_CHECKSUM, _HEADER = 4, 8


class DamagedData(ValueError):
    """Stored bytes do not match their checksum."""


def encode(values: Array, distinct: bool = False) -> bytes:
    """`distinct` says that few values repeat, so that a dictionary of them would not pay."""
    if values.dtype != object:
        return pack(msgspec.msgpack.encode([None, *_planes(values)]))
    if not distinct:
        with suppress(TypeError):  # mappings and lists cannot be hashed
            dictionary, codes = factorize(values)
            return pack(msgspec.msgpack.encode([dictionary, *_planes(codes.astype("<u2"))]))
    items = values.tolist()
    with suppress(TypeError):  # not all of them are text
        # Single lines can be picked out later without making an object of every other.
        if (lines := "\n".join(items)).count("\n") == len(items) - 1:
            return pack(msgspec.msgpack.encode([None, None, lines.encode()]))
    return pack(msgspec.msgpack.encode([items, None, None]))


def decode(data: bytes, rows: Array | None = None) -> Array:
    """The whole column or, more quickly, only some of its `rows`."""
    items, dtype, content = msgspec.msgpack.decode(unpack(data))
    if dtype is None and items is None:
        return objects(_lines(content, rows))
    if dtype is None:
        return objects(items) if rows is None else objects(items)[rows]
    planes = np.frombuffer(content, np.uint8).reshape(np.dtype(dtype).itemsize, -1)
    if rows is not None:
        planes = planes[:, rows]
    values: Array = planes.T.copy().view(dtype)[:, 0]
    return values if items is None else objects(items)[values]


def _lines(text: bytes, rows: Array | None) -> list[Any]:
    if rows is None:
        return text.decode().split("\n")
    breaks = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    edges = np.concatenate([[-1], breaks, [len(text)]])
    spans = zip(edges[rows].tolist(), edges[rows + 1].tolist(), strict=True)
    return [text[before + 1 : end].decode() for before, end in spans]


def pack(data: bytes) -> bytes:
    body = len(data).to_bytes(4, "little") + _ZSTD.compress(data, asbytes=True)
    packed: bytes = zlib.crc32(body).to_bytes(_CHECKSUM, "little") + body
    return packed


def unpack(data: bytes) -> bytes:
    view = memoryview(data if isinstance(data, bytes) else b"")
    if len(view) < _HEADER or zlib.crc32(view[_CHECKSUM:]) != _number(view[:_CHECKSUM]):
        raise DamagedData("its checksum is wrong")
    plain: bytes = _ZSTD.decompress(view[_HEADER:], _number(view[_CHECKSUM:_HEADER]), asbytes=True)
    return plain


def _number(data: memoryview) -> int:
    return int.from_bytes(data, "little")


def _planes(numbers: Array) -> tuple[str, bytes]:
    """All first bytes, then all second bytes and so on. Times and codes compress far better so."""
    rows = np.ascontiguousarray(numbers).view(np.uint8).reshape(len(numbers), numbers.itemsize)
    return numbers.dtype.str, rows.T.tobytes()
