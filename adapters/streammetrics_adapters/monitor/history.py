"""Figures by the prediction's own time, overall and for each group, at coarser steps as they age.

A row is a suite over some samples of one period. New rows are only ever added, so saving is cheap;
`tidy` later merges the rows of a period, and reading merges what it has not yet reached.
"""

import math
import sqlite3
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, repeat

import streammetrics as sm

from ..decode import Samples

OVERALL = ""

MINUTE, HOUR, DAY = 60, 3600, 86400
KEPT = {
    1: 2 * MINUTE,
    10: 20 * MINUTE,
    MINUTE: 6 * HOUR,
    HOUR: 35 * DAY,
    DAY: 3 * 365 * DAY,
    30 * DAY: math.inf,
}
"""Each step in seconds, and for how long it is kept. Each divides the next."""

_COARSER = dict(pairwise(KEPT))
_UNSAVED_PERIODS, _UNSAVED_SAMPLES = 20_000, 200_000


@dataclass(slots=True)
class Span:
    """One period of one group, and where its samples are."""

    start: float
    end: float
    n: int = 0
    rows: list[int] = field(default_factory=list)
    unsaved: list[str] = field(default_factory=list)


class History:
    """The caller owns the transaction, and calls `flush` before it commits."""

    def __init__(self, db: sqlite3.Connection, suite: sm.Suite) -> None:
        self.db = db
        db.execute(
            "CREATE TABLE IF NOT EXISTS history "
            "(id INTEGER PRIMARY KEY AUTOINCREMENT, "  # so that readers can tell a row has gone
            "name TEXT, start INTEGER, step INTEGER, n INTEGER, due REAL, suite BLOB)"
        )
        db.execute("CREATE INDEX IF NOT EXISTS history_by_name ON history (name, start, step, n)")
        db.execute("CREATE INDEX IF NOT EXISTS history_by_due ON history (due)")
        self._unsaved = sm.GroupBy(suite, max_groups=10**9)  # keyed "start step name"
        self._samples = 0

    def add(self, now: float, pairs: Samples, names: Sequence[str] | None, groups: int) -> None:
        """File `pairs` overall and, if `names` has the group of each, under that too."""
        periods = _periods(now, pairs.time, 1)
        self._unsaved.update_valid(pairs.true, pairs.pred, pairs.weight, key=periods)
        if names:
            finest = 1 if groups <= 20 else MINUTE if groups <= 200 else HOUR
            periods = _periods(now, pairs.time, finest)
            each = repeat(periods) if isinstance(periods, str) else periods
            keys = [period + name for period, name in zip(each, names, strict=False)]
            self._unsaved.update_valid(pairs.true, pairs.pred, pairs.weight, key=keys)
        self._samples += len(pairs)
        if len(self._unsaved) > _UNSAVED_PERIODS or self._samples > _UNSAVED_SAMPLES:
            self.flush(now)

    def flush(self, now: float) -> None:
        for key, suite in self._unsaved.items():
            start, step, name = _parts(key)
            # A period is tidied once it is over and has had time to gather late labels.
            self._insert(name, start, step, max(start + step, now) + min(step, 10 * MINUTE), suite)
        self._unsaved, self._samples = self._unsaved.empty(), 0

    def tidy(self, now: float) -> bool:
        """Make one period one row, at the step that suits its age. False if none is due."""
        query = "SELECT name, start, step FROM history WHERE due <= ? ORDER BY due LIMIT 1"
        if not (row := self.db.execute(query, [now]).fetchone()):
            return False
        name, start, step = row
        while _leaves(start, step) <= now:
            step = _COARSER[step]
        start -= start % step
        within = "WHERE name = ? AND start >= ? AND start < ? AND step <= ?"
        period = [name, start, start + step, step]
        rows = self.db.execute(f"SELECT suite FROM history {within}", period)
        suite = merged(data for (data,) in rows)
        self.db.execute(f"DELETE FROM history {within}", period)
        self._insert(name, start, step, _leaves(start, step), suite)
        return True

    def spans(self, name: str, since: float | None = None, step: float | None = None) -> list[Span]:
        """The periods of a group that hold samples and end after `since`; none under `step`."""
        parts = stored_parts(self.db, name)
        for key in self._unsaved:
            if key.endswith(f" {name}") and _parts(key)[2] == name:
                start, width, _ = _parts(key)
                parts.append(Span(start, start + width, self._unsaved[key].n, unsaved=[key]))
        return combined(parts, since, step)

    def pieces(self, span: Span) -> list[bytes] | None:
        """The suites of a span, for `merged`. None if they have moved since it was listed."""
        rows = stored_pieces(self.db, span)
        if not all(key in self._unsaved for key in span.unsaved) or len(rows) < len(span.rows):
            return None
        return [*rows, *(self._unsaved[key].to_bytes() for key in span.unsaved)]

    def extent(self) -> tuple[float, float] | None:
        spans = self.spans(OVERALL)
        return (spans[0].start, spans[-1].end) if spans else None

    def _insert(self, name: str, start: int, step: int, due: float, suite: sm.Metric) -> None:
        row = [name, start, step, suite.n, due, suite.to_bytes()]
        self.db.execute("INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)


def stored_names(db: sqlite3.Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT DISTINCT name FROM history ORDER BY name")]


def stored_parts(db: sqlite3.Connection, name: str) -> list[Span]:
    rows = db.execute("SELECT start, step, n, id FROM history WHERE name = ?", [name])
    return [Span(start, start + step, n, [rowid]) for start, step, n, rowid in rows]


def stored_pieces(db: sqlite3.Connection, span: Span) -> list[bytes]:
    query = "SELECT suite FROM history WHERE id IN (SELECT value FROM json_each(?))"
    return [data for (data,) in db.execute(query, [str(span.rows)])]


def combined(parts: list[Span], since: float | None, step: float | None) -> list[Span]:
    """Widen the parts to `step`, make one of those that overlap, and keep those after `since`."""
    for part in parts:
        if step and part.end - part.start < step:
            start = part.start - part.start % step
            part.start, part.end = start, max(start + step, part.end)
    spans: list[Span] = []
    for part in sorted(parts, key=lambda part: part.start):
        if spans and part.start < (last := spans[-1]).end:
            last.end, last.n = max(last.end, part.end), last.n + part.n
            last.rows += part.rows
            last.unsaved += part.unsaved
        else:
            spans.append(part)
    return [span for span in spans if since is None or span.end > since]


def merged(pieces: Iterable[bytes]) -> sm.Suite:
    suites = map(sm.from_bytes, pieces)
    whole: sm.Suite = next(suites)
    for suite in suites:
        whole.merge(suite)
    return whole


def _periods(now: float, times: Sequence[float] | None, finest: int) -> str | list[str]:
    """The start of the key for each time, or just one if they share it.

    A time ahead of the clock is taken as now, or a wrong clock would leave rows that never age.
    """
    steps = [step for step in reversed(KEPT) if step >= finest]
    edges = [(now - KEPT[step]) // _COARSER[step] * _COARSER[step] for step in steps[1:]]

    def period(time: float) -> str:
        time = min(time, now)
        step = steps[bisect_right(edges, time)]
        return f"{int(time // step) * step} {step} "

    if not times:
        return period(now)
    if (first := period(min(times))) == period(max(times)):
        return first
    seconds = list(map(math.floor, times))
    periods = {second: period(second) for second in set(seconds)}
    return list(map(periods.__getitem__, seconds))


def _leaves(start: int, step: int) -> float:
    """When a period is old enough for the next step: all those that it will join leave with it."""
    coarser = _COARSER.get(step, step)
    return start - start % coarser + coarser + KEPT[step]


def _parts(key: str) -> tuple[int, int, str]:
    start, step, name = key.split(" ", 2)
    return int(start), int(step), name
