"""Deciding whether a message is one that the broker sends for the second time.

A message that was stored can come again only if the broker missed its acknowledgement. Brokers
differ in how they show that. The standard has them set the DUP flag and keep the packet id, but
RabbitMQ numbers from 1 on each connection, HiveMQ and NATS reuse an id at once, NATS resends after
newer messages, and AWS IoT Core sets no flag. So a message's content decides while no two messages
are equal, and its packet id decides between equal ones for as long as the broker's ids look sound.
"""

from collections import Counter
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

ROW = np.dtype([("id", "<u2"), ("topic", "<u4"), ("content", "<u8"), ("resent", "?")])
"""One delivery: its packet id, hashes of its topic and of the whole, and whether it was skipped."""
Rows = NDArray[np.void]

_LAST_ID = 65535
_MOST_IN_FLIGHT = 1000


class Traits(msgspec.Struct, array_like=True):
    """What the session has shown of the broker's ways."""

    sets_dup: bool = False
    restarts_ids: bool = False
    reuses_ids: bool = False
    newest_id: int = 0

    @property
    def next_id(self) -> int:
        """The id of the next new message, if the broker counts up."""
        return self.newest_id % _LAST_ID + 1


class Judgement(NamedTuple):
    resent: bool
    uncertain: bool = False


_NEW, _RESENT = Judgement(False), Judgement(True)


class DeliveryIndex:
    """The remembered deliveries, indexed by packet id and by content."""

    def __init__(self, older: Rows, recent: Rows) -> None:
        rows = np.concatenate([older, recent])
        self.by_id: dict[int, int] = dict(rows[["id", "content"]].tolist())
        self.contents: set[int] = set(rows["content"].tolist())
        stored = recent[~recent["resent"]]
        self.has_equals = len(np.unique(stored["content"])) < len(stored)
        latest_ids = stored["id"][-4 * _MOST_IN_FLIGHT :]
        self.reuses_ids = len(np.unique(latest_ids)) < len(latest_ids)

    def add(self, packet_id: int, content: int) -> None:
        self.has_equals |= content in self.contents
        self.by_id[packet_id] = content
        self.contents.add(content)


class Resends:
    """Judges the messages of one connection. `in_doubt` may or may not have been acknowledged.

    When a connection breaks, unconfirmed acknowledgements are most likely lost with it. When the
    monitor has `crashed`, they most likely arrived, and only the note of that was lost.
    """

    def __init__(self, traits: Traits, in_doubt: Rows, *, crashed: bool = False) -> None:
        self._traits, self._rows, self._crashed = traits, in_doubt, crashed
        self.expected = Counter(in_doubt["content"].tolist())
        """The contents of the messages in doubt that have not come again."""
        self._first = self._first_dup = True
        self._renumbers = False
        self._new = 0

    @property
    def watching(self) -> bool:
        """Whether a message without the DUP flag still has to be judged."""
        return self._first or bool(self.expected)

    def outstanding(self) -> Rows:
        """The messages in doubt that have not come again, but may still do so at once."""
        left, kept = self.expected.copy(), []
        for i, content in enumerate(self._rows["content"].tolist() if left else ()):
            if left[content] > 0:
                left[content] -= 1
                kept.append(i)
        return self._rows[kept]

    def judge(self, known: DeliveryIndex, packet_id: int, content: int, dup: bool) -> Judgement:
        traits = self._traits
        same_id = known.by_id.get(packet_id) == content
        if self._first:
            restarted = packet_id == 1 and traits.next_id != 1
            traits.restarts_ids = restarted and (traits.restarts_ids or not (dup and same_id))
            self._first = False
            # A broker that reuses ids keeps them low, so a high one shows that it counts up.
            traits.reuses_ids &= traits.newest_id < _LAST_ID // 2
        traits.reuses_ids |= known.reuses_ids
        traits.sets_dup |= dup
        judge = self._flagged if dup else self._unflagged
        judgement = judge(known, packet_id, content, same_id)
        if judgement != _NEW:
            self.expected[content] -= 1
            if self.expected[content] <= 0:
                del self.expected[content]
        if judgement.resent:
            return judgement
        # A late resend of a message that never arrived has an old id.
        if not dup or (packet_id - traits.newest_id) % _LAST_ID < _LAST_ID // 2:
            traits.newest_id = packet_id
        known.add(packet_id, content)
        self._new += 1
        # Equal messages are taken for resends only at the start, where most brokers put those.
        if (known.has_equals and not judgement.uncertain) or self._new > _MOST_IN_FLIGHT:
            self.expected.clear()
        return judgement

    def _flagged(
        self, known: DeliveryIndex, packet_id: int, content: int, same_id: bool
    ) -> Judgement:
        distinct, expected = not known.has_equals, content in self.expected
        looks_new = packet_id == self._traits.next_id
        if self._first_dup:
            # Under the next id, the twin of a confirmed message is a new one that never arrived.
            repeated = content in known.contents and (expected or not looks_new)
            self._renumbers = distinct and repeated and not same_id
            self._first_dup = False
        if not (self._traits.restarts_ids or self._traits.reuses_ids or self._renumbers):
            # Ids come round again, so an old match does not count where the next new one is due.
            return _RESENT if same_id and not looks_new else _NEW
        if distinct and content in known.contents:
            return Judgement(True, uncertain=self._renumbers and looks_new)
        # A matching id may be that of a late resend, or may have been used again.
        return Judgement(expected and not self._crashed, uncertain=expected or same_id)

    def _unflagged(
        self, known: DeliveryIndex, packet_id: int, content: int, same_id: bool
    ) -> Judgement:
        if self._traits.sets_dup or content not in self.expected:
            return _NEW
        # Until a DUP flag has been seen, this may be a broker that sets none.
        if known.has_equals:
            return Judgement(same_id and not self._traits.restarts_ids, uncertain=True)
        return Judgement(True, uncertain=not same_id)
