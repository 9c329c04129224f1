# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A histogram's ranges as bytes: about five for each, and nine for an exact score.

Each range is a tag, its step from the range before, and those of its weights that the tag does not
give. All are variable-length integers. `docs/formats.md` has the layout.
"""

from __future__ import annotations

import struct
from typing import Any

import cython

from streammetrics.states.ranges import Ranges

if not cython.compiled:
    from streammetrics.states.index import key_of, score_of
    from streammetrics.states.ranges import bit_length
    from streammetrics.states.structs import ONES, Key

# The kinds of weight, after 0 and 1, which stand for themselves.
WHOLE = cython.declare(cython.int, 2)
FRACTION = cython.declare(cython.int, 3)


def kind_of(weight: float) -> cython.int:
    if weight > 1e15 or weight != cython.cast(cython.longlong, weight):
        return FRACTION
    return WHOLE if weight > 1 else cython.cast(cython.int, weight)


class Cursor:
    """Reads or writes integers at seven bits a byte, lowest first (LEB128)."""

    def __init__(self, data: bytearray) -> None:
        self.data = self.bytes = data
        self.at, self.size = 0, len(data)

    def write(self, number: Key) -> None:
        at, out = self.at, self.bytes
        while number > 127:
            out[at] = number & 127 | 128
            at, number = at + 1, number >> 7
        out[at] = number
        self.at = at + 1

    def write_weight(self, weight: float, kind: cython.int) -> None:
        if kind == WHOLE:
            self.write(cython.cast(cython.ulonglong, weight))
        elif kind == FRACTION:
            self.write(key_of(weight) ^ key_of(0.0))

    def read(self) -> Key:
        number: Key = 0
        shift: cython.int = 0
        while self.at < self.size and shift < 64:
            byte: Key = self.bytes[self.at]
            if shift == 63 and byte > 1:
                break
            number |= (byte & 127) << shift
            self.at, shift = self.at + 1, shift + 7
            if byte < 128:
                return number
        raise ValueError("a histogram is cut short")

    def read_weight(self, kind: cython.int) -> float:
        if kind < WHOLE:
            return float(kind)
        number = self.read()
        weight: float = float(number) if kind == WHOLE else score_of(number | key_of(0.0))
        if weight > 1e150:
            raise ValueError("a weight is impossible")
        return weight


def pack(ranges: Ranges) -> bytes:
    cursor: Cursor = Cursor(bytearray(32 * ranges.ordered))
    at = ranges.at
    before: Key = 0
    for i in range(ranges.ordered):
        low, positive, negative = at[i].low, at[i].positive, at[i].negative
        bits = bit_length(at[i].high - low)
        cursor.write(bits << 4 | kind_of(positive) << 2 | kind_of(negative))
        cursor.write(0 if bits == 64 else (low >> bits) - (before >> bits))
        cursor.write_weight(positive, kind_of(positive))
        cursor.write_weight(negative, kind_of(negative))
        before = low
    return bytes(cursor.data[: cursor.at])


def unpack(ranges: Ranges, data: bytes) -> None:
    cursor: Cursor = Cursor(bytearray(data))
    before: Key = 0
    end: Key = 0
    while cursor.at < cursor.size:
        tag, step = cursor.read(), cursor.read()
        bits: Key = tag >> 4
        if bits > 64 or step > (0 if bits == 64 else (ONES >> bits) - (before >> bits)):
            raise ValueError("a range of scores is impossible")
        low: Key = 0 if bits == 64 else ((before >> bits) + step) << bits
        high: Key = low | (ONES >> (64 - bits) if bits else 0)
        positive, negative = cursor.read_weight(tag >> 2 & 3), cursor.read_weight(tag & 3)
        if not positive + negative > 0:
            raise ValueError("a weight is impossible")
        if ranges.used and (low < before or (low == before and high >= end)):
            raise ValueError("the ranges of scores are out of order")
        ranges.append(low, high, positive, negative)
        before, end = low, high
    ranges.ordered = ranges.used


def unpack_version_1(ranges: Ranges, keys: bytes, bits: bytes, weights: bytes) -> None:
    """Three columns: a key in each range, its highest bit that varies, and its two weights."""
    count = len(bits)
    if count > 8000 or len(keys) != 8 * count or len(weights) != 16 * count:
        raise ValueError("a histogram's size is impossible")
    columns: Any = struct.iter_unpack("<Q", keys), struct.iter_unpack("b", bits)
    for (key,), (bit,), pair in zip(*columns, struct.iter_unpack("<dd", weights), strict=True):
        if not -1 <= bit <= 63:
            raise ValueError("a range of scores is impossible")
        if not (0 <= pair[0] <= 1e150 and 0 <= pair[1] <= 1e150):
            raise ValueError("a weight is impossible")
        if pair[0] + pair[1] > 0:
            width = (1 << (bit + 1)) - 1
            ranges.append(key & ~width, key | width, pair[0], pair[1])
    ranges.order()
