"""Reading old logs, or files of labels, into a monitor's records."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from ..decode import Fields, Rejection, Samples
from ..errors import InputError
from ..records.frame import Array
from ..records.index import hashes_of
from ..sources.files.inputs import Source
from ..sources.files.rows import MissingColumn, reading_labels
from ..sources.files.samples import FileBatch, read_samples
from .assembly import MAX_SKEW
from .checkpointer import RECORDS_AT_ONCE
from .control import Control
from .intake import Intake
from .settings import Settings

_EXAMPLES = 3
_ROWS_THAT_NAME_A_FILE = 100
_NOTHING = Samples((), [])


@dataclass
class Importer:
    """Sends files to a monitor. `settings` say how to read them; a bad row ends the import
    unless `skip_bad` is set.
    """

    control: Control
    settings: Settings
    skip_bad: bool
    label: str | None = None
    """The label of every row in the files of labels, if they only list ids."""
    counts: Counter[str] = field(default_factory=Counter)
    """The numbers of predictions and labels that were read, and of empty and bad rows."""
    examples: list[str] = field(default_factory=list)
    without_predictions: list[Source] = field(default_factory=list)
    """The logs that turned out to hold only labels."""
    since: float = math.inf
    """The time of the oldest prediction that was read."""

    def __post_init__(self) -> None:
        self._intake = Intake(self.settings)
        self._truth = self.settings.truth_of("--label", self.label)

    def read(self, predictions: Sequence[Source], labels: Sequence[Source]) -> None:
        try:
            for source in predictions:
                self._read_log(source)
            read_labels = self._read_labels if self.label is None else self._read_ids
            for source in labels:
                read_labels(source)
        finally:
            if self.counts["predictions"] or self.counts["labels"]:
                self.control.request("changed", since=self.since)

    def _read_log(self, source: Source) -> None:
        """With an id, a log may hold predictions, labels or both."""
        settings, intake, ids = self.settings, self._intake, _RowIds(self.settings)
        fields = intake.logs
        if settings.id:
            fields = settings.fields(settings.values(), "pred")
            # A pipe can be read only once, and is taken to hold what a message does.
            if not source.size:
                fields = intake.predictions
            elif settings.true not in settings.pred and self._has(source, true=settings.true):
                if not any(self._has(source, pred=model) for model in settings.pred):
                    self.without_predictions.append(source)
                    return self._read_labels(source)
                fields = intake.logs
        for samples in self._samples(source, fields):
            samples.id = samples.id or ids.of(samples)
            self.since = min([self.since, *(samples.time or [time.time()])])
            self._send(samples, "predictions")
        return None

    def _has(self, source: Source, **roles: Any) -> bool:
        """Whether a file has the columns of these fields."""
        try:
            return bool(next(read_samples([source], Fields(self.settings.values(), **roles)), None))
        except MissingColumn:
            return False

    def _read_labels(self, source: Source) -> None:
        with reading_labels(self.settings.true):
            for samples in self._samples(source, self._intake.labels):
                self._send(samples, "labels")

    def _read_ids(self, source: Source) -> None:
        fields = Fields(self.settings.values(), id=self.settings.label_id or self.settings.id)
        for samples in self._samples(source, fields):
            samples.true = [self._truth] * len(samples)
            self._send(samples, "labels")

    def _samples(self, source: Source, fields: Fields) -> Iterator[Samples]:
        for batch in read_samples([source], fields):
            samples = _with_times(self._intake.screened(batch.samples, fields), fields)
            for rejection in samples.rejected:
                self._note(batch, rejection)
            samples.rejected = []
            if len(samples):
                yield samples

    def _note(self, batch: FileBatch, rejection: Rejection) -> None:
        if rejection.empty:
            self.counts["empty"] += 1
            return
        # To skip the dates that have two readings would drop the start of every month.
        if not self.skip_bad or rejection.code == "ambiguous":
            advice = "mend it" if rejection.code == "ambiguous" else "mend it or pass --skip-bad"
            raise InputError(
                f"{batch.describe(rejection)}; {advice}, and import again: no row counts twice"
            )
        self.counts["bad"] += 1
        if len(self.examples) < _EXAMPLES:
            self.examples.append(batch.describe(rejection))

    def _send(self, samples: Samples, kind: str) -> None:
        halves = (samples, _NOTHING) if kind == "predictions" else (_NOTHING, samples)
        for entry in self._intake.entry(0.0, *halves).split(RECORDS_AT_ONCE):
            self.control.request("import", entry=msgspec.msgpack.encode(entry))
        self.counts[kind] += len(samples)


class _RowIds:
    """Ids for the rows of a log that has none, by which a second import is recognised.

    A row's id is a hash of its values, of how many equal rows came before it, and of the log's
    beginning. So equal rows stay apart, within a log and between logs, and a log that has grown,
    was mended or was saved in another format gives its old rows their old ids.

    The beginning is the first row. Two logs may well share that if their rows lack a time or hold
    only classes, so it is then the first hundred rows.
    """

    def __init__(self, settings: Settings) -> None:
        distinctive = settings.time and settings.description().output != "classes"
        self._first_rows = 1 if distinctive else _ROWS_THAT_NAME_A_FILE
        self._beginning: np.uint64 | None = None
        self._seen: list[Array] = []
        """The hashes of all earlier rows, in a few sorted arrays of falling size."""

    def of(self, samples: Samples) -> list[str]:
        columns = filter(None, (samples.true, samples.pred, samples.time, samples.key))
        hashes = hashes_of(list(map(repr, zip(*columns, strict=True)))).view(np.uint64)
        if self._beginning is None:
            first = hashes[: self._first_rows]
            self._beginning = (first.cumsum() << 17).sum(keepdims=True)[0]
        pairs = zip((hashes + self._beginning).tolist(), self._repeats(hashes), strict=True)
        return [f"row {number:x}.{repeat}" for number, repeat in pairs]

    def _repeats(self, hashes: Array) -> list[int]:
        """For each row, how many equal ones came before it."""
        order = hashes.argsort(kind="stable")
        ordered, repeats = hashes[order], np.empty(len(hashes), np.intp)
        repeats[order] = np.arange(len(hashes)) - ordered.searchsorted(ordered)
        for seen in self._seen:
            repeats[order] += seen.searchsorted(ordered, "right") - seen.searchsorted(ordered)
        while self._seen and len(self._seen[-1]) < 2 * len(ordered):
            ordered = np.sort(np.concatenate([self._seen.pop(), ordered]), kind="stable")
        self._seen.append(ordered)
        return list(repeats.tolist())


def _with_times(samples: Samples, fields: Fields) -> Samples:
    """Reject the rows with the zero time or a future one, which would count as made just now."""
    latest = time.time() + MAX_SKEW
    bad = [i for i, moment in enumerate(samples.time or ()) if not moment <= latest]
    for i in bad:
        problem = "is in the future" if samples.time[i] > latest else "is the zero time"
        samples.rejected.append(
            Rejection(samples.position[i], f"{fields.name('time')!r} {problem}")
        )
    return samples.without(bad)
