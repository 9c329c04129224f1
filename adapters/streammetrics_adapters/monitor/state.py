"""A monitor's state: its records, window, total and health. It has no thread and no clock."""

import logging
import math
import sqlite3
from collections import Counter
from collections.abc import Sequence

import numpy as np

import streammetrics as sm

from ..errors import as_flags, brief
from ..records import codec
from ..records.chunks import FILED, POSITION, STATUS, Status, is_scored
from ..records.frame import (
    ID,
    LABEL,
    TIME,
    Frame,
    as_label,
    as_objects,
    concatenate,
)
from ..records.index import IdIndex
from ..records.join import Joiner, initial_statuses
from ..records.pairing import CROWDED, RecordChanges
from ..text import counted
from . import archive
from .archive import Archive
from .assembly import RecordAssembler
from .filing import Filer
from .health import Health
from .intake import Entry, Flow, Intake, Rejected
from .reconfiguration import reconfigure, reopen_waits
from .retention import Retention
from .selection import RecordFilter
from .settings import Settings
from .window_updater import WindowUpdater

log = logging.getLogger("streammetrics")


class MonitorState:
    """Begins at the last checkpoint in `db`, and takes on `settings` if they have changed since."""

    def __init__(self, settings: Settings, db: sqlite3.Connection, now: float) -> None:
        self.settings, self.db, self.started = settings, db, now
        self.health: Health = archive.load(db, "health", Health)
        self.archive = Archive(db, settings, lambda text: self.notice(self.now, "damage", text))
        self.now, self.meta, self.store = now, self.archive.meta, self.archive.store
        self._fields = Intake(settings).predictions
        self._assembler = RecordAssembler(self.archive, self._reject, self._note_wrong_clock)
        self.joiner = Joiner(self.store, IdIndex(db), settings.keying(), settings.by)
        self.recent = WindowUpdater(self.archive, now)
        self.filer = Filer(self.archive, self.recent, self._stored_total(), now, self._note_misfits)
        self.retention = Retention(self.archive, self.joiner, self.filer)
        self.version = self.revisions = 0
        """The first rises with any change to the records, and the second when the past changes."""
        self._live_tally = Counter[str]()
        if self.meta.options != settings.stored():
            reconfigure(self.archive, self.joiner, self.filer, self.recent)
            self.recent.restart(now)

    def apply(self, entries: Sequence[Entry]) -> Frame:
        """Count entries that are all live or all imported, and return the new predictions."""
        if entries[0].imported:
            return self._apply(entries)
        self._live_tally.subtract(self._tally())
        predictions = self._apply(entries)
        self._live_tally.update(self._tally())
        return predictions

    def import_tally(self) -> dict[str, int]:
        """Counts that live messages do not move, so that their change is an import's work."""
        return {key: count - self._live_tally[key] for key, count in self._tally().items()}

    def status_counts(self) -> list[int]:
        """How many records have each `Status`, counting those that have expired."""
        counts: list[int] = (self.store.counts + self.meta.retired).tolist()
        return counts

    def _tally(self) -> dict[str, int]:
        counts = self.status_counts()
        return {
            "samples": counts[Status.LABELLED] + counts[Status.DEFAULTED],
            "waiting": counts[Status.WAITING],
            "expired": counts[Status.EXPIRED],
            "refused": counts[Status.REFUSED],
            "early": counts[Status.EARLY],
            "duplicate": self.health.duplicate,
            "conflicting": self.health.conflicting,
        }

    def _apply(self, entries: Sequence[Entry]) -> Frame:
        health, scorer = self.health, self.archive.scorer
        now, live = entries[-1].time, not entries[0].imported
        for entry in entries:
            if live:
                health.receive(entry, self.started, self.settings.apart)
            self._reject(entry.time, entry.rejected)
        if not any(entry.parts for entry in entries):
            return Frame({})
        rows = self._assembler.records(entries)
        if live and self.settings.model:
            health.champion.add(now, Flow(int(rows.has(scorer.champion).sum())), self.started)
        # The first prediction or label that comes alone makes the window wait for labels.
        if not self.archive.apart and (lone := initial_statuses(rows) != Status.LABELLED).any():
            self.meta.mostly_whole = bool(2 * lone.sum() < len(rows) + self.store.counts.sum())
            self.meta.halves, self.meta.as_of = True, None
            self.recent.restart(now)
        changes = self.joiner.add(rows, self.archive.apart, self.meta.mostly_whole)
        health.duplicate += changes.duplicates
        health.conflicting += len(changes.conflicts)
        for id, first, second in changes.conflicts[-1:]:
            first, second = brief(as_label(first)), brief(as_label(second))
            text = f"The label of {brief(id)} was corrected from {first} to {second}."
            self.notice(now, "conflict", text)
        if changes.crowded:
            self._reject(now, [Rejected(CROWDED, changes.crowded, "", "", "")])
        if live and self.archive.apart:
            self._note_pairing(now, changes)
        samples = self._count(now, changes)
        added, after, champion = changes.added, changes.after, scorer.champion
        joined = after.take(after.has(champion) & ~changes.before.has(champion))
        predictions = concatenate([added.take(added.has(champion)), joined])
        all_are_samples = len(predictions) == len(samples) and not self.archive.apart
        return samples if all_are_samples else scorer.view(predictions)

    def expire(self, now: float) -> bool:
        """End some of the waits that are over, and return whether there were any."""
        settings = self.settings
        changes = self.joiner.expire(now - settings.wait_seconds, settings.default_truth())
        if changes is not None:
            self._count(now, changes)
        elif settings.default_label is not None:
            self.recent.advance(now - settings.wait_seconds)
        return changes is not None

    def progress(self) -> float | None:
        """The share that is done, while figures are being computed again from the records."""
        shares = [self.recent.progress or 0.0] if not self.recent.ready else []
        shares += [self.filer.progress or 0.0] if self.meta.total_stale else []
        return min(shares, default=None)

    def overdue(self) -> float:
        """After how many seconds a label is later than labels usually are."""
        return min(self.health.delays.longest_usual(), self.settings.wait_seconds)

    def step_back(self, now: float) -> None:
        """Undo what was done by a clock that has turned out to be ahead."""
        reopen_waits(self.archive, self.joiner, self.filer)
        self.meta.as_of, self.started = None, now
        self.recent.restart(now)
        self.notice(now, "clock", "The clock was set back, so the window was computed again.")

    def drop(self, selection: RecordFilter) -> int:
        """Delete records for good, and return how many."""
        dropped = 0
        for chunk in self.store.overlapping(selection.since, selection.until):
            records = self.store.read(chunk.number)
            rows = selection.rows(self.archive.scorer, records)
            self.filer.invalidate(records[TIME][rows & is_scored(records)])
            if rows.any():
                self.joiner.remove(chunk.number, rows)
                self.joiner.remove_early_labels(records.take(rows))
            dropped += int(rows.sum())
        if selection.is_span:
            self.archive.history.delete_sealed(selection.since, selection.until)
        self.meta.total_stale = self.recent.stale = True
        self.version, self.revisions = self.version + 1, self.revisions + 1
        return dropped

    def save(self, now: float) -> None:
        """Write all that is in memory to the database. The caller commits."""
        self.store.flush()
        self.meta.time = now
        self.meta.as_of = (
            self.recent.end if self.archive.apart and math.isfinite(self.recent.end) else None
        )
        self.meta.correction = self.recent.correction
        archive.save(self.db, "meta", self.meta, twice=True)
        archive.save(self.db, "health", self.health, twice=True)
        archive.save(self.db, "total", self.filer.total.to_bytes())

    def notice(self, now: float, kind: str, text: str) -> None:
        if self.health.notice(now, kind, text):
            log.warning("%s: %s", self.settings.name, text)

    def _note_wrong_clock(self, now: float, why: str, count: int, groups: Sequence[str]) -> None:
        self.notice(now, why, self.health.misdated(why, count, groups))

    def _note_misfits(self, count: int) -> None:
        text = (
            f"The figures leave out {counted(count, 'stored sample')} that the new options cannot "
            "score. Their records are kept, and count again under the old options."
        )
        self.notice(self.now, "misfits", text)

    def _note_pairing(self, now: float, changes: RecordChanges) -> None:
        added = changes.added
        waiting = [added[ID][added[STATUS] == status] for status in (Status.WAITING, Status.EARLY)]
        self.health.joined(now, len(changes.delays), *waiting)
        if changes.delays:
            self.health.delays.add(changes.delays, now, self.settings.wait_seconds / 4)

    def _count(self, now: float, changes: RecordChanges) -> Frame:
        """Bring the total, the window and the history up to date, and return the new samples."""
        scorer, filer = self.archive.scorer, self.filer
        before, after = changes.before, changes.after
        corrected = was = scorer.is_sample(before)
        fresh = Frame({})
        if len(before):
            corrected = was & (as_objects(before[LABEL]) != as_objects(after[LABEL]))
            filer.invalidate(after[TIME][corrected])
            fresh = after.take(scorer.is_sample(after) & ~was)
            # A period is computed again if a model's prediction comes after its sample was filed.
            filed = was if filer.is_running else before[FILED] == 1
            for name in scorer.models.values():
                if (late := filed & after.has(name) & ~before.has(name)).any():
                    filer.invalidate(after[TIME][late], changes_total=False)
        samples = scorer.view(
            concatenate([fresh, changes.added.take(scorer.is_sample(changes.added))])
        )
        if len(samples) and (errors := filer.total.update_valid(*scorer.arguments(samples))):
            samples = self._refuse(now, samples, errors)
        if self.recent.correction is not None:  # a label changes the weights of its neighbours
            filer.invalidate(samples[TIME][samples[TIME] <= self.recent.end], changes_total=False)
        self.recent.take(changes, corrected, samples)
        self.version, self.revisions = self.version + 1, self.revisions + bool(corrected.any())
        return samples

    def _refuse(self, now: float, samples: Frame, errors: list[sm.InvalidSample]) -> Frame:
        """Reject the samples that the total refused, as for a class too many. Return the rest."""
        bad = np.zeros(len(samples), bool)
        bad[[error.index or 0 for error in errors]] = True
        positions = np.sort(samples[POSITION][bad])
        self.store.update(positions, {STATUS: np.full(len(positions), Status.REFUSED, np.uint8)})
        rejections = [self._fields.rejection(error, 0) for error in errors]
        self._reject(now, [Rejected(as_flags(r.reason), 1, "", r.value, "") for r in rejections])
        return samples.take(~bad)

    def _reject(self, now: float, rejections: Sequence[Rejected]) -> None:
        for new in self.health.reject(now, rejections):
            where = f" on {new.topic}" if new.topic else ""
            log.warning("%s: rejected%s: %s", self.settings.name, where, new)

    def _stored_total(self) -> sm.Suite:
        empty = self.settings.suite()
        try:
            if data := archive.load(self.db, "total", bytes):
                return empty.merge(sm.from_bytes(data))
        except (codec.DamagedData, sm.DecodeError, sm.MergeError):
            self.meta.total_stale = True
        return empty
