"""Why a value or a message cannot become a sample."""

from typing import Literal, NamedTuple

import streammetrics as sm

from ..errors import brief

Role = Literal["true", "pred", "weight", "time", "key", "id", "model"]

ARGUMENTS: dict[Role, str]
ARGUMENTS = {"true": "y_true", "pred": "y_pred", "weight": "w", "time": "t", "key": "key"}
"""The argument of `update` that each role is passed as."""


class BadValue(ValueError):
    """The text finishes a sentence about the value, without quoting it: "is not a number"."""

    code = "invalid"


class Empty(BadValue):
    """There is no value: a null, a blank, or a word that stands for one."""

    code = "empty"

    def __init__(self, text: str = "is empty") -> None:
        super().__init__(text)


class ZeroTime(Empty):
    """The time 0001-01-01, which Go and .NET write for a time that was never set."""


class Fraction(BadValue):
    """A score stands where a label belongs."""

    code = "fraction"

    def __init__(self) -> None:
        super().__init__("is a fraction, not a label")


class Ambiguous(BadValue):
    """The value has two readings. The text names the option that settles it."""

    code = "ambiguous"


class NoColumn(Ambiguous):
    """The classes of a plain list of probabilities are not those that the truths show."""

    code = "no_column"


class TooLarge(BadValue):
    """The message is past a stated limit."""

    code = "too_large"


class Rejection(NamedTuple):
    """One item that gave no sample."""

    position: int
    """Which of the given records, messages or rows it is."""
    reason: str
    """What is wrong and what to do. It holds none of the data, so it can be counted by."""
    value: str = ""
    """The value, shortened. If the field is missing, it is the message as it was sent."""
    code: str = "invalid"
    """The kind of fault: "missing", or the code of a `BadValue` or of an `InvalidSample`."""
    field: str = ""
    """The field to blame, unless it is the whole message."""
    role: Role | None = None
    hint: str = ""
    """Advice that comes from the data, such as the field that was probably meant."""

    @property
    def empty(self) -> bool:
        """Whether the item merely has no truth, or no prediction."""
        return self.code in ("empty", "missing") and self.role in ("true", "pred")

    def __str__(self) -> str:
        text = with_value(self.reason, self.value) if self.value else self.reason
        return f"{text}; {self.hint}" if self.hint else text


def role_of(error: sm.InvalidSample) -> Role:
    """The role of the value that a metric refused."""
    return next((role for role, name in ARGUMENTS.items() if name == error.argument), "pred")


def rejection_of(
    position: int, role: Role | None, field: str, error: Exception, value: object
) -> Rejection:
    """The rejection of a field's `value`, for which a reader or a metric raised `error`."""
    if isinstance(error, sm.InvalidSample):
        problem = f"{error.problem}; {error.advice}" if error.advice else error.problem
        value = error.value
    else:
        problem = str(error)
    code = getattr(error, "code", "invalid")
    return Rejection(position, f"{field!r} {problem}", brief(value), code, field, role)


def with_value(reason: str, value: str) -> str:
    """The value goes between what is wrong and what to do about it."""
    problem, mark, advice = reason.partition("; ")
    return f"{problem} (got {value}){mark}{advice}"
