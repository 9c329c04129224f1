"""Picking fields out of a batch of records, some of which may hold several samples."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from .limits import MAX_SAMPLES, MAX_SCORES, TOO_MANY_SAMPLES, TOO_MANY_SCORES
from .paths import ABSENT, Path, find, opened
from .refusals import BadValue, Empty, TooLarge


class Picked(NamedTuple):
    """For each sample: which of the given records it is from, its own record, and its fields."""

    position: Sequence[int]
    records: Sequence[Any]
    columns: list[list[Any]]


class Selection:
    """Several paths. A record that is an array is one record an element, unless a path reads it.

    The `optional` paths give the last columns, and have no say in what a sample is. `paired` are
    the texts of the truth's and the predictions' paths, which by default all are. A record need not
    have the array of the path `may_lack`. If `bounded`, one that expands too far is refused.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        *,
        optional: Sequence[Path] = (),
        paired: Collection[str] | None = None,
        may_lack: str | None = None,
        bounded: bool = False,
    ) -> None:
        self.paths = [*paths, *optional]
        self._required, self._may_lack, self._bounded = paths, may_lack, bounded
        # One list of truths goes with one list of predictions, even if only one has its [].
        pair = [path for path in paths if paired is None or path.text in paired]
        listed = [path for path in pair if path.repeats is not None]
        self._parallel = [path for path in pair if path.repeats is None] if listed else []
        self._only_parallel = any(path.repeats == path.steps for path in listed)
        self._splits_arrays = not any(path.reads_arrays for path in paths)
        self._repeats = any(path.repeats is not None for path in paths)

    def pick(
        self, records: Sequence[Any], topics: Sequence[str], refused: dict[int, BadValue]
    ) -> Picked:
        """Passes over the records in `refused`, and adds to it those that hold no sample."""
        position: Sequence[int] = range(len(records))
        types = set(map(type, records))
        if any(issubclass(kind, BadValue) for kind in types):  # a source's note of a bad message
            refused |= {i: r for i, r in enumerate(records) if isinstance(r, BadValue)}
        if self._splits_arrays and str in types:  # JSON that was encoded twice
            records = list(map(opened, records))
            types = set(map(type, records))
        if refused or (self._splits_arrays and list in types):
            position, records = self._split(records, refused)
            topics = [topics[i] for i in position] if topics else ()
        if not self._repeats:
            return Picked(position, records, [path.column(records, topics) for path in self.paths])

        sources: list[int] = []
        owners: list[Any] = []
        picked = Picked(sources, owners, [[] for _ in self.paths])
        start = scores = 0  # the message's first sample, and its samples times classes so far
        for i, record in enumerate(records):
            if i and position[i] != position[i - 1]:
                start, scores = len(sources), 0
            if position[i] in refused:
                continue
            try:
                n, columns, shared = self._spread(record, topics[i : i + 1])
                scores += n * shared
                self._check_size(len(sources) - start + n, scores)
            except BadValue as error:
                refused[position[i]] = error
                for whole in (sources, owners, *picked.columns):
                    del whole[start:]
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
            elif self._bounded and len(items) > MAX_SAMPLES:
                refused[i] = TooLarge(TOO_MANY_SAMPLES)
            elif i not in refused:
                position += [i] * len(items)
                split += items
        return position, split

    def _spread(self, record: Any, topic: Sequence[str]) -> tuple[int, list[list[Any]], int]:
        """For a record with `[]` in its paths: the number of samples, a column for each path, and
        the size of the lists that all of its samples share.
        """
        arrays = {p: _as_list(find(record, p.repeats)) for p in self.paths if p.repeats is not None}
        required = [
            arrays[path]
            for path in self._required
            if path in arrays and not (path.text == self._may_lack and _is_absent(arrays[path]))
        ]
        if not required or not all(isinstance(array, list | tuple) for array in required):
            raise BadValue("has no array where [] says")
        if len(lengths := set(map(len, required))) > 1:
            raise BadValue("has arrays of different lengths")
        if not (n := lengths.pop()):
            raise BadValue("has an empty array where [] says")
        self._check_size(n, 0)
        columns, shared = [], 0
        for path in self.paths:
            if path.repeats is None:
                (value,) = path.column([record], topic)
                listed = _as_list(value)
                if path in self._parallel and isinstance(listed, list | tuple):
                    if len(listed) == n and not (n == 1 and isinstance(listed[0], list)):
                        columns.append(list(listed))
                        continue
                    if self._only_parallel and len(listed) > 1 and n > 1:
                        raise BadValue("has arrays of different lengths")
                columns.append([value] * n)
                shared += _size(listed) if path in self._required else 0
            elif isinstance(array := arrays[path], list | tuple) and len(array) == n:
                steps = path.steps[len(path.repeats) :]
                columns.append([find(element, steps) for element in array])
            else:
                columns.append([ABSENT] * n)
        return n, columns, shared

    def _check_size(self, samples: int, scores: int) -> None:
        if self._bounded and samples > MAX_SAMPLES:
            raise TooLarge(TOO_MANY_SAMPLES)
        if self._bounded and scores > MAX_SCORES:
            raise TooLarge(TOO_MANY_SCORES)


def _is_absent(value: Any) -> bool:
    return value is ABSENT or value is None


def _as_list(value: Any) -> Any:
    return value.tolist() if getattr(value, "ndim", 0) else opened(value)


def _size(value: Any) -> int:
    """About how many values a field holds, counting those in its own lists."""
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(_size, value)) if isinstance(value, list | tuple) else 1
