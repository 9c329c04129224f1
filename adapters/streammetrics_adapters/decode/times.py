"""Times as devices and spreadsheets write them, read as seconds since 1970."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Any, Literal

from .numbers import BLANKS, read_number
from .refusals import Ambiguous, BadValue, Empty, ZeroTime

TimeFormat = Literal["day-first", "month-first", "seconds", "excel"]

LAST_SECOND = 1e11
"""The year 5138. As milliseconds it is 1973, so a larger number is in a finer unit."""

YEAR_ONE = -62_135_596_800
"""The zero time, in seconds since 1970."""

_CLOCK = re.compile(
    r"(?<![\d+-])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])m)?\s*"
    r"(z|utc|gmt)?\s*([+-]\d\d(?::?\d\d)?)?"
)
EPOCH_TEXT = re.compile(r"[0-9]{9,19}(?:\.[0-9]+)?")
"""Text that can only be a number of seconds since 1970, or of a finer unit."""
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_NAMED = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"]
_ORDERED = {"day-first": ["%d %m %Y", "%d %m %y"], "month-first": ["%m %d %Y", "%m %d %y"]}


def read_time(value: Any, form: TimeFormat | None = None, zone: tzinfo = UTC) -> float:
    """A number of seconds (or ms, µs, ns), a date in text, or a datetime.

    `zone` is for times that name none. `form` settles what the value alone cannot.
    """
    if isinstance(value, str):
        value = _read_text(value.rstrip("\0").strip(), form, zone)
    if isinstance(value, date):
        if value.year == 1:
            raise ZeroTime
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        try:
            return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
        except ValueError:  # pandas' NaT is a datetime without a timestamp
            raise Empty from None
    if value is None:
        raise Empty
    if getattr(getattr(value, "dtype", None), "kind", "") == "M":
        return read_time(value.astype("datetime64[us]").item(), form, zone)
    if isinstance(value, int | float) and value in (YEAR_ONE, YEAR_ONE * 1e3, YEAR_ONE * 1e6):
        raise ZeroTime
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return _read_number(number, form, zone)
    raise BadValue("is not a time")


def epoch_unit(least: float, greatest: float, form: TimeFormat | None) -> float | None:
    """What `read_time` divides every number between these two by, if that is plain."""
    if form == "excel" or not least <= greatest:
        return None
    if least >= 0 and greatest < (LAST_SECOND if form else 2e7):  # below any date such as 20240131
        return 1.0
    return next((u for u in (1.0, 1e3, 1e6, 1e9) if 1e8 * u < least <= greatest < 2e10 * u), None)


def date_orders(text: str) -> set[str]:
    """Which of day-first and month-first fit a written time; neither, if its order is plain."""
    return set(_days(_CLOCK.sub(" ", text.lower(), count=1))) & set(_ORDERED)


def _read_number(number: float, form: TimeFormat | None, zone: tzinfo) -> float:
    if form == "excel":
        return read_time(
            datetime(1899, 12, 30) + timedelta(0, round(number * 86400, 3)), None, zone
        )
    if form is None and number.is_integer() and re.fullmatch(r"20\d{6}(\d{6})?", f"{number:.0f}"):
        with suppress(ValueError):
            moment = datetime.strptime(f"{number:.0f}".ljust(14, "0"), "%Y%m%d%H%M%S")
            return read_time(moment, None, zone)
    for per_second in (1, 1e3, 1e6, 1e9):
        if -1e10 < number / per_second < LAST_SECOND:
            return number / per_second
    raise ValueError


def _read_text(text: str, form: TimeFormat | None, zone: tzinfo) -> datetime | float:
    if text[4:5] == "-" or text[8:9] == "T":
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    text = text.lower()
    if text in BLANKS:
        raise Empty
    if len(text) > 64:
        raise BadValue("is not a time")
    clock = _CLOCK.search(text)
    days = _days(f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text)
    if not days:
        with suppress(BadValue):
            return read_number(text)
        raise BadValue("is not a time")
    if form in _ORDERED and "plain" not in days:
        if form not in days:
            raise BadValue(f"is not a {form} date")
        day = days[form]
    elif len(set(days.values())) == 1 or ("." in text[:3] and "day-first" in days):
        day = next(iter(days.values()))  # nobody writes month.day.year
    else:
        raise Ambiguous(
            'may have its day or its month first; pass time_format="day-first" or "month-first"'
        )
    if not clock:
        return day
    hour, minute, second, half, utc, offset = clock.groups()
    hour = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    try:
        written = f"{hour:02}:{minute}:{second or '00'}{offset or ('Z' if utc else '')}"
        return datetime.combine(day, time.fromisoformat(written))
    except ValueError:
        raise BadValue("is not a time") from None


@lru_cache(maxsize=4096)
def _days(text: str) -> dict[str, datetime]:
    """The day that `text` means under each order that fits it."""
    words = " ".join(re.findall(r"\d+|[^\W\d]{2,}", _WEEKDAY.sub("", text)))
    found: dict[str, datetime] = {}
    if words.count(" ") != 2:  # every layout has three parts, and trying them all takes 80 µs
        return found
    for order, layouts in {"plain": _NAMED, **_ORDERED}.items():
        for layout in layouts:
            with suppress(ValueError):
                found.setdefault(order, datetime.strptime(words, layout))
    return found
