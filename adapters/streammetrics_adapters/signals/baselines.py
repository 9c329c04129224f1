"""Keeping the baselines of several columns in step with the records."""

import math
from collections.abc import Callable, Collection, Sequence

from ..options import Options
from ..records.frame import PRED, Array, Records
from .baseline import Baseline, Group, StoredBaseline
from .bins import Binning
from .jobs import Job, finish
from .reading import Observer, find_first, in_steps
from .reference import Reference
from .storage import NamedValues, Versioned
from .view import ReferenceView

_SAVE_EVERY = 300.0


class StoredBaselines(Versioned):
    reference: Reference
    by: list[str]
    columns: dict[str, StoredBaseline]
    output: str
    """What the model gave. A baseline of classes is of no use for scores."""


class _Outdated(Versioned):
    columns: list[str]


class Baselines:
    """Each column's baseline: of the whole stream or, if `grouped`, of each group.

    They are stored, so a reference outlasts the records that it was made from.
    """

    def __init__(
        self,
        columns: Sequence[str],
        reference: Reference,
        options: Options,
        records: Records,
        storage: NamedValues,
        *,
        grouped: bool = False,
    ) -> None:
        self.reference, self.grouped = reference, grouped
        self._options, self._records, self._storage = options, records, storage
        self._observer = Observer(options)
        self._name = "reference.groups" if grouped else "reference"
        self._by = options.by if grouped else []
        self.columns = {column: self._empty(column) for column in columns}
        self.rebuilds = 0
        self.drifting: Callable[[str], Collection[Group]] = lambda column: ()
        """The groups that have a firing alert on a column's drift."""
        outdated = storage.get(f"{self._name}.outdated", _Outdated)
        self._outdated = set(outdated.columns if outdated else ())
        """The columns whose records have changed since their baselines were made."""
        self._rebuilding: set[str] = set()
        self._unsaved, self._save_due = False, -math.inf
        stored = storage.get(self._name, StoredBaselines)
        if stored and (stored.reference, stored.by) == (reference, self._by):
            for column in self.columns.keys() & stored.columns.keys():
                if column != PRED or stored.output == self._observer.task.output:
                    self.columns[column].load(stored.columns[column])

    def _empty(self, column: str, bins: Binning | None = None) -> Baseline:
        classes = column == PRED and self._observer.task.output == "classes"
        max_groups = self._options.max_groups + 1 if self.grouped else 0
        return Baseline(self.reference, max_groups, classes, bins)

    def arrived(self, times: Array) -> None:
        """Note new predictions, of which some may belong to a part that was read already."""
        earliest = times.min()
        for baseline in self.columns.values():
            if earliest < (limit := min(baseline.cursor, baseline.end)) and not self.reference.file:
                baseline.late += int(((times < limit) & (times >= self.reference.since)).sum())

    def records_changed(self, since: float, oldest: float) -> None:
        """`oldest` is the time of the oldest record before the change."""
        for column, baseline in self.columns.items():
            affected = since < min(baseline.cursor, baseline.end) and not self.reference.file
            if affected and oldest <= baseline.oldest:
                self._outdated.add(column)
        self._store_outdated()  # the monitor may stop before it has rebuilt them

    def _store_outdated(self) -> None:
        columns = sorted(self._outdated | self._rebuilding)
        self._storage.put(f"{self._name}.outdated", _Outdated(columns))

    def update(self, window_start: float, now: float) -> Job:
        """Read the records that are new to the reference. Rebuild the baselines that need it."""
        oldest, newest = self._records.extent() or (math.inf, -math.inf)
        fresh: dict[str, Baseline] = {}
        self._rebuilding |= self._outdated
        self._outdated = set()
        for column, baseline in self.columns.items():
            # The cursor is in the future after a clock that was wrong for a while.
            ahead = now < baseline.cursor < math.inf and baseline.cursor > self.reference.since
            doubtful = ahead or baseline.late > baseline.n / 10
            if column in self._rebuilding or (doubtful and oldest <= baseline.oldest):
                fresh[column] = self._empty(column)
            elif ahead:
                baseline.cursor = now
        self.rebuilds += bool(fresh)
        self._unsaved |= bool(fresh)
        baselines = self.columns | fresh
        sizes = {column: baseline.n for column, baseline in baselines.items()}
        yield from self._read(baselines, window_start, now, newest)
        refitted = {}
        for column, baseline in baselines.items():
            rereadable = self.reference.file or oldest <= baseline.oldest
            if baseline.n > sizes[column]:
                self._unsaved = True
                if rereadable and (bins := baseline.better_bins()):
                    refitted[column] = self._empty(column, bins)
                yield
        yield from self._read(refitted, window_start, now, newest)
        self.columns, self._rebuilding = baselines | refitted, set()

    def _read(
        self, baselines: dict[str, Baseline], window_start: float, now: float, newest: float
    ) -> Job:
        if self.reference.file:
            yield from self._read_from_file({c: b for c, b in baselines.items() if b.cursor < 0})
            return

        def horizon(baseline: Baseline) -> float:
            """A reference that is still growing stays out of the window, unless it is short."""
            short = baseline.end <= now or self.reference.span <= now - window_start
            return min(
                baseline.end, now if short else window_start, math.nextafter(newest, math.inf)
            )

        step = 60.0
        while behind := {c: b for c, b in baselines.items() if b.cursor < horizon(b)}:
            since = min(baseline.cursor for baseline in behind.values())
            behind = {c: b for c, b in behind.items() if b.cursor == since}
            until = min(map(horizon, behind.values()))
            # A scan is in the order of arrival, so the start is approached in short stretches.
            if not all(baseline.has_start for baseline in behind.values()):
                until = yield from find_first(self._records, since, until, step)
                step *= 2
            drifting = {c: self.drifting(c) for c, b in behind.items() if b is self.columns[c]}
            for frame in in_steps(self._records.scan(since, until)):
                for column, baseline in behind.items():
                    seen = self._observer.observe(frame, column, self.grouped)
                    baseline.add(seen, drifting.get(column, ()))
                yield
            for baseline in behind.values():
                baseline.cursor = min(until, baseline.end)

    def _read_from_file(self, baselines: dict[str, Baseline]) -> Job:
        if baselines and self.reference.file:
            from .files import read_reference  # only this needs Arrow

            for frame in in_steps(read_reference(self.reference.file, self._options)):
                for column, baseline in baselines.items():
                    baseline.add(self._observer.observe(frame, column, self.grouped))
                yield
            for baseline in baselines.values():
                baseline.cursor = math.inf

    def describe(self) -> ReferenceView:
        reference, baseline = self.reference, self.columns[PRED]
        if not any(each.ready().any() for each in self.columns.values()):
            daily = reference.is_period and reference.spans_days
            need = "holds a whole day" if daily else "is complete"
            return ReferenceView(f"{reference}; drift has no value until the reference {need}")
        if reference.file or not baseline.last or not baseline.has_start:  # it has no times
            return ReferenceView(str(reference), n=baseline.n)
        since = baseline.progress["start"][0] if reference.is_period else baseline.oldest
        return ReferenceView(str(reference), float(since), baseline.last, baseline.n)

    def store_if_due(self, elapsed: float) -> Job:
        if self._unsaved and elapsed >= self._save_due:
            self._save_due = elapsed + _SAVE_EVERY
            yield from self._store()

    def flush(self) -> None:
        if self._unsaved:
            finish(self._store())

    def _store(self) -> Job:
        columns = {}
        for column, baseline in self.columns.items():
            columns[column] = yield from baseline.dump()
        output = self._observer.task.output
        self._storage.put(self._name, StoredBaselines(self.reference, self._by, columns, output))
        self._store_outdated()
        self._unsaved = False
