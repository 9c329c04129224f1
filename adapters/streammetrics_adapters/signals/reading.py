"""Reading stretches of the records in small steps."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from ..options import Options
from ..records.frame import GROUP, PRED, TIME, Frame, Records, present
from .baseline import Observations
from .reference import DAY

_VALUES_PER_STEP = 100_000


def in_steps(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The same records, in frames that are quick to work on and are each in order of time."""
    for frame in frames:
        if not len(frame):
            continue
        if (np.diff(frame[TIME]) < 0).any():
            frame = frame.take(frame[TIME].argsort(kind="stable"))
        first = frame[PRED][0]
        width = len(frame.columns) + (len(first) if isinstance(first, dict) else 0)
        size = max(_VALUES_PER_STEP // width, 1)
        for at in range(0, len(frame), size):
            yield frame.take(slice(at, at + size))


def excerpts(
    records: Records, since: float, until: float, parts: int, most: int
) -> Iterator[Frame]:
    """At most about `most` records, from each of `parts` equal parts of a stretch of time.

    There is an empty frame for each part, so that a caller can pause even where nothing is found.
    """
    edges = np.linspace(since, until, parts + 1).tolist()
    for part in range(parts):
        allowed = most // (parts - part)
        for frame in in_steps(records.scan(edges[part], edges[part + 1])):
            yield frame
            most, allowed = most - len(frame), allowed - len(frame)
            if allowed <= 0:
                break
        yield Frame({})


def find_first(
    records: Records, since: float, until: float, within: float
) -> Generator[None, None, float]:
    """A time that is after the first record of a stretch, by at most `within`; or else `until`."""
    since = max(since, (records.extent() or [until])[0])
    middle = since + within
    while until > since + within:
        if any(map(len, records.scan(since, middle))):
            until = middle
        else:
            since = middle
        if not since < (middle := since / 2 + until / 2) < until:
            break
        yield
    return until


def find_latest(
    records: Records, count: int, until: float
) -> Generator[None, None, tuple[float, int]]:
    """When the last `count` predictions begin, and how many of that very time precede them."""
    oldest, newest = records.extent() or (until, until)
    until, span = min(until, math.nextafter(newest, math.inf)), 1.0
    found = [np.empty(0)]
    while sum(map(len, found)) < count and until > oldest:
        for frame in records.scan(until - span, until):
            found.append(frame[TIME])
            yield
        until, span = until - span, 3 * span
        yield
    times = np.concatenate(found)
    if len(times) <= count:
        return float(times.min(initial=until)), 0
    since = float(np.partition(times, -count)[-count])
    return since, int((times >= since).sum()) - count


class Observer:
    """Takes from a frame the values whose drift is measured."""

    def __init__(self, options: Options) -> None:
        self.task = options.description()
        self._zone = None if options.timezone == "UTC" else ZoneInfo(options.timezone)

    def observe(self, frame: Frame, column: str, grouped: bool) -> Observations:
        values, times = frame[column], frame[TIME]
        groups = frame[GROUP] if grouped else None
        kept = present(values) if groups is None else present(values) & present(groups)
        if not kept.all():
            values, times = values[kept], times[kept]
            groups = None if groups is None else groups[kept]
        if column == PRED:
            values = self.task.decisions(values)
        days = (times + self._offset(times)) / DAY
        return Observations(values, times, days - np.floor(days), groups)

    def _offset(self, times: np.ndarray) -> float:
        """Work follows the local clock, and so moves when summer time begins."""
        if self._zone and len(times):
            with suppress(ValueError, OverflowError, OSError):
                if offset := datetime.fromtimestamp(times[0], self._zone).utcoffset():
                    return offset.total_seconds()
        return 0.0
