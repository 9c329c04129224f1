"""Pairing predictions with labels by id, in either order. The halves wait in SQLite.

A batch costs one query and two writes, whatever its size: ids and entries travel as JSON.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

import msgspec

from ..decode import Samples

DEFAULT_WAIT = "180d"
MAX_MODELS = 100
"""How many groups may predict one id."""
CROWDED = (
    f"over {MAX_MODELS} groups predict one id; if each has its own label, make it part of the id"
)

_EXPIRING_AT_ONCE = 2000
_TABLES = (
    "ids (id TEXT PRIMARY KEY, entry TEXT NOT NULL) WITHOUT ROWID",
    "arrivals (time REAL NOT NULL, ids BLOB NOT NULL)",
)


class Counts(msgspec.Struct):
    """What became of the halves so far."""

    predictions: int = 0
    """All but the duplicates. Each is labelled, defaulted, expired or waiting."""
    labelled: int = 0
    defaulted: int = 0
    waiting_predictions: int = 0
    waiting_labels: int = 0
    expired: int = 0
    duplicate: int = 0
    conflicting: int = 0
    """The duplicates that were labels, and contradicted the first."""

    @property
    def pending(self) -> int:
        return self.waiting_predictions + self.waiting_labels


class Conflict(NamedTuple):
    id: str
    first: Any
    second: Any


@dataclass(slots=True)
class Outcome:
    """What one step gave."""

    pairs: list[tuple[Any, ...]] = field(default_factory=list)
    """The truth, prediction, weight, prediction's time and group of each."""
    delays: list[float] = field(default_factory=list)
    """From a prediction's time to its label's arrival; 0 where the label came first."""
    repeated: list[int] = field(default_factory=list)
    """Which of the given predictions were duplicates."""
    crowded: list[int] = field(default_factory=list)
    """And which were refused, for `CROWDED`."""
    conflicts: list[Conflict] = field(default_factory=list)

    def samples(self) -> Samples:
        columns = map(list, zip(*self.pairs, strict=True)) if self.pairs else ([] for _ in range(5))
        return Samples(range(len(self.pairs)), [], *columns)


class _Waiting(msgspec.Struct, array_like=True, gc=False):
    pred: Any
    weight: Any
    time: float
    arrived: float


class _Entry(msgspec.Struct, array_like=True, gc=False):
    """All that is known of one id. It outlasts the pairing, so that repeats are recognised."""

    since: float
    """When the latest half began to wait. The entry goes when that wait is over."""
    predictions: dict[str, _Waiting | None]
    """By group; None once it is dealt with."""
    label: Any = None


class _Step(NamedTuple):
    """A batch in hand: the entries of its ids, and the ids of the halves that begin to wait."""

    now: float
    entries: dict[str, _Entry]
    waiting: list[str]
    outcome: Outcome


_encode = msgspec.json.Encoder().encode
_decode_entries = msgspec.json.Decoder(dict[str, _Entry]).decode


class Pairing:
    """The join's logic and tables. The caller supplies the time, commits, and keeps `counts`.

    One label scores the prediction of each group that predicted its id. After `wait` seconds a
    half expires, or a prediction gets `default_label` if there is one.
    """

    def __init__(self, db: sqlite3.Connection, wait: float, default_label: Any = None) -> None:
        self.db, self.wait, self.default_label = db, wait, default_label
        for table in _TABLES:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        db.execute("CREATE INDEX IF NOT EXISTS arrivals_by_time ON arrivals (time)")
        self.counts = Counts()

    def add(self, now: float, predictions: Samples | None, labels: Samples | None) -> Outcome:
        """Take halves that arrived at `now`."""
        if predictions and predictions.true:
            return self._add_pairs(now, predictions)
        prediction_ids, label_ids = _storable(predictions), _storable(labels)
        step = _Step(now, self._load(prediction_ids + label_ids), [], Outcome())
        if predictions:
            self._add_predictions(step, prediction_ids, predictions)
        if labels:
            self._add_labels(step, label_ids, labels)
        self.counts.labelled += len(step.outcome.pairs)
        self._store(now, step.entries, step.waiting)
        return step.outcome

    def is_due(self, now: float) -> bool:
        """Whether `expire` has work to do."""
        query = "SELECT 1 FROM arrivals WHERE time <= ? LIMIT 1"
        return self.db.execute(query, [now - self.wait]).fetchone() is not None

    def expire(self, now: float) -> Outcome:
        """End some of the waits that are over, the oldest first."""
        cutoff, counts, outcome = now - self.wait, self.counts, Outcome()
        entries = self._load(self._take_arrivals(cutoff))
        defaulted = []
        for id, entry in entries.items():
            overdue = [
                k for k, half in entry.predictions.items() if half and half.arrived <= cutoff
            ]
            if overdue and self.default_label is not None:
                # It stays for another wait, so that a real label is reported if it disagrees.
                entry.label, entry.since = self.default_label, now
                self._pair(entry, outcome)
                defaulted.append(id)
            elif overdue:
                entry.predictions.update(dict.fromkeys(overdue))
                counts.waiting_predictions -= len(overdue)
                counts.expired += len(overdue)
            elif not entry.predictions and entry.since <= cutoff:
                counts.waiting_labels -= 1
                counts.expired += 1
        counts.defaulted += len(outcome.pairs)
        over = [id for id, entry in entries.items() if entry.since <= cutoff]
        self._store(now, {id: e for id, e in entries.items() if e.since > cutoff}, defaulted)
        self.db.execute(
            "DELETE FROM ids WHERE id IN (SELECT value FROM json_each(?))", [_encode(over).decode()]
        )
        return outcome

    def _add_predictions(self, step: _Step, ids: list[str], samples: Samples) -> None:
        now, entries, waiting, outcome = step
        counts = self.counts
        for index, (id, pred, weight, time, key) in enumerate(_rows(now, ids, samples)):
            entry = entries.get(id)
            if entry is None:
                entries[id] = _Entry(now, {key: _Waiting(pred, weight, time, now)})
                waiting.append(id)
            elif key in entry.predictions:
                outcome.repeated.append(index)
            elif len(entry.predictions) >= MAX_MODELS:
                outcome.crowded.append(index)
            elif entry.label is None:
                entry.predictions[key], entry.since = _Waiting(pred, weight, time, now), now
                waiting.append(id)
            else:
                counts.waiting_labels -= not entry.predictions
                entry.predictions[key] = None
                outcome.pairs.append((entry.label, pred, weight, time, key))
                outcome.delays.append(0.0)
        counts.predictions += len(ids) - len(outcome.repeated) - len(outcome.crowded)
        counts.duplicate += len(outcome.repeated)
        counts.waiting_predictions += len(waiting)

    def _add_pairs(self, now: float, samples: Samples) -> Outcome:
        """Where a message has both halves, its id serves only to recognise a group's repeats."""
        ids = _storable(samples)
        if samples.key:
            ids = [f"{id} of {key!r}" for id, key in zip(ids, samples.key, strict=True)]
        entries, outcome, new = self._load(ids), Outcome(), []
        for index, (id, *rest) in enumerate(_rows(now, ids, samples)):
            label = samples.true[index]
            if (entry := entries.get(id)) is None:
                entries[id] = _Entry(now, {"": None}, label)
                new.append(id)
                outcome.pairs.append((label, *rest))
            else:
                outcome.repeated.append(index)
                self._repeat(id, entry, label, outcome)
        self.counts.predictions += len(new)
        self.counts.labelled += len(new)
        self._store(now, entries, new)
        return outcome

    def _repeat(self, id: str, entry: _Entry, label: Any, outcome: Outcome) -> None:
        self.counts.duplicate += 1
        if label != entry.label:
            self.counts.conflicting += 1
            outcome.conflicts.append(Conflict(id, entry.label, label))

    def _add_labels(self, step: _Step, ids: list[str], samples: Samples) -> None:
        now, entries, waiting, outcome = step
        counts = self.counts
        for id, label in zip(ids, samples.true, strict=True):
            entry = entries.get(id)
            if entry is None:
                entries[id] = _Entry(now, {}, label)
                waiting.append(id)
                counts.waiting_labels += 1
            elif entry.label is None:
                entry.label = label
                self._pair(entry, outcome, now)
            else:
                self._repeat(id, entry, label, outcome)

    def _pair(self, entry: _Entry, outcome: Outcome, labelled_at: float | None = None) -> None:
        """Score the predictions that wait in `entry`, which now has its label."""
        for key, half in entry.predictions.items():
            if half is not None:
                entry.predictions[key] = None
                self.counts.waiting_predictions -= 1
                outcome.pairs.append((entry.label, half.pred, half.weight, half.time, key))
                if labelled_at is not None:
                    outcome.delays.append(max(labelled_at - half.time, 0.0))

    def _load(self, ids: Sequence[str]) -> dict[str, _Entry]:
        (members,) = self.db.execute(
            "SELECT group_concat(json_quote(ids.id) || ':' || entry) "
            "FROM json_each(?) AS wanted CROSS JOIN ids ON ids.id = wanted.value",
            [_encode(ids).decode()],
        ).fetchone()
        return _decode_entries(f"{{{members or ''}}}")

    def _store(self, now: float, entries: dict[str, _Entry], waiting: Iterable[str]) -> None:
        self.db.execute(
            "REPLACE INTO ids SELECT key, value FROM json_each(?)", [_encode(entries).decode()]
        )
        if waiting:
            self.db.execute("INSERT INTO arrivals VALUES (?, ?)", [now, _encode(waiting)])

    def _take_arrivals(self, cutoff: float) -> list[str]:
        ids: list[str] = []
        taken = []
        query = "SELECT rowid, ids FROM arrivals WHERE time <= ? ORDER BY time"
        for rowid, arrived in self.db.execute(query, [cutoff]):
            ids += msgspec.json.decode(arrived)
            taken.append([rowid])
            if len(ids) >= _EXPIRING_AT_ONCE:
                break
        self.db.executemany("DELETE FROM arrivals WHERE rowid = ?", taken)
        return ids


def _storable(samples: Samples | None) -> list[str]:
    """SQLite's JSON ends a text at a NUL, which would make two ids one."""
    return [id.replace("\0", "␀") for id in samples.id] if samples else []


def _rows(
    now: float, ids: list[str], samples: Samples
) -> Iterable[tuple[str, Any, Any, float, str]]:
    weights, times = samples.weight or repeat(1), samples.time or repeat(now)
    return zip(ids, samples.pred, weights, times, samples.key or repeat(""), strict=False)
