"""The health of a stream: what came, what was wrong with it, and whether the monitor works."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from ..errors import brief
from ..records.frame import LABEL
from ..text import counted, duration, name
from .intake import Entry, Flow, Rejected
from .maturity import Delays
from .status import Notice, Reason

MAX_REASONS = 50
_RECENT_SECONDS, _RECENT_RECORDS = 10, 20
_PAUSES_WITHOUT_CHAMPION = 20
_LOG_SECONDS = 10
_NOTICE_SECONDS = 86400
_LONGEST_TEXT = 400
_SHORTEST_SILENCE = 20.0
_WEEK = 7 * 86400.0
_UNPAIRED_SECONDS, _UNPAIRED_LABELS = 3.0, 20
_GROUPS_NAMED = 3


class Traffic(msgspec.Struct):
    """The recent records of one kind, and the usual pauses between them."""

    seconds: list[tuple[int, int, int]] = []
    """The latest seconds in which any came, with the numbers accepted and rejected."""
    last: float | None = None
    pauses: int = 0
    usual_pause: float = 0.0
    """The mean of about the last 50 pauses."""
    longest_pause: float = 0.0
    """It halves each week, so that one outage does not hide all later ones."""

    def add(self, now: float, flow: Flow, started: float) -> None:
        if not (flow.accepted or flow.rejected):
            return
        second, accepted, rejected = int(now), flow.accepted, flow.rejected
        if self.seconds and self.seconds[-1][0] == second:
            _, earlier_accepted, earlier_rejected = self.seconds.pop()
            accepted, rejected = accepted + earlier_accepted, rejected + earlier_rejected
        elif self.last is not None and started <= self.last <= now:
            pause, self.pauses = now - self.last, self.pauses + 1
            self.usual_pause += (pause - self.usual_pause) / min(self.pauses, 50)
            self.longest_pause = max(pause, self.longest_pause * 0.5 ** (pause / _WEEK))
        self.seconds.append((second, accepted, rejected))
        del self.seconds[:-_RECENT_RECORDS]
        self.last = now

    def rejected_lately(self) -> tuple[int, int]:
        """The numbers rejected and received, over the last seconds that held enough to tell."""
        bad = all = 0
        for second, accepted, rejected in reversed(self.seconds):
            if all >= _RECENT_RECORDS and abs(self.seconds[-1][0] - second) >= _RECENT_SECONDS:
                break
            bad, all = bad + rejected, all + accepted + rejected
        return bad, all

    def silence(self, now: float, started: float) -> float | None:
        """For how long nothing has come, if that is far longer than usual."""
        if self.last is None or self.pauses < 3:
            return None
        limit = max(_SHORTEST_SILENCE, 10 * self.usual_pause, 3 * self.longest_pause)
        return now - self.last if now - max(self.last, started) > limit else None


class Unpaired(msgspec.Struct):
    """The halves that have arrived since the last pair was made, with an id of each kind."""

    predictions: int = 0
    labels: int = 0
    prediction_id: str = ""
    label_id: str = ""
    since: float | None = None
    """When there were first too many of them to be chance."""


class Health(msgspec.Struct):
    """What is saved of the stream besides its records. `Messages` explains the counts."""

    received: int = 0
    rejected: int = 0
    duplicate: int = 0
    conflicting: int = 0
    redelivered: int = 0
    uncertain: int = 0
    wrong_clock: int = 0
    labels_received: int = 0
    pairs: int = 0
    last_message: float | None = None
    reasons: dict[str, Reason] = {}
    notices: dict[str, Notice] = {}
    """The latest notice of each kind."""
    arrivals: dict[int, int] = {}
    """The number of messages in each of the latest seconds."""
    predictions: Traffic = msgspec.field(default_factory=Traffic)
    labels: Traffic = msgspec.field(default_factory=Traffic)
    champion: Traffic = msgspec.field(default_factory=Traffic)
    """With `--model`, the predictions of the champion alone."""
    unpaired: Unpaired = msgspec.field(default_factory=Unpaired)
    delays: Delays = msgspec.field(default_factory=Delays)

    def receive(self, entry: Entry, started: float, optional: bool) -> None:
        """Count a live batch. The monitor has been running since `started`.

        `optional` says that a prediction may come with its label or without it.
        """
        self.redelivered += entry.redelivered
        self.uncertain += entry.uncertain
        if not entry.received:
            return
        now, second = entry.time, int(entry.time)
        self.received, self.last_message = self.received + entry.received, now
        if second not in self.arrivals:
            self.arrivals = {
                s: n for s, n in self.arrivals.items() if 0 < second - s < _RECENT_SECONDS
            }
        self.arrivals[second] = self.arrivals.get(second, 0) + entry.received
        self.predictions.add(now, entry.predictions, started)
        # Labels that come with their predictions count too, so that their silence is noticed.
        truths = entry.parts[0].get(LABEL, ()) if entry.predictions.accepted and optional else ()
        along = len(truths) - truths.count(None)
        self.labels.add(now, Flow(entry.labels.accepted + along, entry.labels.rejected), started)

    def reject(self, now: float, rejections: Sequence[Rejected]) -> list[Reason]:
        """Count the rejections. Returns the reasons that are new."""
        new = []
        for rejected in rejections:
            reason, example = rejected.reason, rejected.example
            self.rejected += rejected.count
            if reason not in self.reasons and len(self.reasons) >= MAX_REASONS - 1:
                reason, example = "other reasons", f"{reason}: {example}"
            before = self.reasons.get(reason)
            self.reasons[reason] = Reason(
                reason,
                rejected.count + (before.count if before else 0),
                rejected.topic[:_LONGEST_TEXT],
                example[:_LONGEST_TEXT],
                now,
                rejected.hint,
            )
            if not before:
                new.append(self.reasons[reason])
        return new

    def joined(
        self, now: float, pairs: int, predictions: Sequence[str], labels: Sequence[str]
    ) -> None:
        """Note how many pairs a step made, and the ids of the halves that it left waiting."""
        self.pairs += pairs
        self.labels_received += pairs + len(labels)
        if pairs:
            self.unpaired = Unpaired()
            return
        unpaired = self.unpaired
        unpaired.predictions += len(predictions)
        unpaired.labels += len(labels)
        unpaired.prediction_id = predictions[-1] if len(predictions) else unpaired.prediction_id
        unpaired.label_id = labels[-1] if len(labels) else unpaired.label_id
        # Where most labels have never had a prediction, a long run of such is nothing new.
        usual = (self.labels_received - unpaired.labels) / self.pairs if self.pairs else 1
        many = (
            unpaired.labels >= _UNPAIRED_LABELS * usual
            and unpaired.predictions >= _UNPAIRED_LABELS / 2
        )
        if many and unpaired.since is None:
            unpaired.since = now

    def misdated(self, why: str, count: int, groups: Sequence[str]) -> str:
        """Count samples whose time is doubtful, and word a notice that names their groups."""
        self.wrong_clock += count
        named = [name(group, 60) for group, _ in Counter(groups).most_common()]
        more = f" and {len(named) - _GROUPS_NAMED:,} more" if len(named) > _GROUPS_NAMED else ""
        whose = f" The latest are of {', '.join(named[:_GROUPS_NAMED])}{more}." if named else ""
        samples = counted(self.wrong_clock, "sample")
        return f"{samples} so far may come from a wrong clock. {why}{whose}"

    def notice(self, now: float, kind: str, text: str) -> bool:
        """Keep a notice, and return whether to log it. Each kind is logged once in ten seconds."""
        before = self.notices.get(kind)
        self.notices[kind] = Notice(text, now)
        return before is None or now // _LOG_SECONDS != before.since // _LOG_SECONDS

    def current_notices(self, now: float) -> list[Notice]:
        return [
            notice for notice in self.notices.values() if abs(now - notice.since) < _NOTICE_SECONDS
        ]

    def faults(self, now: float, started: float) -> Iterator[Notice]:
        """The signs that the monitor is not working. None of them needs a rule."""
        for what, traffic in (("predictions", self.predictions), ("labels", self.labels)):
            bad, all = traffic.rejected_lately()
            if 2 * bad > all and (bad >= 3 or bad == all):
                latest = max(self.reasons.values(), key=lambda r: (r.time, r.count))
                cause = f"{latest.reason}; {latest.hint}" if latest.hint else latest.reason
                text = f"{bad:,} of the last {all:,} {what} were rejected: {cause}"
                yield Notice(text, min(traffic.seconds[0][0], now), fault=True)
            # Labels that stop together with the predictions are not a second fault.
            quiet = traffic is self.labels and self.predictions.silence(now, started)
            if not quiet and (silence := traffic.silence(now, started)):
                usual = duration(max(traffic.longest_pause, 1.0))
                length = duration(round(silence))
                text = f"No {what} have come for {length}; usually no pause is over {usual}."
                yield Notice(text, now - silence, fault=True)
        unpaired = self.unpaired
        if unpaired.since is not None and abs(now - unpaired.since) > _UNPAIRED_SECONDS:
            text = (
                f"The last {unpaired.labels:,} labels matched no prediction. Predictions have ids "
                f"such as {brief(unpaired.prediction_id)}, and labels such as "
                f"{brief(unpaired.label_id)}; check --id and --label-id."
            )
            yield Notice(text, unpaired.since, fault=True)

    def absent_champion(self, now: float, started: float, champion: str) -> Iterator[Notice]:
        """The fault that only other models predict, as when the champion has been replaced."""
        never_came = (
            self.champion.last is None and self.predictions.pauses >= _PAUSES_WITHOUT_CHAMPION
        )
        silence = self.champion.silence(now, started)
        if (never_came or silence) and not self.predictions.silence(now, started):
            text = (
                f"Only other models are predicting, and the figures are of {brief(champion)}. "
                "If it has been replaced, name the new one as --champion."
            )
            yield Notice(text, now - silence if silence else started, fault=True)

    def rate(self, now: float) -> float:
        """Messages a second, over the last ten seconds."""
        start = int(now) - _RECENT_SECONDS + 1
        recent = {second: n for second, n in self.arrivals.items() if start <= second <= now}
        if sum(recent.values()) == self.received:  # the stream is younger than the span
            start = min(recent, default=start)
        return sum(recent.values()) / max(now - start, 1)

    def rejections(self) -> tuple[Reason, ...]:
        return tuple(sorted(self.reasons.values(), key=lambda reason: -reason.count))
