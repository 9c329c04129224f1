"""Metrics as bytes, and the specs that say which metric the bytes are of.

The format is in `docs/formats.md`. It holds plain data only: reading it runs no stored code.
"""

from __future__ import annotations

import functools
import inspect
import struct
import zlib
from typing import Annotated, Any

import msgspec

import streammetrics
from streammetrics.errors import DecodeError, MergeError

MAGIC = b"\x89SMS"
VERSION = 2
MAX_NESTING = 8

_HEADER = struct.Struct("<4sHI")
Spec = list[tuple[str, dict[str, Any]]]
_Plain = str | int | float | bool
_Layer = tuple[str, dict[str, _Plain | list[_Plain] | None]]
_Layers = Annotated[list[_Layer], msgspec.Meta(min_length=1, max_length=MAX_NESTING + 1)]
_BODY = msgspec.msgpack.Decoder(tuple[_Layers, bool | None, Any])


def encode(spec: Spec, text: bool | None, state: Any) -> bytes:
    body = msgspec.msgpack.encode((spec, text, state))
    return _HEADER.pack(MAGIC, VERSION, zlib.crc32(body)) + body


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """The metric that `to_bytes` saved. Raises `DecodeError` for any other bytes."""
    view = memoryview(data)
    if view[: len(MAGIC)] != MAGIC[: len(view)]:
        raise DecodeError("this is not a saved metric")
    if len(view) < _HEADER.size:
        raise DecodeError("the saved metric is cut short")
    _, version, checksum = _HEADER.unpack_from(view)
    if not 1 <= version <= VERSION:
        raise DecodeError(
            f"the saved metric has format version {version}; this release reads 1 to {VERSION}: "
            + ("upgrade streammetrics" if version > VERSION else "it is damaged")
        )
    body = view[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise DecodeError("the saved metric is cut short or damaged: its checksum is wrong")
    try:
        spec, text, stored = _BODY.decode(body)
        template = _build(spec)
        state = template._state.empty()
        state.load(stored)
        return template._over(state, text)
    except (ValueError, TypeError, ArithmeticError, RecursionError, msgspec.DecodeError) as error:
        raise DecodeError(f"the saved metric is damaged or from a newer version: {error}") from None


def _build(spec: Spec) -> Any:
    (name, settings), *inner = spec
    if name not in _classes():
        raise ValueError(f"there is no metric {name!r}")
    return _classes()[name](*([_build(inner)] if inner else []), **settings)


@functools.cache
def _classes() -> dict[str, Any]:
    public = {name: getattr(streammetrics, name) for name in streammetrics.__all__}
    base = streammetrics.Metric
    return {name: c for name, c in public.items() if isinstance(c, type) and issubclass(c, base)}


def stored_name(cls: type) -> str:
    """A user's subclass is saved as the class that it extends."""
    return str(next(c.__name__ for c in cls.__mro__ if _classes().get(c.__name__) is c))


def describe(spec: Spec) -> str:
    """The call that makes the metric, without the settings that are at their defaults."""
    (name, settings), *inner = spec
    defaults = inspect.signature(_classes()[name].__init__).parameters
    changed = [f"{k}={_shown(v)}" for k, v in settings.items() if v != defaults[k].default]
    return f"{name}({', '.join(([describe(inner)] if inner else []) + changed)})"


def check_alike(ours: Spec, theirs: Spec) -> None:
    """Refuse a merge of unlike metrics, naming what differs."""
    if [name for name, _ in ours] != [name for name, _ in theirs]:
        raise MergeError(f"cannot merge {describe(ours)} with {describe(theirs)}")
    for (name, mine), (_, other) in zip(ours, theirs, strict=True):
        if name == "Rolling":
            raise MergeError(
                "Rolling windows cannot merge, because two streams have no common order; "
                "use Sliding, or merge their snapshot()s"
            )
        if mine != other:
            differences = ", ".join(
                f"{key} is {_shown(value)} in one and {_shown(other[key])} in the other"
                for key, value in mine.items()
                if value != other[key]
            )
            raise MergeError(f"cannot merge two unlike {name}: {differences}")


def _shown(value: Any) -> str:
    return repr(value).removesuffix(".0")
