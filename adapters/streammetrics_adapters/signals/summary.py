"""What a stretch of predictions shows, without their labels."""

from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

import streammetrics as sm
from streammetrics.monitoring import Estimate

from ..records.frame import FEATURE, GROUP, PRED, WEIGHT, Frame, Mask
from ..tasks import Task
from ..tasks.binary import BinaryTask
from .baseline import Baseline, Group
from .estimates import EstimatedFigure
from .figures import Distance, Share
from .jobs import Job
from .reading import Observer

POSITIVE_SHARE = "positive_share"
_LARGEST_UNPACKED = 400_000
"""The scores of a binary task take fewer bytes than this, so they are never packed."""

Figures = dict[str, Mapping[Group, Distance | Share | EstimatedFigure]]
"""By a rule's key, such as `drift(vibration)`, and then by group."""


def has_positives(task: Task) -> bool:
    """Whether each prediction is either positive or negative."""
    return isinstance(task, BinaryTask) and task.has_loss


def drift_key(column: str) -> str:
    return "drift" if column == PRED else f"drift({column.removeprefix(FEATURE)})"


def missing_key(feature: str) -> str:
    return f"missing({feature})"


class Summary:
    """Counts for the whole stream or, if `grouped`, for each group."""

    def __init__(
        self,
        observer: Observer,
        baselines: Mapping[str, Baseline],
        features: Sequence[str],
        *,
        grouped: bool = False,
        past: bool = False,
        estimate: Estimate | None = None,
    ) -> None:
        """A window leaves out the reference's own records. A stretch of the `past` does not."""
        self._observer, self._features, self._grouped = observer, features, grouped
        self.baselines, self.estimate = baselines, estimate
        self._packed = b""
        self.sizes: Counter[Group] = Counter()
        self._hits: dict[str, Counter[Group]] = {missing_key(f): Counter() for f in features}
        if has_positives(observer.task):
            self._hits[POSITIVE_SHARE] = Counter()
        self._histograms = {column: b.histograms() for column, b in baselines.items()}
        self._ties = {
            column: None if past else np.zeros(len(baseline.rows), np.int64)
            for column, baseline in baselines.items()
        }

    def read(self, frames: Iterable[Frame]) -> Job:
        for frame in frames:
            if len(frame):
                self._add(frame.take(frame.has(PRED)))
            yield

    def skip(self, frame: Frame) -> None:
        """Leave out records that precede the range, though they share the time of its start."""
        for column, baseline in self.baselines.items():
            seen = self._observer.observe(frame, column, self._grouped)
            baseline.count(seen, baseline.histograms(), self._ties[column])

    def _add(self, frame: Frame) -> None:
        task = self._observer.task
        self._count(self.sizes, frame, np.ones(len(frame), bool))
        for feature in self._features:
            self._count(self._hits[missing_key(feature)], frame, ~frame.has(FEATURE + feature))
        if isinstance(task, BinaryTask) and (flags := task.flagged(frame[PRED])) is not None:
            self._count(self._hits[POSITIVE_SHARE], frame, flags)
        for column, baseline in self.baselines.items():
            seen = self._observer.observe(frame, column, self._grouped)
            baseline.count(seen, self._histograms[column], self._ties[column])
        if self.estimate is not None:
            weights = np.nan_to_num(frame[WEIGHT], nan=1.0) if WEIGHT in frame else None
            with suppress(sm.InvalidSample):  # such as classes that come without probabilities
                self.estimate.update_many(_plain(frame[PRED]), weights)

    def _count(self, counter: Counter[Group], frame: Frame, rows: Mask) -> None:
        if self._grouped:
            counter.update(frame[GROUP][rows & frame.has(GROUP)].tolist())
        else:
            counter[None] += int(np.count_nonzero(rows))

    def pack(self) -> None:
        """Take less memory from now on. The summary can then only be merged into another.

        An estimate has a histogram for each class, and those are twenty times smaller as bytes.
        """
        if self.estimate is not None and self.estimate.recent._state.nbytes() > _LARGEST_UNPACKED:
            self._packed = self.estimate.recent.to_bytes()
            self.estimate.recent = self.estimate.recent.empty()

    def merge(self, other: Self) -> None:
        """Add a summary of the whole stream that was made with the same baselines."""
        self.sizes.update(other.sizes)
        for key, hits in self._hits.items():
            hits[None] += other._hits[key][None]
        for column, histograms in self._histograms.items():
            for own, more in zip(histograms, other._histograms[column], strict=True):
                if len(own) == len(more) == 1:
                    own += more
        if self.estimate is not None and other.estimate is not None:
            recent = sm.from_bytes(other._packed) if other._packed else other.estimate.recent
            self.estimate.recent.merge(recent)

    def figures(self) -> Generator[None, None, Figures]:
        figures: Figures = {}
        for key, hits in self._hits.items():
            figures[key] = {group: Share(hits[group], n) for group, n in self.sizes.items()}
            yield
        for column, baseline in self.baselines.items():
            figures[drift_key(column)] = yield from baseline.distances(self._histograms[column])
        return figures


def _plain(column: Any) -> Any:
    return column.tolist() if column.dtype == object else column
