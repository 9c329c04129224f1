"""All that a monitor has made of its journal. The same entries always give the same figures."""

import logging
import sqlite3
from collections.abc import Mapping, Sequence
from typing import TypeVar

import msgspec

from ..alerts import Alerting
from ..decode import Samples
from ..decode.refusals import with_value
from ..errors import as_flags, brief
from ..join.halves import without
from ..join.pairing import CROWDED, Counts, Outcome, Pairing
from ..mqtt.session import Batch
from ..sources.mqtt.repeats import Repeats
from .health import Health
from .intake import Arrivals, Intake, Refusal
from .scores import Scores
from .settings import Settings

S = TypeVar("S", bound=msgspec.Struct)

log = logging.getLogger("streammetrics")


class Received(msgspec.Struct, array_like=True, tag=0):
    time: float
    batch: Batch


class Connected(msgspec.Struct, array_like=True, tag=1):
    time: float
    resumed: bool
    lost: bool
    """Whether there had been a session to resume."""


class Overdue(msgspec.Struct, array_like=True, tag=2):
    """Some waits for the other half are over."""

    time: float


Entry = Received | Connected | Overdue


class Figures:
    """Begins at `snapshot`, which is what `dump` gave when `db` was last committed."""

    def __init__(
        self,
        settings: Settings,
        db: sqlite3.Connection,
        snapshot: Mapping[str, bytes],
        alerting: Alerting,
    ) -> None:
        self._settings, self._intake = settings, Intake(settings)
        self.alerting = alerting
        self.scores = Scores(settings, db)
        self.health = _load(snapshot, "health", Health)
        self._repeats = Repeats(snapshot.get("repeats"))
        self.pairing = None
        if settings.id:
            self.pairing = Pairing(db, settings.wait_seconds, settings.default_truth())
            self.pairing.counts = _load(snapshot, "join", Counts)
        if "alerting" in snapshot:
            alerting.load(snapshot["alerting"])
        if "scores" in snapshot and not self.scores.load(snapshot["scores"]):
            self._notice(self.health.clock, "window", "--window changed, so the window began anew.")

    @property
    def joined(self) -> Counts:
        return self.pairing.counts if self.pairing else Counts()

    def dump(self, now: float) -> dict[str, bytes]:
        self.scores.history.flush(now)
        return {
            "scores": self.scores.dump(),
            "health": msgspec.msgpack.encode(self.health),
            "join": msgspec.msgpack.encode(self.joined),
            "repeats": self._repeats.dump(),
            "alerting": self.alerting.dump(),
        }

    def apply(self, entry: Entry) -> None:
        """Raises only if the disk fails: any other error would return with each replay."""
        now = entry.time
        self.set_clock(now)
        if isinstance(entry, Received):
            topics, payloads = self._repeats.fresh(entry.batch)
            self.health.redelivered += len(entry.batch) - len(topics)
            self._receive(now, topics, payloads)
        elif isinstance(entry, Connected):
            self._repeats.connected(entry.resumed)
            if entry.lost:
                text = "The broker had lost this monitor's session, and what it kept for it."
                self._notice(now, "session", text)
        elif self.pairing:
            self._score(now, self.pairing.expire(now).samples(), None)

    def set_clock(self, now: float) -> None:
        """A window that ends in the future would take no samples until then."""
        if now < self.health.clock - self._settings.window_seconds / 2:
            self.scores.restart_windows()
            self._notice(now, "window", "The clock was set back, so the window began anew.")
        self.health.clock = now

    def _receive(self, now: float, topics: Sequence[str], payloads: Sequence[bytes]) -> None:
        try:
            arrivals = self._intake.read(topics, payloads)
        except Exception as error:
            if len(topics) > 1:  # nothing has changed yet, so the others can be saved
                for topic, payload in zip(topics, payloads, strict=True):
                    self._receive(now, [topic], [payload])
                return
            refusal = Refusal("the message could not be read", topics[0], brief(error))
            arrivals = Arrivals(topics, topics, refusals=[refusal])
        try:
            self._count(now, arrivals)
        except (sqlite3.Error, MemoryError):
            raise
        except Exception as error:
            text = f"A fault in streammetrics left a batch partly counted: {brief(error)}"
            self._notice(now, "fault", text)

    def _count(self, now: float, arrivals: Arrivals) -> None:
        health, predictions = self.health, arrivals.predictions
        rejected = health.rejected
        health.receive(now, len(arrivals.topics))
        self._reject(now, arrivals.refusals)
        if self.pairing and (predictions or arrivals.labels):
            outcome = self.pairing.add(now, predictions, arrivals.labels)
            self._report(now, outcome)
            self._score(now, outcome.samples(), None)
            if predictions:
                topics = (arrivals.topics[predictions.position[i]] for i in outcome.crowded)
                self._reject(now, [Refusal(as_flags(CROWDED), topic, "") for topic in topics])
                predictions = without(predictions, outcome.repeated + outcome.crowded)
        elif predictions:
            predictions = self._score(now, predictions, arrivals.topics)
        if predictions:
            self.alerting.predicted(now, predictions.pred, predictions.key, predictions.weight)
        self.alerting.heard(
            now, arrivals.prediction_topics, arrivals.label_count, health.rejected - rejected
        )

    def _score(self, now: float, pairs: Samples, topics: Sequence[str] | None) -> Samples:
        """Returns the pairs that the metrics took. Joined ones have no one topic."""
        if not pairs:
            return pairs
        taken, errors = self.scores.add(now, pairs)
        refusals = []
        for error in errors:
            reason, value = self._intake.explain(error)
            topic = topics[pairs.position[error.index or 0]] if topics else ""
            refusals.append(Refusal(reason, topic, value))
        self._reject(now, refusals)
        self.alerting.scored(now, taken.true, taken.pred, taken.time)
        return taken

    def _reject(self, now: float, refusals: Sequence[Refusal]) -> None:
        for new in self.health.reject(now, refusals):
            text = with_value(new.reason, new.example) if new.example else new.reason
            where = f"on {new.topic}" if new.topic else "a pair"
            log.warning("%s: rejected %s: %s", self._settings.name, where, text)

    def _report(self, now: float, outcome: Outcome) -> None:
        self.health.delayed(outcome.delays)
        for id, first, second in outcome.conflicts[-1:]:
            text = (
                f"The id {brief(id)} was labelled {brief(first)} and then {brief(second)}. "
                "The first label counts."
            )
            self._notice(now, "conflict", text)

    def _notice(self, now: float, kind: str, text: str) -> None:
        if self.health.notice(now, kind, text):
            log.warning("%s: %s", self._settings.name, text)


def _load(snapshot: Mapping[str, bytes], name: str, kind: type[S]) -> S:
    return msgspec.msgpack.decode(snapshot[name], type=kind) if name in snapshot else kind()
