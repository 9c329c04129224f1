"""The rules of the join, applied to one batch row by row.

A record is one id in one group, with a column for each model's prediction. The first prediction of
a model stands, and the latest label counts, for every group that predicted the id if it came
alone. A label that comes before its prediction waits as a record of its own.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from .chunks import STATUS, Status
from .frame import (
    ARRIVAL,
    ID,
    LABEL,
    PRED,
    TIME,
    Frame,
    as_objects,
    column,
)
from .keys import Keying

MAX_GROUPS_AN_ID = 2000
CROWDED = (
    f"over {MAX_GROUPS_AN_ID:,} groups predict one id; "
    "if each has its own label, make the group part of the id"
)
LABEL_TIME = "label_time"
"""With `Keying.within`, the time in the id of the label that a prediction has."""
_LABELS_ALONE = (Status.EARLY, Status.MATCHED, Status.UNMATCHED)
# Plain integers, because an enum's members are slow to look up in a loop over rows.
_LABELLED, _WAITING, _REFUSED, _MATCHED, _COUNTED = map(
    int, (Status.LABELLED, Status.WAITING, Status.REFUSED, Status.MATCHED, Status.COUNTED)
)


class Conflict(NamedTuple):
    """A label that replaced another."""

    id: str
    first: Any
    second: Any


@dataclass(slots=True)
class RecordChanges:
    """What a step did to the records."""

    added: Frame = field(default_factory=lambda: Frame({}))
    before: Frame = field(default_factory=lambda: Frame({}))
    after: Frame = field(default_factory=lambda: Frame({}))
    """The records that changed, as they were and as they are, in the same order."""
    duplicates: int = 0
    conflicts: list[Conflict] = field(default_factory=list)
    crowded: int = 0
    """How many predictions were refused, for `CROWDED`."""
    delays: list[float] = field(default_factory=list)
    """From a prediction's time to its first label's arrival; 0 where the label came first."""


class JoinOutcome(NamedTuple):
    """What the joiner is to store for a batch."""

    changes: RecordChanges
    kept: Any
    """Which of the batch's rows are new records, in the order of `changes.added`."""
    columns: list[str]
    """The columns in which stored records may have changed."""


@dataclass(slots=True)
class _Record:
    """A stored record, or a new one, while a batch is being joined."""

    row: int
    """Its row among the stored records or, if `new`, among the batch's."""
    status: int
    label: Any
    label_time: float
    id_time: float
    time: float
    group: tuple[Any, ...]
    predictions: tuple[Any, ...]
    new: bool = False
    changed: bool = False


class RowPairing:
    """Joins one batch of `rows` with the `stored` records that may share their ids."""

    def __init__(
        self, keying: Keying, groups: list[str], stored: Frame, rows: Frame, scoped: bool
    ) -> None:
        self._keying, self._groups, self._stored, self._rows = keying, groups, stored, rows
        self._models = [name for name in rows.columns if name.startswith(PRED)]
        self._by_stem: dict[str, list[_Record]] = defaultdict(list)
        self._new: list[_Record] = []
        self.changes = RecordChanges()
        self.columns = [STATUS, LABEL, *self._models, *([LABEL_TIME] if keying.within else ())]
        stems, times = keying.split(stored, scoped)
        self._old = list(self._records(stored, times, stored[LABEL_TIME].tolist(), new=False))
        for stem, record in zip(stems, self._old, strict=True):
            self._by_stem[stem].append(record)

    def run(self, stems: list[str], times: Sequence[float]) -> JoinOutcome:
        ids, arrivals = self._rows[ID].tolist(), self._rows[ARRIVAL].tolist()
        for stem, record in zip(stems, self._records(self._rows, times, times, True), strict=True):
            others = self._by_stem[stem]
            id, arrival = ids[record.row], arrivals[record.row]
            if record.status > _REFUSED:
                self.changes.duplicates += self._add_label(record, others, id, arrival)
                continue
            label = None if record.label is None else replace(record)
            record.label, record.status = None, _WAITING
            self.changes.duplicates += self._add_prediction(record, others, label is not None)
            if label:
                self._add_label(label, others, id, arrival)
        changed = [record for record in self._old if record.changed]
        kept = np.array([record.row for record in self._new], np.intp)
        self.changes.before = self._stored.take(np.array([r.row for r in changed], np.intp))
        self.changes.after = self._updated(self.changes.before, changed)
        self.changes.added = self._updated(self._rows.take(kept), self._new)
        return JoinOutcome(self.changes, kept, self.columns)

    def _add_prediction(self, new: _Record, others: list[_Record], whole: bool) -> bool:
        """Join a prediction, and return whether it is a duplicate. A `whole` one has a label."""
        siblings = 0
        for other in others:
            if other.id_time == new.id_time and other.status not in _LABELS_ALONE:
                if _same_group(other.group, new.group):
                    pairs = zip(other.predictions, new.predictions, strict=True)
                    merged = tuple([given if had is None else had for had, given in pairs])
                    if merged == other.predictions or other.status == _COUNTED:
                        return True
                    other.predictions, other.changed = merged, True
                    return False
                siblings += 1
        if siblings >= MAX_GROUPS_AN_ID and not whole:
            self.changes.crowded += 1
            return False
        for other in others:
            real = other.label is not None and other.status != Status.DEFAULTED
            alone = other.status in _LABELS_ALONE
            shared = alone or (other.id_time == new.id_time and not whole)
            if real and shared and self._suits(new, other):
                new.label, new.label_time, new.status = other.label, other.label_time, _LABELLED
                if alone:
                    other.status, other.changed = _MATCHED, True
        if new.label is not None:
            self.changes.delays.append(0.0)
        others.append(new)
        self._new.append(new)
        return False

    def _add_label(self, new: _Record, others: list[_Record], id: str, arrival: float) -> bool:
        """Join a label, and return whether the id had one before."""
        replaced, is_known, is_used, alone = None, False, False, new.status > _REFUSED
        for other in others:
            if other.status in _LABELS_ALONE:
                if other.id_time != new.id_time:
                    continue
                is_known = True
            elif self._suits(other, new) and (alone or _same_group(other.group, new.group)):
                is_used = True
            else:
                continue
            real = other.label is not None and other.status != Status.DEFAULTED
            if real and (other.label_time == new.label_time or not self._keying.within):
                replaced = other.label
            elif not real and alone:
                self.changes.delays.append(max(arrival - other.time, 0.0))
            if not real or other.label != new.label or self._keying.within:
                other.label, other.label_time, other.changed = new.label, new.label_time, True
                other.status = _LABELLED if other.status <= _REFUSED else other.status
        if replaced is not None and replaced != new.label:
            self.changes.conflicts.append(Conflict(id, replaced, new.label))
        # A label is kept as a record of its own if a later prediction may need it.
        if alone and not is_known and (not is_used or self._keying.within):
            new.status = _MATCHED if is_used else new.status
            others.append(new)
            self._new.append(new)
        return replaced is not None

    def _suits(self, prediction: _Record, label: _Record) -> bool:
        """Whether a label is at least as near as the prediction's own. Of two, the earlier wins."""
        if not (within := self._keying.within):
            return True
        time, gap = prediction.id_time, abs(label.label_time - prediction.id_time)
        if prediction.label is None or prediction.status == Status.DEFAULTED:
            return gap <= within
        own = time if math.isnan(prediction.label_time) else prediction.label_time
        return (gap, label.label_time) <= (abs(own - time), own)

    def _records(
        self, frame: Frame, id_times: Sequence[float], label_times: Sequence[float], new: bool
    ) -> Iterator[_Record]:
        def tuples(names: list[str]) -> Any:
            columns = [as_objects(frame[name]).tolist() for name in names]
            return zip(*columns, strict=True) if names else repeat(())

        statuses, labels = frame[STATUS].tolist(), as_objects(frame[LABEL]).tolist()
        rest = frame[TIME].tolist(), tuples(self._groups), tuples(self._models), repeat(new)
        return map(_Record, range(len(frame)), statuses, labels, label_times, id_times, *rest)

    def _updated(self, frame: Frame, records: list[_Record]) -> Frame:
        columns = {
            STATUS: np.array([record.status for record in records], np.uint8),
            LABEL: column([record.label for record in records]),
            LABEL_TIME: np.array([record.label_time for record in records], float),
        }
        for i, name in enumerate(self._models):
            columns[name] = column([record.predictions[i] for record in records])
        return frame.having({name: columns[name] for name in self.columns})


def _same_group(stored: tuple[Any, ...], given: tuple[Any, ...]) -> bool:
    """A field that `--by` did not name when a record was stored agrees with any value."""
    return stored == given or (
        (None in stored) and all(old in (None, new) for old, new in zip(stored, given, strict=True))
    )
