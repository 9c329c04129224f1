"""The truths and predictions of a model that gives a sample any number of labels."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from streammetrics.lazy import Array

from .binary import Predictions
from .classes import ClassValues
from .containers import Sparse, unpack
from .labels import Label, Labels
from .predictions import is_entry_record, lists_classes, read_scores
from .refusals import BadValue, Role
from .values import Failed, Values

_SEPARATOR = re.compile("[,;|]")
_FLAGS = Labels(binary=True)


@dataclass
class MultilabelValues(ClassValues):
    """A truth maps labels to 0 or 1, and a prediction maps them to scores. Either may be empty."""

    predictions: Predictions = "probability"

    def unwraps(self, role: Role) -> bool:
        return role not in ("true", "pred")

    def truth(self, value: Any) -> Any:
        return self._read(value, flags=True)[0]

    def measured(self, value: Any) -> tuple[Any, int]:
        return self._read(value, flags=self.predictions == "label", predicted=True)

    def _read(self, value: Any, flags: bool, predicted: bool = False) -> tuple[Any, int]:
        """The value of each label and, if they go by position, their number."""
        value = self._listed(value)
        read = _flag if flags else self.number
        if isinstance(value, Sparse):
            return {label: read(v) for label, v in self.by_position(value).items()}, value.size
        if isinstance(value, Set) or (type(value) is list and set(map(type, value)) <= {str}):
            if value and predicted and self.predictions in ("logit", "score"):
                raise BadValue('has labels without scores; for those pass predictions="label"')
            return dict.fromkeys(map(self.label, value), 1 if flags else 1.0), 0
        if isinstance(value, Mapping) and not is_entry_record(list(value)):
            return {self.label(k): read(v) for k, v in value.items() if v is not None}, 0
        if isinstance(value, Mapping) or any(map(lists_classes, value)):
            scores = read_scores(value, self.labels, self.number)
            return {label: read(score) for label, score in scores.items()}, 0
        return dict(zip(self.columns(len(value)), map(read, value), strict=True)), len(value)

    def _listed(self, value: Any) -> Any:
        """The value as a collection. Text may hold one label, or several with separators."""
        if not (isinstance(value, str) and value in self.classes):
            value = unpack(value)
        if isinstance(value, str) and value not in self.classes:
            parts = [part.strip() for part in _SEPARATOR.split(value)]
            if len(set(parts)) < len(parts) and set(parts) <= {"0", "1"}:
                raise BadValue("is a row of flags without its brackets; write it like [0, 1, 1]")
            return list(filter(None, parts)) or [value]
        if not (lists_classes(value) or isinstance(value, Set)):
            return {value}
        if isinstance(value, list | tuple) and len(value) == 1 and _is_row(value[0]):
            value = value[0]  # a batch of one
        return list(value) if isinstance(value, tuple) else value

    def plain_column(self, role: Role, raw: list[Any], types: set[type]) -> list[Any] | None:
        return Values.plain_column(self, role, raw, types)

    def vectors(self, rows: list[list[float]]) -> list[Any] | None:
        return None if self.predictions == "label" else super().vectors(rows)

    def matrix(self, scores: Array, names: Sequence[Any] | None) -> Any:
        return None if self.predictions == "label" else super().matrix(scores, names)

    def unlisted(self, truths: Sequence[Any], width: int) -> Failed:
        labels: list[Label] = list({label for truth in truths for label in truth})
        errors = {labels[i]: error for i, error in super().unlisted(labels, width).items()}
        rows = enumerate(truths if errors else ())
        return {i: errors[label] for i, truth in rows for label in truth if label in errors}

    def _counts_from_one(self, truths: Sequence[Any], width: int) -> bool:
        return False


def _is_row(value: Any) -> bool:
    """Whether a value is a list, other than one label with its score."""
    if not isinstance(value, list | tuple):
        return False
    return not (len(value) == 2 and isinstance(value[0], str) and not isinstance(value[1], str))


def _flag(value: Any) -> int:
    try:
        if (flag := _FLAGS[value]) in (0, 1, -1):
            return int(flag == 1)
    except (BadValue, TypeError):
        pass
    raise BadValue(
        "has a value that is neither 0 nor 1; a list of numbers has a flag for each label, "
        "so write the numbers of labels as text"
    )
