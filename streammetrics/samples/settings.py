"""Checks on the settings of a metric. Each returns the value in a type that can be stored."""

import numbers
import re
from datetime import timedelta
from typing import Any, get_args

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(r"(\d+(?:\.\d*)?|\.\d+)\s*(ms|min|[smhdw])\s*")
Period = float | str | timedelta


def whole(value: Any, name: str, most: int = 10**9) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not 0 < int(value) <= most
    ):
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)


def real(value: Any, name: str, least: float, most: float) -> float:
    if not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        raise ValueError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    return float(value)


def fraction(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be between 0 and 1, such as 0.9, not {value!r}")
    return float(value)


def choice(value: Any, name: str, literal: Any) -> None:
    if value not in get_args(literal):
        choices = ", ".join(map(repr, get_args(literal)))
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")


def seconds(
    period: Period, name: str = "period", least: float = 0.001, most: float = 1e11
) -> float:
    """A length of time, given as seconds, as a `timedelta` or as text.

    >>> seconds("1h30m"), seconds(timedelta(minutes=1))
    (5400.0, 60.0)
    """
    if isinstance(period, timedelta):
        period = period.total_seconds()
    elif isinstance(period, str):
        # A capital M may well mean months, so it is left to be refused.
        text = period.strip() if period.strip().endswith("M") else period.strip().lower()
        if not text or _PART.sub("", text):
            raise ValueError(
                f"{name} {period!r} is not a length of time such as 30s, 15m, 1h30m, 7d or 2w"
            )
        period = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    return real(period, f"{name}, in seconds,", least, most)
