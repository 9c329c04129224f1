"""Metrics as bytes, and the specs that say which metric the bytes are of.

The format is in `docs/formats.md`. It holds plain data only: reading it runs no stored code.
"""

from __future__ import annotations

import functools
import inspect
import reprlib
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import msgspec

import streammetrics
from streammetrics.errors import DecodeError, MergeError

MAGIC = b"\x89SMS"
VERSION = 2
MAX_NESTING = 8

_ABSTRACT = ("Metric", "Suite", "Wrapper")
_HEADER = struct.Struct("<4sHI")
Spec = list[tuple[Any, dict[str, Any]]]
"""The class and settings of a metric and of those that it wraps, outermost first."""

_Plain = str | int | float | bool
_Layer = tuple[str, dict[str, _Plain | list[_Plain] | None]]
_Layers = Annotated[list[_Layer], msgspec.Meta(min_length=1, max_length=MAX_NESTING + 1)]


class _Body(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    layers: _Layers
    text: bool | None
    state: Any
    effects: Any = None


_BODY = msgspec.msgpack.Decoder(_Body)


def encode(spec: Spec, text: bool | None, state: Any, effects: Any = None) -> bytes:
    layers = [(_stored_name(_stored_class(cls)), settings) for cls, settings in spec]
    body = msgspec.msgpack.encode([layers, text, state, *([effects] if effects else [])])
    return _HEADER.pack(MAGIC, VERSION, zlib.crc32(body)) + body


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """The metric that `to_bytes` saved. Raises `DecodeError` for any other bytes."""
    return decode(data, _build)


def decode(data: bytes | bytearray | memoryview, build: Callable[[list[_Layer]], Any]) -> Any:
    """The saved state, in the empty metric that `build` makes from the saved spec."""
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
        saved = _BODY.decode(body)
        return build(saved.layers)._restored(saved.state, saved.text, saved.effects)
    except (ValueError, TypeError, ArithmeticError, RecursionError, msgspec.DecodeError) as error:
        raise DecodeError(f"the saved metric is damaged or from a newer version: {error}") from None


def _build(layers: list[_Layer]) -> Any:
    (name, settings), *inner = layers
    if name == "Tumbling" and "timezone" not in settings:  # version 1 counted weeks from 1970
        settings = settings | {"week_start": "thursday"}
    return construct(_class_named(name), [_build(inner)] if inner else [], settings)


def construct(cls: Any, inner: list[Any], settings: dict[str, Any]) -> Any:
    """An empty metric. A user's own `__init__` is skipped, since its arguments are not known."""
    metric = cls.__new__(cls)
    _constructor(cls)(metric, *inner, **settings)
    return metric


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith("streammetrics.")


def _constructor(cls: Any) -> Any:
    """The `__init__` whose keyword arguments are the class's settings."""
    base: Any = next(c for c in cls.__mro__ if is_ours(c) and "__init__" in vars(c))
    return cls.__init__ if base.__name__ in _ABSTRACT else base.__init__


@functools.cache
def _classes() -> dict[str, Any]:
    """The public classes that can be built from their settings."""
    public = {n: getattr(streammetrics, n) for n in streammetrics.__all__ if n not in _ABSTRACT}
    return {name: c for name, c in public.items() if isinstance(c, type) and hasattr(c, "_spec")}


def _stored_class(cls: type) -> type:
    """A user's subclass of a public metric is saved as that metric; a new metric as itself."""
    return next((c for c in cls.__mro__ if _classes().get(c.__name__) is c), cls)


def _stored_name(cls: type) -> str:
    return cls.__name__ if is_ours(cls) else f"{cls.__module__}.{cls.__qualname__}"


def _class_named(name: str) -> Any:
    """A user's metric must be defined already: nothing is imported on the word of stored bytes."""
    if name in _classes():
        return _classes()[name]
    found = [c for c in _subclasses(streammetrics.Metric) if _stored_name(c) == name]
    if not found or is_ours(found[-1]):
        raise ValueError(f"there is no metric {name!r}; if it is your own, import it first")
    return found[-1]


def _subclasses(cls: Any) -> Iterator[type]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def describe(spec: Spec) -> str:
    """The call that makes the metric, without the settings that are at their defaults."""
    (cls, settings), *inner = spec
    parameters = inspect.signature(_constructor(cls)).parameters
    defaults = {key: parameter.default for key, parameter in parameters.items()}
    defaults |= cls._implied(settings)
    changed = [f"{k}={_shown(v)}" for k, v in settings.items() if v != defaults.get(k)]
    return f"{cls.__name__}({', '.join(([describe(inner)] if inner else []) + changed)})"


def check_alike(ours: Spec, theirs: Spec) -> None:
    """Refuse a merge of unlike metrics, naming what differs."""
    kinds = [_stored_class(cls) for cls, _ in ours]
    if kinds != [_stored_class(cls) for cls, _ in theirs]:
        raise MergeError(f"cannot merge {describe(ours)} with {describe(theirs)}")
    for kind, (_, mine), (_, other) in zip(kinds, ours, theirs, strict=True):
        if kind is _classes()["Rolling"]:
            raise MergeError(
                "Rolling windows cannot merge, because two streams have no common order; "
                "use Sliding, or merge their snapshot()s"
            )
        if mine != other:
            differences = ", ".join(
                f"{key} is {_shown(mine.get(key))} in one and {_shown(other.get(key))} in the other"
                for key in mine | other
                if mine.get(key) != other.get(key)
            )
            raise MergeError(f"cannot merge two unlike {kind.__name__}: {differences}")


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return reprlib.repr(list(value))
    return repr(value).removesuffix(".0")
