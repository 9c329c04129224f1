"""Intervals for functions of counts."""

import functools
import math
from collections.abc import Iterator
from math import sqrt
from typing import Any

import msgspec

from streammetrics.metrics.intervals.basics import UNDEFINED, Formula, Interval, wilson
from streammetrics.states.calibration import Calibration
from streammetrics.states.counts import ClassTallies, Tallied, Tally

_STEP = 1e-4
_CELLS = ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1))


def of_counts(formula: Formula, z: float, state: Tallied, least: float = 0.0) -> Interval:
    """Wilson's interval, at the sample size at which a proportion would vary as this value does.

    For a proportion that size is its own denominator. An empty cell shows no variance, so the
    interval also holds each value that z² more samples in one cell would give, which is what
    Wilson's does for a proportion of 0 or 1. `least` is the value's lower end.
    """
    value = formula(state)
    if math.isnan(value):
        return UNDEFINED
    if state.count() < z * z and (least < 0 or not isinstance(state, Tally)):
        return least, 1.0  # the added samples would outweigh the real ones
    if isinstance(state, Tally):
        variance, ends = _of_two_classes(formula, z, state, value)
    else:
        variance, ends = _of_many_classes(formula, z, state, value)
    if variance > 0 and least < value < 1:
        ends += _wilson_from(least, value, (value - least) * (1 - value) / variance, z)
    ends = [value, *(end for end in ends if not math.isnan(end))]
    if min(ends) == max(ends):
        ends += _wilson_from(least, value, state.count(), z)
    return min(ends), max(ends)


def _wilson_from(least: float, value: float, n: float, z: float) -> list[float]:
    return [least + end * (1 - least) for end in wilson((value - least) / (1 - least), n, z)]


def of_agreement(formula: Formula, z: float, state: Tallied) -> Interval:
    return of_counts(formula, z, state, least=-1.0)


def _of_two_classes(
    formula: Formula, z: float, t: Tally, value: float
) -> tuple[float, list[float]]:
    """The variance by the delta method, and the values with z² more samples in each cell."""
    counts = t.tp, t.fp, t.fn, t.tn
    squares = t.tp_squares, t.fp_squares, t.fn_squares, t.tn_squares
    units = _units([s / c if c > 0 else 0.0 for s, c in zip(squares, counts, strict=True)])
    variance, ends = 0.0, []
    for (tp, fp, fn, tn), square, unit in zip(_CELLS, squares, units, strict=True):
        w = _STEP * (sqrt(square) or unit)
        near = formula(t.plus(tp * w, fp * w, fn * w, tn * w))
        if square > 0:
            variance += ((near - value) / _STEP) ** 2
        w = z * z * unit
        far = formula(t.plus(tp * w, fp * w, fn * w, tn * w))
        if square > 0 or _is_smooth(value, near, far):
            ends.append(far)
    return variance, ends


def _is_smooth(value: float, near: float, far: float) -> bool:
    """A class's first sample makes an average over classes jump to a different figure."""
    return abs(near - value) <= abs(far - value) / 2


def _units(seen: list[float]) -> list[float]:
    """The typical weight of a sample in each cell, also where a cell has none.

    Weights may follow the true class, as after downsampling, or the predicted one, as when
    flagged items get labelled more often. An empty cell is taken to follow both. So are false
    negatives that are far lighter than that: the heavy ones may just not have been labelled.
    """
    units = []
    for cell, unit in enumerate(seen):
        same_truth, same_guess, opposite = seen[cell ^ 2], seen[cell ^ 1], seen[cell ^ 3]
        both = same_truth / opposite * same_guess if opposite else 0.0
        unit = 0.0 if _CELLS[cell] == (0, 0, 1, 0) and both > 4 * unit else unit
        units.append(unit or both or same_truth or same_guess or opposite)
    return units


def _of_many_classes(
    formula: Formula, z: float, state: Any, value: float
) -> tuple[float, list[float]]:
    """The variance by replication, and the values with z² more samples where they count most."""
    contents = msgspec.msgpack.encode(state.dump())
    changes = [formula(shaken) - value for shaken in _replicates(contents)]
    variance = sum(change * change for change in changes) / len(changes) / _STEP**2
    tried = zip(_extended(contents, _STEP), _extended(contents, z * z), strict=True)
    values = [(formula(near), formula(far)) for near, far in tried]
    return variance, [far for near, far in values if _is_smooth(value, near, far)]


@functools.lru_cache(maxsize=1)
def _loaded(contents: bytes) -> ClassTallies:
    state = ClassTallies()
    state.load(msgspec.msgpack.decode(contents))
    return state


@functools.lru_cache(maxsize=1)
def _replicates(contents: bytes) -> list[ClassTallies]:
    """A suite's metrics ask in turn for the same shaken copies."""
    state = _loaded(contents)
    cells = 3 * len(state.classes)
    return state.shaken(min(1 << (cells - 1).bit_length(), 64 if cells <= 600 else 32), _STEP)


@functools.lru_cache(maxsize=4)
def _extended(contents: bytes, samples: float) -> list[ClassTallies]:
    state = _loaded(contents)
    return [state.plus(true, guess, samples * state.unit()) for true, guess in _thin_cells(state)]


def _thin_cells(state: ClassTallies) -> Iterator[tuple[Any, Any]]:
    """The hit and the miss, as a true and a predicted label, that would move an average most."""
    supports = sorted((t.tp + t.fn, str(c), c) for c, t in state.classes.items() if t.tp + t.fn > 0)
    labels = [label for _, _, label in supports]
    missed = [label for label in labels if state.classes[label].fn > 0]
    found = [label for label in labels if state.classes[label].tp > 0]
    predicted = [label for label in missed if state.classes[label].tp + state.classes[label].fp > 0]
    for label in dict.fromkeys(missed[:1] + predicted[:1]):
        yield label, label
    for label in found[:1]:
        # With one class so far, the miss goes to a class that no label can name.
        yield label, next((other for other in reversed(labels) if other != label), None)


def of_calibration(formula: Formula, z: float, state: Calibration) -> Interval:
    """Noise alone makes every bin's gap look larger, so the lower end allows for that too."""
    value = formula(state)
    if math.isnan(value):
        return UNDEFINED
    rows = [row for row in state.rows() if row[0] > 0]
    total = sum(weight for weight, _, _ in rows)
    per_sample = state.squares / total / total
    variances = [
        per_sample * max(0.0, *(x / total * (1 - x / weight) for x in (promised, observed)))
        for weight, promised, observed in rows
    ]
    # The noise grows with z past the usual level, since dependence between samples raises both.
    noise = sqrt(2 / math.pi) * sum(map(sqrt, variances)) * max(z / 2, 1.0)
    half = max(z * sqrt(sum(variances)), z * z * per_sample / (1 + z * z * per_sample))
    return max(value - noise - half, 0.0), min(value + half, 1.0)
