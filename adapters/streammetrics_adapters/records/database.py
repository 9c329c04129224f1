"""A monitor's two SQLite files: the journal of what has arrived, and the state made from it.

The journal commits each batch before it is acknowledged. The state is changed inside one long
transaction, which commits at each checkpoint. After a crash the state is back at that checkpoint,
and the journal holds exactly the batches that came since.
"""

import os
import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from ..errors import InputError, brief, nearest

FORMAT = 2
STATE = "state.sqlite"
JOURNAL = "journal.sqlite"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_CACHE_KIB = 48 * 1024
_LOG_BYTES = 16 << 20
_SYNCHRONOUS = "FULL"


class FolderInUse(InputError):
    """Another process has the folder open."""


class Journal:
    """Opens or makes the journal, and keeps other processes out of the folder until `close`.

    Any thread may call the methods.
    """

    def __init__(self, folder: Path, patience: float = 1.0) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = threading.Lock()
        try:
            self._db = _open(folder / JOURNAL, "locking_mode = EXCLUSIVE", patience)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise FolderInUse(
                f"another process is using the state in {folder}; "
                "stop it, or give this one another --name"
            ) from None
        try:
            self._db.executescript(
                """
                BEGIN;
                CREATE TABLE IF NOT EXISTS batches (position INTEGER PRIMARY KEY, data BLOB);
                CREATE TABLE IF NOT EXISTS set_aside (position INTEGER PRIMARY KEY, data BLOB);
                CREATE TABLE IF NOT EXISTS source (position INTEGER PRIMARY KEY, data BLOB);
                INSERT INTO batches SELECT 0, NULL WHERE NOT EXISTS (SELECT 1 FROM batches);
                COMMIT;
                """
            )
        except BaseException:
            self.close()
            raise

    def append(self, data: bytes | None, checkpoint: bytes = b"", supersedes: bool = False) -> int:
        """Commit a batch together with its source's checkpoint, and return its position."""
        with self._lock, self._db as db:
            db.execute("BEGIN")
            position = db.execute("INSERT INTO batches VALUES (NULL, ?)", [data]).lastrowid or 0
            if supersedes:
                db.execute("DELETE FROM source")
            if checkpoint:
                db.execute("INSERT INTO source VALUES (?, ?)", [position, checkpoint])
        return position

    def after(self, position: int) -> Iterator[tuple[int, bytes]]:
        """The batches that came after the state's `position`, with their own positions."""
        # The journal always keeps the checkpoint's last batch, so that this can be checked.
        if not self._rows("SELECT 1 FROM batches WHERE position = ?", position):
            raise sqlite3.DatabaseError("its two files are not from the same time")
        query = "SELECT * FROM batches WHERE position > ? AND data NOT NULL ORDER BY 1 LIMIT 20"
        while rows := self._rows(query, position):
            yield from rows
            position = rows[-1][0]

    def trim(self, position: int) -> None:
        """Forget the batches that the state now holds."""
        self._rows("DELETE FROM batches WHERE position < ?", position)

    def set_aside(self, position: int) -> None:
        """Keep a batch that cannot be counted, where no later start will try it again."""
        with self._lock, self._db as db:
            db.execute("BEGIN")
            db.execute("INSERT INTO set_aside SELECT * FROM batches WHERE position = ?", [position])
            db.execute("UPDATE batches SET data = NULL WHERE position = ?", [position])

    def checkpoints(self) -> list[bytes]:
        return [data for (data,) in self._rows("SELECT data FROM source ORDER BY position")]

    def save(self, name: str, data: bytes) -> None:
        """Store a value that no batch implies, at once."""
        self._rows("REPLACE INTO kept VALUES (?, ?)", name, data)

    def saved(self, name: str) -> bytes | None:
        with self._lock:
            return read(self._db, name)

    def mark_current(self) -> None:
        """Record the format, so that an older release refuses the folder."""
        self._rows(f"PRAGMA user_version = {FORMAT}")

    def copy_to(self, path: Path) -> None:
        with self._lock, closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _rows(self, query: str, *arguments: object) -> list[tuple]:  # type: ignore[type-arg]
        with self._lock:
            return self._db.execute(query, arguments).fetchall()


def open_state(folder: Path) -> sqlite3.Connection:
    """The state as of its last checkpoint, inside a transaction that lasts until the next."""
    db = _open(folder / STATE, f"cache_size = -{_CACHE_KIB}")
    db.execute("BEGIN")
    return db


def read_state(folder: Path) -> sqlite3.Connection:
    """The state as of its last checkpoint, for reading only. Later checkpoints do not show."""
    db = sqlite3.connect(f"{(folder / STATE).resolve().as_uri()}?mode=ro", uri=True)
    db.execute("PRAGMA query_only = ON")
    db.execute("BEGIN")
    db.execute("SELECT count(*) FROM kept").fetchall()
    return db


def commit(db: sqlite3.Connection) -> None:
    check_open(db)
    db.execute(f"PRAGMA user_version = {FORMAT}")
    db.execute("COMMIT")
    db.execute("BEGIN")


def check_open(db: sqlite3.Connection) -> None:
    """SQLite rolls back by itself on some errors, even those met by a reader."""
    if not db.in_transaction:
        raise sqlite3.OperationalError("unsaved changes were rolled back")


def format_of(db: sqlite3.Connection) -> int:
    """The version of the layout; 0 for a file that has never had a checkpoint."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def check_format(db: sqlite3.Connection, path: Path) -> None:
    if (found := format_of(db)) > FORMAT:
        raise InputError(
            f"{path} has format {found}, and this release reads up to {FORMAT}; "
            "upgrade streammetrics"
        )


def used_bytes(db: sqlite3.Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def read(db: sqlite3.Connection, name: str) -> bytes | None:
    row = db.execute("SELECT data FROM kept WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def write(db: sqlite3.Connection, name: str, data: bytes) -> None:
    db.execute("REPLACE INTO kept VALUES (?, ?)", [name, data])


def state_folder(state: str | os.PathLike[str] | None, name: str) -> Path:
    check_name(name)
    if state:
        return Path(state).expanduser() / name
    return Path(os.getenv("XDG_STATE_HOME") or Path.home() / ".local/state", "streammetrics", name)


def existing_folder(state: str | None, name: str) -> Path:
    """The folder of a monitor that has been run before. Raises `InputError`."""
    folder = state_folder(state, name)
    if not (folder / STATE).is_file():
        names = sorted(found.parent.name for found in folder.parent.glob(f"*/{STATE}"))
        hint = nearest(name, names) if names else "pass the --state that it was run with"
        raise InputError(f"there is no monitor {brief(name)} in {folder.parent}; {hint}")
    return folder


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{brief(name)} cannot name a monitor; use up to 64 of A-Z, a-z, 0-9, and _ . - inside"
        )


def _open(path: Path, setting: str, patience: float = 1.0) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=patience, isolation_level=None, check_same_thread=False)
    try:
        db.execute(f"PRAGMA {setting}")
        check_format(db, path)
        # On macOS a plain fsync leaves the data in the drive's cache; fullfsync does not.
        db.executescript(
            f"""
            PRAGMA journal_mode = WAL;
            PRAGMA journal_size_limit = {_LOG_BYTES};
            PRAGMA synchronous = {_SYNCHRONOUS};
            PRAGMA fullfsync = ON;
            PRAGMA secure_delete = FAST;
            CREATE TABLE IF NOT EXISTS kept (name TEXT PRIMARY KEY, data BLOB NOT NULL);
            """
        )
    except BaseException:
        db.close()
        raise
    return db
