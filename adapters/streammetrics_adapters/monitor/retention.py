"""Removing the oldest records, for their age or for room. History and waiting halves stay."""

import math
from collections.abc import Iterator

import numpy as np

from ..records import database
from ..records.chunks import FILED, STATUS, Chunk, Status, is_unfiled, is_waiting
from ..records.frame import TIME
from ..records.join import Joiner
from .archive import Archive
from .filing import Filer

_SLACK = 1 / 50
"""Records go in steps of this share of `--retain`, since each step recomputes a period."""
_FREED = 0.1


class Retention:
    """Records go in two steps. Their chunks are sealed, which makes their part of the history
    final. Then all of their records are removed but those that wait for their other half.
    """

    def __init__(self, archive: Archive, joiner: Joiner, filer: Filer) -> None:
        self._archive, self._joiner, self._filer = archive, joiner, filer
        self._store, self._meta, self._settings = archive.store, archive.meta, archive.settings

    def due(self, now: float | None, window_end: float) -> list[Chunk]:
        """The chunks that are next to be sealed. With no `now`, none is too old.

        The window's records stay, unless its end has stood still for all of `--retain`.
        """
        chunks = self._archive.unsealed()
        count, retain = 0, self._settings.retain_seconds
        if now is not None:
            self._store.close_chunk(now - retain * _SLACK)
            start = max(window_end, now - retain) - self._settings.window_seconds
            window_start = start if math.isfinite(start + window_end) else math.inf
            if chunks and chunks[0].arrived < now - retain * (1 + _SLACK):
                kept = (
                    i
                    for i, c in enumerate(chunks)
                    if not c.full or c.arrived >= now - retain or c.last >= window_start
                )
                count = next(kept, len(chunks))
        used, limit = database.used_bytes(self._archive.db), self._settings.max_disk_bytes
        if used > limit and chunks and not self.removable():
            self._store.close_chunk(math.inf)
            count = max(count, 1 + int(len(chunks) * (1 - limit / used + _FREED / 2)))
        return chunks[:count]

    def can_free(self) -> bool:
        """Whether any record is left that could make room."""
        return bool(self.removable() or self._archive.unsealed())

    def removable(self) -> list[Chunk]:
        """The sealed chunks that hold records which are no longer needed."""
        return [
            chunk
            for chunk in self._store.chunks.values()
            if chunk.number < self._meta.sealed_below
            and sum(chunk.counts)
            > chunk.counts[Status.WAITING] + chunk.counts[Status.EARLY] + chunk.unfiled
        ]

    def run(self, chunks: list[Chunk], now: float) -> Iterator[None]:
        """Move the samples of `chunks` from live rows of the history to sealed ones, and remove
        their records. The other samples of those periods can then still be corrected.
        """
        for chunk in chunks:
            records = self._store.read(chunk.number, [TIME, FILED])
            self._filer.invalidate(records[TIME][records[FILED] == 1], changes_total=False)
            yield
        if chunks:
            # A correction that comes during the last step must not be left out.
            while self._meta.dirty:
                yield from self._filer.reopen()
            self._meta.sealed_below = chunks[-1].number + 1
            yield from self._filer.run(now)
        for chunk in self.removable():
            records = self._store.read(chunk.number, [FILED])
            done = ~(is_waiting(records) | is_unfiled(records))
            counts = np.bincount(records[STATUS][done].astype(int), minlength=len(Status))
            self._meta.retired = (counts + self._meta.retired).tolist()
            self._meta.removed += int(counts[: Status.EARLY].sum())
            self._joiner.remove(chunk.number, done)
            yield
