"""A column of records as compressed bytes, with a checksum. `docs/formats.md` has the layout."""

import zlib
from contextlib import suppress

import msgspec
import numpy as np
import pyarrow as pa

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
    return pack(msgspec.msgpack.encode([values.tolist(), None, None]))


def decode(data: bytes) -> Array:
    items, dtype, planes = msgspec.msgpack.decode(unpack(data))
    if dtype is None:
        return np.fromiter(items, object, len(items))
    width = np.dtype(dtype).itemsize
    numbers: Array = np.frombuffer(planes, np.uint8).reshape(width, -1).T.copy().view(dtype)[:, 0]
    return numbers if items is None else np.fromiter(items, object, len(items))[numbers]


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
