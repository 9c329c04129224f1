"""Why a value or a message cannot become a sample."""

from typing import NamedTuple


class BadValue(ValueError):
    """The text finishes a sentence about the value, without quoting it: "is not a number"."""


class Empty(BadValue):
    """There is no value: a null, a blank, or a word that stands for one."""

    def __init__(self) -> None:
        super().__init__("is empty")


class Fraction(BadValue):
    """A score stands where a label belongs."""

    def __init__(self) -> None:
        super().__init__("is a fraction, not a label")


class Ambiguous(BadValue):
    """The value has two readings. The text names the option that settles it."""


class Rejection(NamedTuple):
    """One item that gave no sample. `reason` holds none of the data, so it can be counted by."""

    position: int
    reason: str
    value: str = ""
    empty: bool = False

    def __str__(self) -> str:
        return with_value(self.reason, self.value) if self.value else self.reason


def with_value(reason: str, value: str) -> str:
    """The value goes between what is wrong and what to do about it."""
    problem, mark, advice = reason.partition("; ")
    return f"{problem} (got {value}){mark}{advice}"
