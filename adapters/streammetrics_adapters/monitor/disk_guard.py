"""What a monitor does while its disk fails: it refuses messages, and retries with a backoff."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..sources.source import Stalled
from .settings import Settings

_FIRST_RETRY, _LAST_RETRY = 0.2, 10.0

log = logging.getLogger("streammetrics")


class DiskGuard:
    """Turns SQLite's errors into `Stalled`, and remembers the failure until it is over."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.failure = ""
        """What went wrong, for as long as the monitor has not recovered from it."""
        self.since = 0.0
        self._closed = False
        self._pause, self._retry_at = _FIRST_RETRY, 0.0

    def check(self) -> None:
        """Raise `Stalled` unless the monitor can store."""
        if self.failure or self._closed:
            raise Stalled(self.failure or f"the monitor {self._settings.name} is closed")

    @contextmanager
    def raising(self) -> Iterator[None]:
        """Note a failure inside the block, and raise `Stalled` for it."""
        try:
            yield
        except sqlite3.Error as error:
            detail = f"cannot write to {self._settings.folder}: {error}"
            if not (self.failure or self._closed):
                # A failure right after a recovery is the same outage, and is not logged again.
                if time.monotonic() > self._retry_at + _LAST_RETRY:
                    self._pause = _FIRST_RETRY
                    advice = "taking nothing until that works, so senders keep it"
                    log.warning("%s: %s; %s", self._settings.name, detail, advice)
                self.since, self.failure = time.time(), detail
            raise Stalled(detail) from None

    @contextmanager
    def suppressing(self) -> Iterator[None]:
        """Note a failure inside the block, and go on after the block."""
        with suppress(Stalled), self.raising():
            yield

    @property
    def is_retry_due(self) -> bool:
        return time.monotonic() >= self._retry_at

    @contextmanager
    def retrying(self) -> Iterator[None]:
        """The failure is over if the block succeeds. Each try doubles the pause before the next."""
        self._pause = min(2 * self._pause, _LAST_RETRY)
        self._retry_at = time.monotonic() + self._pause
        yield
        self.failure = ""
        log.info("%s: storing again", self._settings.name)

    def close(self) -> None:
        self.failure, self._closed = "", True
