"""A running monitor: it stores what its sources submit, and has a thread for all the rest."""

import logging
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec

import streammetrics as sm

from ..alerts import Subject, Supervisor
from ..budget import CpuBudget
from ..errors import InputError, brief
from ..records.codec import DamagedData
from ..records.frame import ID, Frame
from ..sources.source import MessageBatch, Outbox, Receipt, Stalled, State
from . import api, requests
from .checkpointer import RECORDS_AT_ONCE, Checkpointer, Journalled
from .chores import Chores
from .intake import Entry, Intake, encode
from .reader import MonitorReader
from .selection import RecordFilter
from .settings import Settings
from .status import Connection, Notice

TICK = 0.25
_YIELD = 0.0005
"""The pause between two steps of a job, in which readers and sources get the lock."""
_SECONDS_TO_START = 2.0
_FIRST_RETRY, _LAST_RETRY = 0.2, 10.0
_EXAMPLE_IDS = 3
_FAULT_SECONDS = 600.0
"""How long the notice of a fault stands after its last occurrence."""

log = logging.getLogger("streammetrics")


class Core(MonitorReader):
    """Opens the monitor's folder, or raises `InputError`. It is an `Inlet` and a `Watched`.

    A batch is journalled at once, and counted with its neighbours a moment later, or as soon as
    anybody reads the figures. Without `alerts` it only works on the records, and tells nobody.
    """

    def __init__(self, settings: Settings, *, alerts: bool = True, patience: float = 1.0) -> None:
        super().__init__(settings)
        self.removed = threading.Event()
        """Set when `streammetrics remove` asks the owner to close this monitor."""
        self._intake = Intake(settings)
        self._submitting, self._stop = threading.Lock(), threading.Event()
        self._pending: list[Journalled] = []
        self._pending_size = 0
        self._closed = False
        self._threads: list[threading.Thread] = []
        self._backlog, self._stalled = bool(settings.broker), ""
        self._retry, self._retry_at, self._tick_at = _FIRST_RETRY, 0.0, 0.0
        self._checking = CpuBudget(0.1, burst=0.1)
        self._source = Connection("connecting" if settings.broker else "live", time.time(), "")
        with self._refusals():
            self._checkpointer = Checkpointer(settings, patience)
            try:
                self._open(alerts)
            except BaseException:
                self._close_files()
                raise

    def _open(self, alerts: bool) -> None:
        checkpointer = self._checkpointer
        self.clock = checkpointer.clock
        heard: list[Any] = []
        checkpointer.recover(lambda *news: heard.append(news))
        self._adopt()
        if alerts:
            self.supervisor = Supervisor(
                self.name,
                self.settings,
                now=self.clock.now(),
                records=self.records,
                save=self.save,
                saved=self.saved,
                snapshot=checkpointer.saved("alerts"),
            )
            checkpointer.extras = lambda: {"alerts": self.supervisor.dump()}  # type: ignore[union-attr]
            for news in heard:
                self._hear(*news)
            for request in requests.take_postponed(self.settings.folder):
                requests.answer(self, request)
            self.settle(_SECONDS_TO_START)

    def _adopt(self) -> None:
        self.state = self._checkpointer.state
        self._chores = Chores(self.state)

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
                if save and not self._stalled:
                    with self._guarded():
                        self._catch_up()
                        self._checkpointer.save()
                self._close_files()
                self._stalled, self._closed = "", True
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
        with self._storing():
            return self._checkpointer.journal.checkpoints()

    def save(self, name: str, data: bytes) -> None:
        with self._storing():
            self._checkpointer.journal.save(name, data)

    def saved(self, name: str) -> bytes | None:
        with self._storing():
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
        if self._stalled:
            return Connection("stalled", self._stalled_at, self._source.broker, self._stalled)
        return self._source

    # What commands call

    def add_imported(self, entry: Entry) -> None:
        with self._submitting:
            self._make_room()
            entry = msgspec.structs.replace(entry, time=self._now(), imported=True)
            self._record(entry, encode(entry))
        self._chores.hold()
        self._backlog &= self.supervisor is not None  # the waits of imported records may be over

    def drop(self, selection: RecordFilter) -> int:
        """Delete records for good, and return how many."""
        with self.working():
            self._chores.interrupt()
            dropped = self.state.drop(selection)
            self._checkpointer.save()
        self.records_changed(selection.since)
        return dropped

    def records_changed(self, since: float) -> None:
        """An import or a drop is over."""
        with self.working():
            self._chores.hold(0)
            if self.supervisor:
                self.supervisor.records_changed(since)
            else:
                requests.postpone(self.settings.folder, "changed", {"since": since})

    def checkpoint(self) -> None:
        """Count all that is stored, and commit, so that other processes can read it."""
        with self.working():
            self._checkpointer.save()

    def copy_journal(self, copy: Callable[[Any], None]) -> None:
        """Call `copy` with the journal, right after a checkpoint and before anything changes."""
        with self._submitting, self.working():
            self._checkpointer.save()
            copy(self._checkpointer.journal)

    def settle(self, seconds: float = math.inf) -> None:
        """Do all the work that is due, or as much as fits in `seconds`. Raises `Stalled`."""
        # The first tick finds the work, the second what that has led to, and the third judges.
        deadline, ticks = time.monotonic() + seconds, 3
        while time.monotonic() < deadline:
            with self.working():
                if not self._chores.work(self._now(), hurry=True):
                    if not ticks:
                        return
                    self._tick(hurry=True)
                    ticks -= 1

    @contextmanager
    def working(self) -> Iterator[None]:
        """The state, with all that is stored counted, for this thread alone. Raises `Stalled`."""
        with self._lock, self._storing():
            self._check_open()
            self._catch_up()
            yield

    # The monitor's own thread

    def step(self) -> float:
        """Do a little of what is due, and return how many seconds to wait before the next step."""
        with self._lock, self._guarded():
            if self._stalled:
                self._recover()
                return TICK
            if time.monotonic() >= self._tick_at:
                self._tick_at = time.monotonic() + TICK
                self._tick(hurry=False)
            if self._chores.work(self._now(), hurry=False):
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
                    self._chores.interrupt()
                pause, faulty_until = 1.0, time.monotonic() + _FAULT_SECONDS

    def _tick(self, hurry: bool) -> None:
        self._catch_up()
        now = self._now()
        if self.clock.stepped_back:
            self.clock.stepped_back = False
            self._chores.interrupt()
            self.state.step_back(now)
        self._chores.tick(now, hurry, waits_end=not self._backlog, ages=self.clock.proven)
        if self.supervisor and (hurry or not self._checking.wait()):
            with self._checking.spending():
                self.supervisor.check(now, self._subject())
        if self._checkpointer.is_due(self._chores.has_worked):
            self._chores.has_worked = False
            self._checkpointer.save()

    def _subject(self) -> Subject:
        recent = self.state.recent
        windows, coverage = recent.windows, recent.coverage
        return Subject(
            total=self.state.filer.total,
            window=windows.overall,
            groups=windows.groups.get(None, {}),
            as_of=windows.end if math.isfinite(windows.end) else None,
            undefined=windows.correction.undefined if windows.correction else (),
            ready=recent.is_settled and not self._chores.is_held,
            coverage=coverage.overall,
            group_coverage=coverage.groups.get,
            contests=windows.pairs,
            mistakes=self._mistakes,
        )

    def _mistakes(self, group: str | None) -> list[str]:
        if not self.settings.id:
            return []
        until = math.nextafter(self.state.recent.windows.end, math.inf)
        since = until - min(self.settings.window_seconds, 1e10)
        found = self.samples(
            group=group, since=since, until=until, wrong=True, limit=_EXAMPLE_IDS, reach=50_000
        )
        return found[ID].tolist() if ID in found else []

    def _catch_up(self) -> None:
        """Count the entries that the journal has and the state lacks."""
        count = len(self._pending)
        if count and not self._stalled:
            entries, self._pending[:count], self._pending_size = self._pending[:count], [], 0
            self._checkpointer.apply(entries, self._hear)
            if self.state is not self._checkpointer.state:
                self._adopt()

    def _hear(self, entries: Sequence[Entry], predictions: Frame) -> None:
        if self.supervisor and not entries[0].imported:
            now = entries[-1].time
            self.supervisor.heard(
                now,
                {topic for entry in entries for topic in entry.topics},
                sum(entry.labels.accepted + entry.labels.rejected for entry in entries),
                sum(entry.size for entry in entries),
                sum(entry.predictions.rejected + entry.labels.rejected for entry in entries),
            )
            self.supervisor.predicted(now, predictions)

    def _make_room(self) -> None:
        """A source that is far ahead of the counting waits for it."""
        self._check_open()
        if self._pending_size >= RECORDS_AT_ONCE:
            with self.working():
                pass

    def _record(
        self, entry: Entry, data: bytes, checkpoint: bytes = b"", supersedes: bool = False
    ) -> None:
        with self._storing():
            self._pending.append((self._checkpointer.record(data, checkpoint, supersedes), entry))
        self._pending_size += entry.cells

    def _check_open(self) -> None:
        if self._stalled or self._closed:
            raise Stalled(self._stalled or f"the monitor {self.name} is closed")

    def _recover(self) -> None:
        if time.monotonic() >= self._retry_at and self._submitting.acquire(blocking=False):
            try:
                self._retry = min(2 * self._retry, _LAST_RETRY)
                self._retry_at = time.monotonic() + self._retry
                self._checkpointer.recover(None)
                self._adopt()
                self._pending, self._pending_size, self._stalled = [], 0, ""
                log.info("%s: storing again", self.name)
            finally:
                self._submitting.release()

    @contextmanager
    def _storing(self) -> Iterator[None]:
        """Turn a failure of the disk into `Stalled`, until the monitor's thread has recovered."""
        try:
            yield
        except sqlite3.Error as error:
            detail = f"cannot write to {self.settings.folder}: {error}"
            if not (self._stalled or self._closed):
                if time.monotonic() > self._retry_at + _LAST_RETRY:
                    self._retry = _FIRST_RETRY
                    log.warning(
                        "%s: %s; taking nothing until that works, so senders keep it",
                        self.name,
                        detail,
                    )
                self._stalled_at, self._stalled = time.time(), detail
            raise Stalled(detail) from None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._storing():
                yield
        except Stalled:
            pass

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, Stalled, sm.DecodeError, msgspec.DecodeError, DamagedData) as error:
            raise InputError(
                f"cannot use the state in {self.settings.folder}: {error}; mend that, restore a "
                "backup, or start afresh with another --name or --state"
            ) from None
