"""Picking fields out of a batch of records, some of which may hold several samples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .paths import Path, find
from .refusals import BadValue, Empty


class Picked(NamedTuple):
    """For each sample: which of the given records it is from, its own record, and its fields."""

    position: Sequence[int]
    records: Sequence[Any]
    columns: list[list[Any]]


class Selection:
    """Several paths. A record that is an array is one record an element, unless a path reads it."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self._splits_arrays = not any(path.reads_arrays for path in paths)
        self._repeats = any(path.repeats is not None for path in paths)

    def pick(
        self, records: Sequence[Any], topics: Sequence[str], refused: dict[int, BadValue]
    ) -> Picked:
        """Passes over the records in `refused`, and adds to it those that hold no sample."""
        position: Sequence[int] = range(len(records))
        if refused or (self._splits_arrays and list in set(map(type, records))):
            position, records = self._split(records, refused)
            topics = [topics[i] for i in position] if topics else ()
        if not self._repeats:
            return Picked(position, records, [path.column(records, topics) for path in self.paths])

        picked = Picked(sources := [], owners := [], [[] for _ in self.paths])
        for i, record in enumerate(records):
            try:
                n, columns = self._spread(record, topics[i : i + 1])
            except BadValue as error:
                refused[position[i]] = error
                continue
            sources += [position[i]] * n
            owners += [record] * n
            for whole, column in zip(picked.columns, columns, strict=True):
                whole += column
        return picked

    def _split(
        self, records: Sequence[Any], refused: dict[int, BadValue]
    ) -> tuple[list[int], list[Any]]:
        position: list[int] = []
        split: list[Any] = []
        for i, record in enumerate(records):
            items = record if self._splits_arrays and type(record) is list else [record]
            if not items:
                refused[i] = Empty()
            elif i not in refused:
                position += [i] * len(items)
                split += items
        return position, split

    def _spread(self, record: Any, topic: Sequence[str]) -> tuple[int, list[list[Any]]]:
        """The number of samples in a record with `[]` in its paths, and a column for each path."""
        arrays = {p: find(record, p.repeats) for p in self.paths if p.repeats is not None}
        if not all(isinstance(array, list | tuple) for array in arrays.values()):
            raise BadValue("has no array where [] says")
        if len(lengths := set(map(len, arrays.values()))) > 1:
            raise BadValue("has arrays of different lengths")
        if not (n := lengths.pop()):
            raise BadValue("has an empty array where [] says")
        return n, [
            path.column([record], topic) * n
            if path.repeats is None
            else [find(element, path.steps[len(path.repeats) :]) for element in arrays[path]]
            for path in self.paths
        ]
