"""Numbered periods of time, which follow the calendar and the clock of a time zone."""

from __future__ import annotations

import math
import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from streammetrics.lazy import Array, np
from streammetrics.samples.settings import Period, choice, seconds, whole

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

HOUR, DAY, WEEK = 3600, 86400, 604800
_EPOCH = datetime.fromtimestamp(0, UTC)
_FIRST_DAY = _EPOCH.toordinal()
_MONTHS = re.compile(r"\s*(\d+)\s*mo\s*", re.IGNORECASE)
# The calendar repeats every 400 years, which takes months past the years that `date` can hold.
_CYCLE_DAYS, _CYCLE_MONTHS = 146_097, 4800


def _zone(timezone: str | tzinfo) -> tzinfo:
    name = str(timezone)
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f"timezone {timezone!r} is not the name of a time zone, such as 'Europe/Berlin'"
        ) from None


class Periods:
    """Consecutive periods. Number `i` lasts from `start(i)` up to `start(i + 1)`.

    A period begins when the zone's clocks first reach its boundary, so a day may have 23 or 25
    hours. Periods of an hour or less keep their length: an hour that the clocks repeat is two.

    >>> months = Periods("1mo", "Europe/Berlin")
    >>> months.local(months.start(months.number(1_750_000_000))).isoformat()
    '2025-06-01T00:00:00+02:00'
    """

    def __init__(
        self, period: Period, timezone: str | tzinfo = "UTC", week_start: Weekday = "monday"
    ) -> None:
        choice(week_start, "week_start", Weekday)
        self.zone = _zone(timezone)
        self.timezone = str(self.zone)
        found = _MONTHS.fullmatch(period) if isinstance(period, str) else None
        self.months = whole(int(found[1]), "period, in months,", 12_000) if found else 0
        self.length = self.months * _CYCLE_DAYS * DAY / _CYCLE_MONTHS or seconds(period)
        """In seconds; the mean, where periods differ."""
        self.period: float | str = f"{self.months}mo" if found else self.length
        """The period in the form in which it is stored and compared."""
        weekly = not found and self.length % WEEK == 0
        self.week_start: Weekday = week_start if weekly else "monday"
        # 1970 began on a Thursday.
        self.origin = -((3 - get_args(Weekday).index(week_start)) % 7) * DAY if weekly else 0
        # Every zone's offset is a multiple of a quarter of an hour.
        self.uniform = not found and (self.zone is UTC or 900 % self.length == 0)
        """Whether period `i` simply starts at `origin + i * length`."""
        self._latest = (math.inf, -math.inf, 0)

    @classmethod
    def every(cls, length: float) -> Periods:
        """Periods of any one length, counted from the start of 1970."""
        periods = cls(1)
        periods.period = periods.length = length
        return periods

    def number(self, t: float) -> int:
        """The period that holds `t`, which is in seconds since 1970."""
        if self.uniform:
            return math.floor((t - self.origin) / self.length)
        start, end, number = self._latest
        if not start <= t < end:
            number = math.floor((t + self._offset(t) - self.origin) / self.length)
            while (start := self.start(number)) > t:
                number -= 1
            while (end := self.start(number + 1)) <= t:
                number, start = number + 1, end
            self._latest = start, end, number
        return number

    def numbers(self, times: Array) -> Array:
        """The `number` of each of an array of finite times."""
        times = np.asarray(times, np.float64)
        if self.uniform or not times.size:
            return np.asarray(np.floor((times - self.origin) / self.length), np.int64)
        first, last = self.number(times.min()), self.number(times.max())
        if last - first <= times.size // 1000:
            numbers = list(range(first, last + 1))
        else:  # The times are far apart, so visit only the periods that hold one.
            ordered, numbers = np.sort(times), [first]
            while numbers[-1] < last:
                following = ordered[ordered.searchsorted(self.start(numbers[-1] + 1))]
                numbers.append(self.number(following))
        starts = np.array([self.start(number) for number in numbers[1:]])
        found: Array = np.array(numbers, np.int64)[starts.searchsorted(times, "right")]
        return found

    def start(self, number: int) -> float:
        """When a period begins, in seconds since 1970."""
        wall = self._wall_clock(int(number))
        if self.uniform:
            return wall
        early, late = math.floor(wall) - DAY, math.floor(wall) + DAY
        before, after = self._offset(early), self._offset(late)
        if before == after:
            return wall - before
        while late - early > 1:  # Find the second at which the clocks change.
            middle = (early + late) // 2
            early, late = (middle, late) if self._offset(middle) == before else (early, middle)
        return wall - before if wall - before < late else max(wall - after, float(late))

    def local(self, t: float) -> datetime:
        """A time as the zone's clocks show it."""
        return (_EPOCH + timedelta(seconds=t)).astimezone(self.zone)

    def _wall_clock(self, number: int) -> float:
        """What the zone's clocks show at a period's boundary, in seconds since they showed 1970."""
        if not self.months:
            return self.origin + number * self.length
        cycles, month = divmod(number * self.months, _CYCLE_MONTHS)
        day = date(1970 + month // 12, month % 12 + 1, 1).toordinal() - _FIRST_DAY
        return float((cycles * _CYCLE_DAYS + day) * DAY)

    def _offset(self, t: float) -> float:
        moment = _EPOCH + timedelta(seconds=min(max(math.floor(t), -6e10), 2.5e11))
        offset = (moment.astimezone(self.zone).utcoffset() or timedelta()).total_seconds()
        return offset if self.length > HOUR else offset % self.length
