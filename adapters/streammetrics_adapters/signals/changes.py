"""Change points: ADWIN says that the loss has moved, and the recent losses say when."""

import math
import operator
from collections import deque

import msgspec
import numpy as np

from ..records.frame import LABEL, PRED, TIME, Array, Records
from ..tasks import Task
from .jobs import Job
from .reading import excerpts
from .view import ChangePoint

try:  # The kernel alone spares the import of SciPy, which takes over a second.
    from river._river_rust.drift import AdaptiveWindowing
except ImportError:  # Wherever a release keeps it, the public module names it.
    from river.drift.adwin import AdaptiveWindowing  # type: ignore[attr-defined]

MAX_POINTS = 100
_MEMORY = 8192
_WARM_UP = 64
# River's default of 0.002 marks a change in every few million steady samples.
_DELTA = 1e-5
_MOST_PER_ROUND = 500_000


class StoredLosses(msgspec.Struct):
    points: list[ChangePoint]
    losses: bytes
    times: bytes
    cursor: float = -math.inf


class ChangeDetector:
    """Finds lasting moves in the mean loss.

    It reads the records in the order of their predictions, as far as their labels are mature.
    In the order in which labels come, a batch of complaints would look like a change.
    """

    def __init__(self, task: Task, records: Records) -> None:
        self.points: deque[ChangePoint] = deque(maxlen=MAX_POINTS)
        self._task, self._records = task, records
        self._cursor = -math.inf
        self._restart(np.empty(0), np.empty(0))

    def _restart(self, losses: Array, times: Array) -> None:
        """Begin with the losses since the last change, of which ADWIN has seen none yet."""
        self._losses, self._times = losses, times
        self._adwin = AdaptiveWindowing(delta=_DELTA)
        self._seen = 0
        self._unit = 0.0

    def update(self, mature: float, now: float) -> Job:
        self._cursor = min(self._cursor, now)
        oldest, newest = self._records.extent() or (math.inf, -math.inf)
        since = max(self._cursor, oldest)
        until = min(math.nextafter(min(mature, newest), math.inf), now)
        if since >= until:
            return
        parts = min(math.ceil((until - since) / 60), 100)
        for frame in excerpts(self._records, since, until, parts, _MOST_PER_ROUND):
            if len(frame := frame.take(frame.has(LABEL) & frame.has(PRED))):
                yield from self._add(self._task.loss(frame[LABEL], frame[PRED]), frame[TIME])
                self._cursor = max(self._cursor, float(frame[TIME][-1]))
            yield
        self._cursor = until

    def _add(self, losses: Array, times: Array) -> Job:
        dropped = min(max(len(self._losses) - _MEMORY, 0), self._seen)
        self._seen -= dropped
        self._losses = np.append(self._losses[dropped:], losses)
        self._times = np.append(self._times[dropped:], times)
        while len(self._losses) >= _WARM_UP and self._seen < len(self._losses):
            if not self._unit and len(errors := self._losses[self._losses > 0]):
                self._unit = float(np.median(errors))
            fresh = self._clipped(self._losses[self._seen :]).tolist()
            try:
                self._mark(self._seen + 1 + operator.indexOf(map(self._adwin.update, fresh), True))
            except ValueError:  # none of them showed a change
                self._seen += len(fresh)
            yield

    def _clipped(self, losses: Array) -> Array:
        """ADWIN's bound wants values near 1, and one outlier is no change."""
        return np.minimum(losses, 3 * self._unit) / (self._unit or 1.0)

    def _mark(self, end: int) -> None:
        """Split the losses up to `end` where the two sides' means differ most surely."""
        clipped, sizes = self._clipped(self._losses[:end]), np.arange(1, end)
        gaps = np.cumsum(clipped - clipped.mean())[:-1]
        split = 1 + int(np.argmax(gaps**2 / (sizes * (end - sizes))))
        before, after = float(self._losses[:split].mean()), float(self._losses[split:end].mean())
        time = float(self._times[split])
        self.points.append(ChangePoint(time, self._task.loss_name, before, after))
        self._restart(self._losses[split:], self._times[split:])

    def dump(self) -> StoredLosses:
        losses, times = (c[-_MEMORY:].astype("<f8").tobytes() for c in (self._losses, self._times))
        return StoredLosses(list(self.points), losses, times, self._cursor)

    def load(self, stored: StoredLosses) -> None:
        self.points.extend(stored.points)
        self._cursor = stored.cursor
        self._restart(np.frombuffer(stored.losses, "<f8"), np.frombuffer(stored.times, "<f8"))
