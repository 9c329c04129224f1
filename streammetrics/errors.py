"""The errors that callers may want to catch. Each is a `ValueError`."""

from typing import Any, Literal, Self

Argument = Literal["y_true", "y_pred", "w", "t", "key"]
Code = Literal[
    "invalid",
    "missing",
    "not_a_number",
    "not_finite",
    "out_of_range",
    "not_a_probability",
    "not_a_label",
    "unknown_label",
    "mixed_labels",
    "too_many_classes",
    "bad_text",
    "no_scores",
    "no_column",
    "bad_sum",
    "not_a_time",
    "in_the_future",
    "wrong_shape",
]


class InvalidSample(ValueError):
    """A sample was refused, and the metric is as it was.

    `reason` is the whole message, and `index` the sample's position in its batch, or `None`
    outside a batch. The other attributes let a program word the message itself, or count by it:

    - `argument` names the argument at fault, and `value` is what was wrong in it.
    - `code` is the kind of fault, from a fixed list.
    - `problem` names neither the argument nor the value, as in "is not a number".
    - `advice` says what to pass instead, or is empty.
    """

    def __init__(
        self,
        reason: str,
        index: int | None = None,
        *,
        argument: Argument | None = None,
        value: Any = None,
        code: Code = "invalid",
        problem: str | None = None,
        advice: str = "",
    ) -> None:
        super().__init__(reason, index)
        self.reason, self.index = reason, index
        self.argument, self.value, self.code = argument, value, code
        self.problem, self.advice = reason if problem is None else problem, advice

    def at(self, index: int | None) -> Self:
        """The same error at another position, without its traceback."""
        moved = type(self)(self.reason, index)
        moved.__dict__.update(self.__dict__, index=index)
        return moved

    def __str__(self) -> str:
        return self.reason if self.index is None else f"index {self.index}: {self.reason}"


class MergeError(ValueError):
    """Two metrics cannot be combined; the message names what differs."""


class DecodeError(ValueError):
    """Stored bytes are cut short, damaged or from a newer version."""
