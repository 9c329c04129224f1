"""A running monitor: it stores what its sources submit, and has a thread for all the rest."""

import logging
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import msgspec

import streammetrics as sm

from ..alerts import Supervisor
from ..budget import CpuBudget
from ..errors import InputError, brief
from ..records.codec import DamagedData
from ..records.database import Journal
from ..records.frame import Frame
from ..sources.source import MessageBatch, Outbox, Receipt, Stalled, State
from . import alerting, api, requests
from .checkpointer import RECORDS_AT_ONCE, Checkpointer, Journalled
from .intake import Entry, Intake, encode
from .maintenance import Maintenance
from .reader import MonitorReader
from .selection import RecordFilter
from .settings import Settings
from .status import Connection, Notice

TICK = 0.25
_YIELD = 0.0005
"""The pause between two steps of a job, in which readers and sources get the lock."""
_SECONDS_TO_START = 2.0
_FAULT_SECONDS = 600.0
"""How long the notice of a fault stands after its last occurrence."""

log = logging.getLogger("streammetrics")


class Core(MonitorReader):
    """Opens the monitor's folder, or raises `InputError`. It is an `Inlet` and a `Watched`.

    A batch is journalled at once, and counted with its neighbours a moment later, or as soon as
    anybody reads the figures. A command that only works on the records passes `alerts=False`.
    """

    def __init__(self, settings: Settings, *, alerts: bool = True, patience: float = 1.0) -> None:
        super().__init__(settings)
        self.removed = threading.Event()
        """Set when `streammetrics remove` asks the owner to close this monitor."""
        self._intake = Intake(settings)
        self._submitting, self._stop = threading.Lock(), threading.Event()
        self._pending: list[Journalled] = []
        """The entries that are in the journal, and have not been counted yet."""
        self._pending_size = 0
        self._closed = False
        self._threads: list[threading.Thread] = []
        self._backlog = bool(settings.broker)
        """Whether the broker may still hold labels for us. No wait ends while it may."""
        self._tick_at = 0.0
        self._checking = CpuBudget(0.1, burst=0.1)
        self._source = Connection("connecting" if settings.broker else "live", time.time(), "")
        try:
            self._checkpointer = Checkpointer(settings, patience)
            with ExitStack() as on_failure:
                on_failure.callback(self._close_files)
                self._open(alerts)
                on_failure.pop_all()
        except (sqlite3.Error, Stalled, sm.DecodeError, msgspec.DecodeError, DamagedData) as error:
            raise InputError(
                f"cannot use the state in {settings.folder}: {error}; mend that, restore a "
                "backup, or start afresh with another --name or --state"
            ) from None

    def _open(self, alerts: bool) -> None:
        checkpointer = self._checkpointer
        self.clock = checkpointer.clock
        replayed: list[tuple[Sequence[Entry], Frame]] = []
        checkpointer.recover(lambda entries, predictions: replayed.append((entries, predictions)))
        self._adopt_state()
        if not alerts:
            return
        supervisor = self.supervisor = Supervisor(
            self.name,
            self.settings,
            now=self.clock.now(),
            records=self.records,
            save=self.save,
            saved=self.saved,
            snapshot=checkpointer.saved("alerts"),
        )
        checkpointer.extras = lambda: {"alerts": supervisor.dump()}
        for entries, predictions in replayed:
            self._announce(entries, predictions)
        for request in requests.take_postponed(self.settings.folder):
            requests.answer(self, request)
        self.settle(_SECONDS_TO_START)

    def _adopt_state(self) -> None:
        """The checkpointer makes a new state each time that it goes back to a checkpoint."""
        self.state = self._checkpointer.state
        self._maintenance = Maintenance(self.state)

    def start(self) -> None:
        """Begin to count, to check the rules, and to answer other commands."""
        targets = {"monitor": self._run, "requests": lambda: requests.serve(self, self._stop)}
        for name, target in targets.items():
            self._threads.append(threading.Thread(target=target, name=name, daemon=True))
            self._threads[-1].start()

    def close(self, save: bool = True) -> None:
        """Without `save` it ends as a crash would; the journal has all that was acknowledged."""
        self._stop.set()
        for thread in self._threads:
            thread.join()
        with self._submitting, self._lock:
            if not self._closed:
                if save and not self._disk.failure:
                    with self._disk.suppressing():
                        self._catch_up()
                        self._checkpointer.save()
                self._close_files()
                self._closed = True
                self._disk.close()
                self.report("stopped", self._source.broker)

    def _close_files(self) -> None:
        if self.supervisor:
            self.supervisor.close()
        self._checkpointer.close()

    # What sources call

    @property
    def outbox(self) -> Outbox:
        assert self.supervisor
        return self.supervisor.outbox

    def submit(self, batch: MessageBatch) -> Receipt:
        with self._submitting:
            self._make_room()
            entry, data, receipt = self._intake.read(self._now(), batch)
            self._record(entry, data, batch.checkpoint, batch.supersedes)
        return receipt

    def checkpoints(self) -> list[bytes]:
        with self._disk.raising():
            return self._checkpointer.journal.checkpoints()

    def save(self, name: str, data: bytes) -> None:
        with self._disk.raising():
            self._checkpointer.journal.save(name, data)

    def saved(self, name: str) -> bytes | None:
        with self._disk.raising():
            return self._checkpointer.journal.saved(name)

    def report(self, state: State, address: str, detail: str = "", backlog: bool = False) -> None:
        since = self._source.since if state == self._source.state else time.time()
        self._source = Connection(state, since, address, detail)
        self._backlog = backlog or state != "live"

    def notice(self, kind: str, text: str | None, fault: bool = False) -> None:
        notices = {k: notice for k, notice in self._notices.items() if k != kind}
        if text is not None:
            if kind not in self._notices or self._notices[kind].text != text:
                log.warning("%s: %s", self.name, text)
            since = self._notices[kind].since if kind in self._notices else time.time()
            notices[kind] = Notice(text, since, fault)
        self._notices = notices

    def status(self) -> dict[str, Any]:
        return api.summary(self.view())

    @property
    def connection(self) -> Connection:
        if self._disk.failure:
            return Connection("stalled", self._disk.since, self._source.broker, self._disk.failure)
        return self._source

    # What commands call

    def add_imported(self, entry: Entry) -> None:
        with self._submitting:
            self._make_room()
            entry = msgspec.structs.replace(entry, time=self._now(), imported=True)
            self._record(entry, encode(entry))
        self._maintenance.hold()
        if self.supervisor is None:  # with no monitor running, imported waits must end here
            self._backlog = False

    def drop(self, selection: RecordFilter) -> int:
        """Delete records for good, and return how many."""
        with self.working():
            self._maintenance.interrupt()
            dropped = self.state.drop(selection)
            self._checkpointer.save()
        self.records_changed(selection.since)
        return dropped

    def records_changed(self, since: float) -> None:
        """Note that an import or a drop is over, which changed records of `since` or later."""
        with self.working():
            self._maintenance.hold(0)
            if self.supervisor:
                self.supervisor.records_changed(since)
            else:
                requests.postpone(self.settings.folder, "changed", {"since": since})

    def checkpoint(self) -> None:
        """Count all that is stored, and commit, so that other processes can read it."""
        with self.working():
            self._checkpointer.save()

    def copy_journal(self, copy: Callable[[Journal], None]) -> None:
        """Call `copy` with the journal, right after a checkpoint and before anything changes."""
        with self._submitting, self.working():
            self._checkpointer.save()
            copy(self._checkpointer.journal)

    def settle(self, seconds: float = math.inf) -> None:
        """Do all the work that is due, or as much as fits in `seconds`. Raises `Stalled`."""
        # The first tick finds the work, the second finds what that has led to, and the third
        # checks the rules on the result.
        deadline, ticks = time.monotonic() + seconds, 3
        while time.monotonic() < deadline:
            with self.working():
                if not self._maintenance.work(self._now(), hurry=True):
                    if not ticks:
                        return
                    self._tick(hurry=True)
                    ticks -= 1

    @contextmanager
    def working(self) -> Iterator[None]:
        """Lock the state for this thread, and count all that is stored. Raises `Stalled`."""
        with self._lock, self._disk.raising():
            self._disk.check()
            self._catch_up()
            yield

    # The monitor's own thread

    def step(self) -> float:
        """Do a little of what is due, and return how many seconds to wait before the next step."""
        with self._lock, self._disk.suppressing():
            if self._disk.failure:
                self._recover()
                return TICK
            if time.monotonic() >= self._tick_at:
                self._tick_at = time.monotonic() + TICK
                self._tick(hurry=False)
            if self._maintenance.work(self._now(), hurry=False):
                return _YIELD
        return min(max(self._tick_at - time.monotonic(), _YIELD), TICK)

    def _run(self) -> None:
        pause, faulty_until = 0.0, math.inf
        while not self._stop.wait(pause):
            try:
                pause = self.step()
                if time.monotonic() > faulty_until:
                    faulty_until = math.inf
                    self.notice("fault", None)
            except Exception as error:
                log.debug("a step failed", exc_info=True)
                self.notice(
                    "fault", f"A fault in streammetrics: {brief(error)}; please report it.", True
                )
                with self._lock:
                    self._maintenance.interrupt()
                pause, faulty_until = 1.0, time.monotonic() + _FAULT_SECONDS

    def _tick(self, hurry: bool) -> None:
        """Count, move the window, check the rules and save. `hurry` ignores the CPU budgets."""
        self._catch_up()
        now = self._now()
        if self.clock.stepped_back:
            self.clock.stepped_back = False
            self._maintenance.interrupt()
            self.state.step_back(now)
        self._maintenance.tick(
            now, hurry, end_waits=not self._backlog, expire_by_age=self.clock.is_trusted
        )
        if self.supervisor and (hurry or not self._checking.wait()):
            with self._checking.spending():
                self.supervisor.check(now, alerting.subject(self, self._maintenance.is_held))
        if self._checkpointer.is_due(self._maintenance.has_worked):
            self._maintenance.has_worked = False
            self._checkpointer.save()

    def _catch_up(self) -> None:
        """Count the entries that the journal has and the state lacks."""
        count = len(self._pending)
        if count and not self._disk.failure:
            entries, self._pending[:count], self._pending_size = self._pending[:count], [], 0
            self._checkpointer.apply(entries, self._announce)
            if self.state is not self._checkpointer.state:
                self._adopt_state()

    def _announce(self, entries: Sequence[Entry], predictions: Frame) -> None:
        if self.supervisor:
            alerting.announce(self.supervisor, entries, predictions)

    def _make_room(self) -> None:
        """Count the pending entries if there are many, which slows a source that is too fast."""
        self._disk.check()
        if self._pending_size >= RECORDS_AT_ONCE:
            with self.working():
                pass

    def _record(
        self, entry: Entry, data: bytes, checkpoint: bytes = b"", supersedes: bool = False
    ) -> None:
        with self._disk.raising():
            self._pending.append((self._checkpointer.record(data, checkpoint, supersedes), entry))
        self._pending_size += entry.cells

    def _recover(self) -> None:
        """After a failure of the disk, go back to the last checkpoint and replay the journal."""
        if self._disk.is_retry_due and self._submitting.acquire(blocking=False):
            try:
                with self._disk.retrying():
                    self._checkpointer.recover(None)
                    self._adopt_state()
                    self._pending, self._pending_size = [], 0
            finally:
                self._submitting.release()
