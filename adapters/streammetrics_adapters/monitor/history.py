"""The stored history: a suite for each group and period, in periods that grow as they age.

A row is a suite over some of one period's samples. `compact` later merges the rows of a period,
and readers merge what it has not yet reached. A row is either live, and can be computed again from
the records, or sealed, because its records are gone.
"""

import math
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

import streammetrics as sm
from streammetrics.windows.calendar import Periods

from ..records import codec
from ..records.frame import Array
from ..text import moment

OVERALL = ""
MINUTE, HOUR, DAY = 60, 3600, 86400
KEPT = {
    "1s": 2 * MINUTE,
    "10s": 20 * MINUTE,
    "1m": 6 * HOUR,
    "1h": 35 * DAY,
    "1d": 3 * 365 * DAY,
    "1mo": math.inf,
}
"""Each step, and for how long it is kept. Each period lies within one of the next step."""
GROUP_BINS = 150
"""A group's row keeps so many bins of scores, which makes it a few kilobytes."""

NewRow = tuple[str, str, int, int, int, int | None, bytes]
"""A row's group, model, start, end, number of samples, epoch and encoded figures."""


class PeriodRow(NamedTuple):
    """A row without its figures. `epoch` is None if it is live, and else that of its options."""

    id: int
    start: int
    end: int
    n: int
    epoch: int | None


class Figures(NamedTuple):
    """A suite over labelled pairs and, if coverage depends on the score, one weighted for that."""

    labelled: sm.Suite
    corrected: sm.Suite | None = None
    undefined: frozenset[str] = frozenset()

    def merged(self, other: "Figures") -> "Figures":
        """The figures of both sets of samples. It may change either."""
        corrected = None
        if self.corrected is not None or other.corrected is not None:
            corrected = self.labelled.copy() if self.corrected is None else self.corrected
            merge_across_options(
                corrected, other.labelled if other.corrected is None else other.corrected
            )
        return Figures(
            merge_across_options(self.labelled, other.labelled),
            corrected,
            self.undefined | other.undefined,
        )

    def encoded(self, name: str) -> bytes:
        suites = [suite for suite in self[:2] if suite is not None]
        for suite in suites if name != OVERALL else ():
            suite._state.shrink(GROUP_BINS)
        return codec.pack(msgspec.msgpack.encode(([s.to_bytes() for s in suites], self.undefined)))


class HistoryStore:
    """The table of periods. The caller owns the transaction.

    `name` is a group's, or `OVERALL`. `model` is "" for the champion, or a challenger's name.
    """

    def __init__(
        self, db: sqlite3.Connection, timezone: str, on_damage: Callable[[str], None]
    ) -> None:
        self._db, self._on_damage = db, on_damage
        self._steps = [Periods(step, timezone) for step in KEPT]
        self._kept = list(KEPT.values())
        self.damaged: dict[int, PeriodRow] = {}
        """The rows that readers could not decode, for the monitor to replace or delete."""

    @staticmethod
    def create(db: sqlite3.Connection) -> None:
        db.execute(
            "CREATE TABLE periods "
            "(id INTEGER PRIMARY KEY AUTOINCREMENT, "  # so that an id always means the same figures
            "name TEXT, model TEXT, start INTEGER, end INTEGER, n INTEGER, epoch INTEGER, "
            "due REAL, figures BLOB)"
        )
        db.execute("CREATE INDEX periods_by_name ON periods (name, model, start, end, n, epoch)")
        db.execute("CREATE INDEX periods_by_start ON periods (start, end, epoch)")
        db.execute("CREATE INDEX periods_by_due ON periods (due)")

    def periods_of(
        self, times: Array, now: float, groups: int = 0
    ) -> tuple[list[tuple[int, int]], Array]:
        """The periods, at the step that suits their age, and the index of each time's period.

        The more `groups` there are, the longer their shortest periods.
        """
        finest = 0 if groups <= 20 else 2 if groups <= 200 else 3
        spans: list[tuple[int, int]] = []
        codes, left = np.zeros(len(times), np.intp), np.ones(len(times), bool)
        for level in range(finest, len(self._steps)):
            here = left & (times >= self._oldest(level, now))
            if here.any():
                step = self._steps[level]
                numbers, inverse = _distinct(step.numbers(times[here]))
                codes[here] = inverse + len(spans)
                spans += [(int(step.start(n)), int(step.start(n + 1))) for n in numbers]
                left &= ~here
        return spans, codes

    def insert(self, rows: Iterable[NewRow], now: float) -> None:
        """Add rows, each with the time at which it is due to be compacted."""

        def with_due(row: tuple[Any, ...]) -> tuple[Any, ...]:
            # A period is compacted once it is over and has had time to gather late labels.
            start, end = row[2:4]
            return (*row[:-1], max(end, now) + min(end - start, 10 * MINUTE), row[-1])

        self._db.executemany(_INSERT, map(with_due, rows))

    def compact(self, now: float) -> bool:
        """Merge one period's rows, at the step that suits its age. False if none is due."""
        query = (
            "SELECT id, name, model, start, end, epoch FROM periods "
            "WHERE due <= ? ORDER BY due LIMIT 1"
        )
        if not (found := self._db.execute(query, [now]).fetchone()):
            return False
        id, name, model, start, end, epoch = found
        level, span = self._settled(start, end, now)
        due = (
            math.inf
            if level + 1 >= len(self._steps)
            else self._span(level + 1, start)[1] + self._kept[level]
        )
        rows = [
            r
            for r in self.rows(name, model, *span)
            if r.epoch == epoch and span[0] <= r.start and r.end <= span[1]
        ]
        if len(rows) == 1:
            self._db.execute(
                "UPDATE periods SET start = ?, end = ?, due = ? WHERE id = ?", [*span, due, id]
            )
            return True
        figures = self.merged(rows, self.encoded(rows))
        if figures is None or any(row.id in self.damaged for row in rows):
            self._db.execute("UPDATE periods SET due = ? WHERE id = ?", [now + MINUTE, id])
            return True
        self.delete(rows)
        self._db.execute(
            _INSERT, [name, model, *span, figures.labelled.n, epoch, due, figures.encoded(name)]
        )
        return True

    def rows(
        self, name: str, model: str = "", since: float = -math.inf, until: float = math.inf
    ) -> list[PeriodRow]:
        """A group's rows that end after `since` and start before `until`."""
        query = (
            "SELECT id, start, end, n, epoch FROM periods "
            "WHERE name = ? AND model = ? AND start > ? AND start < ? AND end > ?"
        )
        return list(
            map(
                PeriodRow._make,
                self._db.execute(query, [name, model, since - 32 * DAY, until, since]),
            )
        )

    def names(self) -> list[str]:
        return [
            name for (name,) in self._db.execute("SELECT DISTINCT name FROM periods ORDER BY 1")
        ]

    def encoded(self, rows: Sequence[PeriodRow]) -> list[bytes]:
        query = "SELECT figures FROM periods WHERE id = ?"
        return [self._db.execute(query, [row.id]).fetchone()[0] for row in rows]

    def merged(self, rows: Sequence[PeriodRow], encoded: Sequence[bytes]) -> Figures | None:
        """The figures of all these rows but the damaged ones. This does not use the database."""
        whole = None
        for row, data in zip(rows, encoded, strict=True):
            try:
                suites, undefined = msgspec.msgpack.decode(codec.unpack(data))
                labelled, corrected, *_ = [*map(sm.from_bytes, suites), None]
            except (codec.DamagedData, sm.DecodeError):
                if self.damaged.setdefault(row.id, row) is row:
                    fate = "is computed again" if row.epoch is None else "has lost its figures"
                    self._on_damage(
                        f"The period from {moment(row.start)} UTC was damaged, and {fate}."
                    )
                continue
            figures = Figures(labelled, corrected, frozenset(undefined))
            whole = figures if whole is None else whole.merged(figures)
        return whole

    def delete(self, rows: Iterable[PeriodRow]) -> None:
        self._db.executemany("DELETE FROM periods WHERE id = ?", [[row.id] for row in rows])

    def invalidate(self, start: int, end: int) -> tuple[int, int]:
        """Delete the live rows that overlap a span. Returns it, widened to all that they held."""
        starts = [self._span(level, start)[0] for level in range(len(self._steps))]
        query = (
            "SELECT min(start), max(end) FROM periods "
            "WHERE epoch IS NULL AND start IN (SELECT value FROM json_each(?)) AND end > ?"
        )
        low, high = self._db.execute(query, [str(starts), start]).fetchone()
        if low is not None:
            start, end = min(start, low), max(end, high)
        self._db.execute(
            "DELETE FROM periods WHERE epoch IS NULL AND start >= ? AND start < ?", [start, end]
        )
        return start, end

    def delete_live(self) -> None:
        self._db.execute("DELETE FROM periods WHERE epoch IS NULL")

    def delete_sealed(self, since: float, until: float) -> None:
        self._db.execute(
            "DELETE FROM periods WHERE epoch NOT NULL AND start >= ? AND end <= ?", [since, until]
        )

    def _span(self, level: int, time: float) -> tuple[int, int]:
        step = self._steps[level]
        number = step.number(time)
        return int(step.start(number)), int(step.start(number + 1))

    def _oldest(self, level: int, now: float) -> float:
        """The oldest time that a step is used for. Periods leave it a whole next step at a time."""
        last = level + 1 == len(self._steps)
        return -math.inf if last else self._span(level + 1, now - self._kept[level])[0]

    def _settled(self, start: int, end: int, now: float) -> tuple[int, tuple[int, int]]:
        """The step and the period for a row. One made under another calendar may fit none."""
        for level in range(len(self._steps)):
            if start >= self._oldest(level, now) and (span := self._span(level, start))[1] >= end:
                same_step = span[1] - span[0] <= 2 * (end - start)
                if level == 0 or same_step or start < self._oldest(level - 1, now):
                    return level, span
        return len(self._steps), (start, end)


_INSERT = "INSERT INTO periods VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"


def merge_across_options(suite: sm.Suite, other: sm.Suite) -> sm.Suite:
    """Merge `other` in, even if it was computed under other options, such as another threshold.

    If the two keep different things, such as scores and mere labels, `other` is left out.
    """
    try:
        return suite.merge(other)
    except sm.MergeError:
        ours, theirs = (getattr(metric._state, "parts", ()) for metric in (suite, other))
        if list(map(type, ours)) == list(map(type, theirs)):
            suite._state.merge(other._state)
        return suite


def _distinct(numbers: Array) -> tuple[list[int], Array]:
    """`np.unique` with the inverse, without a sort where the numbers lie close together."""
    low = int(numbers.min())
    if numbers.max() - low > 4 * len(numbers):
        distinct, inverse = np.unique(numbers, return_inverse=True)
        return distinct.tolist(), inverse
    present = np.bincount(numbers - low) > 0
    return (np.flatnonzero(present) + low).tolist(), (present.cumsum() - 1)[numbers - low]
