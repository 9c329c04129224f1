"""The two things that alerting stores, as MessagePack."""

from typing import TypeVar

import msgspec

import streammetrics as sm

from .changes import StoredLosses
from .ledger import Group, Standing
from .silence import Sender
from .unlabelled import StoredPredictions
from .view import Event

VERSION = 1


class Versioned(msgspec.Struct, kw_only=True):
    version: int = VERSION


class Alerts(Versioned):
    """Saved at each change, so that a restart neither repeats an alert nor forgets to end it."""

    firing: list[Standing] = []
    events: list[Event] = []
    undelivered: list[Event] = []


class Stream(Versioned):
    """Saved with the metrics' snapshot, and brought up to date by the same journal."""

    predictions: StoredPredictions
    losses: StoredLosses
    senders: dict[str, list[tuple[Group, Sender]]]
    rejections: bytes


S = TypeVar("S", bound=Versioned)


def decode(data: bytes, kind: type[S]) -> S:
    try:
        version = msgspec.msgpack.decode(data, type=Versioned).version
        if version == VERSION:
            return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, ValueError) as error:
        raise sm.DecodeError(f"the saved alerts are damaged: {error}") from None
    raise sm.DecodeError(
        f"the saved alerts have format version {version}, and this release reads {VERSION}; "
        "upgrade streammetrics"
    )
