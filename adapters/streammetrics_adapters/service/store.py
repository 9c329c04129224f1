"""A monitor's two SQLite files: what has arrived, and what has been made of it.

The journal commits each batch before it is acknowledged. The state is changed inside one long
transaction, which commits together with a snapshot of what is in memory. After a crash the state
is back at that commit, and the journal holds exactly the batches that came since.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from ..errors import InputError

FORMAT = 1
STATE = "state.sqlite"
JOURNAL = "journal.sqlite"

_CACHE_KIB = 64 * 1024
_LOG_BYTES = 16 << 20


class InUse(InputError):
    """Another process has this state."""


class Store:
    """Opens or makes the files in `folder`, and keeps other processes out until `close`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._journal = _open(folder / JOURNAL, "locking_mode = EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InUse(
                f"another process is using the state in {folder}; "
                "stop it, or give this one another --name"
            ) from None
        try:
            self._journal.execute(
                "CREATE TABLE IF NOT EXISTS batches (position INTEGER PRIMARY KEY, data BLOB)"
            )
            self.reopen()
        except BaseException:
            self._journal.close()
            raise

    def reopen(self) -> None:
        """Go back to the last snapshot."""
        if hasattr(self, "db"):
            self.db.close()
        self.db = _open(self.folder / STATE, f"cache_size = -{_CACHE_KIB}")
        self.db.execute("BEGIN")
        self.position = saved_position(self.db)
        """The number of the last batch that was replayed or appended."""

    def replay(self) -> Iterator[bytes]:
        """The batches since the snapshot."""
        query = "SELECT position, data FROM batches WHERE position > ? ORDER BY position"
        with closing(self._journal.execute(query, [self.position])) as rows:
            for position, data in rows:
                if position != self.position + 1:
                    raise InputError(f"the two files in {self.folder} are not from the same time")
                self.position = position
                yield data

    def append(self, data: bytes) -> None:
        """When this returns, the batch is on the disk."""
        self._journal.execute("INSERT INTO batches VALUES (?, ?)", [self.position + 1, data])
        self.position += 1

    def check_open(self) -> None:
        """SQLite rolls back by itself on some errors, even those met by a reader."""
        if not self.db.in_transaction:
            raise sqlite3.OperationalError("unsaved changes were rolled back")

    def save(self, snapshot: Mapping[str, bytes]) -> None:
        """Commit the state as of the last batch, and trim the journal."""
        self.check_open()
        parts = {**snapshot, "position": b"%d" % self.position}
        self.db.executemany("REPLACE INTO kept VALUES (?, ?)", parts.items())
        self.db.execute("COMMIT")
        self.db.execute("BEGIN")
        self._journal.execute("DELETE FROM batches")

    def snapshot(self) -> dict[str, bytes]:
        return dict(self.db.execute("SELECT name, data FROM kept"))

    def forget(self, *parts: str) -> None:
        """Leave these out of the snapshot."""
        self.db.executemany("DELETE FROM kept WHERE name = ?", zip(parts))
        self.db.execute("COMMIT")
        self.db.execute("BEGIN")

    def note(self, name: str, data: bytes) -> None:
        """Store a fact that no batch implies, at once."""
        self._journal.execute("REPLACE INTO kept VALUES (?, ?)", [name, data])

    def noted(self, name: str) -> bytes | None:
        return _read(self._journal, name)

    def close(self) -> None:
        self.db.close()
        self._journal.close()


def saved_position(db: sqlite3.Connection) -> int:
    return int(_read(db, "position") or 0)


def check_format(db: sqlite3.Connection, path: Path) -> None:
    (found,) = db.execute("PRAGMA user_version").fetchone()
    if found not in (0, FORMAT):
        raise InputError(
            f"{path} has format {found}, and this release reads {FORMAT}; upgrade streammetrics"
        )


def _open(path: Path, setting: str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False)
    try:
        db.execute(f"PRAGMA {setting}")
        check_format(db, path)
        db.executescript(
            f"""
            PRAGMA journal_mode = WAL;
            PRAGMA journal_size_limit = {_LOG_BYTES};
            PRAGMA synchronous = FULL;
            PRAGMA secure_delete = FAST;
            CREATE TABLE IF NOT EXISTS kept (name TEXT PRIMARY KEY, data BLOB NOT NULL);
            PRAGMA user_version = {FORMAT};
            """
        )
    except BaseException:
        db.close()
        raise
    return db


def _read(db: sqlite3.Connection, name: str) -> bytes | None:
    row = db.execute("SELECT data FROM kept WHERE name = ?", [name]).fetchone()
    return row[0] if row else None
