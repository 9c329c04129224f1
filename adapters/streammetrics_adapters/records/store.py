"""A monitor's two SQLite files: what has arrived, and what has been made of it.

The journal commits each batch before it is acknowledged. The state is changed inside one long
transaction, which commits together with a snapshot of what is in memory. After a crash the state
is back at that commit, and the journal holds exactly the batches that came since.
"""

import os
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from ..errors import InputError, brief

FORMAT = 1
STATE = "state.sqlite"
JOURNAL = "journal.sqlite"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_PIECE_BYTES = 16 << 20  # SQLite takes no value over 1 GB
_CACHE_KIB = 64 * 1024
_LOG_BYTES = 16 << 20


class Store:
    """Opens or makes the files in `folder`, and keeps other processes out until `close`."""

    db: sqlite3.Connection

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._journal = _open(folder / JOURNAL, "locking_mode = EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(
                f"another process is using the state in {folder}; "
                "stop it, or give this one another --name"
            ) from None
        try:
            self._journal.executescript(
                """
                CREATE TABLE IF NOT EXISTS batches (position INTEGER PRIMARY KEY, data BLOB);
                INSERT INTO batches SELECT 0, NULL WHERE NOT EXISTS (SELECT 1 FROM batches);
                """
            )
            self.reopen()
        except BaseException:
            self.close()
            raise

    def reopen(self) -> None:
        """Go back to the last snapshot."""
        self._close_state()
        self.db = _open(self.folder / STATE, f"cache_size = -{_CACHE_KIB}")
        self.db.execute("CREATE TABLE IF NOT EXISTS snapshot (name TEXT, data BLOB)")
        self.db.execute("BEGIN")
        self.position = int(_read(self.db, "position") or 0)
        """The number of the last batch that was replayed or appended."""
        # The journal always keeps the snapshot's last batch, so that this can be checked.
        query = "SELECT 1 FROM batches WHERE position = ?"
        if not self._journal.execute(query, [self.position]).fetchall():
            raise sqlite3.DatabaseError("its two files are not from the same time")

    def replay(self) -> Iterator[bytes]:
        """The batches since the snapshot."""
        query = "SELECT position, data FROM batches WHERE position > ? ORDER BY position"
        with closing(self._journal.execute(query, [self.position])) as rows:
            for position, data in rows:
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
        pieces = (
            (name, memoryview(data)[at : at + _PIECE_BYTES])
            for name, data in snapshot.items()
            for at in range(0, len(data), _PIECE_BYTES)
        )
        self.db.execute("DELETE FROM snapshot")
        self.db.executemany("INSERT INTO snapshot VALUES (?, ?)", pieces)
        facts = {"position": b"%d" % self.position, "time": b"%f" % time.time()}
        self.db.executemany("REPLACE INTO kept VALUES (?, ?)", facts.items())
        self.db.execute("COMMIT")
        self.db.execute("BEGIN")
        self._journal.execute("DELETE FROM batches WHERE position < ?", [self.position])

    def snapshot(self) -> dict[str, bytes]:
        parts = defaultdict(list)
        for name, data in self.db.execute("SELECT name, data FROM snapshot ORDER BY rowid"):
            parts[name].append(data)
        return {name: b"".join(pieces) for name, pieces in parts.items()}

    def forget(self, *parts: str) -> None:
        """Leave these out of the snapshot."""
        self.db.executemany("DELETE FROM snapshot WHERE name = ?", zip(parts))
        self.db.execute("COMMIT")
        self.db.execute("BEGIN")

    def note(self, name: str, data: bytes) -> None:
        """Store a fact that no batch implies, at once."""
        self._journal.execute("REPLACE INTO kept VALUES (?, ?)", [name, data])

    def noted(self, name: str) -> bytes | None:
        return _read(self._journal, name)

    def close(self) -> None:
        self._close_state()
        self._journal.close()

    def _close_state(self) -> None:
        if hasattr(self, "db"):
            self.db.close()


def state_folder(state: str | None, name: str) -> Path:
    check_name(name)
    if state:
        return Path(state).expanduser() / name
    return Path(os.getenv("XDG_STATE_HOME") or Path.home() / ".local/state", "streammetrics", name)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{brief(name)} cannot name a monitor; use up to 64 of A-Z, a-z, 0-9, and _ . - inside"
        )


def saved_time(db: sqlite3.Connection) -> float:
    return float(_read(db, "time") or 0)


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
