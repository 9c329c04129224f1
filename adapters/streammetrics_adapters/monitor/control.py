"""Working on a monitor's folder from another command, whether the monitor runs or not."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import msgspec

import streammetrics as sm

from ..errors import InputError
from ..records import database
from ..records.codec import DamagedData
from ..records.database import FolderInUse, Journal
from . import archive, migration, requests
from .archive import Archive, Meta
from .core import Core
from .requests import Answer, Request
from .settings import Settings

_SECONDS_TO_BE_TAKEN = 60.0
"""A monitor that has not picked a request up by then is taken to hang."""
_POLL_SECONDS, _PROBE_SECONDS = 0.002, 0.5


class Control:
    """Sends requests to the running monitor or, if there is none, carries them out itself."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.settings = folder, last_settings(folder)
        self._core: Core | None = None
        self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._core:
            self._core.close()

    def request(self, action: str, **arguments: Any) -> Any:
        """The action's result, or `InputError`. Each may safely be done twice, as after a crash."""
        request = Request(action, msgspec.to_builtins(arguments, builtin_types=[bytes]))
        answer = None if self._core else self._ask(request)
        if answer is None:
            assert self._core
            answer = requests.answer(self._core, request)
        if answer.error:
            raise InputError(answer.error)
        return answer.result

    def _open(self) -> bool:
        """Open the folder in this process, unless a monitor is using it."""
        with suppress(FolderInUse):
            self._core = Core(self.settings, alerts=False, patience=0)
        return self._core is not None

    def _ask(self, request: Request) -> Answer | None:
        """None if the monitor has ended meanwhile, and the folder is now open here."""
        path, start = requests.leave(self.folder, request), time.monotonic()
        probe_at, answered = start + _PROBE_SECONDS, path.with_suffix(".answer")
        try:
            while not answered.exists():
                time.sleep(_POLL_SECONDS)
                if time.monotonic() > probe_at:
                    probe_at = time.monotonic() + _PROBE_SECONDS
                    if self._open():
                        return None
                    if time.monotonic() > start + _SECONDS_TO_BE_TAKEN and path.exists():
                        raise InputError(f"the process that is using {self.folder} does not answer")
            return msgspec.msgpack.decode(answered.read_bytes(), type=Answer)
        finally:
            for suffix in (".request", ".answer"):
                path.with_suffix(suffix).unlink(missing_ok=True)


def request(folder: Path, action: str, arguments: dict[str, Any]) -> Any:
    with Control(folder) as control:
        return control.request(action, **arguments)


def saved(folder: Path, name: str) -> bytes | None:
    """A value that one of the monitor's sources has stored."""
    value: bytes | None = request(folder, "saved", {"name": name})
    return value


def stop(folder: Path) -> None:
    """End the monitor if it is running, and return once it has let go of its folder."""
    request(folder, "stop", {})
    Journal(folder, patience=_SECONDS_TO_BE_TAKEN).close()


def last_settings(folder: Path) -> Settings:
    """The options of the monitor's last run, without its secrets and its alerts."""
    with _readable(folder) as db:
        if database.format_of(db) == 1:
            return migration.stored_settings(db, folder)
        return Settings.from_stored(archive.load(db, "meta", Meta).options, folder)


@contextmanager
def reading(folder: Path) -> Iterator[Archive]:
    """All that the monitor has stored up to now. What it stores meanwhile does not show."""
    with Control(folder) as control:
        control.request("settle")
    with _readable(folder) as db:
        yield Archive(db, control.settings)


@contextmanager
def _readable(folder: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(database.read_state(folder)) as db:
            database.check_format(db, folder / database.STATE)
            yield db
    except (sqlite3.Error, sm.DecodeError, msgspec.DecodeError, DamagedData) as error:
        raise InputError(f"cannot read {folder / database.STATE}: {error}") from None
