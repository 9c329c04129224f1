"""Recognising the messages that a broker sends a second time, without the help of ids."""

from collections import deque
from collections.abc import Sequence
from zlib import crc32

import msgspec

from ...mqtt.bursts import RESENT, RETAINED
from ...mqtt.session import MAX_RESENT, Batch

_MAX_TOPICS = 10_000
_ONLY_RETAINED = bytes(flags & RETAINED for flags in range(256))


class Repeats:
    """Knows the latest messages by packet id and checksum, and each topic by its last message.

    After a reconnection, the messages whose acknowledgement the broker missed come first, in
    order, with their old packet ids and marked as resent. Retained messages come on subscribing.
    """

    def __init__(self, saved: bytes | None = None) -> None:
        recent, last, resumed, resending = (
            msgspec.msgpack.decode(saved) if saved else ([], {}, False, False)
        )
        self._recent: deque[int] = deque(recent, MAX_RESENT)
        self._last: dict[str, int] = last
        self._resumed: bool = resumed
        self._resending: bool = resending

    def dump(self) -> bytes:
        state = list(self._recent), self._last, self._resumed, self._resending
        return msgspec.msgpack.encode(state)

    def connected(self, resumed: bool) -> None:
        """A connection began, on the session as it was or on a new one."""
        self._resumed = self._resending = resumed
        if not resumed:
            self._recent.clear()

    def fresh(self, batch: Batch) -> tuple[Sequence[str], Sequence[bytes]]:
        """The topics and payloads of the messages that have not been seen."""
        topics, payloads = batch.topics, batch.payloads
        sums = list(map(crc32, payloads))
        marks = [id << 32 | sum for id, sum in zip(batch.packet_ids, sums, strict=True)]
        repeated = self._resent(batch, marks) if self._resending else set()
        self._recent.extend([m for i, m in enumerate(marks) if m >> 32 and i not in repeated])
        if any(batch.flags.translate(_ONLY_RETAINED)):
            repeated |= self._retained(batch, sums)
        self._remember(dict(zip(topics, sums, strict=True)))
        if not repeated:
            return topics, payloads
        kept = [i for i in range(len(batch)) if i not in repeated]
        return [topics[i] for i in kept], [payloads[i] for i in kept]

    def _resent(self, batch: Batch, marks: list[int]) -> set[int]:
        # A packet id is used again only once it is acknowledged, so its earlier uses cannot return.
        latest, found = {mark >> 32: mark for mark in self._recent}, set()
        for i, mark in enumerate(marks):
            if batch.flags[i] & RESENT and latest.get(mark >> 32) == mark:
                found.add(i)
            elif batch.packet_ids[i]:
                self._resending = False  # all that follows a new message is new
                break
        return found

    def _retained(self, batch: Batch, sums: list[int]) -> set[int]:
        found, last = set(), self._last
        for i, topic in enumerate(batch.topics):
            # An unbroken session has brought every message of a known topic as it was published.
            known = topic in last or len(last) >= _MAX_TOPICS
            if batch.flags[i] & RETAINED and (
                known if self._resumed else last.get(topic) == sums[i]
            ):
                found.add(i)
            else:
                self._remember({topic: sums[i]})
        return found

    def _remember(self, sums: dict[str, int]) -> None:
        if len(self._last) >= _MAX_TOPICS:
            sums = {topic: sums[topic] for topic in sums.keys() & self._last.keys()}
        self._last.update(sums)
