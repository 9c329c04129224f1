"""Which predictions `--reference` names."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

import streammetrics as sm

from ..decode import BadValue
from ..errors import InputError, brief
from ..text import duration, moment

DAY = 86_400.0
# A period starts at this prediction, so that a few with a wrong date cannot set its start.
FEWEST = 30

_DATE = r"\d{4}-\d\d-\d\d"
_RANGE = re.compile(rf"({_DATE}[^/]*?)\s*(?:(?:\.\.|/| to )\s*({_DATE}[^/]*))?")


class Reference(msgspec.Struct, frozen=True):
    """The first `count` predictions from `since` up to `until`, and those of `span` more seconds.

    With a `file`, the predictions are its rows and not the monitor's records.
    """

    count: int = FEWEST
    span: float = math.inf
    since: float = -math.inf
    until: float = math.inf
    file: str | None = None
    modified: float = 0.0

    @classmethod
    def parse(cls, text: str, read_time: Callable[[str], float]) -> Self:
        text = text.strip()
        if re.fullmatch(r"-?\d+", text):
            if int(text) < 1:
                raise InputError("--reference, as a number of predictions, is at least 1")
            return cls(count=int(text), span=0.0)
        with suppress(ValueError):
            return cls(span=sm.seconds(text))
        with suppress(OSError, ValueError):
            if (path := Path(text).expanduser()).is_file():
                return cls(file=str(path.resolve()), modified=path.stat().st_mtime)
        if dates := _RANGE.fullmatch(text):
            first, last = dates[1], dates[2] or dates[1]
            with suppress(BadValue):
                if re.fullmatch(_DATE, last):
                    since, until = read_time(first), read_time(f"{last}T23:59:59") + 1
                else:
                    since, until = read_time(first), read_time(last)
                if not since < until:
                    raise InputError(f"--reference {brief(text)} must end after it starts")
                return cls(since=since, until=until)
        raise InputError(
            f"--reference {brief(text)} is no file; give a file, a period (7d), "
            "a range of dates (2024-03-01..2024-03-07) or a number of predictions (1000)"
        )

    @property
    def is_period(self) -> bool:
        return 0 < self.span < math.inf

    @property
    def spans_days(self) -> bool:
        """Whether it may hold each time of day."""
        return min(self.span, self.until - self.since) >= DAY - 3600

    def __str__(self) -> str:
        if self.file:
            return f"the predictions in {Path(self.file).name}"
        if self.is_period:
            return f"the first {duration(self.span)} of predictions"
        if self.span:
            return f"the predictions from {moment(self.since)} to {moment(self.until)} UTC"
        return f"the first {self.count:,} predictions"


FIRST_WEEK = Reference(span=7 * DAY)
FIRST_THOUSAND = Reference(count=1000, span=0.0)
