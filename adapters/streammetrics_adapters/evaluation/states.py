"""Saved states. One model's is its `to_bytes()`; anything more goes in an envelope."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

import streammetrics as sm

from ..errors import InputError, brief
from .results import Results

MAGIC = b"\x89SMM"
VERSION = 2
LONE = "model"
"""The name of a model that was saved alone."""

_HEADER = struct.Struct("<4sH")


class _Envelope(msgspec.Struct):
    """All is by model. Version 1 held the mapping `models` alone."""

    models: dict[str, bytes]
    pairs: dict[str, bytes] = {}
    undefined: dict[str, frozenset[str]] = {}


def encode(results: Results) -> bytes:
    models, pairs = (
        {name: metric.to_bytes() for name, metric in metrics.items()}
        for metrics in (results, results.pairs)
    )
    if len(models) == 1 and not results.undefined:
        return models.popitem()[1]
    undefined = results.undefined
    if len(models) == 1:
        models, undefined = {LONE: models.popitem()[1]}, {LONE: next(iter(undefined.values()))}
    return _HEADER.pack(MAGIC, VERSION) + msgspec.msgpack.encode(
        _Envelope(models, pairs, undefined)
    )


def decode(data: bytes) -> Results:
    if not data.startswith(MAGIC):
        return Results({LONE: sm.from_bytes(data)})
    try:
        version, body = _HEADER.unpack_from(data)[1], data[_HEADER.size :]
        if version == 1:
            envelope = _Envelope(msgspec.msgpack.decode(body, type=dict[str, bytes]))
        elif version == VERSION:
            envelope = msgspec.msgpack.decode(body, type=_Envelope)
        else:
            raise sm.DecodeError(f"it has format version {version}; upgrade streammetrics")
    except (struct.error, msgspec.DecodeError, UnicodeError):
        envelope = _Envelope({})
    if not envelope.models:
        raise sm.DecodeError("the saved metrics are cut short or damaged")
    results = Results({name: sm.from_bytes(state) for name, state in envelope.models.items()})
    results.pairs = {name: sm.from_bytes(state) for name, state in envelope.pairs.items()}
    results.undefined = envelope.undefined
    return results


def merge(paths: Sequence[Path]) -> Results:
    """Each model, as if it had seen the samples of all these files."""
    merged = Results({})
    for path in paths:
        try:
            with path.open("rb") as file:
                start = file.read(len(MAGIC))
                # A log given by mistake is refused unread: it may be larger than memory.
                models = decode(start + file.read() if start[:1] == MAGIC[:1] else start)
            if merged and merged.keys() != models.keys():
                raise sm.MergeError(f"it has {_names(models)}, but {paths[0]} has {_names(merged)}")
            merged = merged.merge(models) if merged else models
        except (sm.DecodeError, sm.MergeError) as error:
            raise InputError(f"{path}: {error}") from None
    return merged


def _names(models: Mapping[str, sm.Metric]) -> str:
    return "one model" if len(models) == 1 else f"the models {brief(sorted(models))}"
