"""The records, in chunks of compressed columns in SQLite.

Records are appended in the order of their arrival, and each keeps its `position` for life. A change
to one column of a chunk rewrites that column alone. Arrays are never changed in place, so a frame
that was handed out stays as it was.
"""

import math
import sqlite3
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise

import msgspec
import numpy as np

from . import codec
from .chunks import (
    CHUNK_CELLS,
    CHUNK_ROWS,
    FILED,
    POSITION,
    ROW_BITS,
    STATUS,
    Chunk,
    Status,
    is_prediction,
    is_unfiled,
    is_waiting,
)
from .frame import (
    ARRIVAL,
    FEATURE,
    ID,
    LABEL,
    PRED,
    TIME,
    Array,
    Frame,
    Mask,
    as_objects,
    concatenate,
)

_CACHE_BYTES = 32 << 20
_OBJECT_BYTES = 64
_FEW_ROWS = 1 / 8
"""For less than this share of a chunk's rows, decoding the whole chunk does not pay."""


class RecordStore:
    """The chunks, with a write-back cache. The caller owns the transaction, and calls `flush`
    before it commits.

    A chunk that is found damaged is left out from then on, and `on_damage` is told.
    """

    def __init__(self, db: sqlite3.Connection, on_damage: Callable[[Chunk], None]) -> None:
        self._db, self._on_damage = db, on_damage
        self._cache: OrderedDict[int, dict[str, Array]] = OrderedDict()
        self._sizes: dict[int, int] = {}
        self._cached_bytes = 0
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
                self.summarise(number)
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
            count = min(int(cells.searchsorted(CHUNK_CELLS - chunk.cells)) + 1, len(cells))
            positions.append((chunk.number << ROW_BITS) + chunk.appended + np.arange(count))
            part = records.take(slice(done, done + count)).having({POSITION: positions[-1]})
            chunk.appended += count
            chunk.cells += int(cells[count - 1])
            self._write(chunk.number, concatenate([self.read(chunk.number), part]).columns)
            self.summarise(chunk.number)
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
        if (chunk := self.chunks.get(number)) is None:
            return Frame({})
        cached, derived = self._cache.get(number, {}), {}
        if POSITION not in cached and sum(chunk.counts) == chunk.appended:  # none was removed
            derived[POSITION] = np.arange(number << ROW_BITS, (number << ROW_BITS) + chunk.appended)
        wanted = None if names is None else {POSITION, STATUS, *names}
        known = cached.keys() | derived.keys()
        if wanted is None or not wanted <= known:
            loaded = self._load(number, lambda n: n not in known and (not wanted or n in wanted))
            if loaded is None:
                return Frame({})
            cached = cached | loaded
        if keep or number in self._cache:
            self._remember(number, cached)
        return Frame({n: v for n, v in cached.items() if wanted is None or n in wanted} | derived)

    def get(self, positions: Array) -> Frame:
        """The records at `positions`, which ascend, with the columns that the join needs.

        Those that are gone are left out.
        """
        parts = [self._get(number, positions[rows]) for number, rows in _by_chunk(positions)]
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
            self._write(number, changed)
            chunk = self.chunks[number]
            if STATUS not in changed and FILED in changed:
                chunk.unfiled = int(np.count_nonzero(is_unfiled(records.having(changed))))
            elif FILED in changed or not self._recount(
                chunk, records[STATUS][at], changed.get(STATUS, records[STATUS])[at]
            ):
                self.summarise(number)

    def remove(self, number: int, rows: Mask) -> None:
        """Delete some records of a chunk."""
        if rows.all():
            self._forget(number)
            self._db.execute("DELETE FROM columns WHERE chunk = ?", [number])
        elif rows.any():
            self._write(number, self.read(number).take(~rows).columns)
            self.summarise(number)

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

    def _get(self, number: int, positions: Array) -> Frame:
        """Labels that come in random order touch a few rows of very many chunks.

        Of such a chunk only the columns that a label changes are kept in memory.
        """
        if (chunk := self.chunks.get(number)) is None:
            return Frame({})
        few = len(positions) < _FEW_ROWS * chunk.appended and chunk.cells <= chunk.appended
        records = self.read(number, [LABEL] if few else None, keep=True)
        rows = _find(records, positions)
        if not len(rows):
            return Frame({})
        held = self._cache[number] | records.columns
        columns = {name: values[rows] for name, values in held.items() if _join_needs(name)}
        rest = self._load(number, lambda n: _join_needs(n) and n not in held, rows) if few else {}
        return Frame({} if rest is None else columns | rest)

    def _load(
        self, number: int, is_wanted: Callable[[str], bool], rows: Array | None = None
    ) -> dict[str, Array] | None:
        """Decode a chunk's stored columns, or some of their rows. None if it is damaged."""
        stored = self._db.execute("SELECT name, rowid FROM columns WHERE chunk = ?", [number])
        query = "SELECT data FROM columns WHERE rowid = ?"
        try:
            return {
                name: codec.decode(self._db.execute(query, [rowid]).fetchone()[0], rows)
                for name, rowid in stored.fetchall()
                if is_wanted(name)
            }
        except codec.DamagedData:
            self._on_damage(self._forget(number))
            return None

    def _write(self, number: int, columns: Mapping[str, Array]) -> None:
        """Replace columns in memory. They are stored at the next flush or eviction."""
        self._unsaved.setdefault(number, set()).update(columns)
        self._remember(number, self._cache.get(number, {}) | dict(columns))

    def _recount(self, chunk: Chunk, old: Array, new: Array) -> bool:
        """Adjust a summary for some records' new statuses. False if that takes other columns."""
        change = np.bincount(new, minlength=len(Status)) - np.bincount(old, minlength=len(Status))
        unscored = (old <= Status.DEFAULTED) & (new > Status.DEFAULTED)
        if unscored.any() or change[Status.WAITING] > 0 or change[Status.EARLY] > 0:
            return False
        self.counts += change
        chunk.counts = tuple((change + chunk.counts).tolist())
        chunk.unfiled += int(change[Status.LABELLED] + change[Status.DEFAULTED])
        if not chunk.counts[Status.WAITING] + chunk.counts[Status.EARLY]:
            chunk.waiting_since = math.inf
        return True

    def summarise(self, number: int) -> None:
        """Make a chunk's summary anew from its records."""
        chunk, records = self.chunks[number], self.read(number, (TIME, ARRIVAL, FILED))
        if not len(records):
            return
        times = records[TIME][is_prediction(records)]
        chunk.first = float(times.min(initial=math.inf))
        chunk.last = float(times.max(initial=-math.inf))
        chunk.begun, chunk.arrived = records[ARRIVAL][[0, -1]].tolist()
        chunk.waiting_since = float(records[TIME][is_waiting(records)].min(initial=math.inf))
        counts = np.bincount(records[STATUS], minlength=len(Status))
        self.counts += counts - chunk.counts
        chunk.counts = tuple(counts.tolist())
        chunk.unfiled = int(np.count_nonzero(is_unfiled(records)))

    def _remember(self, number: int, columns: dict[str, Array]) -> None:
        """Cache a chunk's columns, and evict those of the chunks that were used longest ago."""
        size = sum(_bytes(self.chunks[number], *item) for item in columns.items())
        self._cached_bytes += size - self._sizes.get(number, 0)
        self._cache[number], self._sizes[number] = columns, size
        self._cache.move_to_end(number)
        while self._cached_bytes > _CACHE_BYTES and len(self._cache) > 1:
            self._save(oldest := next(iter(self._cache)))
            self._evict(oldest)

    def _evict(self, number: int) -> None:
        self._cache.pop(number, None)
        self._cached_bytes -= self._sizes.pop(number, 0)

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
        """Drop a chunk from memory and, unless the file is read-only, from the list of chunks."""
        chunk = self.chunks.pop(number)
        self.counts -= chunk.counts
        self._evict(number)
        self._unsaved.pop(number, None)
        self._open = None if self._open is chunk else self._open
        if self._db.execute("PRAGMA query_only").fetchone() == (0,):
            self._save_summary(chunk)  # so that its number is never used again
            self._db.execute("DELETE FROM chunks WHERE number = ?", [number])
        return chunk


def _join_needs(name: str) -> bool:
    return name != ARRIVAL and not name.startswith(FEATURE)


def _bytes(chunk: Chunk, name: str, values: Array) -> int:
    """Roughly the memory that a column takes."""
    if values.dtype != object:
        return values.nbytes
    return _OBJECT_BYTES * (chunk.cells if name.startswith(PRED) else len(values))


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
