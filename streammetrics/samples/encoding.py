# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A column of labels or keys as small integer codes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.samples.columns import Coded, extremes, is_numeric, is_whole, rows


def encode(values: Any, check: Callable[[Any], Any], codes: dict[Any, int]) -> Any:
    """The code of each value. `codes` gains the values that it lacks, in order of arrival.

    `check` is called once for each distinct value, and returns the form in which it is kept.
    """
    if isinstance(values, Coded):
        return encode(values.codes, lambda code: check(values.category(code)), codes)
    if is_numeric(values):
        low, high = extremes(values)
        width = high - low + 1
        if width < len(values) + 4096 and abs(low) < 2**31 and is_whole(values):
            kind = type(low)  # a column of booleans keeps them
            whole: Any = np.require(values, np.longlong, "A")
            return _encode_whole(
                memoryview(whole), int(low), int(width), lambda value: check(kind(value)), codes
            )
    return _encode_objects(rows(values), check, codes)


def _encode_whole(
    values: Any, low: cython.longlong, width: cython.Py_ssize_t, check: Any, codes: dict[Any, int]
) -> Any:
    """For whole numbers that lie close together, which index a table."""
    result: Any = np.empty(len(values), np.intp)
    unseen: Any = np.full(width, -1, np.intp)
    out: cython.Py_ssize_t[::1] = memoryview(result)
    table: cython.Py_ssize_t[::1] = memoryview(unseen)
    size: cython.Py_ssize_t = len(values)
    for i in range(size):
        slot: cython.Py_ssize_t = values[i] - low
        if table[slot] < 0:
            table[slot] = codes.setdefault(check(values[i]), len(codes))
        out[i] = table[slot]
    return result


def _encode_objects(values: list[Any], check: Any, codes: dict[Any, int]) -> Any:
    result: Any = np.empty(len(values), np.intp)
    out: cython.Py_ssize_t[::1] = memoryview(result)
    seen: dict[Any, Any] = {}
    for i in range(len(out)):
        value = values[i]
        code = seen.get(value)
        if code is None:
            code = seen[value] = codes.setdefault(check(value), len(codes))
        out[i] = code
    return result
