"""The records, in chunks of compressed columns in SQLite.

Records are appended in the order of their arrival, and each keeps its `position` for life. A change
to one column of a chunk rewrites that column alone. Arrays are never changed in place, so a frame
that was handed out stays as it was.
"""

import enum
import math
import sqlite3
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import pairwise

import msgspec
import numpy as np

from . import codec
from .frame import ARRIVAL, ID, PRED, TIME, Array, Frame, Mask, as_objects, concatenate

POSITION, STATUS = "position", "status"
FILED = "filed"
"""1 where a labelled record has been added to the stored history."""
CHUNK_ROWS = 4096
ROW_BITS = 12
_CHUNK_CELLS = 1 << 16  # a prediction may list thousands of classes
_CACHED_CHUNKS = 64


class Status(enum.IntEnum):
    """Where a record stands. The numbers are stored."""

    LABELLED = 0
    DEFAULTED = 1
    WAITING = 2
    EXPIRED = 3
    """A prediction whose wait is over. It still takes a label for as long as it is kept."""
    REFUSED = 4
    """A labelled prediction that the metrics cannot take, such as one of a class too many."""
    EARLY = 5
    """This and the next two are labels that came when their id had no prediction."""
    MATCHED = 6
    UNMATCHED = 7
    COUNTED = 8
    """Only the id of a sample from before records were kept, so that repeats are recognised."""


def is_scored(records: Frame) -> Mask:
    return records[STATUS] <= Status.DEFAULTED


def is_prediction(records: Frame) -> Mask:
    return records[STATUS] <= Status.REFUSED


def is_waiting(records: Frame) -> Mask:
    mask: Mask = (records[STATUS] == Status.WAITING) | (records[STATUS] == Status.EARLY)
    return mask


def is_unfiled(records: Frame) -> Mask:
    mask: Mask = is_scored(records) & (records[FILED] != 1)
    return mask


class Chunk(msgspec.Struct, array_like=True, gc=False):
    """What is known of a chunk without reading it."""

    number: int
    first: float = math.inf
    last: float = -math.inf
    """The times of its oldest prediction and of its newest."""
    begun: float = 0.0
    arrived: float = 0.0
    """When its first record arrived, and its last."""
    waiting_since: float = math.inf
    counts: tuple[int, ...] = (0,) * len(Status)
    """How many of its records have each status."""
    unfiled: int = 0
    appended: int = 0
    cells: int = 0
    """The number of rows that were appended, and the number of predicted values in them."""

    @property
    def scored(self) -> int:
        return self.counts[Status.LABELLED] + self.counts[Status.DEFAULTED]

    @property
    def predictions(self) -> int:
        return sum(self.counts[: Status.EARLY])

    @property
    def full(self) -> bool:
        return self.appended >= CHUNK_ROWS or self.cells >= _CHUNK_CELLS


class RecordStore:
    """The caller owns the transaction, and calls `flush` before it commits.

    A chunk that is found damaged is left out from then on, and `on_damage` is told.
    """

    def __init__(self, db: sqlite3.Connection, on_damage: Callable[[Chunk], None]) -> None:
        self._db, self._on_damage = db, on_damage
        self._cache: OrderedDict[int, dict[str, Array]] = OrderedDict()
        self._unsaved: dict[int, set[str]] = {}
        self.chunks: dict[int, Chunk] = {}
        self.counts = np.zeros(len(Status), np.int64)
        """How many records have each status."""
        for number, data in db.execute("SELECT number, summary FROM chunks ORDER BY number"):
            try:
                self.chunks[number] = msgspec.msgpack.decode(codec.unpack(data), type=Chunk)
                self.counts += self.chunks[number].counts
            except codec.DamagedData:
                self.chunks[number] = Chunk(number, appended=CHUNK_ROWS, cells=CHUNK_ROWS)
                self._summarise(number)
        self._open: Chunk | None = next(reversed(self.chunks.values()), None)
        (self._last,) = db.execute(
            "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'chunks'"
        ).fetchone()

    @staticmethod
    def create(db: sqlite3.Connection) -> None:
        db.execute("CREATE TABLE chunks (number INTEGER PRIMARY KEY AUTOINCREMENT, summary BLOB)")
        db.execute(
            "CREATE TABLE columns (chunk INTEGER, name TEXT, data BLOB, UNIQUE (chunk, name))"
        )

    def append(self, records: Frame) -> Array:
        """Store new records, and return their positions."""
        sizes = _cells(records)
        positions, done = [np.empty(0, np.int64)], 0
        while done < len(records):
            if self._open is None or self._open.full:
                self._last += 1
                self._open = self.chunks[self._last] = Chunk(self._last)
                self._cache[self._last] = {}
            chunk = self._open
            cells = sizes[done : done + CHUNK_ROWS - chunk.appended].cumsum()
            count = min(int(cells.searchsorted(_CHUNK_CELLS - chunk.cells)) + 1, len(cells))
            positions.append((chunk.number << ROW_BITS) + chunk.appended + np.arange(count))
            part = records.take(slice(done, done + count)).having({POSITION: positions[-1]})
            chunk.appended, chunk.cells = (
                chunk.appended + count,
                chunk.cells + int(cells[count - 1]),
            )
            self._change(chunk.number, concatenate([self.read(chunk.number), part]).columns)
            done += count
        return np.concatenate(positions)

    def close_chunk(self, begun_before: float) -> None:
        """Let the next record begin a new chunk, if the open one is that old."""
        if (chunk := self._open) and not chunk.full and chunk.begun < begun_before:
            chunk.appended = CHUNK_ROWS
            self._unsaved.setdefault(chunk.number, set())
            self.read(chunk.number, (), keep=True)

    def read(self, number: int, names: Iterable[str] | None = None, keep: bool = False) -> Frame:
        """Some columns of a chunk, or all. With `keep` they stay in memory for a while."""
        if number not in self.chunks:
            return Frame({})
        cached = self._cache.get(number, {})
        wanted = None if names is None else {POSITION, STATUS, *names}
        if wanted is None or not wanted <= cached.keys():
            query = "SELECT name, rowid FROM columns WHERE chunk = ?"
            stored = self._db.execute(query, [number]).fetchall()
            try:
                cached = cached | {
                    name: self._load(rowid)
                    for name, rowid in stored
                    if name not in cached and (wanted is None or name in wanted)
                }
            except codec.DamagedData:
                self._on_damage(self._forget(number))
                return Frame({})
        if keep or number in self._cache:
            self._remember(number, cached)
        return Frame({n: v for n, v in cached.items() if wanted is None or n in wanted})

    def get(self, positions: Array, names: Collection[str] | None = None) -> Frame:
        """The records at `positions`, which ascend. Those that are gone are left out."""
        parts = []
        for number, rows in _by_chunk(positions):
            records = self.read(number, names, keep=True)
            parts.append(records.take(_find(records, positions[rows])))
        return concatenate(parts)

    def update(self, positions: Array, columns: Mapping[str, Array]) -> None:
        """Give the records at `positions`, which ascend and exist, other values."""
        for number, rows in _by_chunk(positions):
            records = self.read(number, columns)
            at, changed = _find(records, positions[rows]), {}
            if len(at) < len(positions[rows]):  # the chunk has just been found damaged
                continue
            for name, values in columns.items():
                old, new = records[name], values[rows]
                if object in (old.dtype, new.dtype):
                    old, new = as_objects(old), as_objects(new)
                changed[name] = old.copy()
                changed[name][at] = new
            self._change(number, changed)

    def remove(self, number: int, rows: Mask) -> None:
        """Delete some records of a chunk."""
        if rows.all():
            self._forget(number)
            self._db.execute("DELETE FROM columns WHERE chunk = ?", [number])
        elif rows.any():
            self._change(number, self.read(number).take(~rows).columns)

    def unfile(self, number: int) -> None:
        """Mark all of a chunk's records as not in the history, without reading it."""
        chunk = self.chunks[number]
        self._db.execute("DELETE FROM columns WHERE chunk = ? AND name = ?", [number, FILED])
        self._cache.get(number, {}).pop(FILED, None)
        self._unsaved.get(number, set()).discard(FILED)
        chunk.unfiled = chunk.scored
        self._save(number)
        self._save_summary(chunk)

    def overlapping(self, since: float, until: float) -> list[Chunk]:
        """The chunks that may hold predictions made from `since` up to and including `until`."""
        return [c for c in self.chunks.values() if c.last >= since and c.first <= until]

    def flush(self) -> None:
        for number in list(self._unsaved):
            self._save(number)

    def _load(self, rowid: int) -> Array:
        query = "SELECT data FROM columns WHERE rowid = ?"
        return codec.decode(self._db.execute(query, [rowid]).fetchone()[0])

    def _change(self, number: int, columns: Mapping[str, Array]) -> None:
        self._unsaved.setdefault(number, set()).update(columns)
        self._remember(number, self._cache.get(number, {}) | dict(columns))
        self._summarise(number)

    def _summarise(self, number: int) -> None:
        chunk, records = self.chunks[number], self.read(number, (TIME, ARRIVAL, FILED))
        if not len(records):
            return
        times = records[TIME][is_prediction(records)]
        chunk.first, chunk.last = (
            float(times.min(initial=math.inf)),
            float(times.max(initial=-math.inf)),
        )
        chunk.begun, chunk.arrived = records[ARRIVAL][[0, -1]].tolist()
        chunk.waiting_since = float(records[TIME][is_waiting(records)].min(initial=math.inf))
        counts = np.bincount(records[STATUS], minlength=len(Status))
        self.counts += counts - chunk.counts
        chunk.counts = tuple(counts.tolist())
        chunk.unfiled = int(np.count_nonzero(is_unfiled(records)))

    def _remember(self, number: int, columns: dict[str, Array]) -> None:
        self._cache[number] = columns
        self._cache.move_to_end(number)
        if len(self._cache) > _CACHED_CHUNKS:
            oldest = next(iter(self._cache))
            self._save(oldest)
            del self._cache[oldest]

    def _save(self, number: int) -> None:
        if (names := self._unsaved.pop(number, None)) is not None:
            columns = self._cache[number]
            rows = [(number, name, codec.encode(columns[name], name == ID)) for name in names]
            self._db.executemany("REPLACE INTO columns VALUES (?, ?, ?)", rows)
            self._save_summary(self.chunks[number])

    def _save_summary(self, chunk: Chunk) -> None:
        summary = codec.pack(msgspec.msgpack.encode(chunk))
        self._db.execute("REPLACE INTO chunks VALUES (?, ?)", [chunk.number, summary])

    def _forget(self, number: int) -> Chunk:
        chunk = self.chunks.pop(number)
        self.counts -= chunk.counts
        self._cache.pop(number, None)
        self._unsaved.pop(number, None)
        self._open = None if self._open is chunk else self._open
        if self._db.execute("PRAGMA query_only").fetchone() == (0,):
            self._save_summary(chunk)  # so that its number is never used again
            self._db.execute("DELETE FROM chunks WHERE number = ?", [number])
        return chunk


def _cells(records: Frame) -> Array:
    """How many values each record's predictions hold, since one may list every class."""
    cells = np.ones(len(records), np.int64)
    for name, values in records.columns.items():
        if name.startswith(PRED) and values.dtype == object:
            cells += [len(value) if isinstance(value, dict | list) else 0 for value in values]
    return cells


def _by_chunk(positions: Array) -> Iterator[tuple[int, slice]]:
    if not len(positions):
        return
    numbers = positions >> ROW_BITS
    edges = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(positions)]
    for start, stop in pairwise(edges):
        yield int(numbers[start]), slice(start, stop)


def _find(records: Frame, positions: Array) -> Array:
    """The rows of a chunk that hold those of `positions` that it has."""
    if not len(records):
        return np.empty(0, np.intp)
    rows: Array = np.minimum(records[POSITION].searchsorted(positions), len(records) - 1)
    found: Array = rows[records[POSITION][rows] == positions]
    return found
