"""The join for records from iterators."""

import sqlite3
import time as clock
import weakref
from collections import Counter, deque
from collections.abc import AsyncIterable, Iterable, Sequence
from datetime import timedelta
from itertools import islice
from typing import Any, Generic, TypeVar

import msgspec

import streammetrics as sm

from ..decode import BadValue, Fields, Path, Record, Samples, Values
from ..decode.paths import ABSENT
from ..errors import brief
from ..iterators.feed import arguments, check_wiring, count_refusals
from .halves import placed, rejections, screened
from .pairing import CROWDED, DEFAULT_WAIT, Conflict, Counts, Outcome, Pairing

M = TypeVar("M", bound=sm.Metric)

_BATCH = 1000


class Join(Generic[M]):
    """Feeds `metric` from predictions and labels that come apart, in either order.

    A record is a prediction if it has the field `pred`, and a label if it has `true`. Halves wait
    in a temporary file for `wait`, by the clock. Then they expire, or a prediction gets
    `default_label`. One label scores each group that predicted its id. The other options are
    those of `consume`.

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
        skipped: Counter[str] | None = None,
    ) -> None:
        check_wiring(metric, time, by, skipped)
        self.metric, self._skipped = metric, skipped
        self.conflicts: deque[Conflict] = deque(maxlen=100)
        """The latest labels that contradicted the first, which is the one that counts."""
        self._timed, self._grouped = time is not None, bool(by)
        values = Values.of(metric)
        self._predictions = Fields(values, pred=pred, weight=weight, time=time, by=by, id=id)
        self._labels = Fields(values, true=true, id=label_id or id)
        self._marks = Path(pred), Path(true)
        if default_label is not None:
            try:
                metric.check_true(default_label := values.reader("true")(default_label))
            except ValueError as error:
                raise ValueError(f"default_label={brief(default_label)}: {error}") from None
        db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, db.close)
        db.execute("PRAGMA journal_mode = OFF")
        self._pairing = Pairing(db, sm.seconds(wait, "wait"), default_label)
        self._expiry_due = 0.0

    @property
    def counts(self) -> Counts:
        """What has become of the halves so far."""
        return msgspec.structs.replace(self._pairing.counts)

    def consume(self, records: Iterable[object], *, batch: int | None = None) -> M:
        """Take all `records`, and return the metric.

        A list is taken 1,000 at a time, which is much faster. An iterator is taken one by one, so
        that the metric stays current on a slow stream, unless `batch` says how many.
        """
        size = batch or (_BATCH if isinstance(records, Sequence) else 1)
        remaining, index = iter(records), 0
        while chunk := list(islice(remaining, size)):
            self._take(chunk, index)
            index += len(chunk)
        self.expire()
        return self.metric

    async def aconsume(self, records: AsyncIterable[object]) -> M:
        """`consume` for an asynchronous iterable, such as `subscribe` gives."""
        index = 0
        async for record in records:
            self._take([record], index)
            index += 1
        return self.metric

    def expire(self) -> None:
        """End the waits that are over. Taking a record does that too."""
        while self._pairing.is_due(now := clock.time()):
            self._score(self._pairing.expire(now))
        self._expiry_due = now + min(self._pairing.wait / 100, 1)

    def _take(self, items: list[Any], index: int) -> None:
        if (now := clock.time()) >= self._expiry_due:
            self.expire()
        records = [item.payload if type(item) is Record else item for item in items]
        topics = [item.topic if type(item) is Record else "" for item in items]
        pred, true = (path.column(records, topics) for path in self._marks)

        def half(fields: Fields, own: list[Any], other: list[Any]) -> Samples:
            # A record that plainly is the other half would only be read to be rejected.
            places = [i for i, mark in enumerate(own) if mark is not ABSENT or other[i] is ABSENT]
            if not places:
                return Samples((), [])
            chosen = [records[i] for i in places]
            unread = {i: record for i, record in enumerate(chosen) if isinstance(record, BadValue)}
            samples = fields.read(chosen, [topics[i] for i in places], unread)
            return screened(placed(samples, places), self.metric, _explain)

        predictions, labels = half(self._predictions, pred, true), half(self._labels, true, pred)
        rejected = rejections(predictions, labels, range(len(items)))
        if self._skipped is not None:
            count_refusals(self._skipped, [each.reason for each in rejected])
        elif rejected:
            first = min(rejected)
            self._take(items[: first.position], index)
            raise sm.InvalidSample(str(first), index + first.position)
        self._score(self._pairing.add(now, _storable(predictions), labels))

    def _score(self, outcome: Outcome) -> None:
        self.conflicts += outcome.conflicts
        reasons = [CROWDED] * len(outcome.crowded)
        if outcome.pairs:
            pairs = outcome.samples()
            pairs.pred = [dict(pred) if type(pred) is list else pred for pred in pairs.pred]
            pairs.time = pairs.time if self._timed else None
            pairs.key = list(map(_decode_key, pairs.key)) if self._grouped else None
            reasons += [error.reason for error in self.metric.update_valid(**arguments(pairs))]
        if self._skipped is not None:
            count_refusals(self._skipped, reasons)
        elif reasons:
            raise sm.InvalidSample(reasons[0])


_decode_key = msgspec.json.Decoder(str | int | bool | tuple[Any, ...]).decode


def _storable(predictions: Samples) -> Samples:
    """JSON would make text of the classes and groups that are numbers."""
    predictions.pred = [list(p.items()) if type(p) is dict else p for p in predictions.pred or ()]
    if predictions.key:
        predictions.key = [msgspec.json.encode(key).decode() for key in predictions.key]
    return predictions


def _explain(error: sm.InvalidSample) -> tuple[str, str]:
    return error.reason, ""
