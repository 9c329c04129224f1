"""Arrow arrays made from buffers. `pyarrow.array` would import pandas, which is slow to load."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def number_array(numbers: NDArray[Any]) -> Any:
    kind = pa.from_numpy_dtype(numbers.dtype)
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(numbers)])


def text_array(texts: Sequence[str]) -> Any:
    """An empty text is a null."""
    encoded = list(map(str.encode, texts))
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    valid = np.packbits(lengths > 0, bitorder="little")
    buffers = map(pa.py_buffer, (valid, np.append(0, lengths.cumsum()), b"".join(encoded)))
    return pa.Array.from_buffers(pa.large_string(), len(encoded), list(buffers))


def repeated_text(text: str, count: int) -> Any:
    if not text:
        return pa.nulls(count, pa.string())
    codes = number_array(np.zeros(count, np.int8))
    return pa.DictionaryArray.from_arrays(codes, text_array([text]))
