"""The reader of what windows and groups need: a sample's time and key."""

from __future__ import annotations

from datetime import datetime
from math import inf
from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.samples.columns import epoch_seconds, extremes, is_numeric, is_single, rows
from streammetrics.samples.encoding import encode
from streammetrics.samples.reader import Reader, check_storable, missing, refusal
from streammetrics.samples.sample import Batch, Sample

if not cython.compiled:
    from time import time

# Past this many seconds from 1970, some 30,000 years, a pane's number could overflow.
MAX_TIME = cython.declare(cython.double, 1e12)
_EPOCH = datetime(1970, 1, 1)


def _timestamp(t: datetime) -> float:
    """A time without a zone is in UTC, as NumPy and pandas have it, on every machine."""
    return (t - _EPOCH).total_seconds() if t.tzinfo is None else t.timestamp()


class Stamps:
    """What a nest of wrappers wants: a time if `timed`, and a key for `levels` of groups.

    `counted` means that a sample's age is counted in samples where it could be taken for time.
    `replayed` means that the given times were once read from the clock, so windows follow it.
    """

    def __init__(
        self, timed: bool = False, max_skew: float = inf, levels: int = 0, counted: bool = False
    ) -> None:
        self.timed, self.max_skew, self.levels, self.counted = timed, max_skew, levels, counted
        self.horizon, self.replayed = -inf, False
        self.reader = Reader()

    def around(self, inner: Stamps) -> Stamps:
        return Stamps(
            self.timed or inner.timed,
            min(self.max_skew, inner.max_skew),
            self.levels + inner.levels,
            self.counted or inner.counted,
        )

    def read(self, sample: Sample, t: Any, key: Any) -> None:
        if self.timed:
            sample.clocked = t is None or self.replayed
            sample.t = time() if t is None else self.seconds(t)
        elif self.counted and t is not None:
            raise TypeError(
                't= is unused: a number as half_life counts samples; for time, pass "1h"'
            )
        if self.levels:
            sample.key = self.group(key)
        elif key is not None:
            raise TypeError("key= is unused: wrap the metric in GroupBy")

    def read_many(self, batch: Batch, t: Any, key: Any) -> None:
        """Stamp a batch. Each of `t` and `key` is one value or a column."""
        sample: Sample = Sample()
        one_time, one_key = is_single(t, "t"), is_single(key, "key")
        self.read(sample, t if one_time else t[0], key if one_key else key[0])
        if one_time or not self.timed:
            times: Any = sample.t
        elif is_numeric(t):
            for end in extremes(t):
                self.seconds(end)
            times = t
        else:
            times = [self.seconds(value) for value in rows(t)]
        if self.levels and not one_key:
            names: dict[Any, int] = {}
            codes = encode(key, lambda name: self.group(name), names)
            batch.stamp(times, t is None or self.replayed, list(names), codes)
        else:
            batch.stamp(times, t is None or self.replayed, [sample.key] if self.levels else None)

    def moment(self, t: Any) -> float:
        """One checked time, in seconds."""
        return self.seconds(t)

    def seconds(self, t: Any) -> float:
        value: Any
        if type(t) is float or type(t) is int:
            value = t
        elif isinstance(t, datetime):
            value = _timestamp(t) if t == t else None  # pandas' NaT is a datetime
        elif isinstance(t, np.datetime64):
            value = epoch_seconds(t)
        else:
            value = t
        if value is None or isinstance(value, str):
            raise refusal("t", t, "not_a_time", "is neither seconds since 1970 nor a datetime")
        seconds = self.reader.number(value, "t")
        if seconds > self.horizon:  # the clock is read only when its last reading will not do
            self.horizon = time() + self.max_skew
            if seconds > self.horizon:
                hint = "t= takes seconds, not milliseconds" if seconds > 1e11 else ""
                if isinstance(t, datetime) and t.tzinfo is None:
                    hint = "a time without a zone is in UTC: for local time pass t.astimezone()"
                problem = f"is more than max_skew={self.max_skew:g} s ahead of the clock"
                raise refusal("t", t, "in_the_future", problem, hint)
        if not -MAX_TIME < seconds < MAX_TIME:
            raise refusal("t", t, "out_of_range", f"is more than {MAX_TIME:g} s from 1970")
        return seconds

    def group(self, key: Any) -> Any:
        if key is None:
            raise missing("key", "GroupBy needs key= with every sample")
        if self.levels > 1 and not (isinstance(key, tuple) and len(key) >= self.levels):
            raise refusal(
                "key",
                key,
                "wrong_shape",
                f"is not a tuple with a part for each of {self.levels} GroupBys",
            )
        if isinstance(key, tuple):
            return tuple([self.name(part) for part in key])
        return self.name(key)

    def name(self, value: Any) -> Any:
        name = self.reader.label(value, "key")
        if type(name) is str:
            if len(name) > 200 or not name.isascii():
                check_storable(name, "key")
        elif not -1_000_000_000 < name < 1_000_000_000:
            check_storable(name, "key")
        return name
