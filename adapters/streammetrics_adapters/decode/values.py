"""How the value in each role is read, wherever it came from."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from math import isfinite
from operator import attrgetter
from typing import Any, Literal, Self

import streammetrics as sm

from .labels import Label, Labels, are_plain_ids, read_group, read_id
from .numbers import DecimalMark, read_number
from .paths import ABSENT
from .predictions import lists_classes, positive_score, read_scores, unbatched
from .refusals import BadValue, Fraction, Role
from .times import YEAR_ONE, TimeFormat, epoch_unit, read_time

Task = Literal["regression", "binary", "multiclass"]


@dataclass
class Values:
    """What the values mean, and how they are written."""

    task: Task
    scores: bool = True
    """Whether a binary prediction is a score, not a label."""
    positive: Label | None = None
    known: Iterable[Label] | None = None
    """Given where labels are to keep their spelling: the ones that the metric has already."""
    decimal: DecimalMark | None = None
    time_format: TimeFormat | None = None
    zone: tzinfo = UTC
    any_classes: bool = False
    """Whether a binary metric also takes scores for other classes, as `LogLoss` does."""
    in_code: bool = False
    """Whether the metric was made in code. There the group 3 stays a number, apart from "3"."""
    widest_first: int | None = None
    """The most classes that a stream's first prediction may list, if strays are to be refused."""

    def __post_init__(self) -> None:
        self.labels = Labels(self.task == "binary", self.positive, self.known)

    @classmethod
    def of(cls, metric: sm.Metric) -> Self:
        """The reading that suits a metric made in code, going by the samples that it takes."""
        plain = metric.empty().snapshot()
        if takes(plain.check_true, 0.5):
            return cls("regression", in_code=True)
        positive, scores = plain.settings.get("positive"), takes(plain.check_pred, 0.5)
        any_classes = positive is None and takes(plain.check_true, "any label")
        if scores or not any_classes:
            return cls("binary", scores, positive, any_classes=any_classes, in_code=True)
        known = metric.snapshot().confusion().labels if hasattr(plain, "confusion") else ()
        return cls("multiclass", known=known, in_code=True)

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
        if role == "model":
            return read_group
        return {"true": self.label, "time": self.time, "key": self.group, "id": read_id}[role]

    def number(self, value: Any) -> float:
        return read_number(value, self.decimal)

    def time(self, value: Any) -> float:
        return read_time(value, self.time_format, self.zone)

    def group(self, value: Any) -> str | int:
        return value if self.in_code and isinstance(value, int) else read_group(value)

    def label(self, value: Any) -> Label:
        try:
            return self.labels[value]
        except TypeError:
            raise BadValue("is not a single value") from None

    def prediction(self, value: Any) -> Any:
        if not lists_classes(value):
            return self._one_prediction(value)
        value = unbatched(value)
        lone = not isinstance(value, dict) and len(value) == 1 and not lists_classes(value[0])
        if lone and self.is_number("pred"):  # the output of a network with one sigmoid unit
            return self.number(value[0])
        try:
            scores = read_scores(value, self.labels, self.number)
        except TypeError:
            raise BadValue("is not a list of labels with scores") from None
        if self.task == "multiclass" or self.any_classes:
            return scores
        if self.scores:
            return positive_score(scores, self.labels)
        return max(scores, key=scores.__getitem__)

    def _one_prediction(self, value: Any) -> Any:
        try:
            return self.number(value) if self.is_number("pred") else self.label(value)
        except Fraction as error:
            if self.task == "multiclass":
                raise BadValue(f"{error}; give a label, or a probability for each class") from None
            advice = "pass threshold=" if self.in_code else 'pass predictions="probability"'
            raise BadValue(f"{error}; for scores {advice}") from None
        except BadValue as error:
            word = isinstance(value, str) and value.strip().isidentifier()
            if word and type(error) is BadValue and self.scores and not self.in_code:
                raise BadValue(f'{error}; for labels pass predictions="label"') from None
            raise

    def column(self, role: Role, raw: list[Any]) -> tuple[list[Any], dict[int, BadValue]]:
        """Each value as read, and by position why some could not be. Those hold a filler."""
        try:
            if (plain := self._plain_column(role, raw)) is not None:
                return plain, {}
        except (ValueError, TypeError, OverflowError):
            pass
        read = self.reader(role)
        column: list[Any] = [0.0 if self.is_number(role) or role == "time" else ""] * len(raw)
        failed = {}
        errors: dict[str, BadValue] = {}  # one of each kind: a whole column may be bad
        for i, value in enumerate(raw):
            try:
                column[i] = read(None if value is ABSENT else value)
            except BadValue as error:
                failed[i] = errors.setdefault(repr(error), error.with_traceback(None))
        return column, failed

    def _plain_column(self, role: Role, raw: list[Any]) -> list[Any] | None:
        """A usual kind of column, with no Python call per value. Any other is None or raises."""
        types = set(map(type, raw))
        if self.is_number(role):
            if types <= {float, int, bool}:
                return raw if types == {float} else list(map(float, raw))
            if types == {str} and self.decimal != "," and "_" not in "".join(raw):
                numbers = list(map(float, raw))
                return numbers if isfinite(sum(numbers)) else None
        elif role == "time":
            if types <= {float, int} and isfinite(sum(raw)):
                unit = epoch_unit(min(raw), max(raw), self.time_format)
                return None if unit is None else [value / unit for value in raw]
            if types == {str}:
                moments = list(map(datetime.fromisoformat, raw))
                if all(map(attrgetter("tzinfo"), moments)):
                    seconds = list(map(datetime.timestamp, moments))
                    return seconds if min(seconds) > YEAR_ONE / 2 else None
        elif role == "id" and types == {str} and are_plain_ids(raw):
            return raw
        elif role == "id" and types == {int} and max(map(abs, raw)) < 1e30:
            return list(map(str, raw))
        elif role in ("id", "key", "model"):
            if types <= {str, int}:
                distinct = set(raw)
                read = dict(zip(distinct, map(self.reader(role), distinct), strict=True))
                return list(map(read.__getitem__, raw))
        elif types <= {str, int, bool, float}:
            return list(map(self.labels.__getitem__, raw))
        return None


def takes(check: Callable[[Any], None], value: Any) -> bool:
    """Whether a metric's `check_true` or `check_pred` lets a value pass."""
    with suppress(sm.InvalidSample):
        check(value)
        return True
    return False
