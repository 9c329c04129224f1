"""Migrating a folder of format 1, which release 0.1.0 wrote.

All of it happens in one transaction of the state, so a crash leaves the folder as it was. Format 1
kept no records of scored samples: its history becomes sealed rows, its waiting halves become
records, and the ids that it remembered are still recognised.
"""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec
import numpy as np

import streammetrics as sm

from ..errors import InputError
from ..mqtt.broker import Broker
from ..records import database
from ..records.chunks import STATUS, Status
from ..records.database import Journal
from ..records.frame import ARRIVAL, BY, ID, LABEL, TIME, WEIGHT, Frame, column
from ..sources.mqtt import MqttOptions
from ..sources.mqtt.routing import Router
from ..sources.source import MessageBatch
from . import archive
from .history import Figures
from .intake import Intake
from .settings import Settings
from .state import MonitorState
from .status import Reason

_RETAINED, _RESENT, _MARKS = 0b0001, 0b1000, 60_000
_RECEIVED, _CONNECTED = 0, 1
_ROWS_AT_ONCE = 10_000
_FOR_THE_SOURCE = "repeats 0.1"


def stored_settings(db: sqlite3.Connection, folder: Path) -> Settings:
    """The options of a folder that has nothing to replay, as far as it recorded them."""
    with closing(Journal(folder)) as journal:
        if next(journal.after(int(database.read(db, "position") or 0)), None):
            raise InputError(
                f"{folder} is from release 0.1.0, and was not stopped cleanly; "
                "start its monitor once, with the options that it had"
            )
        return _settings(journal, {"state": str(folder.parent), "name": folder.name})


def from_version_1(db: sqlite3.Connection, journal: Journal, given: Settings) -> None:
    """Fill the new, empty tables from the old ones, and drop those."""
    kept = ("state", "name", "decimal", "time_format", "wait", "window", "publish", "classes")
    settings = _settings(journal, {name: getattr(given, name) for name in kept}, given)
    parts = defaultdict(list)
    for name, data in db.execute("SELECT name, data FROM snapshot ORDER BY rowid"):
        parts[name].append(data)
    snapshot = {name: b"".join(pieces) for name, pieces in parts.items()}
    state = MonitorState(settings, db, time.time())
    state.meta.position = int(database.read(db, "position") or 0)
    if "scores" in snapshot:
        total = sm.from_bytes(msgspec.msgpack.decode(snapshot["scores"])[0])
        state.filer.total = settings.suite().merge(total)
    _history(db, state)
    _counts(state, snapshot)
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'ids'").fetchone():
        _halves(db, state)
    database.write(db, _FOR_THE_SOURCE, _replay(journal, state, snapshot.get("repeats")))
    if "alerting" in snapshot:
        archive.save(db, "alerts", snapshot["alerting"])
    for table in ("snapshot", "history", "ids", "arrivals"):
        db.execute(f"DROP TABLE IF EXISTS {table}")
    state.save(time.time())


def finish(db: sqlite3.Connection, journal: Journal) -> None:
    """Hand the MQTT source what it needs to recognise the messages that format 1 had stored."""
    if (data := database.read(db, _FOR_THE_SOURCE)) is not None:
        journal.save(_FOR_THE_SOURCE, data)
        db.execute("DELETE FROM kept WHERE name IN (?, 'position', 'time')", [_FOR_THE_SOURCE])
        database.commit(db)


def _settings(
    journal: Journal, others: dict[str, Any], default: Settings | None = None
) -> Settings:
    if (meaning := journal.saved("meaning")) is None and default:
        return default
    options = {k: v for k, v in msgspec.json.decode(meaning or b"{}").items() if v is not None}
    if options.get("task") != "binary" or options.get("predictions") == "label":
        options.pop("threshold", None)
    if options.get("predictions") == "probability":
        del options["predictions"]
    broker = (journal.saved("session") or b"").decode().partition(" ")[0]
    options = others | options
    options["broker"] = broker
    return Settings(**options)


def _history(db: sqlite3.Connection, state: MonitorState) -> None:
    now = time.time()
    for name, start, step, n, data in db.execute("SELECT name, start, step, n, suite FROM history"):
        try:
            encoded = Figures(sm.from_bytes(data)).encoded("")
        except sm.DecodeError:
            encoded = data  # the first reader reports it as damaged
        state.archive.history.insert([(name, "", start, start + step, n, 0, encoded)], now)


def _counts(state: MonitorState, snapshot: dict[str, bytes]) -> None:
    old, joined = (
        msgspec.msgpack.decode(snapshot.get(name, b"\x80")) for name in ("health", "join")
    )
    health, retired = state.health, state.meta.retired
    for name in ("received", "rejected", "redelivered"):
        setattr(health, name, old.get(name, 0))
    health.last_message = old.get("last_message")
    health.reasons = msgspec.convert(old.get("reasons", {}), dict[str, Reason])
    health.duplicate, health.conflicting = joined.get("duplicate", 0), joined.get("conflicting", 0)
    if old.get("delays"):
        health.delays.add(old["delays"], time.time(), 1.0)
    retired[Status.LABELLED], retired[Status.DEFAULTED] = (
        joined.get(k, 0) for k in ("labelled", "defaulted")
    )
    ended = joined.get("predictions", 0) - sum(retired) - joined.get("waiting_predictions", 0)
    retired[Status.EXPIRED], retired[Status.UNMATCHED] = ended, joined.get("expired", 0) - ended


def _halves(db: sqlite3.Connection, state: MonitorState) -> None:
    settings = state.settings
    names = [STATUS, ID, TIME, ARRIVAL, LABEL, state.archive.scorer.champion, WEIGHT]
    names += [BY + field for field in settings.by]
    entries = db.execute("SELECT id, entry FROM ids")
    while chosen := entries.fetchmany(_ROWS_AT_ONCE):
        rows = [
            row for id, entry in chosen for row in _rows(settings, id, *msgspec.json.decode(entry))
        ]
        columns = {
            name: column(values)
            for name, values in zip(names, zip(*rows, strict=True), strict=True)
        }
        state.joiner.restore(Frame(columns | {STATUS: columns[STATUS].astype(np.uint8)}))


def _rows(
    settings: Settings, id: str, since: float, predictions: dict[str, Any], label: Any = None
) -> Iterator[tuple[Any, ...]]:
    """The records for one id. Format 1 joined a group's fields by " / " into one name."""
    count, id = len(settings.by), id.replace("␀", "\0")
    if not predictions:
        yield Status.EARLY, id, since, since, label, None, None, *[None] * count
    if settings.by and not settings.label_topic:  # the group was a part of the id
        id, _, group = id.rpartition(" of ")
        predictions = {group[1:-1]: None}
    for group, half in predictions.items():
        fields = [*group.split(" / ", count - 1), *[None] * count][:count]
        if half is None:
            yield Status.COUNTED, id, since, since, label, None, None, *fields
        else:
            pred, weight, made, arrived = half
            yield (
                Status.WAITING,
                id,
                min(made, arrived),
                arrived,
                None,
                pred,
                float(weight),
                *fields,
            )


def _replay(journal: Journal, state: MonitorState, saved: bytes | None) -> bytes:
    """Count the messages that came after the snapshot, and return the marks of the latest ones.

    A mark is a packet id and a checksum. After a reconnection, format 1 left out the resent
    messages whose marks it knew, and the retained messages that it had seen.
    """
    repeats: Any = msgspec.msgpack.decode(saved) if saved else ([], {}, False, False)
    marks, last, resumed, resending = repeats
    settings, intake = state.settings, Intake(state.settings)
    nowhere, own = Broker("localhost"), (settings.results_topic, settings.status_topic)
    filters = settings.topic, settings.label_topic
    router = Router(MqttOptions("", nowhere, *filters, None, None, *own))
    for position, data in journal.after(state.meta.position):
        tag, now, *rest = msgspec.msgpack.decode(data)
        state.meta.position = position
        if tag == _CONNECTED:
            resumed = resending = rest[0]
            marks = marks if resumed else []
        if tag != _RECEIVED:
            continue
        latest = {mark >> 32: mark for mark in marks} if resending else {}
        topics, payloads, kinds = [], [], {}
        for flags, packet, topic, payload in zip(*rest[0], strict=True):
            mark = packet << 32 | (checksum := crc32(payload))
            resent = resending and flags & _RESENT and latest.get(packet) == mark
            resending = resending and (resent or not packet)
            seen = flags & _RETAINED and (topic in last if resumed else last.get(topic) == checksum)
            marks += [mark] if packet and not resent else []
            last[topic] = checksum
            if resent or seen:
                state.health.redelivered += 1
            elif kind := router.route(topic.encode())[1]:
                kinds[topic] = kind
                topics.append(topic)
                payloads.append(payload)
        marks = marks[-_MARKS:]
        state.apply([intake.read(now, MessageBatch(topics, payloads, kinds))[0]])
    return msgspec.msgpack.encode([marks, last])
