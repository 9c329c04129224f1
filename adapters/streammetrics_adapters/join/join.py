"""The join for records from iterators."""

import asyncio
import time as clock
from collections import Counter, deque
from collections.abc import AsyncIterable, Iterable, Sequence
from datetime import timedelta
from typing import Any, Generic, TypeVar

import msgspec

import streammetrics as sm

from ..breakdown import layers
from ..budget import CpuBudget
from ..decode import Fields
from ..errors import brief
from ..iterators.feed import check_wiring, count_refusals
from ..records.keys import DEFAULT_WAIT
from ..records.pairing import Conflict
from ..tasks import values_for
from .halves import HalfReader
from .matching import JoinCounts, Matcher
from .scored import ScoredPairs

M = TypeVar("M", bound=sm.Metric)


class Join(Generic[M]):
    """Feeds `metric` from predictions and labels that come apart, in either order.

    A record is a prediction if it has the field `pred`, and a label if it has `true`. A half waits
    for `wait`, by the clock. Then it expires, or a prediction gets `default_label`. One label
    scores each group that predicted its id. With `match_within`, one part of the id is a time, and
    a prediction takes the nearest label. The other options are those of `consume`.

    The latest label counts. A correction rebuilds `metric` from what it held at the start and from
    the pairs since, so nothing else may feed or reset it meanwhile.

    >>> join = Join(sm.MAE(), id="order", true="minutes", pred="eta")
    >>> join.consume([{"order": 1, "eta": 30}, {"order": 2, "eta": 20}])
    MAE(): nan (n=0)
    >>> join.consume([{"order": 2, "minutes": 25}])
    MAE(): 5 (n=1)
    >>> join.counts.pending
    1
    """

    def __init__(
        self,
        metric: M,
        *,
        id: str | Sequence[str],
        true: str,
        pred: str,
        label_id: str | Sequence[str] | None = None,
        weight: str | None = None,
        time: str | None = None,
        by: str | Sequence[str] | None = None,
        wait: float | str | timedelta = DEFAULT_WAIT,
        default_label: object = None,
        match_within: float | str | timedelta | None = None,
        skipped: Counter[str] | None = None,
    ) -> None:
        check_wiring(metric, time, by, skipped)
        self._metric, self._skipped = metric, skipped
        values = values_for(metric)
        self._predictions = Fields(
            values, pred=pred, weight=weight, time=time, by=by, id=id, bounded=False
        )
        if len(self._predictions.models) > 1 or isinstance(layers(metric)[-1], sm.Paired):
            raise TypeError("a Join takes one model; a Monitor joins and compares several")
        self._labels = Fields(values, true=true, id=label_id or id, bounded=False)
        self._reader = HalfReader(self._predictions, self._labels, metric)
        if default_label is not None:
            try:
                metric.check_true(default_label := values.truth(default_label))
            except ValueError as error:
                raise ValueError(f"default_label={brief(default_label)}: {error}") from None
        self._wait = sm.seconds(wait, "wait")
        within = 0.0 if match_within is None else sm.seconds(match_within, "match_within")
        self._pairs = ScoredPairs(metric, timed=time is not None, grouped=bool(by))
        self._matcher = Matcher(self._pairs, self._wait, within, default_label)
        self._rebuilds = CpuBudget(share=0.25, burst=0.25)
        self._expiry_due = 0.0

    @property
    def metric(self) -> M:
        """The metric, with every correction so far."""
        self._rebuild()
        return self._metric

    @property
    def counts(self) -> JoinCounts:
        """What has become of the halves so far."""
        return msgspec.structs.replace(self._matcher.counts)

    @property
    def conflicts(self) -> deque[Conflict]:
        """The latest labels that corrected an earlier one."""
        return self._matcher.conflicts

    def consume(self, records: Iterable[object], *, batch: int | None = None) -> M:
        """Take all `records`, and return the metric.

        Each pair counts before the next record is asked for. So does a correction, unless they
        come so fast that they would take over a quarter of the time: then several are applied
        together. With `batch`, they are applied only after that many records.
        """
        every = batch or (len(records) + 1 if isinstance(records, Sequence) else 1)
        corrections, take = self._pairs.corrections, self._take
        try:
            for index, record in enumerate(records):
                take(record, index)
                if corrections and (index + 1) % every == 0 and not self._rebuilds.wait():
                    self._rebuild()
            self.expire()
        finally:
            self._rebuild()
        return self._metric

    async def aconsume(self, records: AsyncIterable[object]) -> M:
        """`consume` for an asynchronous iterable, such as `subscribe` gives."""
        loop, index = asyncio.get_running_loop(), 0
        timer: asyncio.TimerHandle | None = None
        try:
            async for record in records:
                self._take(record, index)
                index += 1
                if self._pairs.corrections and not (delay := self._rebuilds.wait()):
                    self._rebuild()
                elif self._pairs.corrections:  # the stream may pause after this record
                    if timer:
                        timer.cancel()
                    timer = loop.call_later(delay, self._rebuild)
        finally:
            if timer:
                timer.cancel()
            self._rebuild()
        return self._metric

    def expire(self) -> None:
        """End the waits that are over. Taking a record does that too."""
        self._expire(clock.time())
        self._report(None)

    def _expire(self, now: float) -> None:
        self._matcher.expire(now)
        self._expiry_due = now + min(self._wait / 100, 1)

    def _rebuild(self) -> None:
        if self._pairs.corrections:
            with self._rebuilds.spending():
                self._pairs.rebuild()

    def _take(self, item: Any, index: int) -> None:
        matcher = self._matcher
        if (now := clock.time()) >= self._expiry_due:
            self._expire(now)
        if not index & 255:
            matcher.trim()
        predictions, labels, rejected = self._reader.read(item)
        if rejected:
            if self._skipped is None:
                raise sm.InvalidSample(str(rejected[0]), index)
            count_refusals(self._skipped, [rejection.reason for rejection in rejected])
        for id, value, weight, time, key in predictions:
            matcher.add_prediction(now, id, value, weight, time, key)
        for id, label in labels:
            matcher.add_label(now, id, label)
        if matcher.refused:
            self._report(index)

    def _report(self, index: int | None) -> None:
        """Raise or count what the metric refused once both halves were there."""
        errors, self._matcher.refused = self._matcher.refused, []
        if self._skipped is not None:
            count_refusals(self._skipped, map(self._reason, errors))
        elif errors:
            raise errors[0].at(index)

    def _reason(self, error: sm.InvalidSample) -> str:
        fields = self._labels if error.argument == "y_true" else self._predictions
        return fields.rejection(error, 0).reason if error.argument else error.reason
