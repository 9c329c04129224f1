"""The durable join: it finds the stored records that a batch touches, and updates them."""

import math
from collections.abc import Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np

from .chunks import FILED, POSITION, ROW_BITS, STATUS, Status, is_waiting
from .frame import (
    ARRIVAL,
    BY,
    ID,
    LABEL,
    PRED,
    TIME,
    Array,
    Frame,
    Mask,
    as_objects,
    column,
    concatenate,
)
from .index import IdIndex, hashes_of
from .keys import Keying
from .pairing import JoinOutcome, RecordChanges, RowPairing
from .store import RecordStore

_UNLABELLED = (Status.WAITING, Status.EXPIRED, Status.DEFAULTED)
_REOPENED = {
    Status.DEFAULTED: Status.WAITING,
    Status.EXPIRED: Status.WAITING,
    Status.UNMATCHED: Status.EARLY,
    Status.REFUSED: Status.LABELLED,
}


class Joiner:
    """Joins batches with the stored records. `by` names the fields that tell apart the
    predictions of one id.
    """

    def __init__(
        self, store: RecordStore, index: IdIndex, keying: Keying, by: Sequence[str]
    ) -> None:
        self._store, self._index, self._keying = store, index, keying
        self._groups = [BY + name for name in by]

    def add(self, rows: Frame, apart: bool, mostly_whole: bool) -> RecordChanges:
        """Take predictions, with or without their labels, and labels alone, as they arrived.

        `apart` says whether any prediction or label has ever come without the other, and
        `mostly_whole` whether that was an exception in a stream that brings them together.
        """
        rows = rows.having({STATUS: initial_statuses(rows)})
        if ID not in rows:
            return RecordChanges(rows.having({POSITION: self._store.append(rows)}))
        keying = self._keying
        indexed_by_group = bool(keying.scope) and (mostly_whole or not apart)
        scoped = indexed_by_group and not (apart and self._involves_lone_halves(rows))
        stems, times = keying.split(rows, scoped)
        hashes = hashes_of(keying.keys(stems, times))
        near = [hashes_of(keying.keys(stems, times, s)) for s in ((-1, 1) if keying.within else ())]
        stored = self._store.get(self._index.find(np.concatenate([hashes, *near])))
        outcome = self._join_by_columns(rows, stems, stored)
        if outcome is None:
            outcome = RowPairing(keying, self._groups, stored, rows, scoped).run(stems, times)
        changes, kept, columns = outcome
        self._store.update(changes.after[POSITION], {n: changes.after[n] for n in columns})
        changes.added = changes.added.having({POSITION: self._store.append(changes.added)})
        self._index.add(hashes[kept], changes.added[POSITION])
        if indexed_by_group:  # later batches may look for the id within its group, or alone
            self._index.add(self._hashes(changes.added, not scoped), changes.added[POSITION])
        return changes

    def _involves_lone_halves(self, rows: Frame) -> bool:
        """Whether a row lacks a half, or has the id of a stored label that came alone."""
        if (rows[STATUS] != Status.LABELLED).any():
            return True
        without_groups = Frame({ID: rows[ID]})
        return len(self._index.find(self._hashes(without_groups, scoped=True))) > 0

    def restore(self, records: Frame) -> None:
        """Store records that have their statuses already."""
        self._index.add(*self._entries(records.having({POSITION: self._store.append(records)})))

    def _join_by_columns(self, rows: Frame, stems: list[str], stored: Frame) -> JoinOutcome | None:
        """The fast path for a batch of only new predictions and first labels; None for others."""
        if self._keying.within:
            return None
        if not len(stored) and len(set(stems)) == len(stems):
            return JoinOutcome(RecordChanges(rows), slice(None), [])
        alone = rows[STATUS] == Status.EARLY
        if (rows[STATUS] == Status.LABELLED).any() or not np.isin(
            stored[STATUS], _UNLABELLED
        ).all():
            return None
        label_rows = np.flatnonzero(alone)
        row_of = dict(zip(compress(stems, alone.tolist()), label_rows.tolist(), strict=True))
        new, old = list(compress(stems, (~alone).tolist())), self._keying.split(stored)[0]
        distinct = set(new)
        if (
            len(row_of) < len(label_rows)
            or len(distinct) < len(new)
            or not distinct.isdisjoint(old)
        ):
            return None
        changes, kept = RecordChanges(), np.ones(len(rows), bool)

        def labelled(predictions: Frame, stems: list[str]) -> tuple[Mask, Frame]:
            """Which predictions have a label in this batch, and all of them with those labels."""
            found = np.fromiter(map(row_of.get, stems, repeat(-1)), np.intp, len(stems))
            hit = found >= 0
            kept[found[hit]] = False
            changes.delays += np.maximum(rows[ARRIVAL][found] - predictions[TIME], 0)[hit].tolist()
            statuses = np.where(hit, Status.LABELLED, predictions[STATUS]).astype(np.uint8)
            labels = rows[LABEL][found]
            labels[~hit] = None if labels.dtype == object else math.nan
            return hit, predictions.having({STATUS: statuses, LABEL: labels})

        hit, after = labelled(stored, old)
        changes.before, changes.after = stored.take(hit), after.take(hit)
        changes.added = labelled(rows.take(~alone), new)[1]
        early = np.flatnonzero(alone & kept)
        changes.added = concatenate([changes.added, rows.take(early)])
        return JoinOutcome(changes, np.append(np.flatnonzero(~alone), early), [STATUS, LABEL])

    def expire(self, cutoff: float, default_label: Any) -> RecordChanges | None:
        """End the waits of one chunk's records from before `cutoff`. None if there are none."""
        due = (chunk for chunk in self._store.chunks.values() if chunk.waiting_since <= cutoff)
        if (chunk := next(due, None)) is None:
            return None
        records = self._store.read(chunk.number, keep=True)
        before = records.take(is_waiting(records) & (records[TIME] <= cutoff))
        predictions = before[STATUS] == Status.WAITING
        ended = Status.EXPIRED if default_label is None else Status.DEFAULTED
        columns = {STATUS: np.where(predictions, ended, Status.UNMATCHED).astype(np.uint8)}
        if default_label is not None:
            labels = as_objects(before[LABEL]).copy()
            labels[predictions] = default_label
            columns[LABEL] = column(labels.tolist())
        self._store.update(before[POSITION], columns)
        if len(records):
            self._store.summarise(chunk.number)  # to find when its next wait ends
        return RecordChanges(before=before, after=before.having(columns))

    def reopen_waits(self, number: int) -> None:
        """Undo what ended waits and refusals did to a chunk, so that they can be judged anew."""
        counts = self._store.chunks[number].counts
        if not any(counts[status] for status in _REOPENED):
            return
        records = self._store.read(number, [LABEL, FILED])
        statuses, labels = records[STATUS].copy(), as_objects(records[LABEL]).copy()
        defaulted = statuses == Status.DEFAULTED
        labels[defaulted] = None
        for ended, reopened in _REOPENED.items():
            statuses[records[STATUS] == ended] = reopened
        filed = np.where(defaulted, 0.0, records[FILED])
        columns = {STATUS: statuses, LABEL: column(labels.tolist()), FILED: filed}
        self._store.update(records[POSITION], columns)

    def remove(self, number: int, rows: Array) -> None:
        """Delete some records of a chunk, and forget their ids."""
        self._index.remove(*self._entries(self._store.read(number).take(rows)))
        self._store.remove(number, rows)

    def remove_early_labels(self, predictions: Frame) -> None:
        """Delete the labels that came before these predictions, and were kept as records too."""
        if not self._store.counts[Status.MATCHED]:
            return
        predictions = predictions.take(predictions.has(ID))
        ids = set(predictions[ID].tolist())
        stored = self._store.get(self._index.find(self._hashes(predictions, scoped=False)))
        labels = stored.take(stored[STATUS] == Status.MATCHED)
        positions = labels[POSITION][[id in ids for id in labels[ID].tolist()]].astype(np.int64)
        for number in np.unique(positions >> ROW_BITS).tolist():
            self.remove(number, np.isin(self._store.read(number, ())[POSITION], positions))

    def reindex(self) -> None:
        """Index all records anew, after the keying has changed."""
        self._index.clear()
        for number in list(self._store.chunks):
            self._index.add(*self._entries(self._store.read(number, [ID, *self._groups])))

    def _entries(self, records: Frame) -> tuple[Array, Array]:
        """All the hashes by which records may be looked up, with their positions."""
        records = records.take(records.has(ID))
        hashes = [self._hashes(records, scoped) for scoped in {False, bool(self._keying.scope)}]
        return np.concatenate(hashes), np.tile(records[POSITION].astype(np.int64), len(hashes))

    def _hashes(self, records: Frame, scoped: bool) -> Array:
        return hashes_of(self._keying.keys(*self._keying.split(records, scoped)))


def initial_statuses(rows: Frame) -> Array:
    """The status of each row before it is joined, by which halves it has."""
    predicted = np.zeros(len(rows), bool)
    for name in rows.columns:
        if name.startswith(PRED):
            predicted |= rows.has(name)
    labelled = np.where(rows.has(LABEL), Status.LABELLED, Status.WAITING)
    return np.where(predicted, labelled, Status.EARLY).astype(np.uint8)
