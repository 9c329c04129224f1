"""Change points: ADWIN says that the loss has moved, and the recent losses say when."""

import operator
from collections import deque
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from streammetrics.lazy import Array

from ..options import Options
from .view import ChangePoint

try:  # The kernel alone spares the import of SciPy, which takes over a second.
    from river._river_rust.drift import AdaptiveWindowing
except ImportError:  # Wherever a release keeps it, the public module names it.
    from river.drift.adwin import AdaptiveWindowing  # type: ignore[attr-defined]

MAX_POINTS = 100
_MEMORY = 16_384
_WARM_UP = 64
# River's default of 0.002 marks a change in every few million steady samples.
_DELTA = 1e-5


class StoredLosses(msgspec.Struct):
    points: list[ChangePoint]
    losses: bytes
    times: bytes


class Changes:
    """Finds lasting moves in the error rate or, for regression, in the absolute error."""

    def __init__(self, options: Options) -> None:
        self.points: deque[ChangePoint] = deque(maxlen=MAX_POINTS)
        self._options = options
        self._name = "mae" if options.task == "regression" else "error rate"
        self._waiting: tuple[list[Any], list[Any], list[float]] = [], [], []
        self._now = 0.0
        self._restart(np.empty(0), np.empty(0))

    def _restart(self, losses: Array, times: Array) -> None:
        """Begin with the losses since the last change, of which ADWIN has seen none yet."""
        self._losses, self._times = losses, times
        self._adwin = AdaptiveWindowing(delta=_DELTA)
        self._seen = 0
        self._unit = 0.0

    def add(
        self, now: float, true: Sequence[Any], pred: Sequence[Any], times: Sequence[float]
    ) -> None:
        self._now = now
        for column, more in zip(self._waiting, (true, pred, times), strict=True):
            column.extend(more)
        if len(self._waiting[0]) >= _MEMORY:
            self.flush()

    def flush(self) -> None:
        (true, pred, times), self._waiting = self._waiting, ([], [], [])
        if not true:
            return
        dropped = min(max(len(self._losses) - _MEMORY, 0), self._seen)
        self._seen -= dropped
        self._losses = np.append(self._losses[dropped:], self._loss(true, pred))
        self._times = np.append(self._times[dropped:], np.minimum(times, self._now))
        while len(self._losses) >= _WARM_UP and self._seen < len(self._losses):
            if not self._unit and len(errors := self._losses[self._losses > 0]):
                self._unit = float(np.median(errors))
            fresh = self._tamed(self._losses[self._seen :]).tolist()
            try:
                self._mark(self._seen + 1 + operator.indexOf(map(self._adwin.update, fresh), True))
            except ValueError:  # none of them showed a change
                self._seen += len(fresh)

    def _loss(self, true: list[Any], pred: list[Any]) -> Any:
        return self._options.description().loss(true, pred)

    def _tamed(self, losses: Array) -> Array:
        """ADWIN's bound wants values near 1, and one outlier is no change."""
        return np.minimum(losses, 3 * self._unit) / (self._unit or 1.0)

    def _mark(self, end: int) -> None:
        """Split the losses up to `end` where the two sides' means differ most surely."""
        tamed, sizes = self._tamed(self._losses[:end]), np.arange(1, end)
        gaps = np.cumsum(tamed - tamed.mean())[:-1]
        split = 1 + int(np.argmax(gaps**2 / (sizes * (end - sizes))))
        before, after = self._losses[:split].mean(), self._losses[split:end].mean()
        time = self._times[split]
        self.points.append(ChangePoint(float(time), self._name, float(before), float(after)))
        self._restart(self._losses[split:], self._times[split:])

    def dump(self) -> StoredLosses:
        self.flush()
        losses, times = (column.astype("<f8").tobytes() for column in (self._losses, self._times))
        return StoredLosses(list(self.points), losses, times)

    def load(self, stored: StoredLosses) -> None:
        self.points.extend(stored.points)
        self._restart(np.frombuffer(stored.losses, "<f8"), np.frombuffer(stored.times, "<f8"))
