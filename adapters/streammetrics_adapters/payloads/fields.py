"""The field mapping: from records or messages to columns of samples, a batch at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from itertools import compress
from typing import Any, Literal

import msgspec

from ..errors import brief
from .labels import Label, Labels, read_group, read_id
from .messages import decode_many
from .numbers import DecimalMark, read_number
from .paths import ABSENT, Path, spread
from .predictions import lists_classes, positive_score, read_scores
from .refusals import BadValue, Empty, Rejection
from .times import LAST_SECOND, TimeFormat, read_time

Task = Literal["regression", "binary", "multiclass"]
Role = Literal["true", "pred", "weight", "time", "key", "id"]


@dataclass
class Values:
    """How the value in each role is read, wherever it came from."""

    task: Task
    scores: bool = True
    """Whether a binary prediction is a score, not a label."""
    positive: Label | None = None
    known: Iterable[Label] | None = None
    decimal: DecimalMark | None = None
    time_format: TimeFormat | None = None
    zone: tzinfo = UTC

    def __post_init__(self) -> None:
        self.labels = Labels(self.task == "binary", self.positive, self.known)

    def is_number(self, role: Role) -> bool:
        if role == "pred" and self.task == "binary":
            return self.scores
        return role == "weight" or (role in ("true", "pred") and self.task == "regression")

    def reader(self, role: Role) -> Callable[[Any], Any]:
        """The function that reads one value, or raises `BadValue`."""
        if role == "pred" and self.task != "regression":
            return self.prediction
        if self.is_number(role):
            return self.number
        return {"true": self.label, "time": self.time, "key": read_group, "id": read_id}[role]

    def number(self, value: Any) -> float:
        return read_number(value, self.decimal)

    def time(self, value: Any) -> float:
        return read_time(value, self.time_format, self.zone)

    def label(self, value: Any) -> Label:
        try:
            return self.labels[value]
        except TypeError:
            raise BadValue("is not a single value") from None

    def prediction(self, value: Any) -> Any:
        if not lists_classes(value):
            return self.number(value) if self.is_number("pred") else self.label(value)
        if self.is_number("pred") and len(value) == 1 and isinstance(value, list):
            if not lists_classes(value[0]):  # the output of a network with one sigmoid unit
                return self.number(value[0])
        try:
            scores = read_scores(value, self.labels, self.number)
        except TypeError:
            raise BadValue("is not a list of labels with scores") from None
        if self.task == "multiclass":
            return scores
        if self.scores:
            return positive_score(scores, self.labels)
        return max(scores, key=scores.__getitem__)

    def read_plain(self, role: Role, values: list[Any]) -> list[Any] | None:
        """A column of the usual kind, without a Python call per value; None for any other."""
        if self.is_number(role):
            types = set(map(type, values))
            if types <= {float}:
                return values
            return list(map(float, values)) if types <= {float, int, bool} else None
        if role in ("true", "pred"):
            return None if ABSENT in values else list(map(self.labels.__getitem__, values))
        types = set(map(type, values))
        if role == "time":
            if types <= {float, int} and self.time_format is None:
                for unit in (1, 1e3):
                    if 1e8 * unit < min(values) and sum(values) > 0 and max(values) < 2e10 * unit:
                        return [value / unit for value in values]
        elif role == "id" and types == {int} and max(map(abs, values)) < LAST_SECOND**2:
            return list(map(str, values))
        elif role == "key" and types <= {str, int}:
            groups = {value: read_group(value) for value in set(values)}
            return list(map(groups.__getitem__, values))
        return None


@dataclass(slots=True)
class Samples:
    """Columns of equal length. A role with no field is None."""

    position: Sequence[int]
    """For each sample, which of the given records or messages it came from."""
    rejected: list[Rejection]
    true: Any = None
    pred: Any = None
    weight: Any = None
    time: Any = None
    key: Any = None
    id: Any = None

    def __len__(self) -> int:
        return len(self.position)


class Fields:
    """Which field plays which role. `by` and `id` may be several."""

    def __init__(
        self,
        values: Values,
        *,
        true: str | None = None,
        pred: str | None = None,
        weight: str | None = None,
        time: str | None = None,
        by: str | Sequence[str] | None = None,
        id: str | Sequence[str] | None = None,
    ) -> None:
        self.values = values
        given: dict[Role, str | Sequence[str] | None]
        given = {"true": true, "pred": pred, "weight": weight, "time": time, "key": by, "id": id}
        self.paths = [
            (role, Path(text))
            for role, texts in given.items()
            for text in ([texts] if isinstance(texts, str) else texts or ())
        ]
        self._splits_arrays = not any(path.reads_arrays for _, path in self.paths)
        self._repeats = any(path.repeats is not None for _, path in self.paths)

    def read_messages(self, topics: Sequence[str], payloads: Sequence[bytes]) -> Samples:
        """Never raises: whatever is wrong with a message is in `rejected`."""
        records, refused = decode_many(payloads)
        return self.read(records, topics, refused)

    def read(
        self,
        records: Sequence[Any],
        topics: Sequence[str] = (),
        refused: dict[int, BadValue] | None = None,
    ) -> Samples:
        """The samples in decoded records. `refused` are those that did not decode."""
        refused = refused or {}
        position: Sequence[int] = range(len(records))
        if refused or (self._splits_arrays and list in set(map(type, records))):
            position, records = self._split(records, refused)
            topics = [topics[i] for i in position] if topics else ()
        if self._repeats:
            position, records, raw = self._spread(position, records, topics, refused)
        else:
            raw = [path.column(records, topics) for _, path in self.paths]

        bad: dict[int, Rejection] = {}
        parts: dict[Role, list[list[Any]]] = {}
        for (role, path), column in zip(self.paths, raw, strict=True):
            column, failed = self._convert(role, column)
            parts.setdefault(role, []).append(column)
            for i, (error, value) in failed.items():
                if i not in bad:
                    bad[i] = _rejection(position[i], role, path, error, value, records[i])
        columns = {role: combine(role, columns) for role, columns in parts.items()}
        if bad:
            good = [i not in bad for i in range(len(position))]
            position = list(compress(position, good))
            columns = {role: list(compress(column, good)) for role, column in columns.items()}
        rejected = [Rejection(i, f"the message {error}") for i, error in refused.items()]
        return Samples(position, sorted([*rejected, *bad.values()]), **columns)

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

    def _spread(
        self,
        position: Sequence[int],
        records: Sequence[Any],
        topics: Sequence[str],
        refused: dict[int, BadValue],
    ) -> tuple[list[int], list[Any], list[list[Any]]]:
        paths = [path for _, path in self.paths]
        raw: list[list[Any]] = [[] for _ in paths]
        source: list[int] = []
        for i, record in enumerate(records):
            try:
                columns = spread(record, paths)
            except BadValue as error:
                refused[position[i]] = error
                continue
            source += [i] * len(columns[0])
            for whole, column in zip(raw, columns, strict=True):
                whole += column
        records = [records[i] for i in source]
        topics = [topics[i] for i in source] if topics else ()
        raw = [
            p.column(records, topics) if p.in_topic else c for p, c in zip(paths, raw, strict=True)
        ]
        return [position[i] for i in source], records, raw

    def _convert(
        self, role: Role, raw: list[Any]
    ) -> tuple[list[Any], dict[int, tuple[BadValue, Any]]]:
        try:
            if (plain := self.values.read_plain(role, raw)) is not None:
                return plain, {}
        except (ValueError, TypeError, OverflowError):
            pass
        read = self.values.reader(role)
        column: list[Any] = [""] * len(raw)
        failed = {}
        for i, value in enumerate(raw):
            try:
                column[i] = read(None if value is ABSENT else value)
            except BadValue as error:
                failed[i] = error, value
        return column, failed


def combine(role: Role, columns: Sequence[Sequence[Any]]) -> Any:
    """One column from a role's several: tuples for groups, and unambiguous text for ids."""
    if len(columns) == 1:
        return columns[0]
    rows = zip(*columns, strict=True)
    return list(map(bytes.decode, map(msgspec.json.encode, rows)) if role == "id" else rows)


def _rejection(
    position: int, role: Role, path: Path, error: BadValue, value: Any, record: Any
) -> Rejection:
    empty = isinstance(error, Empty) and role in ("true", "pred")
    if value is not ABSENT:
        return Rejection(position, f"{path.text!r} {error}", brief(value), empty)
    return Rejection(position, f"{path.text!r} is missing", brief(record), empty)
