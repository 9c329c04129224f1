"""64-bit hashes of texts, a column at a time."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..decode.arrow import Array

_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def text_bytes(texts: Any) -> tuple[Array, Array, Array]:
    """All the texts' bytes, and where each text starts and how long it is."""
    texts = texts.cast(pa.large_string())
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return np.frombuffer(data, np.uint8)[ends[0] : ends[-1]], ends[:-1] - ends[0], np.diff(ends)


def absorb(hashes: Array, texts: Any) -> None:
    """Mix each text into its row's hash: first its length, then its bytes, eight at a time."""
    data, starts, left = text_bytes(texts)
    words: Array = np.ndarray(len(data) + 1, "<u8", np.pad(data, (0, 8)), strides=(1,))
    hashes[:] = mixed(hashes + left.view(np.uint64))
    rows: Any = slice(None)
    while len(left):
        hashes[rows] = mixed(hashes[rows] ^ (words[starts] & _LOW_BYTES.take(left, mode="clip")))
        if not (more := left > 8).all():
            rows = np.flatnonzero(more) if isinstance(rows, slice) else rows[more]
            starts, left = starts[more], left[more]
        starts, left = starts + 8, left - 8


def mixed(x: Array) -> Array:
    """The finaliser of SplitMix64: one to one, and each bit depends on all."""
    bits: Array = x ^ x >> 30
    bits *= 0xBF58476D1CE4E5B9
    bits ^= bits >> 27
    bits *= 0x94D049BB133111EB
    bits ^= bits >> 31
    return bits
