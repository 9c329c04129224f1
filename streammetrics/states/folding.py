# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Which scores a histogram stops telling apart when it runs out of room.

Each range has a cost, and neighbours are folded into one range while their costs add up to no more
than a limit, called `light`. The cost has two parts:

- The range's share of the positives plus its share of the negatives. That suits the AUC, and gives
  a rare class as many ranges as a common one.
- Its weight relative to all the weight that scores above it. Precision depends on this relative
  rank, so the top scores stay exact and ranges widen from there. A part of a stream has no more
  weight above a score than the whole has, so this still holds after parts have merged.
"""

from __future__ import annotations

from array import array
from typing import Any

import cython

from streammetrics.states.ranges import Ranges

if not cython.compiled:
    from math import inf as INFINITY

    from streammetrics.states.structs import ONES, Key

# The second part of the cost is multiplied by this. It then takes about half of the ranges.
RANK_COST = cython.declare(cython.double, 0.15)
# Scores at the top that weigh less than this share of all, as faded ones do, need not stay exact.
FAINT = cython.declare(cython.double, 1e-10)
# A range that exists goes on taking samples until it costs this many times `light`.
SLACK = cython.declare(cython.double, 1.4)


def mask_of(value: Key) -> Key:
    """The highest bit of `value`, and all the bits below it."""
    value |= value >> 1
    value |= value >> 2
    value |= value >> 4
    value |= value >> 8
    value |= value >> 16
    return value | value >> 32


def cost_per_weight(ranges: Ranges) -> tuple[float, float]:
    """The first part of the cost, for a positive and for a negative of weight 1."""
    positives, negatives = ranges.totals()
    return 1 / max(positives, 1e-300), 1 / max(negatives, 1e-300)


def fold(ranges: Ranges, most: cython.Py_ssize_t) -> float:
    """Fold ordered ranges until at most `most` are left. Returns the `light` that this took."""
    costs: cython.double[::1] = array("d", bytes(8 * ranges.used))
    per_positive, per_negative = cost_per_weight(ranges)
    at, light = ranges.at, 0.0
    while ranges.used > most:
        above = FAINT * (1 / per_positive + 1 / per_negative)
        total, ceiling = 0.0, 4.0 / most  # a range is one range, however much it costs
        for i in range(ranges.used - 1, -1, -1):
            positive, negative = at[i].positive, at[i].negative
            above += positive + negative
            cost = positive * per_positive + negative * per_negative
            costs[i] = cost = cost + RANK_COST * (positive + negative) / above
            total += min(cost, ceiling)
        if light:
            light *= 1.1 * ranges.used / most
        else:  # ranges are halves of halves, so on average they are about two thirds full
            light = max(1.6 * total / most, 1e-9)
        fold_once(ranges, costs, light)
    return light


def fold_once(ranges: Ranges, costs: cython.double[::1], light: float) -> None:
    at, used = ranges.at, ranges.used
    for i in range(1, used):
        costs[i] += costs[i - 1]
    kept: cython.Py_ssize_t = 0
    first: cython.Py_ssize_t = 0
    beyond: cython.Py_ssize_t = 0
    while first < used:
        low, width = at[first].low, at[first].high - at[first].low
        affordable = light + (costs[first - 1] if first else 0.0)
        while beyond < used and costs[beyond] <= affordable:
            beyond += 1
        # The new range may hold neither the one before it nor the first that costs too much.
        allowed: Key = ONES
        if kept:
            allowed = mask_of((low ^ at[kept - 1].low) | (low ^ at[kept - 1].high)) >> 1
        if beyond < used:
            allowed &= mask_of((low ^ at[beyond].low) | (low ^ at[beyond].high)) >> 1
        positive, negative, stop = at[first].positive, at[first].negative, first + 1
        if allowed >= width:
            while stop < beyond and at[stop].high <= low | allowed:
                positive += at[stop].positive
                negative += at[stop].negative
                stop += 1
            width |= mask_of(low ^ at[stop - 1].high)
        at[kept].low, at[kept].high = (low | width) ^ width, low | width
        at[kept].positive, at[kept].negative = positive, negative
        kept, first = kept + 1, stop
    ranges.used = ranges.ordered = kept


def limits(ranges: Ranges, light: float) -> Any:
    """The most positive and negative weight that each ordered range may reach with new samples."""
    at, count = ranges.at, ranges.ordered
    result = array("d", bytes(16 * count))
    most: cython.double[::1] = result
    per_positive, per_negative = cost_per_weight(ranges)
    above = 1e-300
    for i in range(count - 1, -1, -1):
        above += at[i].positive + at[i].negative
        if at[i].low == at[i].high:
            most[2 * i] = most[2 * i + 1] = INFINITY
        elif i + 1 == count or at[i + 1].low > at[i].high:  # nothing is nested in it
            most[2 * i] = SLACK * light * above / (per_positive * above + RANK_COST)
            most[2 * i + 1] = SLACK * light * above / (per_negative * above + RANK_COST)
    return result
