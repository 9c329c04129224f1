"""The quantiles and the interval of a proportion that the other intervals build on."""

import functools
import math
from collections.abc import Callable
from math import nan, sqrt
from statistics import NormalDist
from typing import Any

Interval = tuple[float, float]
Formula = Callable[..., float]
UNDEFINED = (nan, nan)


@functools.lru_cache(64)
def quantile(level: float) -> float:
    """The normal quantile of a two-sided interval."""
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    return -NormalDist().inv_cdf((1 - level) / 2)


def student(z: float, freedom: float) -> float:
    """Student's quantile at the level of the normal quantile `z`.

    Fisher's expansion falls short far out in the tail, where Wallace's approximation does not.
    """
    square = z * z
    first, second = (square + 1) / 4, (5 * square * square + 16 * square + 3) / 96
    fisher = z * (1 + first / freedom + second / (freedom * freedom))
    if freedom < 2:
        return fisher
    power = square * (freedom - 1.5) / (freedom - 1) ** 2
    return max(fisher, sqrt(freedom * math.expm1(min(power, 100))))


def none(formula: Formula, z: float, *states: Any) -> Interval:
    """For values, such as a maximum, whose uncertainty the state cannot tell."""
    return UNDEFINED


def effective(weight: float, squares: float) -> float:
    """Kish's effective sample size, (Σw)² / Σw²."""
    return weight / squares * weight if squares > 0 else nan


def wilson(share: float, n: float, z: float) -> Interval:
    """Wilson's score interval for a proportion of `n` samples."""
    if not (0 <= share <= 1 and n > 0):
        return UNDEFINED
    pull = min(z * z / n, 1e100)
    half = sqrt(pull * (share * (1 - share) + pull / 4))
    low, high = (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
    return max(min(low, share), 0.0), min(max(high, share), 1.0)
