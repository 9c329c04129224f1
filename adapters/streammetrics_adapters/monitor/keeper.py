"""Keeping a monitor's figures and its store in step, across restarts and failures of the disk."""

import secrets
import sqlite3
import threading
import time
from collections.abc import Callable

import msgspec

import streammetrics as sm

from ..alerts import Alerting
from ..errors import InputError
from ..records.store import Store
from .figures import Entry, Figures, Overdue
from .settings import Settings

# A snapshot is due after some seconds, and later if it is large or slow: it need only keep the
# journal short, and should neither wear the disk out nor hold the stream up.
_SAVE_SECONDS = 2
_SAVE_BYTES_A_SECOND = 100_000
_SAVE_SHARE = 0.03
_JOURNAL_BYTES = 64 << 20
_CHORE_SECONDS = 0.02

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Entry).decode


class Keeper:
    """One thread calls the methods. Others may read `figures` while they hold `lock`.

    That is held all through a snapshot. `summary_lock` is not, and will do for all but the groups
    and the history.

    After an `sqlite3.Error`, nothing but `recover` or `close` may be called.
    """

    def __init__(self, settings: Settings, publish: Callable[[str, bytes], object]) -> None:
        self._settings, self._publish = settings, publish
        self.lock, self.summary_lock = threading.Lock(), threading.Lock()
        try:
            self.store = Store(settings.folder)
            try:
                self._start()
            except BaseException:
                self.close()
                raise
        except (sqlite3.Error, sm.DecodeError, msgspec.DecodeError) as error:
            raise InputError(
                f"cannot use the state in {settings.folder}: {error}; mend that, or start afresh "
                "with another --name or --state"
            ) from None

    def _start(self) -> None:
        store, settings = self.store, self._settings
        meaning = store.noted("meaning")
        self._holds = store.noted("holds")
        if meaning != msgspec.json.encode(settings.meaning()):
            # A mistyped field or topic may be put right for as long as it has given nothing.
            if meaning and self._holds:
                settings.check_meaning(msgspec.json.decode(meaning), self._holds == b"labels")
            else:
                store.forget("scores", "health", "alerting")
            store.note("meaning", msgspec.json.encode(settings.meaning()))
        if not store.noted("client id"):
            # 23 letters and digits are all that every broker must accept.
            store.note("client id", f"streammetrics{secrets.token_hex(5)}".encode())
        self.client_id = settings.client_id or (store.noted("client id") or b"").decode()
        self.recover()

    def recover(self) -> None:
        """Go back to the snapshot, replay the journal, and prove that the disk takes writes."""
        store, settings = self.store, self._settings
        with self.lock:
            store.reopen()
        self._close_alerting()
        alerting = Alerting(
            settings.name,
            settings,
            now=time.time(),
            publish=self._publish,
            save=lambda data: store.note("alerts", data),
            saved=store.noted("alerts"),
        )
        try:
            figures = Figures(settings, store.db, store.snapshot(), alerting)
            for data in store.replay():
                figures.apply(_decode(data))
        except BaseException:
            alerting.close()
            raise
        with self.lock, self.summary_lock:
            self.figures = figures
        self._note_holdings()
        self.save()

    def record(self, entry: Entry) -> None:
        """When this returns, the entry is on the disk. The caller must `apply` it next."""
        data = _encode(entry)
        self.store.append(data)
        self._unsaved += len(data)

    def apply(self, entry: Entry) -> None:
        with self.lock, self.summary_lock:
            self.store.check_open()
            self.figures.apply(entry)
        self._note_holdings()

    def do_chores(self, *, expire: bool) -> bool:
        """Check the alerts, and do a little of what is due. Returns whether more is."""
        figures, now = self.figures, time.time()
        scores, pairing = figures.scores, figures.pairing
        with self.lock, self.summary_lock:
            self.store.check_open()
            figures.set_clock(now)
            scores.advance(now)
            figures.alerting.check(
                now, total=scores.total, window=scores.window, groups=scores.groups
            )
        with self.lock:
            deadline = time.monotonic() + _CHORE_SECONDS
            while (more := scores.history.tidy(now)) and time.monotonic() < deadline:
                pass
            overdue = bool(expire and pairing and pairing.is_due(now))
        if overdue:
            self.record(entry := Overdue(now))
            self.apply(entry)
        waited = time.monotonic() - self._saved_at
        if self._unsaved and (
            waited > self._save_every
            or (self._unsaved > _JOURNAL_BYTES and waited > self._save_cost * 5)
        ):
            self.save()
        return more or overdue

    def save(self) -> None:
        start = time.monotonic()
        with self.lock:
            snapshot = self.figures.dump(time.time())
            self.store.save(snapshot)
        self._unsaved, self._saved_at = 0, time.monotonic()
        self._save_cost = self._saved_at - start
        size = sum(map(len, snapshot.values()))
        self._save_every = max(
            _SAVE_SECONDS, size / _SAVE_BYTES_A_SECOND, self._save_cost / _SAVE_SHARE
        )

    def close(self) -> None:
        with self.lock:
            self._close_alerting()
            self.store.close()

    def _close_alerting(self) -> None:
        if hasattr(self, "figures"):
            self.figures.alerting.close()

    def _note_holdings(self) -> None:
        joined = self.figures.joined
        labelled = self.figures.scores.total.n or joined.waiting_labels
        holds = b"labels" if labelled else b"predictions"
        if self._holds not in (holds, b"labels") and (labelled or joined.predictions):
            self.store.note("holds", holds)
            self._holds = holds
