"""All that a monitor has made of its journal. It has no thread, and reads no clock."""

import logging
import math
import sqlite3
from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np

import streammetrics as sm

from ..errors import as_flags, brief
from ..records import codec
from ..records.chunks import FILED, POSITION, STATUS, Status, is_scored
from ..records.frame import (
    ARRIVAL,
    GROUP,
    ID,
    LABEL,
    PRED,
    TIME,
    Frame,
    as_label,
    as_objects,
    column,
    concatenate,
)
from ..records.index import IdIndex
from ..records.join import Joiner, initial_statuses
from ..records.pairing import CROWDED, RecordChanges
from . import archive
from .archive import Archive
from .filing import Filer
from .health import Health
from .intake import FURTHER, MODEL, Entry, Intake, Rejected
from .recent import Recent
from .retention import Retention
from .scoring import MAX_MODELS, stored_column
from .selection import RecordFilter
from .settings import Settings

MAX_SKEW = 300.0
_YEAR_1990 = 631_152_000
"""An earlier time is that of a clock which was never set."""
_SHOWN_IN_FIGURES = ("weight", "by", "max_groups", "timezone", "default_label")

log = logging.getLogger("streammetrics")


class MonitorState:
    """Begins at the last checkpoint in `db`, and takes on `settings` if they have changed since."""

    def __init__(self, settings: Settings, db: sqlite3.Connection, now: float) -> None:
        self.settings, self.db, self.started = settings, db, now
        self.health: Health = archive.load(db, "health", Health)
        self.archive = Archive(db, settings, lambda text: self.notice(self.now, "damage", text))
        self.now, self.meta, self.store = now, self.archive.meta, self.archive.store
        self._fields = Intake(settings).predictions
        self.joiner = Joiner(self.store, IdIndex(db), settings.keying(), settings.by)
        self.recent = Recent(self.archive, now)
        self.filer = Filer(self.archive, self.recent, self._stored_total(), now)
        self.retention = Retention(self.archive, self.joiner, self.filer)
        self.version = self.revisions = 0
        """The first rises with any change to the records, and the second when the past changes."""
        self._live_tally = Counter[str]()
        if self.meta.options != settings.stored():
            self._reconfigure()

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

    def _tally(self) -> dict[str, int]:
        counts = (self.store.counts + self.meta.retired).tolist()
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
        health, scorer, now, live = (
            self.health,
            self.archive.scorer,
            entries[-1].time,
            not entries[0].imported,
        )
        parts = []
        for entry in entries:
            if live:
                health.receive(entry, self.started, self.settings.apart)
            self._reject(entry.time, entry.rejected)
            parts += [(entry.time, part) for part in entry.parts]
        if not parts:
            return Frame({})
        rows = self._dated(self._records(parts), now, live)
        if not self.archive.apart and (initial_statuses(rows) != Status.LABELLED).any():
            self.meta.halves, self.meta.as_of = True, None
            self.recent.restart(now)
        changes = self.joiner.add(rows, self.archive.apart)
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
        joined = changes.after.take(
            changes.after.has(scorer.champion) & ~changes.before.has(scorer.champion)
        )
        predictions = concatenate([changes.added.take(changes.added.has(scorer.champion)), joined])
        whole = len(predictions) == len(samples) and not self.archive.apart
        return samples if whole else scorer.view(predictions)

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
        self._reopen_waits()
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

    def _records(self, parts: list[tuple[float, dict[str, list[Any]]]]) -> Frame:
        """One frame of many batches' columns. Runs of like batches are joined as lists first."""
        frames = []
        for names, alike in groupby(parts, lambda part: tuple(part[1])):
            arrivals, run = zip(*alike, strict=True)
            columns = {n: column(list(chain.from_iterable(p[n] for p in run))) for n in names}
            columns[ARRIVAL] = np.repeat(arrivals, [len(part[names[0]]) for part in run])
            frames.append(self._by_model(arrivals[-1], columns))
        return concatenate(frames)

    def _by_model(self, now: float, columns: dict[str, np.ndarray]) -> Frame:
        """Put each prediction in the column of its model."""
        models = self.meta.models
        for name in [name for name in columns if name.startswith(FURTHER)]:
            columns[models[name.removeprefix(FURTHER)]] = columns.pop(name)
        if PRED not in columns:
            return Frame(columns)
        predictions, names = columns.pop(PRED), columns.pop(MODEL, None)
        if names is None:
            return Frame(columns | {self.archive.scorer.champion: predictions})
        taken = np.zeros(len(names), bool)
        for name in dict.fromkeys(names.tolist()):
            if name in models or len(models) < MAX_MODELS:
                self._enrol(name)
                taken |= (own := names == name)
                blank: Any = None if predictions.dtype == object else math.nan
                columns[models[name]] = np.where(own, predictions, blank)
        if not taken.all():
            reason = f"{self.settings.model!r} names over {MAX_MODELS} models"
            self._reject(
                now, [Rejected(reason, int((~taken).sum()), "", brief(names[~taken][-1]), "")]
            )
        return Frame(columns).take(taken)

    def _enrol(self, name: str) -> None:
        """Give a model its column. A champion under a new name takes over the former's."""
        models, former = self.meta.models, self.meta.former_models
        if name in models:
            return
        old_champion = next(iter(former), None)
        if name not in former and not models and old_champion not in (None, *self.settings.pred):
            former[name] = former.pop(old_champion or "")
        models[name] = former.get(name) or stored_column(len({*former.values(), *models.values()}))

    def _dated(self, records: Frame, now: float, live: bool) -> Frame:
        """Give each record its time: its own if that is plausible, and else its arrival."""
        arrivals, times = records[ARRIVAL], records[TIME]
        if TIME not in records:
            return records.having({TIME: arrivals})
        unset = times < _YEAR_1990 if live else np.zeros(len(times), bool)
        window = self.settings.window_seconds
        doubts = {
            "Some were older than the window when they came, as in a backlog, and fill the past.": (
                ~unset
                & (times < arrivals - max(window if math.isfinite(window) else 3600, MAX_SKEW))
            ),
            "Some are dated in the future or before 1990, and go by their arrival.": (
                unset | (times > arrivals + MAX_SKEW)
            ),
        }
        for kind, rows in doubts.items() if live else ():
            if count := int(np.count_nonzero(rows)):
                doubtful = self.archive.scorer.view(records.take(rows))
                groups = doubtful[GROUP].tolist() if GROUP in doubtful else []
                self.notice(now, kind, self.health.misdated(now, kind, count, groups))
        return records.having({TIME: np.fmin(np.where(unset, arrivals, times), arrivals)})

    def _note_pairing(self, now: float, changes: RecordChanges) -> None:
        added = changes.added
        waiting = [added[ID][added[STATUS] == status] for status in (Status.WAITING, Status.EARLY)]
        self.health.joined(now, len(changes.delays), *waiting)
        if changes.delays:
            self.health.delays.add(changes.delays, now, self.settings.wait_seconds / 4)

    def _count(self, now: float, changes: RecordChanges) -> Frame:
        """Bring the total, the window and the history in step with changed records."""
        scorer, filer, before, after = (
            self.archive.scorer,
            self.filer,
            changes.before,
            changes.after,
        )
        corrected = was = scorer.is_sample(before)
        fresh = Frame({})
        if len(before):
            corrected = was & (as_objects(before[LABEL]) != as_objects(after[LABEL]))
            filer.invalidate(after[TIME][corrected])
            fresh = after.take(scorer.is_sample(after) & ~was)
            # These were filed when they lacked a prediction that they now have.
            filed = was if filer.is_running else before[FILED] == 1
            for name in scorer.models.values():
                if (late := filed & after.has(name) & ~before.has(name)).any():
                    filer.invalidate(after[TIME][late], changes_total=False)
        samples = scorer.view(
            concatenate([fresh, changes.added.take(scorer.is_sample(changes.added))])
        )
        if len(samples) and (errors := filer.total.update_valid(*scorer.arguments(samples))):
            samples = self._refuse(now, samples, errors, changes)
        if self.recent.correction is not None:  # a label changes the weights of its neighbours
            filer.invalidate(samples[TIME][samples[TIME] <= self.recent.end], changes_total=False)
        self.recent.take(changes, corrected, samples)
        self.version, self.revisions = self.version + 1, self.revisions + bool(corrected.any())
        return samples

    def _refuse(
        self, now: float, samples: Frame, errors: list[sm.InvalidSample], changes: RecordChanges
    ) -> Frame:
        """Reject the samples that only the total could judge. Returns the others."""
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

    def _reconfigure(self) -> None:
        """Take on options that differ from those of the last checkpoint."""
        meta, new = self.meta, self.settings
        old = Settings.from_stored(meta.options, new.folder) if meta.options else new
        champion, models = self.archive.scorer.champion, dict(meta.models)
        if not models or (old.pred, old.model, old.champion) != (new.pred, new.model, new.champion):
            meta.former_models = models | {
                n: c for n, c in meta.former_models.items() if n not in models
            }
            meta.models.clear()
            seen = list(models) if old.model and new.model else []
            for name in [*filter(None, [new.champion]), *seen] if new.model else new.pred:
                self._enrol(name)
        if meta.keying != new.keying():
            self.joiner.reindex()
        changed = [name for name in _SHOWN_IN_FIGURES if getattr(old, name) != getattr(new, name)]
        rescored = (
            old.description() != new.description() or champion != self.archive.scorer.champion
        )
        if rescored or "default_label" in changed or old.wait_seconds != new.wait_seconds:
            self._reopen_waits()
        if new.default_label != old.default_label or (new.default_label and old.wait != new.wait):
            meta.as_of = None
        if rescored or changed or (models and models != meta.models):
            meta.epoch += rescored
            self.recent.correction = None
            self.filer.invalidate_all()
        meta.options, meta.keying = new.stored(), new.keying()
        self.archive.scorer.reread = meta.epoch > 0
        self.recent.restart(self.now)

    def _reopen_waits(self) -> None:
        for chunk in list(self.store.chunks.values()):
            if chunk.number >= self.meta.sealed_below:
                if chunk.counts[Status.DEFAULTED] or chunk.counts[Status.REFUSED]:
                    records = self.store.read(chunk.number, [TIME])
                    self.filer.invalidate(
                        records[TIME][np.isin(records[STATUS], (Status.DEFAULTED, Status.REFUSED))]
                    )
                self.joiner.reopen_waits(chunk.number)
