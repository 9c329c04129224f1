"""Columns of group keys. Each distinct key is read once, however many rows have it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..decode import Role, Values
from ..decode.arrow import Array, python_values, read_column
from ..decode.arrow_types import as_numpy
from ..decode.samples import objects
from ..decode.scoring import Field, refusals_in


class Keys:
    """Row `i` has the key `categories[codes[i]]`, as in a `pandas.Categorical`."""

    def __init__(self, codes: Array, categories: Sequence[Any]) -> None:
        self.codes, self.categories = codes, categories

    @classmethod
    def of(cls, keys: list[Any]) -> "Keys":
        index = {key: i for i, key in enumerate(dict.fromkeys(keys))}
        return cls(np.fromiter(map(index.__getitem__, keys), np.int32, len(keys)), list(index))

    @classmethod
    def combined(cls, parts: Sequence["Keys"]) -> "Keys":
        """A tuple for each row, if there are several parts."""
        if len(parts) == 1:
            return parts[0]
        codes = np.zeros(len(parts[0]), np.int64)
        for part in parts:
            both = codes * len(part.categories) + part.codes
            _, rows, codes = np.unique(both, return_index=True, return_inverse=True)
        return cls(codes, list(zip(*(part[rows].tolist() for part in parts), strict=True)))

    @classmethod
    def concatenated(cls, parts: Sequence["Keys"]) -> "Keys":
        """The rows of all parts, with each key once among the categories."""
        every = cls.of([key for part in parts for key in part.categories])
        starts = np.cumsum([0, *(len(part.categories) for part in parts)])
        codes = [
            every.codes[start + part.codes] for start, part in zip(starts, parts, strict=False)
        ]
        return cls(np.concatenate(codes), every.categories)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int | np.integer):
            return self.categories[self.codes[rows]]
        return Keys(self.codes[rows], self.categories)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def expanded(self) -> Array:
        return objects(self.categories)[self.codes]

    def tolist(self) -> list[Any]:
        return list(self.expanded().tolist())

    def hashes(self) -> Array:
        return np.array(list(map(hash, self.categories)), np.int64).view(np.uint64)[self.codes]


def read_keys(values: Values, role: Role, columns: Mapping[str, Any]) -> dict[str, Field]:
    """The `Keys` of each column."""
    return {name: _read(values, role, name, raw) for name, raw in columns.items()}


def _read(values: Values, role: Role, name: str, raw: Any) -> Field:
    none = np.zeros(len(raw), bool)
    if not isinstance(raw, list) and not raw.null_count:
        coded = raw.dictionary_encode() if pa.types.is_integer(raw.type) else raw
        if pa.types.is_dictionary(coded.type):
            distinct = read_column(values, role, python_values(coded.dictionary))
            if not distinct.failed:
                keys = Keys(as_numpy(coded.indices), distinct.values.tolist())
                return Field(name, keys, none, [])
    column = read_column(values, role, raw)
    return Field(name, Keys.of(column.values.tolist()), none, refusals_in({name: column}, none))
