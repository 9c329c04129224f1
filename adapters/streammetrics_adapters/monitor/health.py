"""The health of a stream: how many messages, how fast, and what was wrong with them."""

import math
from collections.abc import Iterable

import msgspec
import numpy as np

from ..join.pairing import Counts
from .intake import Refusal
from .status import Labelling, Messages, Notice, Reason

MAX_REASONS = 50

_RATE_SECONDS = 10
_DELAYS = 5000
_LOG_SECONDS = 10
_NOTICE_SECONDS = 86400
_LONGEST_TEXT = 300


class Health(msgspec.Struct):
    received: int = 0
    rejected: int = 0
    redelivered: int = 0
    last_message: float | None = None
    reasons: dict[str, Reason] = {}
    notices: dict[str, Notice] = {}
    """The latest of each kind."""
    clock: float = 0.0
    """The time when the monitor last looked."""
    delays: list[float] = []
    arrivals: dict[int, int] = {}
    """The number of messages in each of the latest seconds."""

    def receive(self, now: float, count: int) -> None:
        if not count:
            return
        self.received += count
        self.last_message = now
        second = int(now)
        if second not in self.arrivals:
            self.arrivals = {
                s: n for s, n in self.arrivals.items() if 0 < second - s < _RATE_SECONDS
            }
        self.arrivals[second] = self.arrivals.get(second, 0) + count

    def reject(self, now: float, refusals: Iterable[Refusal]) -> list[Reason]:
        """Count the refusals. Returns the reasons that are new."""
        new = []
        for reason, topic, example in refusals:
            self.rejected += 1
            if reason not in self.reasons and len(self.reasons) >= MAX_REASONS:
                reason, example = "other reasons", f"{reason}: {example}"
            before = self.reasons.get(reason)
            count = before.count + 1 if before else 1
            self.reasons[reason] = Reason(
                reason, count, topic[:_LONGEST_TEXT], example[:_LONGEST_TEXT], now
            )
            if not before:
                new.append(self.reasons[reason])
        return new

    def notice(self, now: float, kind: str, text: str) -> bool:
        """Returns whether it is worth a line in the log: a flood of them is not."""
        before = self.notices.get(kind)
        self.notices[kind] = Notice(text, now)
        return before is None or now // _LOG_SECONDS != before.since // _LOG_SECONDS

    def current_notices(self, now: float) -> tuple[Notice, ...]:
        return tuple(n for n in self.notices.values() if now - n.since < _NOTICE_SECONDS)

    def delayed(self, delays: list[float]) -> None:
        self.delays += delays
        del self.delays[:-_DELAYS]

    def rate(self, now: float) -> float:
        start = int(now) - _RATE_SECONDS + 1
        recent = {second: n for second, n in self.arrivals.items() if second >= start}
        if sum(recent.values()) == self.received:  # the stream is younger than the span
            start = min(recent, default=start)
        return sum(recent.values()) / max(now - start, 1)

    def rejections(self) -> tuple[Reason, ...]:
        return tuple(sorted(self.reasons.values(), key=lambda reason: -reason.count))

    def messages(self, joined: Counts) -> Messages:
        return Messages(
            self.received,
            self.rejected,
            joined.duplicate,
            joined.pending,
            joined.expired,
            joined.conflicting,
            self.redelivered,
        )

    def labelling(self, joined: Counts) -> Labelling:
        median, p95 = np.percentile(self.delays or [math.nan], [50, 95]).tolist()
        return Labelling(
            joined.predictions,
            joined.labelled,
            joined.defaulted,
            joined.waiting_predictions,
            joined.waiting_labels,
            joined.labelled / joined.predictions if joined.predictions else math.nan,
            median,
            p95,
        )
