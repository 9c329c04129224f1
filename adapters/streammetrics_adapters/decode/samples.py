"""The columns that a batch of records is read into."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from streammetrics.lazy import Array, np

from .refusals import Rejection

_COLUMNS = ("position", "true", "pred", "weight", "time", "key", "id", "model")


def objects(items: Sequence[Any]) -> Array:
    """An array with one object for each item, even where the items are lists or tuples."""
    return np.fromiter(items, object, len(items))


@dataclass(slots=True)
class Samples:
    """Lists of equal length. A role with no field is None."""

    position: Sequence[int]
    """For each sample, which of the given records or messages it came from."""
    rejected: list[Rejection]
    true: Any = None
    pred: Any = None
    """The first prediction. Where there are several, it is None for a sample that lacks it."""
    weight: Any = None
    time: Any = None
    """Seconds since 1970, or NaN where the record has the zero time."""
    key: Any = None
    id: Any = None
    model: Any = None
    others: dict[str, list[Any]] = field(default_factory=dict)
    """Each further prediction, by its field, with None for a sample that lacks it."""
    features: dict[str, list[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.position)

    def without(self, indices: Collection[int]) -> "Samples":
        """The other samples."""
        if not indices:
            return self
        kept = [True] * len(self)
        for i in indices:
            kept[i] = False
        columns: dict[str, Any] = {
            name: list(compress(column, kept))
            for name in _COLUMNS
            if (column := getattr(self, name)) is not None
        }
        others, features = (
            {name: list(compress(column, kept)) for name, column in named.items()}
            for named in (self.others, self.features)
        )
        return replace(self, **columns, others=others, features=features)
