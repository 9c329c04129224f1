"""Small named values that are kept in a monitor's folder, as versioned MessagePack."""

import logging
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import msgspec

from ..errors import InputError

VERSION = 2

log = logging.getLogger("streammetrics.alerts")


class Versioned(msgspec.Struct, kw_only=True):
    version: int = VERSION


V = TypeVar("V", bound=Versioned)


class NamedValues(NamedTuple):
    """Stores structs by name, through two functions that store and fetch bytes."""

    save: Callable[[str, bytes], object]
    saved: Callable[[str], bytes | None]

    def put(self, name: str, value: Versioned) -> None:
        self.save(name, msgspec.msgpack.encode(value))

    def get(self, name: str, kind: type[V]) -> V | None:
        return decode(name, self.saved(name), kind)


def decode(name: str, data: bytes | None, kind: type[V]) -> V | None:
    """None if there is no value, or a damaged one, which is not worth stopping a monitor for."""
    if not data:
        return None
    try:
        version = msgspec.msgpack.decode(data, type=Versioned).version
        if version <= VERSION:
            return msgspec.msgpack.decode(data, type=kind)
    except ValueError as error:
        log.error("the stored value %r is damaged, and is left out: %s", name, error)
        return None
    raise InputError(
        f"the stored value {name!r} has format version {version}, and this release reads "
        f"{VERSION}; upgrade streammetrics"
    )
