"""The field mapping: from records or messages to columns of samples, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import msgspec

from ..errors import brief
from .messages import decode_many
from .paths import ABSENT, Path
from .refusals import BadValue, Empty, Rejection
from .selection import Selection
from .values import Role, Values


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
        self._selection = Selection([path for _, path in self.paths])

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
        position, records, picked = self._selection.pick(records, topics, refused)
        bad: dict[int, Rejection] = {}
        parts: dict[Role, list[list[Any]]] = {}
        for (role, path), raw in zip(self.paths, picked, strict=True):
            column, failed = self.values.column(role, raw)
            parts.setdefault(role, []).append(column)
            for i in failed.keys() - bad.keys():
                bad[i] = rejection(position[i], role, path.text, failed[i], raw[i], records[i])
        columns = {role: combine(role, columns) for role, columns in parts.items()}
        if bad:
            good = [i not in bad for i in range(len(position))]
            position = list(compress(position, good))
            columns = {role: list(compress(column, good)) for role, column in columns.items()}
        rejected = [Rejection(i, f"the message {error}") for i, error in refused.items()]
        return Samples(position, sorted([*rejected, *bad.values()]), **columns)


def combine(role: Role, columns: Sequence[Sequence[Any]]) -> Any:
    """One column from a role's several: tuples for groups, and unambiguous text for ids."""
    if len(columns) == 1:
        return columns[0]
    rows = zip(*columns, strict=True)
    return list(map(bytes.decode, map(msgspec.json.encode, rows)) if role == "id" else rows)


def rejection(
    position: int, role: Role, field: str, error: BadValue, value: Any, record: Any = ABSENT
) -> Rejection:
    """What is wrong with a field, with its value or, if it has none, the record that lacks it."""
    empty = isinstance(error, Empty) and role in ("true", "pred")
    if value is not ABSENT:
        return Rejection(position, f"{field!r} {error}", brief(value), empty)
    shown = "" if record is ABSENT else brief(record)
    return Rejection(position, f"{field!r} is missing", shown, empty)
