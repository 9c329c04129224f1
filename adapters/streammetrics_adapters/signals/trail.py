"""The signals over time: a few hundred points, close together only in the recent past."""

import bisect
import math
from collections.abc import Iterable
from operator import attrgetter

import msgspec

from .view import Point

MAX_POINTS = 300
_TIME = attrgetter("time")


class Trail:
    """A series of points that is thinned as it grows, most of all where it is old."""

    def __init__(self, points: Iterable[Point] = ()) -> None:
        self.points = list(points)
        """Oldest first. The list is replaced and never changed, so any thread may read it."""

    def add(self, point: Point) -> None:
        points = self.points.copy()
        bisect.insort(points, point, key=_TIME)
        while len(points) > MAX_POINTS:
            del points[_least_needed([point.time for point in points])]
        self.points = points

    def replace(self, since: float, point: Point) -> None:
        """Put one point in the place of those from `since` up to it, or none if it is blank.

        An estimate cannot be made again as it was at the time, so the last of them is kept.
        """
        old = [each for each in self.points if since < each.time <= point.time and each.estimate]
        self.remove(since, point.time)
        if not point.is_blank:
            self.add(msgspec.structs.replace(point, estimate=old[-1].estimate) if old else point)

    def remove(self, since: float, until: float = math.inf) -> None:
        if self.has(since, until):
            self.points = [point for point in self.points if not since < point.time <= until]

    def has(self, since: float, until: float) -> bool:
        after = bisect.bisect(self.points, since, key=_TIME)
        return after < len(self.points) and self.points[after].time <= until


def _least_needed(times: list[float]) -> int:
    """The index of the point to drop: the one whose neighbours are closest together.

    Each gap is divided by the square root of its age, so older points may lie further apart, but
    not so far that they hide on which day a change came.
    """
    return min(
        range(1, len(times) - 1),
        key=lambda i: (times[i + 1] - times[i - 1]) / math.sqrt(times[-1] - times[i] + 1),
    )
