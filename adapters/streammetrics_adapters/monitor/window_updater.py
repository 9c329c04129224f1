"""Keeping the window right: where it ends, how it is weighted, and computing it again."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..coverage import Correction
from ..records.chunks import POSITION, ROW_BITS, STATUS, Chunk, Status, is_prediction, is_scored
from ..records.frame import GROUP, TIME, Frame, Mask, concatenate
from ..records.pairing import RecordChanges
from .archive import Archive
from .maturity import mature_until
from .windows import PANE, VERSIONS, Windows, newest_of_each_group

_CHUNKS_A_STEP = 8
_CHUNKS_SURVEYED = 32
_LABELS_SURVEYED = 1000
_OUT_OF_ORDER = 5.0
"""By so many seconds a sample may be older than the newest, and still count as the latest."""


@dataclass
class Coverage:
    """Of the predictions whose labels are due, how many have one: (labelled, all)."""

    overall: tuple[int, int] | None = None
    groups: dict[str, tuple[int, int]] = field(default_factory=dict)


class WindowUpdater:
    """Holds the `windows`, which take each sample as it comes.

    When a sample in them changes they are `stale`, and `rebuild` makes new ones from the records
    while the stream goes on.
    """

    def __init__(self, archive: Archive, now: float) -> None:
        self._archive, self._scorer, self._settings = archive, archive.scorer, archive.settings
        self.correction: Correction | None = archive.meta.correction
        self.correction_version = next(VERSIONS)
        self.coverage = Coverage()
        self.progress: float | None = None
        self._next: Windows | None = None
        """The windows that are being rebuilt."""
        self._cursor = 0
        """The last chunk that the rebuild has read."""
        self._gathered: list[Frame] = []
        """For windows of samples, what the rebuild has found. It is added in order at the end."""
        self.restart(now)

    def restart(self, now: float) -> None:
        """Begin with empty windows, which are not `ready` until they have been rebuilt."""
        as_of = self._archive.meta.as_of
        self.end = now if not self._archive.apart else -math.inf if as_of is None else as_of
        self.windows = Windows(self._scorer, self.end, self.correction)
        self.stale, self.ready, self._next = True, False, None

    @property
    def is_settled(self) -> bool:
        """Whether rules may judge the windows: they are whole, and weighted if they should be."""
        return self.ready and (self.windows.correction is None) == (self.correction is None)

    def take(self, changes: RecordChanges, corrected: Mask, samples: Frame) -> None:
        """Add new `samples`. `corrected` says which of the changed records got another label."""
        scorer, before, after = self._scorer, changes.before, changes.after
        earliest = self._start(self.windows.end)
        if corrected.any():
            times, latest = after[TIME][corrected], self.end if self._archive.apart else math.inf
            self.stale |= bool(((earliest <= times) & (times <= latest)).any())
        for challenger in (None, *scorer.challengers):
            if challenger:
                joined = scorer.is_sample(after, challenger) & ~scorer.is_sample(before, challenger)
                added = changes.added.take(scorer.is_sample(changes.added, challenger))
                samples = scorer.view(concatenate([after.take(joined), added]))
            samples = samples.take(samples[TIME] >= earliest)
            self._feed(self.windows, samples, challenger)
            if self._next is not None:  # the rebuild will find those in later chunks by itself
                passed = samples.take(samples[POSITION] < (self._cursor + 1) << ROW_BITS)
                if not self._settings.window_size:
                    self._feed(self._next, passed, challenger)
                elif challenger is None:
                    self._gathered.append(self._within(passed, self._next))

    def advance(self, end: float) -> None:
        """Move the window's end on. Where labels come apart, that lets stored samples in."""
        windows, self.end = self.windows, max(self.end, end)
        if self._archive.apart and self.end > windows.end:
            since = max(np.nextafter(windows.end, math.inf), self._start(self.end))
            chunks = self._archive.store.overlapping(since, self.end)
            if self._next is not None or len(chunks) > 4 * _CHUNKS_A_STEP:
                self.stale |= self._next is None
                return
            windows.advance(self.end)
            windows.add_all(self._samples(chunks, since, self.end))
        else:
            windows.advance(self.end)

    def mature(self, now: float, overdue: float) -> None:
        """Move the end to the newest mature time. Labels are `overdue` after so many seconds."""
        store, end = self._archive.store, self.end
        pending = [chunk for chunk in store.chunks.values() if chunk.last > end]
        if not any(chunk.scored for chunk in pending):
            return
        # The records that are next in line are read; the later ones are taken a chunk at a time.
        pending.sort(key=lambda chunk: chunk.first)
        near = concatenate([store.read(c.number, [TIME]) for c in pending[:_CHUNKS_SURVEYED]])
        near = near.take(is_prediction(near) & (near[TIME] > end))
        far = np.array([(c.last, c.predictions, c.scored) for c in pending[_CHUNKS_SURVEYED:]])
        times, made, labelled = (
            np.append(own, others)
            for own, others in zip(
                (near[TIME], np.ones(len(near)), is_scored(near)), far.reshape(-1, 3).T, strict=True
            )
        )
        counts = store.counts
        earlier = (
            counts[: Status.EARLY].sum() - made.sum(),
            counts[Status.LABELLED] - labelled.sum(),
        )
        if (found := mature_until(times, made, labelled, earlier, now - overdue)) is not None:
            self.advance(min(found, now))

    def survey(self, now: float, overdue: float, by_score: bool) -> None:
        """Measure coverage by score and by group, on a sample of the window's predictions."""
        if by_score and math.isfinite(self.end):
            predictions = self._predictions(self.end, _LABELS_SURVEYED)
            found, used = self._scorer.correction(predictions), self.correction
            if found.differs(used) if found else used is not None:
                self.correction, self.stale = found, True
                self.correction_version = next(VERSIONS)
        end = max(self.end, now - overdue - 2)
        due = self._predictions(end) if math.isfinite(end) else Frame({})
        real = due[STATUS] == Status.LABELLED
        self.coverage = Coverage((int(real.sum()), len(due)) if len(due) else None)
        if GROUP in due:
            labelled = Counter(due[GROUP][real].tolist())
            groups = Counter(due[GROUP].tolist())
            self.coverage.groups = {name: (labelled[name], n) for name, n in groups.items()}

    def rebuild(self) -> Iterator[None]:
        """Make new windows from the records, in short steps."""
        store, size = self._archive.store, self._settings.window_size
        self.stale, self._cursor, self._gathered = False, 0, []
        windows = self._next = Windows(self._scorer, self.end, self.correction)
        since = self._start(self.end)
        if size and not self._settings.by:
            since = self._start_of_last(self.end, size)
        try:
            while numbers := [number for number in store.chunks if number > self._cursor]:
                for i in range(0, len(numbers), _CHUNKS_A_STEP):
                    part = numbers[i : i + _CHUNKS_A_STEP]
                    step = [store.chunks[n] for n in part if n in store.chunks]
                    self._cursor, self.progress = part[-1], i / len(numbers)
                    until = windows.end if self._archive.apart else self.end + _OUT_OF_ORDER
                    if not (chunks := [c for c in step if c.last >= since and c.first <= until]):
                        continue
                    samples = self._samples(chunks, since, until)
                    if not size:
                        windows.add_all(samples)
                    elif len(self._gathered) < 8:
                        self._gathered.append(samples)
                    else:
                        self._gathered = [newest_of_each_group([*self._gathered, samples], size)]
                    yield
                    if self._next is not windows:  # the windows were restarted meanwhile
                        return
            if size:
                windows.add_all(newest_of_each_group(self._gathered, size))
            self.windows, self.ready = windows, True
        except BaseException:
            self.stale = True
            raise
        finally:
            self._next, self._gathered, self.progress = None, [], None
        self.advance(self.end)

    def _feed(self, windows: Windows, samples: Frame, challenger: str | None) -> None:
        """Add samples. One that is far out of order makes a window of samples stale instead."""
        samples = self._within(samples, windows)
        if self._settings.window_size and len(samples):
            samples = samples.take(samples[TIME].argsort(kind="stable"))
            in_order = samples[TIME] >= windows.newest - _OUT_OF_ORDER
            self.stale |= not in_order.all()
            samples = samples.take(in_order)
        if challenger:
            windows.add_pairs(challenger, samples)
        else:
            windows.add(samples)

    def _within(self, samples: Frame, windows: Windows) -> Frame:
        return samples.take(samples[TIME] <= windows.end) if self._archive.apart else samples

    def _start(self, end: float) -> float:
        length = self._settings.window_seconds
        return end - length * (1 + PANE) if math.isfinite(length) else -math.inf

    def _samples(self, chunks: list[Chunk], since: float, until: float) -> Frame:
        return self._scorer.samples(self._archive.read(chunks, since, until, self._scorer.columns))

    def _start_of_last(self, end: float, labels: int) -> float:
        """A time from which up to `end` at least so many predictions have labels, or else -inf."""
        whole = [chunk for chunk in self._archive.store.chunks.values() if chunk.last <= end]
        for chunk in sorted(whole, key=lambda chunk: -chunk.first):
            if (labels := labels - chunk.scored) <= 0:
                return chunk.first
        return -math.inf

    def _predictions(self, end: float, labels: int = 0) -> Frame:
        """A sample of the predictions in the window that ends at `end`.

        It reaches further back if that is what it takes to hold so many `labels`.
        """
        size, start = self._settings.window_size or 0, self._start(end)
        wanted = max(labels, size)
        # A window of samples has no start in time, so there the count alone decides.
        start = math.inf if size else start
        since = min(start, self._start_of_last(end, wanted)) if wanted else start
        chunks = self._archive.store.overlapping(since, end)
        chunks = chunks[:: -(1 + len(chunks) // _CHUNKS_SURVEYED)]
        records = self._archive.read(chunks, -math.inf, end, self._scorer.columns)
        records = records.take(records.has(self._scorer.champion))
        if wanted:
            times = np.sort(records[TIME][is_scored(records)] if labels else records[TIME])
            start = min([start, *times[-wanted:][:1]])
        return self._scorer.view(records.take(records[TIME] >= start))
