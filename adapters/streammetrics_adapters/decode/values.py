"""How the value in each role is read, wherever it came from."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from itertools import chain
from math import isfinite
from operator import attrgetter
from typing import Any

import msgspec

import streammetrics as sm
from streammetrics.lazy import Array

from .containers import single, unpack
from .labels import are_plain_ids, read_group, read_id
from .limits import WidthGuard
from .numbers import DecimalMark, read_number
from .paths import ABSENT
from .refusals import BadValue, Empty, Role
from .times import EPOCH_TEXT, YEAR_ONE, TimeFormat, epoch_unit, read_time

Failed = dict[int, BadValue]
"""By index in a column, why a value could not be read."""


@dataclass
class Values:
    """How values are written, and what they mean. Here a truth and a prediction are numbers.

    A task with other values has a subclass. `reader` defines how each is read: the methods that
    read whole columns are quicker, and must agree with it.
    """

    decimal: DecimalMark | None = None
    time_format: TimeFormat | None = None
    zone: tzinfo = UTC
    in_code: bool = False
    """Whether the metric was made in code. There the group 3 stays a number, apart from "3"."""
    parts: Sequence[str] = field(default=(), init=False)
    """If a prediction may be spread over several fields, the name of the number in each."""

    def is_number(self, role: Role) -> bool:
        return role in ("true", "pred", "weight")

    def reader(self, role: Role) -> Callable[[Any], Any]:
        """The function that reads one value, or raises `BadValue`."""
        readers: dict[Role, Callable[[Any], Any]] = {
            "true": self.truth,
            "pred": self.prediction,
            "weight": self.number,
            "time": self.time,
            "key": self.group,
            "id": read_id,
            "model": self.name,
        }
        return readers[role]

    def truth(self, value: Any) -> Any:
        return self.number(value)

    def prediction(self, value: Any) -> Any:
        return self.number(value)

    def number(self, value: Any) -> float:
        if type(value) is float and value == value:
            return value
        return read_number(one_value(value), self.decimal)

    def time(self, value: Any) -> float:
        return read_time(single(value), self.time_format, self.zone)

    def group(self, value: Any) -> str | int:
        value = single(value)
        if self.in_code and isinstance(value, int) and abs(value) < 2**63:
            return value if type(value) is bool else int(value)
        return read_group(value)

    def name(self, value: Any) -> str:
        return read_group(single(value))

    def column(
        self, role: Role, raw: list[Any], widths: dict[int, int] | None = None
    ) -> tuple[list[Any], Failed]:
        """Each value as read, and why some could not be. Those hold a filler.

        `widths` gets, by index, the length of each prediction whose classes go by position.
        """
        widths = {} if widths is None else widths
        types = set(map(type, raw))
        with suppress(ValueError, TypeError, OverflowError):
            if types == {list}:
                plain = self._plain_lists(role, raw, widths)
            else:
                plain = self.plain_column(role, raw, types)
            if plain is not None:
                return plain, {}
        return self._each(role, raw, widths)

    def _each(self, role: Role, raw: list[Any], widths: dict[int, int]) -> tuple[list[Any], Failed]:
        read, column, failed = self.reader(role), list(raw), {}
        filler = 0.0 if self.is_number(role) or role == "time" else ""
        errors: dict[str, BadValue] = {}  # one of each kind: a whole column may be bad
        rows: Iterable[int] = range(len(raw))
        if self.is_number(role):
            rows = [i for i, value in enumerate(raw) if type(value) is not float or value != value]
        previous, item, width = object(), None, 0
        for i in rows:
            try:
                if (value := raw[i]) is not previous:  # all samples of a message may share one
                    given = None if value is ABSENT else value
                    item, width = self.measured(given) if role == "pred" else (read(given), 0)
                    previous = value
                column[i] = item
                if width:
                    widths[i] = width
            except BadValue as error:
                column[i] = filler
                failed[i] = errors.setdefault(repr(error), error.with_traceback(None))
        return column, failed

    def _plain_lists(self, role: Role, raw: list[Any], widths: dict[int, int]) -> list[Any] | None:
        """Lists of one value each, or vectors of floats that all have one length."""
        if len(lengths := set(map(len, raw))) > 1 or (len(raw) > 1 and raw[0] is raw[1]):
            return None
        width, cells = lengths.pop(), list(chain.from_iterable(raw))
        types = set(map(type, cells))
        if width == 1 and self.unwraps(role):
            return self.plain_column(role, cells, types)
        if role != "pred" or types != {float} or not isfinite(sum(cells)):
            return None
        if (column := self.vectors(raw)) is not None:
            widths.update(dict.fromkeys(range(len(raw)), width))
        return column

    def plain_column(self, role: Role, raw: list[Any], types: set[type]) -> list[Any] | None:
        """A usual kind of column, with no Python call per value. Any other is None or raises."""
        if self.is_number(role):
            if types == {float}:
                numbers = raw
            elif types <= {float, int, bool} or (
                types == {str} and self.decimal != "," and "_" not in "".join(raw)
            ):
                numbers = list(map(float, raw))
            else:
                return None
            return numbers if isfinite(sum(numbers)) else None
        if role == "time":
            return self._plain_times(raw, types)
        if role == "id" and types == {str} and are_plain_ids(raw):
            return raw
        if role == "id" and types == {int} and max(map(abs, raw)) < 1e30:
            return list(map(str, raw))
        if role in ("id", "key", "model") and types <= {str, int}:
            distinct = set(raw)
            read = dict(zip(distinct, map(self.reader(role), distinct), strict=True))
            return list(map(read.__getitem__, raw))
        return None

    def _plain_times(self, raw: list[Any], types: set[type]) -> list[float] | None:
        if types == {str} and all(map(EPOCH_TEXT.fullmatch, raw)):  # as in a CSV file
            raw, types = list(map(float, raw)), {float}
        if types <= {float, int} and isfinite(sum(raw)):
            unit = epoch_unit(min(raw), max(raw), self.time_format)
            return None if unit is None else [value / unit for value in raw]
        if types == {str}:
            moments = list(map(datetime.fromisoformat, raw))
            if all(map(attrgetter("tzinfo"), moments)):
                seconds = list(map(datetime.timestamp, moments))
                return seconds if min(seconds) > YEAR_ONE / 2 else None
        return None

    def unwraps(self, role: Role) -> bool:
        """Whether a list of one stands for what it holds."""
        return True

    def keeps_integers(self) -> bool:
        """Whether a label that is a whole number is read as that number."""
        return False

    # The rest matters only to the tasks whose predictions may be lists or mappings.

    def measured(self, value: Any) -> tuple[Any, int]:
        """A prediction and, if its classes go by position, its length; or else 0."""
        return self.prediction(value), 0

    def pair(self, truth: Any, prediction: Any) -> tuple[Any, Any]:
        """Both values of one sample, which must also suit each other."""
        truth, (prediction, width) = self.truth(truth), self.measured(prediction)
        if width and (errors := self.unlisted([truth], width)):
            raise errors[0]
        return truth, prediction

    def vectors(self, rows: list[list[float]]) -> list[Any] | None:
        """The predictions in lists of finite floats, all of one length; or None to read each."""
        return None

    def matrix(self, scores: Array, names: Sequence[Any] | None) -> Any:
        """The predictions in rows of numbers, as a metric takes them, or None to read each row.

        `names` are the classes of the columns, unless they go by position.
        """
        return None

    def unlisted(self, truths: Sequence[Any], width: int) -> Failed:
        """By index, the truths that a list of `width` scores has no place for."""
        return {}

    def audit(
        self, truths: Sequence[Any] | None, widths: dict[int, int], size: int | None
    ) -> Failed:
        """`unlisted` for a batch of a live stream, whose truths may come apart from predictions.

        `size` is the number of predictions in it, or None if it holds only truths.
        """
        return {}

    def width_guard(self) -> WidthGuard | None:
        return None


@dataclass
class RawValues(Values):
    """For a metric that takes a row or a mapping as its truth, and checks what is in it."""

    def is_number(self, role: Role) -> bool:
        return role == "weight"

    def unwraps(self, role: Role) -> bool:
        return role not in ("true", "pred")

    def truth(self, value: Any) -> Any:
        if value is None or (isinstance(value, str) and not value.strip()):
            raise Empty
        try:  # plain values, which a join can store
            encoded = msgspec.msgpack.encode(unpack(value), enc_hook=lambda scalar: scalar.item())
            return msgspec.msgpack.decode(encoded)
        except (AttributeError, TypeError, OverflowError, UnicodeError, RecursionError):
            raise BadValue("is not a row or a mapping of values") from None

    prediction = truth


def one_value(value: Any) -> Any:
    """`value`, or what it holds if it is a list of one in any form."""
    value = single(unpack(value))
    if isinstance(value, list | tuple):
        if not value:
            return None
        raise BadValue("is not a single value; for a sample of each element, add [] to the field")
    return value


def takes(check: Callable[[Any], None], value: Any) -> bool:
    """Whether a metric's `check_true` or `check_pred` lets a value pass."""
    with suppress(sm.InvalidSample):
        check(value)
        return True
    return False
