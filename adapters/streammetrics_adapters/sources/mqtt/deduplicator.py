"""Leaving out the messages that were stored before, across reconnections and crashes."""

from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from ...mqtt.wire import DUP, RETAIN, Deliveries
from .resends import ROW, DeliveryIndex, Resends, Rows, Traits

MAX_IN_DOUBT = 50_000
"""The most unconfirmed acknowledgements to allow, since packet ids recur after 65,535."""

_VERSION = 1
_MAX_TOPICS = 10_000
_CONFIRMED_KEPT = 4096
_MAX_INCREMENTS = 500
_NO_ROWS: Rows = np.empty(0, ROW)
_SPECIAL = bytes(flags & (DUP | RETAIN) for flags in range(256))


class _Increment(msgspec.Struct, array_like=True, tag="increment"):
    serial: int
    rows: bytes
    unconfirmed: int
    traits: Traits


class _Snapshot(_Increment, tag="snapshot"):
    version: int
    outstanding: bytes
    older: bytes
    latest: dict[int, int]


_decode = msgspec.msgpack.Decoder(_Increment | _Snapshot).decode


class Screened(NamedTuple):
    resent: set[int]
    """The positions of the messages that were stored before."""
    uncertain: int


class Deduplicator:
    """Remembers the latest deliveries, and the last message of each topic.

    After `screen`, `checkpoint()` has to be stored together with the messages that were kept.
    """

    def __init__(self, checkpoints: Sequence[bytes] = (), from_0_1: bytes | None = None) -> None:
        self._traits = Traits()
        self._recent: list[Rows] = [_NO_ROWS]
        self._unconfirmed = 0
        """How many of the last rows of `_recent` are in doubt."""
        self._older = _NO_ROWS
        """What was in doubt on earlier connections, which some brokers resend much later."""
        self._latest: dict[int, int] = {}
        """The content of each topic's last message, for a retained one to be compared with."""
        self._resumed, self._serial, self._increments, self._added = False, 0, 0, 0
        self._index: DeliveryIndex | None = None
        self._snapshot_due, self._has_connected = True, False
        outstanding = _NO_ROWS
        for saved in map(_decode, checkpoints):
            rows = np.frombuffer(saved.rows, ROW)
            if isinstance(saved, _Snapshot):
                outstanding = np.frombuffer(saved.outstanding, ROW)
                self._older, self._latest = np.frombuffer(saved.older, ROW), saved.latest
            else:
                self._remember_latest(rows["topic"].tolist(), rows["content"].tolist())
            self._recent.append(rows[rows["id"] > 0])
            self._serial, self._unconfirmed = saved.serial, saved.unconfirmed
            self._traits = saved.traits
        if from_0_1 and not checkpoints:
            self._migrate(from_0_1)
        self._resends = Resends(self._traits, outstanding)
        self._unsaved = _NO_ROWS

    @property
    def unconfirmed(self) -> int:
        return self._unconfirmed

    def connected(self, resumed: bool) -> None:
        """A connection began, on the session as it was or on a new one."""
        recent = self._trimmed()
        unconfirmed = recent[len(recent) - self._unconfirmed :]
        in_doubt = np.concatenate([self._resends.outstanding(), unconfirmed])
        self._older = np.concatenate([self._older, unconfirmed])[-2 * MAX_IN_DOUBT :]
        if not resumed:
            self._traits, self._recent = Traits(), [_NO_ROWS]
            self._older = in_doubt = _NO_ROWS
        self._resends = Resends(self._traits, in_doubt, crashed=not self._has_connected)
        self._has_connected = True
        self._resumed, self._unconfirmed, self._index, self._snapshot_due = resumed, 0, None, True

    def confirm(self, unconfirmed: int) -> None:
        """The broker has read all but this many acknowledgements of this connection."""
        self._unconfirmed = unconfirmed

    def forget_earlier_connections(self) -> None:
        """The connection has lasted so long that the broker has resent all that it ever will."""
        if len(self._older):
            self._older, self._index, self._snapshot_due = _NO_ROWS, None, True
            self._resends.expected.clear()

    def screen(self, deliveries: Deliveries) -> Screened:
        topics = list(map(crc32, deliveries.topics))
        contents = list(map(xxh3_64_intdigest, deliveries.payloads, topics))
        rows = np.zeros(len(deliveries), ROW)
        rows["id"], rows["topic"], rows["content"] = deliveries.packet_ids, topics, contents
        if self._resends.watching or any(deliveries.flags.translate(_SPECIAL)):
            screened = self._screen_each(deliveries, topics, contents)
            rows["resent"][list(screened.resent)] = True
        else:
            screened, self._index = Screened(set(), 0), None
            self._remember_latest(topics, contents)
            if ids := deliveries.packet_ids:
                self._traits.newest_id = next(filter(None, reversed(ids)), self._traits.newest_id)
        self._unsaved = rows
        self._recent.append(rows[rows["id"] > 0] if 0 in deliveries.packet_ids else rows)
        self._unconfirmed += len(self._recent[-1])
        return screened

    def checkpoint(self) -> tuple[bytes, bool]:
        """What has changed, and whether it is the whole state and so replaces earlier ones."""
        rows, self._unsaved = self._unsaved, _NO_ROWS
        self._serial += 1
        self._increments += 1
        self._added += len(rows)
        size = _CONFIRMED_KEPT + self._unconfirmed + len(self._older) + len(self._latest)
        whole = self._snapshot_due or self._increments > _MAX_INCREMENTS or self._added > 8 * size
        saved = _Increment(self._serial, rows.tobytes(), self._unconfirmed, self._traits)
        if whole:
            saved = _Snapshot(
                *(self._serial, self._trimmed().tobytes(), self._unconfirmed, self._traits),
                *(_VERSION, self._resends.outstanding().tobytes(), self._older.tobytes()),
                self._latest,
            )
            self._snapshot_due, self._increments, self._added, self._index = False, 0, 0, None
        return msgspec.msgpack.encode(saved), whole

    def _screen_each(
        self, deliveries: Deliveries, topics: list[int], contents: list[int]
    ) -> Screened:
        known = self._index = self._index or DeliveryIndex(self._older, self._trimmed())
        ids = deliveries.packet_ids
        known.has_equals |= len(set(contents)) < len(set(zip(ids, contents, strict=True)))
        expected = self._resends.expected.total()
        resent, uncertain = set(), 0
        columns = zip(deliveries.flags, ids, topics, contents, deliveries.payloads, strict=True)
        for i, (flags, packet_id, topic, content, payload) in enumerate(columns):
            # Release 0.1.0 knew a message by the CRC-32 of its payload.
            if flags & DUP and known.by_id.get(packet_id) == crc32(payload):
                known.by_id[packet_id] = content
            if packet_id:
                judgement = self._resends.judge(known, packet_id, content, bool(flags & DUP))
                uncertain += judgement.uncertain
                if judgement.resent:
                    resent.add(i)
            if flags & RETAIN and self._was_retained(topic, (content, crc32(payload))):
                resent.add(i)
            self._remember_latest([topic], [content])
        self._snapshot_due |= expected != self._resends.expected.total()
        return Screened(resent, uncertain)

    def _was_retained(self, topic: int, hashes: tuple[int, int]) -> bool:
        if self._resumed:  # an unbroken session has brought every message of a topic that it knows
            return topic in self._latest or len(self._latest) >= _MAX_TOPICS
        return self._latest.get(topic) in hashes

    def _remember_latest(self, topics: list[int], contents: list[int]) -> None:
        latest, pairs = self._latest, zip(topics, contents, strict=True)
        full = len(latest) >= _MAX_TOPICS
        latest.update([pair for pair in pairs if pair[0] in latest] if full else pairs)

    def _trimmed(self) -> Rows:
        recent = np.frombuffer(b"".join(rows.tobytes() for rows in self._recent), ROW)
        self._recent = [recent[-(self._unconfirmed + _CONFIRMED_KEPT) :]]
        return self._recent[0]

    def _migrate(self, saved: bytes) -> None:
        marks, latest = msgspec.msgpack.decode(saved)[:2]
        self._older = np.array([(m >> 32, 0, m & 0xFFFFFFFF, False) for m in marks], ROW)
        self._latest = {crc32(topic.encode()): checksum for topic, checksum in latest.items()}
        self._traits.newest_id = marks[-1] >> 32 if marks else 0
