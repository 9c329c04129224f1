"""The monitor's side of `control`: it answers the requests that other commands leave in its folder.

A request and its answer are files, so whoever may write to the folder may ask, and nobody else.
"""

import logging
import os
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ..errors import InputError, brief
from ..records import database
from .intake import Entry
from .selection import RecordFilter

if TYPE_CHECKING:
    from .core import Core

VERSION = 1
_POLL_SECONDS, _BUSY_POLL_SECONDS = 0.2, 0.002


class Request(msgspec.Struct):
    action: str
    arguments: dict[str, Any]
    version: int = VERSION


class Answer(msgspec.Struct):
    result: Any = None
    error: str = ""


def leave(folder: Path, request: Request, suffix: str = ".request") -> Path:
    """Write a request whole, or not at all. Its answer will have the suffix `.answer`."""
    (folder / "requests").mkdir(exist_ok=True)
    path = folder / "requests" / f"{time.time_ns():x}-{secrets.token_hex(4)}{suffix}"
    _write(path, request)
    return path


def postpone(folder: Path, action: str, arguments: dict[str, Any]) -> None:
    """Leave a request for the monitor's next start."""
    leave(folder, Request(action, arguments), ".later")


def take_postponed(folder: Path) -> Iterator[Request]:
    """The postponed requests. This also deletes the files that killed commands left behind."""
    for path in sorted((folder / "requests").glob("*")):
        if path.suffix == ".later":
            with suppress(msgspec.DecodeError):
                yield msgspec.msgpack.decode(path.read_bytes(), type=Request)
        if path.suffix == ".later" or path.stat().st_mtime < time.time() - 60:
            path.unlink(missing_ok=True)


def serve(core: "Core", stop: threading.Event) -> None:
    """Answer requests until `stop`. It polls quickly for a while after each, since more follow."""
    folder, busy_until = core.settings.folder / "requests", 0.0
    while not stop.wait(_BUSY_POLL_SECONDS if time.monotonic() < busy_until else _POLL_SECONDS):
        with suppress(OSError, msgspec.DecodeError):
            for name in sorted(name for name in os.listdir(folder) if name.endswith(".request")):  # noqa: PTH208
                path = (folder / name).replace((folder / name).with_suffix(".taken"))
                request = msgspec.msgpack.decode(path.read_bytes(), type=Request)
                _write(path.with_suffix(".answer"), answer(core, request))
                path.unlink()
                busy_until = time.monotonic() + 1


def answer(core: "Core", request: Request) -> Answer:
    if request.version != VERSION or request.action not in _ACTIONS:
        return Answer(error="the running monitor is of another release; restart it with this one")
    try:
        return Answer(_ACTIONS[request.action](core, **request.arguments))
    except (InputError, OSError, sqlite3.Error) as error:
        return Answer(error=str(error))
    except Exception as error:
        logging.getLogger("streammetrics").debug("a request failed", exc_info=True)
        return Answer(error=f"a fault in streammetrics: {brief(error)}")


def _write(path: Path, value: object) -> None:
    draft = path.with_suffix(".draft")
    draft.write_bytes(msgspec.msgpack.encode(value))
    draft.replace(path)


def _counts(core: "Core") -> dict[str, int]:
    with core.working():
        return core.state.import_tally()


def _settle(core: "Core") -> dict[str, int]:
    core.settle()
    core.checkpoint()
    return _counts(core)


def _mute(core: "Core", rule: str | None, group: str | None, until: float) -> None:
    if core.supervisor is None:
        postpone(core.settings.folder, "mute", {"rule": rule, "group": group, "until": until})
    else:
        with core.working():
            core.supervisor.mute(rule, group, until)


def _back_up(core: "Core", folder: str) -> None:
    """The state is copied from a snapshot of the moment at which the journal was."""
    snapshots = []

    def copy(journal: database.Journal) -> None:
        journal.copy_to(Path(folder) / database.JOURNAL)
        snapshots.append(database.read_state(core.settings.folder))

    core.copy_journal(copy)
    with (
        closing(snapshots[0]) as state,
        closing(sqlite3.connect(Path(folder) / database.STATE)) as to,
    ):
        state.backup(to)


_ACTIONS: dict[str, Any] = {
    "backup": _back_up,
    "changed": lambda core, since: core.records_changed(since),
    "checkpoint": lambda core: core.checkpoint(),
    "counts": _counts,
    "drop": lambda core, selection: core.drop(msgspec.convert(selection, RecordFilter)),
    "import": lambda core, entry: core.add_imported(msgspec.msgpack.decode(entry, type=Entry)),
    "mute": _mute,
    "saved": lambda core, name: core.saved(name),
    "settle": _settle,
    "stop": lambda core: core.removed.set(),
}
