"""Keeping a monitor's state and its journal in step, across restarts and failures."""

import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from itertools import groupby

from ..errors import InputError, brief
from ..records import codec, database
from ..records.database import Journal
from ..records.frame import Frame
from . import archive, migration
from .archive import Meta
from .clock import Clock
from .intake import Entry, decode
from .settings import Settings
from .state import MonitorState

Journalled = tuple[int, Entry]
"""An entry, with its position in the journal."""
Listener = Callable[[Sequence[Entry], Frame], None]
"""It is called with the entries that were counted, and with their new predictions."""

RECORDS_AT_ONCE = 16_384
_SECONDS, _SHARE = 5.0, 0.05
"""Checkpoints are at least so many seconds apart, and take at most this share of the time."""
_MOST_UNSAVED = 16 << 20
_LONGEST_SLEW = 3600.0

log = logging.getLogger("streammetrics")


class Checkpointer:
    """Opens a monitor's folder. The caller lets one thread at a time use all but `record`.

    After an `sqlite3.Error`, nothing but `recover` or `close` may be called.
    """

    state: MonitorState

    def __init__(self, settings: Settings, patience: float = 1.0) -> None:
        self.settings = settings
        self.journal = Journal(settings.folder, patience)
        self.extras: Callable[[], dict[str, bytes]] = dict
        """Gives further values to save at each checkpoint."""
        self._db: sqlite3.Connection | None = None
        self._unsaved, self._saved_at, self._cost = 0, time.monotonic(), 0.0
        try:
            self._db = database.open_state(settings.folder)
            self._prepare(self._db)
        except BaseException:
            self.close()
            raise

    def _prepare(self, db: sqlite3.Connection) -> None:
        """Make or migrate the tables. A crash before the commit leaves the folder as it was."""
        if (version := database.format_of(db)) < database.FORMAT:
            archive.create(db)
            if version == 1:
                migration.from_version_1(db, self.journal, self.settings)
            database.commit(db)
        self.journal.mark_current()
        migration.finish(db, self.journal)
        # A device's times would leave a short window if the clock stayed far ahead of them.
        slew = (
            min(self.settings.window_seconds / 2, _LONGEST_SLEW)
            if self.settings.time
            else _LONGEST_SLEW
        )
        self.clock = Clock(archive.load(db, "meta", Meta).time, slew)

    def saved(self, name: str) -> bytes | None:
        """One of the `extras`, as of the last checkpoint."""
        assert self._db
        try:
            return archive.load(self._db, name, bytes) or None
        except codec.DamagedData:
            return None

    def record(self, data: bytes, checkpoint: bytes = b"", supersedes: bool = False) -> int:
        """When this returns, an entry is on the disk. The caller must `apply` it in its turn."""
        position = self.journal.append(data, checkpoint, supersedes)
        self._unsaved += len(data)
        return position

    def apply(self, entries: Sequence[Journalled], listener: Listener | None) -> None:
        """Count entries. One that fails is set aside whole, and the others are counted anew."""
        try:
            self._apply(entries, listener)
        except (sqlite3.Error, OSError):
            raise
        except Exception:
            self.recover(None, until=entries[-1][0])

    def recover(self, listener: Listener | None, until: float = float("inf")) -> None:
        """Go back to the last checkpoint, replay the journal, and make a new checkpoint.

        The journal is replayed under the options that it was written under. If that fails, it is
        replayed one entry at a time, to find the entries that must be set aside.
        """
        faults, singly = list[str](), False
        while True:
            options = self._reopen()
            try:
                self.state = MonitorState(options, self._open_db(), self.clock.now())
                start = position = self.state.meta.position
                run, cells = list[Journalled](), 0
                for position, data in self.journal.after(start):
                    if position > until:
                        break
                    run.append((position, decode(data)))
                    cells += run[-1][1].cells
                    if singly or cells >= RECORDS_AT_ONCE:
                        self._apply(run, listener)
                        run, cells = [], 0
                self._apply(run, listener)
                break
            except (sqlite3.Error, OSError, InputError, codec.DamagedData):
                raise
            except Exception as error:
                if not hasattr(self, "state") or (singly and position <= self.state.meta.position):
                    raise
                log.debug("a batch could not be counted", exc_info=True)
                if singly:
                    self.journal.set_aside(position)
                    faults.append(brief(error))
                singly, listener = True, None
        if options.stored() != self.settings.stored():
            self.save()
            self.state = MonitorState(self.settings, self._open_db(), self.clock.now())
        if faults:
            batches = "A batch was" if len(faults) == 1 else f"{len(faults):,} batches were"
            text = (
                f"{batches} not counted, but set aside whole in "
                f"{self.settings.folder / database.JOURNAL}, after {faults[0]}. Please report this."
            )
            self.state.notice(self.clock.now(), "set aside", text)
        self.save()

    def is_due(self, changed: bool) -> bool:
        """A checkpoint need only keep the journal short, and should not hold the stream up."""
        waited = time.monotonic() - self._saved_at
        if self._unsaved > _MOST_UNSAVED:
            return waited > 5 * self._cost
        return bool(self._unsaved or changed) and waited > max(_SECONDS, self._cost / _SHARE)

    def save(self) -> None:
        """Make a checkpoint: commit the state, and drop what it now holds from the journal."""
        start, db = time.monotonic(), self._open_db()
        database.check_open(db)
        self._unsaved = 0
        self.state.save(self.clock.now())
        for name, data in self.extras().items():
            archive.save(db, name, data)
        database.commit(db)
        self.journal.trim(self.state.meta.position)
        self._saved_at = time.monotonic()
        self._cost = self._saved_at - start

    def close(self) -> None:
        if self._db:
            self._db.close()
        self.journal.close()

    def _apply(self, entries: Sequence[Journalled], listener: Listener | None) -> None:
        database.check_open(self._open_db())
        for _, alike in groupby(entries, lambda journalled: journalled[1].imported):
            positions, run = zip(*alike, strict=True)
            predictions = self.state.apply(run)
            self.state.meta.position = positions[-1]
            if listener:
                listener(run, predictions)

    def _open_db(self) -> sqlite3.Connection:
        assert self._db
        return self._db

    def _reopen(self) -> Settings:
        """Drop all that came since the last checkpoint, and return the options of that time."""
        self._open_db().close()
        self._db = database.open_state(self.settings.folder)
        stored = archive.load(self._db, "meta", Meta).options
        if stored in (b"", self.settings.stored()):
            return self.settings
        old = Settings.from_stored(stored, self.settings.folder)
        if old.task == self.settings.task:
            return old
        # The task may still change if no message has ever been accepted under the old one.
        entries = self.journal.after(archive.load(self._db, "meta", Meta).position)
        if archive.holds_samples(self._db) or any(decode(data).size for _, data in entries):
            raise InputError(
                f"the records in {self.settings.folder} are of --task {old.task}, the one option "
                "that cannot change; give the new task another --name"
            )
        return old
