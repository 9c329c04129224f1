"""Saved states. One model's is its `to_bytes()`; those of several go in an envelope, by name."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

import streammetrics as sm

from ..errors import InputError, brief

MAGIC = b"\x89SMM"
VERSION = 1
LONE = "model"
"""The name of a model that was saved alone."""

_HEADER = struct.Struct("<4sH")


def encode(models: Mapping[str, sm.Metric]) -> bytes:
    states = {name: metric.to_bytes() for name, metric in models.items()}
    if len(states) == 1:
        return states.popitem()[1]
    return _HEADER.pack(MAGIC, VERSION) + msgspec.msgpack.encode(states)


def decode(data: bytes) -> dict[str, sm.Metric]:
    if not data.startswith(MAGIC):
        return {LONE: sm.from_bytes(data)}
    try:
        if (version := _HEADER.unpack_from(data)[1]) != VERSION:
            raise sm.DecodeError(f"it has format version {version}; upgrade streammetrics")
        states = msgspec.msgpack.decode(data[_HEADER.size :], type=dict[str, bytes])
    except (struct.error, msgspec.DecodeError, UnicodeError):
        states = {}
    if not states:
        raise sm.DecodeError("the saved metrics are cut short or damaged")
    return {name: sm.from_bytes(state) for name, state in states.items()}


def merge(paths: Sequence[Path]) -> dict[str, sm.Metric]:
    """Each model, as if it had seen the samples of all these files."""
    merged: dict[str, sm.Metric] = {}
    for path in paths:
        try:
            with path.open("rb") as file:
                start = file.read(len(MAGIC))
                # A log given by mistake is refused unread: it may be larger than memory.
                models = decode(start + file.read() if start[:1] == MAGIC[:1] else start)
            if merged and merged.keys() != models.keys():
                raise sm.MergeError(f"it has {_names(models)}, but {paths[0]} has {_names(merged)}")
            merged = {name: merged[name].merge(models[name]) for name in merged} or models
        except (sm.DecodeError, sm.MergeError) as error:
            raise InputError(f"{path}: {error}") from None
    return merged


def _names(models: Mapping[str, sm.Metric]) -> str:
    return "one model" if len(models) == 1 else f"the models {brief(sorted(models))}"
