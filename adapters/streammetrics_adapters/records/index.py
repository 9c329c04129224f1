"""Finding records by id. The index maps a hash to positions, so a match has yet to be confirmed."""

import sqlite3
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from .frame import Array

# In a statement, one integer carries a hash and the low bits of a position.
_LOW_BITS = 16
_PAIRS = f"SELECT value >> {_LOW_BITS}, ?1 + value % {1 << _LOW_BITS} FROM json_each(?2)"
_encode = msgspec.json.Encoder().encode


class IdIndex:
    """A batch costs one statement, whatever its size: the numbers travel as JSON."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @staticmethod
    def create(db: sqlite3.Connection) -> None:
        db.execute(
            "CREATE TABLE positions (hash INTEGER, position INTEGER, "
            "PRIMARY KEY (hash, position)) WITHOUT ROWID"
        )

    def add(self, hashes: Array, positions: Array) -> None:
        self._db.executemany(
            f"INSERT OR IGNORE INTO positions {_PAIRS}", _paired(hashes, positions)
        )

    def remove(self, hashes: Array, positions: Array) -> None:
        query = f"DELETE FROM positions WHERE (hash, position) IN ({_PAIRS})"
        self._db.executemany(query, _paired(hashes, positions))

    def find(self, hashes: Array) -> Array:
        """The positions of all records that have one of these hashes, ascending."""
        (found,) = self._db.execute(
            "SELECT json_group_array(position) "
            "FROM json_each(?) AS wanted CROSS JOIN positions ON hash = wanted.value",
            [_encode(np.sort(hashes).tolist()).decode()],
        ).fetchone()
        return np.unique(np.array(msgspec.json.decode(found), np.int64))

    def clear(self) -> None:
        self._db.execute("DELETE FROM positions")


def hashes_of(keys: Sequence[str]) -> Array:
    """47 bits of each key's XXH3, which SQLite stores in six bytes."""
    hashes = np.fromiter(map(xxh3_64_intdigest, map(str.encode, keys)), np.uint64, len(keys))
    return (hashes >> 17).astype(np.int64)


def _paired(hashes: Array, positions: Array) -> Iterator[tuple[int, str]]:
    """The arguments of `_PAIRS`. Sorted hashes reach each page of the index once."""
    high, low = np.divmod(positions, 1 << _LOW_BITS)
    for part in np.unique(high).tolist():
        packed = np.sort((hashes << _LOW_BITS | low)[high == part])
        yield part << _LOW_BITS, _encode(packed.tolist()).decode()
