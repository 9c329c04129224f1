"""Keeping the history and the total in step with the records.

To file a labelled record is to add it to the stored history, which is done for many at once. Until
then it is unfiled, and readers add it to the history themselves. When a record changes, the rows of
its period are deleted, and all records of that period are marked as unfiled again. Each step leaves
the state consistent, so a checkpoint may come between any two.
"""

import math
from collections.abc import Callable, Collection, Generator, Iterator
from itertools import islice
from typing import Any

import numpy as np

import streammetrics as sm

from ..coverage import Correction
from ..records.chunks import FILED, POSITION, Chunk, is_prediction, is_scored, is_unfiled
from ..records.frame import TIME, Array, Frame, concatenate, factorize
from .archive import Archive
from .history import MINUTE, OVERALL, Figures, NewRow, merge_across_options
from .window_updater import WindowUpdater

_CELLS_AT_ONCE = 600_000
_FEWEST_WORTH_FILING, _LONGEST_UNFILED = 20_000, 600.0
_SPANS_A_STEP = 50
_LABELS_FOR_OWN_WEIGHTS = 1000


class Filer:
    """Files samples in the history, and holds the `total`.

    The total takes each sample as it comes, and is replaced when the past has changed.
    """

    def __init__(
        self,
        archive: Archive,
        recent: WindowUpdater,
        total: sm.Suite,
        now: float,
        on_misfits: Callable[[int], None],
    ) -> None:
        """`on_misfits` is told how many stored samples today's options could not score."""
        self._on_misfits = on_misfits
        self._archive, self._recent, self.total = archive, recent, total
        self._store, self._meta, self._scorer = archive.store, archive.meta, archive.scorer
        self._filed_at = now
        self._changed_again = False
        """Whether the past has changed since the current run began."""
        self.progress: float | None = None
        self.is_running = False
        """While it is true, a record that is still marked as unfiled may have been read already."""

    def invalidate(self, times: Array, changes_total: bool = True) -> None:
        """Note that samples of these times have changed."""
        if len(times):
            self._meta.dirty.update(np.unique(times // MINUTE).astype(np.int64).tolist())
            self._meta.total_stale |= changes_total
            self._changed_again |= changes_total

    def invalidate_all(self) -> None:
        self._archive.history.delete_live()
        for chunk in self._archive.unsealed():
            self._store.unfile(chunk.number)
        self._meta.dirty.clear()
        self._meta.total_stale = True

    def is_due(self, now: float) -> bool:
        """Whether something must be computed again, or enough samples have gathered to file."""
        unfiled = sum(_unfiled_cells(c) for c in self._store.chunks.values() if c.unfiled)
        groups = sum(map(len, self._recent.windows.groups.values()))
        worth = min(max(_FEWEST_WORTH_FILING, 200 * groups), _CELLS_AT_ONCE)
        waited = (unfiled or self._meta.dirty) and abs(now - self._filed_at) > _LONGEST_UNFILED
        return bool(
            self._meta.total_stale or self._archive.history.damaged or unfiled >= worth or waited
        )

    def run(self, now: float) -> Iterator[None]:
        """Bring the history up to date, and then the total."""
        meta, history = self._meta, self._archive.history
        for row in list(history.damaged.values()):
            history.delete([history.damaged.pop(row.id)])
            if row.epoch is None:
                self.invalidate(np.arange(row.start, row.end, MINUTE, dtype=float), False)
        self._changed_again, self._filed_at, self.is_running = False, now, True
        try:
            yield from self.reopen()
            chunks = [chunk for chunk in self._store.chunks.values() if chunk.unfiled]
            count, misfits = len(chunks), 0
            while chunks:
                self.progress = 1 - len(chunks) / count if meta.total_stale else None
                misfits += yield from self._file(self._next_part(chunks), now)
            if misfits:
                self._on_misfits(misfits)
            # Corrections may never pause. Those that came meanwhile leave the new total stale too.
            if meta.total_stale:
                yield from self._recompute_total()
        finally:
            self.progress, self.is_running = None, False

    def reopen(self) -> Iterator[None]:
        """Delete the rows of the dirty periods, and mark their records as unfiled."""
        dirty, history = self._meta.dirty, self._archive.history
        minutes = sorted(dirty, reverse=True)
        while minutes:
            spans: list[tuple[int, int]] = []
            while minutes and len(spans) < _SPANS_A_STEP:
                spans.append(history.invalidate(minutes[-1] * MINUTE, (minutes[-1] + 1) * MINUTE))
                while minutes and minutes[-1] * MINUTE < spans[-1][1]:
                    dirty.discard(minutes.pop())
            self._unfile(spans)
            yield

    def _unfile(self, spans: list[tuple[int, int]]) -> None:
        """Mark the records in these spans of time as unfiled."""
        starts, ends = np.array(sorted(spans)).T
        ends = np.maximum.accumulate(ends)
        for chunk in self._archive.unsealed():
            first = ends.searchsorted(chunk.first, "right")
            last = starts.searchsorted(chunk.last, "right")
            if first >= last or chunk.unfiled == chunk.scored:
                continue
            if starts[first] <= chunk.first and chunk.last < ends[first]:
                self._store.unfile(chunk.number)
                continue
            records = self._store.read(chunk.number, [TIME])
            span = starts.searchsorted(records[TIME], "right") - 1
            inside = records[POSITION][(span >= 0) & (records[TIME] < ends[span])]
            self._store.update(inside.astype(np.int64), {FILED: np.zeros(len(inside))})

    def _next_part(self, chunks: list[Chunk]) -> list[Chunk]:
        """Take as many chunks off the front as are filed at once. They are all sealed, or none."""
        sealed, cells, count = self._meta.sealed_below, 0, 0
        for chunk in chunks:
            if cells >= _CELLS_AT_ONCE or (chunk.number < sealed) != (chunks[0].number < sealed):
                break
            cells, count = cells + max(_unfiled_cells(chunk), 500), count + 1
        part, chunks[:count] = chunks[:count], []
        return part

    def _file(self, chunks: list[Chunk], now: float) -> Generator[None, None, int]:
        """Add rows for the unfiled samples of these chunks, and mark their records as filed.

        The result is the number of samples that today's options could not score.
        """
        scorer, parts, positions, mature = self._scorer, [], [], []
        for i, chunk in enumerate(chunks):
            records = self._store.read(chunk.number, [FILED, *scorer.columns])
            unfiled = records.take(is_unfiled(records))
            positions.append(unfiled[POSITION].astype(np.int64))
            parts.append(scorer.samples(unfiled))
            # Coverage by score is estimated from at most 32 of the chunks.
            if self._archive.apart and i % (1 + len(chunks) // 32) == 0:
                settled = (
                    is_prediction(records)
                    & records.has(scorer.champion)
                    & (records[TIME] <= self._recent.end)
                )
                mature.append(scorer.view(records.take(settled)))
            yield
        samples, lines = concatenate(parts), list[NewRow]()
        del parts
        correction = self._correction(concatenate(mature))
        epoch = self._meta.epoch if chunks[0].number < self._meta.sealed_below else None
        for model, names, part in self._series(samples) if len(samples) else ():
            yield
            for name, span, figures in self._figures(part, model, names, correction, now):
                lines.append((name, model, *span, figures.labelled.n, epoch, figures.encoded(name)))
                yield
        self._archive.history.insert(lines, now)
        scored = sum(n for name, model, _, _, n, *_ in lines if name == OVERALL and not model)
        filed = np.concatenate(positions)
        self._store.update(filed, {FILED: np.ones(len(filed))})
        yield
        return len(samples) - scored

    def _correction(self, mature: Frame) -> Correction | None:
        """The weights for some chunks: their own if they have labels enough, else the window's."""
        if np.count_nonzero(is_scored(mature)) >= _LABELS_FOR_OWN_WEIGHTS:
            return self._scorer.correction(mature)
        return self._recent.correction

    def _series(self, samples: Frame) -> Iterator[tuple[str, Array | None, Frame]]:
        """The model, the groups' names and the samples of each kind of row."""
        yield "", None, samples
        for name in self._scorer.challengers:
            yield name, None, samples.take(self._scorer.is_sample(samples, name))
        for field, names in self._scorer.groupings(samples):
            limit = self._archive.settings.max_groups
            yield "", capped_groups(names, self._recent.windows.groups[field], limit), samples

    def _figures(
        self,
        samples: Frame,
        model: str,
        names: Array | None,
        correction: Correction | None,
        now: float,
    ) -> Iterator[tuple[str, tuple[int, int], Figures]]:
        """The figures of each group and period. Without `names` they are of the whole stream."""
        scorer = self._scorer
        distinct, groups = ([OVERALL], 0) if names is None else factorize(names)
        live = map(len, self._recent.windows.groups.values())
        count = 0 if names is None else max(len(distinct), *live)
        spans, codes = self._archive.history.periods_of(samples[TIME], now, count)
        keys = codes * len(distinct) + groups
        order = keys.astype(np.min_scalar_type(len(spans) * len(distinct))).argsort(kind="stable")
        keys = keys[order]
        true, pred, weights = scorer.arguments(samples, model or None)
        weighted = None if correction is None else scorer.arguments(samples, None, correction)[2]
        true, pred, weights, weighted = (
            _ordered(c, order) for c in (true, pred, weights, weighted)
        )
        start = 0
        for stop in [*(np.flatnonzero(np.diff(keys)) + 1).tolist(), len(keys)] if len(keys) else ():
            rows, suites = slice(start, stop), []
            for w in [weights] if correction is None else [weights, weighted]:
                suites.append(scorer.empty())
                suites[-1].update_valid(true[rows], pred[rows], None if w is None else w[rows])
            period, group = divmod(int(keys[start]), len(distinct))
            figures = (
                Figures(suites[0])
                if correction is None
                else Figures(suites[0], suites[1], correction.undefined)
            )
            if figures.labelled.n:
                yield distinct[group], spans[period], figures
            start = stop

    def _recompute_total(self) -> Iterator[None]:
        """Replace the total by the sum of the history and of what is still unfiled."""
        history, total = self._archive.history, self._scorer.empty()
        for row in history.rows(OVERALL):
            if figures := history.merged([row], history.encoded([row])):
                merge_across_options(total, figures.labelled)
            yield
        for samples in unfiled_samples(self._archive):
            total.update_valid(*self._scorer.arguments(samples))
        if not history.damaged:
            self.total, self._meta.total_stale = total, self._changed_again


def unfiled_samples(
    archive: Archive, since: float = -math.inf, until: float = math.inf
) -> Iterator[Frame]:
    """The samples that the stored history lacks, the newest chunk first."""
    for chunk in reversed(archive.store.overlapping(since, until)):
        if chunk.unfiled:
            records = archive.store.read(chunk.number, [FILED, *archive.scorer.columns])
            yield archive.scorer.samples(records.take(is_unfiled(records)))


def capped_groups(names: Array, live: Collection[str], limit: int) -> Array:
    """The names, with `OTHER` for those past the limit. Those of `live` groups come first."""
    new = [name for name in dict.fromkeys(names.tolist()) if name not in live]
    if len(new) + len(live) <= limit:
        return names
    others = set(islice(new, max(limit - len(live), 0), None))
    return np.fromiter(
        (sm.OTHER if name in others else name for name in names.tolist()), object, len(names)
    )


def _unfiled_cells(chunk: Chunk) -> int:
    """About how many predicted values a chunk's unfiled records hold."""
    return chunk.unfiled * chunk.cells // max(chunk.appended, 1)


def _ordered(values: Any, order: Array) -> Any:
    if isinstance(values, list):
        return [values[i] for i in order.tolist()]
    return None if values is None else values[order]
