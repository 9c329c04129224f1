"""Containers that keep their newer items in memory, and the rest in a temporary file."""

import sqlite3
import weakref
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Any, Generic, TypeVar

import msgspec

V = TypeVar("V")

IN_MEMORY = 100_000
_CHUNK = 4096
_FILTER_BYTES = 1 << 24


class TemporaryFile:
    """Values of one type, by key. Only this process sees the file, which goes with this object."""

    def __init__(self, kind: Any) -> None:
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute("PRAGMA journal_mode = OFF")
        self._db.execute("PRAGMA cache_size = -16384")  # KiB
        self._db.execute("CREATE TABLE items (key PRIMARY KEY, value BLOB) WITHOUT ROWID")

    def put(self, keys: Iterable[Any], values: Iterable[Any]) -> None:
        rows = zip(keys, map(msgspec.msgpack.Encoder().encode, values), strict=True)
        self._db.executemany("REPLACE INTO items VALUES (?, ?)", rows)

    def get(self, key: Any) -> Any:
        row = self._db.execute("SELECT value FROM items WHERE key = ?", (key,)).fetchone()
        return row and self._decode(row[0])

    def delete(self, key: Any) -> None:
        self._db.execute("DELETE FROM items WHERE key = ?", (key,))


class SpillingDict(Generic[V]):
    """Values by text. One that `get` gave may be changed in place, until the next `trim`."""

    def __init__(self, kind: type[V]) -> None:
        self.recent: dict[str, V] = {}
        self._file = TemporaryFile(kind)
        self._filter: bytearray | None = None
        """By a key's hash, whether it may be in the file. It spares new keys a query."""

    def get(self, key: str) -> V | None:
        value = self.recent.get(key)
        if value is not None or self._filter is None or not self._may_be_spilled(key):
            return value
        if (stored := self._file.get(key)) is not None:
            value = self.recent[key] = stored
        return value

    def delete(self, key: str) -> None:
        del self.recent[key]
        if self._may_be_spilled(key):
            self._file.delete(key)

    def trim(self) -> None:
        """Move the older values to the file, if memory holds too many."""
        if len(self.recent) <= IN_MEMORY:
            return
        if self._filter is None:
            self._filter = bytearray(_FILTER_BYTES)
        old = sorted(islice(self.recent, len(self.recent) - IN_MEMORY * 3 // 4))
        self._file.put(old, map(self.recent.pop, old))
        for code in map(hash, old):
            self._filter[(code >> 3) % _FILTER_BYTES] |= 1 << (code & 7)

    def _may_be_spilled(self, key: str) -> bool:
        if self._filter is None:
            return False
        code = hash(key)
        return bool(self._filter[(code >> 3) % _FILTER_BYTES] >> (code & 7) & 1)


class SpillingQueue:
    """Values of one type, first in and first out."""

    def __init__(self, kind: Any) -> None:
        self._oldest: deque[Any] = deque()
        self._newest: list[Any] = []
        self._file = TemporaryFile(list[kind])
        self._read = self._written = 0

    def push(self, item: Any) -> None:
        self._newest.append(item)
        if len(self._newest) >= _CHUNK:
            self._file.put([self._written], [self._newest])
            self._newest, self._written = [], self._written + 1

    def peek(self) -> Any:
        """The oldest item, or None."""
        if not self._oldest and self._read < self._written:
            self._oldest.extend(self._file.get(self._read))
            self._file.delete(self._read)
            self._read += 1
        elif not self._oldest:
            self._oldest, self._newest = deque(self._newest), []
        return self._oldest[0] if self._oldest else None

    def pop(self) -> None:
        """Remove the item that `peek` gave."""
        self._oldest.popleft()
