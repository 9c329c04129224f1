"""Records as columns.

A column is a NumPy array. Numbers are float64, with NaN where there is no value. Anything else,
such as text or a mapping from class to probability, is an object, with None where there is none.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..decode.samples import objects

Array = NDArray[Any]
Mask = NDArray[np.bool_]

TIME, ARRIVAL, ID, PRED, LABEL, WEIGHT = "time", "arrival", "id", "pred", "label", "weight"
GROUP = "group"
"""The name of each record's group. It is derived from the fields that `--by` names now."""
BY, FEATURE = "by:", "feature:"
"""A grouping field or a feature is kept in the column named by this prefix and the field."""
_NUMBERS = {float, int, type(None)}


class Frame:
    """Some records. A column that they lack reads as having no values."""

    __slots__ = ("columns", "size")

    def __init__(self, columns: Mapping[str, Array], size: int | None = None) -> None:
        self.columns = dict(columns)
        self.size = len(next(iter(columns.values()), ())) if size is None else size

    def __len__(self) -> int:
        return self.size

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Array:
        return self.columns[name] if name in self.columns else np.full(self.size, math.nan)

    def has(self, name: str) -> Mask:
        """Which records have a value in that column."""
        return present(self[name])

    def take(self, rows: Any) -> "Frame":
        """The records that a mask, a slice or an array of row numbers selects."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return Frame({name: values[rows] for name, values in self.columns.items()})

    def having(self, columns: Mapping[str, Array]) -> "Frame":
        """These records with further columns, or with other values in some."""
        return Frame({**self.columns, **columns}, self.size)

    def without(self, name: str) -> "Frame":
        """These records without one of their columns."""
        return Frame({n: values for n, values in self.columns.items() if n != name}, self.size)


class Records(Protocol):
    """Read access to a monitor's records. Any thread may use it."""

    def scan(self, since: float = -math.inf, until: float = math.inf) -> Iterator[Frame]:
        """The predictions made from `since` up to `until`, a few thousand at a time."""

    def extent(self) -> tuple[float, float] | None:
        """The time of the oldest prediction and of the newest."""


def column(values: Sequence[Any]) -> Array:
    """A column of floats if the values are all numbers or None, and of objects otherwise."""
    if not len(values) or type(values[0]) in _NUMBERS:
        types = set(map(type, values))
        if types <= _NUMBERS:
            numbers = np.array(values, np.float64)
            if int not in types or not (np.abs(numbers) >= 2**53).any():
                return numbers
    return objects(values)


def as_label(value: Any) -> Any:
    """A whole number as an integer, which is how it was sent."""
    return (
        int(value) if type(value) is float and value.is_integer() and abs(value) < 2**53 else value
    )


def factorize(values: Array) -> tuple[list[Any], Array]:
    """The distinct values of a column in the order in which they come, and each row's index."""
    items = values.tolist()
    codes = {item: code for code, item in enumerate(dict.fromkeys(items))}
    return list(codes), np.fromiter(map(codes.__getitem__, items), np.intp, len(items))


def present(values: Array) -> Mask:
    mask: Mask = np.not_equal(values, None) if values.dtype == object else values == values  # type: ignore[call-overload]
    return mask


def as_objects(values: Array) -> Array:
    """The same column as objects, with None in the place of NaN."""
    return values if values.dtype == object else np.where(values == values, values, None)  # type: ignore[call-overload]


def concatenate(frames: Sequence[Frame]) -> Frame:
    frames = [frame for frame in frames if len(frame)]
    if len(frames) == 1:
        return frames[0]
    columns = {}
    for name in dict.fromkeys(name for frame in frames for name in frame.columns):
        parts = [frame[name] for frame in frames]
        mixed = any(part.dtype == object for part in parts)
        columns[name] = np.concatenate(list(map(as_objects, parts)) if mixed else parts)
    return Frame(columns)
