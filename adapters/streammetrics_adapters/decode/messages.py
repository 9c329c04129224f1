"""From a message's bytes to the value that it holds."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, TypedDict

import msgspec

from streammetrics.lazy import np

from .refusals import BadValue, Empty, TooLarge

MAX_BYTES = 1 << 20
MAX_DEPTH = 64

_decode_json = msgspec.json.Decoder().decode
_STRING_OR_NAN = re.compile(r'"(?:[^"\\]|\\.)*+"?|(NaN|-?Infinity)', re.DOTALL)
_SIMPLE_KEY = re.compile(r"[\w .@-]+", re.ASCII)  # which no writer of JSON escapes
_TOO_DEEP = f"is nested over {MAX_DEPTH} levels deep"


def decode(payload: bytes, most: int = MAX_BYTES) -> Any:
    """A JSON value, or bare text such as `ON`. Raises `BadValue`."""
    if len(payload) > most:
        raise TooLarge(f"is over {most >> 20} MiB")
    try:
        try:
            value = _decode_json(payload)
        except ValueError:
            value = _decode_loosely(payload)
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None
    if _may_be_deep(payload) and _is_deep(value):
        raise TooLarge(_TOO_DEEP)
    return value


def narrow_decoder(keys: Collection[str] | None) -> msgspec.json.Decoder[Any] | None:
    """A decoder of records that builds only the values of `keys`, and skips over the others."""
    if keys is None or not all(map(_SIMPLE_KEY.fullmatch, keys)):
        return None
    wanted = TypedDict("wanted", dict.fromkeys(keys, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(wanted)


def decode_many(
    payloads: Sequence[bytes],
    most: int = MAX_BYTES,
    decoder: msgspec.json.Decoder[Any] | None = None,
) -> tuple[list[Any], dict[int, BadValue]]:
    """Each payload's value, with None in the place of those that are refused, and why they are.

    `decoder` is a narrow one, which is tried first.
    """
    longest = max(map(len, payloads), default=0)
    if longest <= 2 * MAX_DEPTH or (longest <= most and not _any_may_be_deep(payloads)):
        for attempt in (decoder.decode, _decode_json) if decoder else (_decode_json,):
            with suppress(ValueError):
                return list(map(attempt, payloads)), {}
    values: list[Any] = [None] * len(payloads)
    refused = {}
    for i, payload in enumerate(payloads):
        try:
            values[i] = decode(payload, most)
        except BadValue as error:
            refused[i] = error
    return values, refused


def _decode_loosely(payload: bytes) -> Any:
    try:
        text = payload.rstrip(b"\0").decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise BadValue("is not UTF-8 text") from None
    if not text:
        raise Empty
    if text[0] not in '{["':
        return text
    # Python's json writes NaN bare. One in a field that nobody reads must not cost the message.
    try:
        return _decode_json(_STRING_OR_NAN.sub(lambda m: f'"{m[1]}"' if m[1] else m[0], text))
    except ValueError:
        raise BadValue("is not valid JSON") from None


def _may_be_deep(payload: bytes) -> bool:
    return payload.count(b"[") + payload.count(b"{") > MAX_DEPTH


def _any_may_be_deep(payloads: Sequence[bytes]) -> bool:
    if len(payloads) < 32:
        return any(map(_may_be_deep, payloads))
    data = np.frombuffer(b"".join(payloads), np.uint8)
    openers = np.flatnonzero(data | 0x20 == ord("{"))  # "[" differs from "{" only in that bit
    ends = np.cumsum([0, *map(len, payloads)])
    return bool(np.diff(openers.searchsorted(ends)).max() > MAX_DEPTH)


def _is_deep(value: Any) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
    return bool(level)
