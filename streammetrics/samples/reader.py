"""What every task checks the same way."""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Iterable, Set
from typing import Any, Protocol

import cython

from streammetrics.errors import Argument, Code, InvalidSample
from streammetrics.lazy import np
from streammetrics.samples.columns import (
    Matrix,
    as_row,
    from_tensor,
    is_batch,
    is_numeric,
    misshapen,
    truths_and_predictions,
)
from streammetrics.samples.sample import Batch, Label, Sample

MAX_WEIGHT = cython.declare(cython.double, 1e100)  # below this, no sum of weights can overflow
MAX_TEXT = 1000

_ARGUMENTS: dict[str, Argument] = {
    "y_true": "y_true",
    "y_pred": "y_pred",
    "weight": "w",
    "t": "t",
    "key": "key",
}


def refusal(name: str, value: Any, code: Code, problem: str, advice: str = "") -> InvalidSample:
    """The error for a bad value. `name` is an argument, or a part of one, as "y_pred's label"."""
    huge = isinstance(value, int) and value.bit_length() > 1000  # too long for repr
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    if name == "y_true" and is_batch(value) and code != "wrong_shape":
        advice = "for a batch call update_many"
    shown = "(a huge integer)" if huge else reprlib.repr(value)
    return InvalidSample(
        f"{name} {shown} {problem}{advice and '; '}{advice}",
        argument=_ARGUMENTS.get(name.partition("'")[0]),
        value=value,
        code="missing" if value is None else code,
        problem=problem,
        advice=advice,
    )


def refuse(name: str, value: Any, code: Any, problem: str, advice: str = "") -> None:
    raise refusal(name, value, code, problem, advice)


def missing(argument: Argument, advice: str = "") -> InvalidSample:
    reason = f"{argument} is missing{advice and ': '}{advice}"
    return InvalidSample(
        reason, argument=argument, code="missing", problem="is missing", advice=advice
    )


def check_storable(value: Any, name: str) -> None:
    """Refuse a new class or group name that would bloat the state or could not be saved."""
    if isinstance(value, str):
        if len(value) > MAX_TEXT:
            raise refusal(name, value, "bad_text", f"is longer than {MAX_TEXT:,} characters")
        try:
            value.encode()
        except UnicodeEncodeError:
            raise refusal(name, value, "bad_text", "is not valid Unicode") from None
    elif not -(2**63) <= value < 2**64:
        raise refusal(name, value, "out_of_range", "does not fit in 64 bits", "pass it as text")


def _single(value: Any) -> Any:
    """The one value in a tensor or array. Anything else stays as it is."""
    array = from_tensor(value)
    return array.item() if type(array) is np.ndarray and array.size == 1 else array


class Holdings(Protocol):
    """What a reader asks of its metric's state."""

    def held(self) -> bool: ...
    def labels(self) -> set[Label]: ...
    def live_labels(self, t: float) -> set[Label]: ...


class Reader:
    """Checks what a caller passed and writes it into a `Sample`, or raises `InvalidSample`.

    A call from one compiled class to another costs a twentieth of an update, so each kind of reader
    settles the usual values itself, and asks `number` and `label` about the rest.

    `classes` names the columns of a row that has no names. A sample whose truth is `ignore` never
    reaches the reader: its callers leave it out. `columnar` says that a sample's `y`, `p`, `guess`
    and `w` are all that its state needs.
    """

    if not cython.compiled:
        ignore: Any = None
        columnar = False
        scalar_type: Any = None
        classes: tuple[Any, ...] | None = None

    def configure(self, classes: Iterable[Any] | None, ignore: Any) -> None:
        """Check and keep these two settings."""
        self.ignore = self.label_setting(ignore, "ignore")
        if classes is None:
            return
        if isinstance(classes, str | Set) or not isinstance(classes, Iterable):
            raise ValueError(f"classes must list the columns' labels in order, not {classes!r}")
        labels = tuple([self.label_setting(label, "class") for label in from_tensor(classes)])
        if None in labels or len(labels) < 2 or len(set(labels)) < len(labels):
            raise ValueError(f"classes must be two or more distinct labels, not {labels!r}")
        if len({type(label) is str for label in labels}) > 1:
            raise ValueError(f"classes must be all text or all numbers, not {labels!r}")
        self.classes = labels

    def label_setting(self, value: Any, name: str) -> Any:
        """A setting that is a label or `None`, in a type that can be stored."""
        try:
            label = None if value is None else self.label(value, name)
            check_storable(label or 0, name)
        except InvalidSample as error:
            raise ValueError(error.reason) from None
        return label

    def columns(self, y_true: Any, y_pred: Any) -> tuple[Any, Any, tuple[int, ...]]:
        """A batch's arguments with an item for each sample, and the shape that the truth had."""
        y, p, shape = truths_and_predictions(y_true, y_pred)
        if len(shape) == 2 and is_numeric(y) and is_numeric(p) and p.dtype.kind == "f":  # type: ignore[union-attr]
            ones = [np.allclose(c.reshape(shape)[:64].sum(axis=1), 1, 0, 0.02) for c in (y, p)]  # type: ignore[union-attr]
            if all(ones):  # or each cell would pass for a sample of two classes
                raise misshapen("y_true", "is one-hot; pass labels, as y_true.argmax(axis=1)")
        return y, p, shape

    def read(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        """The sample already has its weight."""
        raise NotImplementedError

    def truth(self, sample: Sample, y_true: Any) -> None:
        raise NotImplementedError

    def prediction(self, sample: Sample, y_pred: Any) -> None:
        raise NotImplementedError

    def read_many(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        """Check whole columns at once. `None` or an error sends the caller sample by sample.

        The weights are already checked. Numbers go by their ends: all between good ends is good.
        """
        raise NotImplementedError

    # Only the reader of classes depends on what the metric holds; it overrides the rest.

    def bind(self, state: Holdings, text: Any = None) -> Reader:
        """A reader like this one for a metric with `state`, whose labels are `text` or not."""
        return self

    def holds_text(self) -> bool | None:
        return None

    def begin(self, batch: bool) -> None:
        """Mark the start or the end of a batch, whose samples must also agree with each other."""

    def admit(self, other: Reader, state: Holdings) -> None:
        """Prepare for a merge with the metric that has `other` and `state`, or refuse it."""

    def number(self, value: Any, name: str) -> float:
        number: float
        try:
            if type(value) is float or type(value) is int or isinstance(value, (float, bool)):
                number = value if cython.compiled else float(value)
            elif isinstance(value, (str, bytes, complex)):
                raise TypeError
            else:
                number = float(value if self.is_numpy_scalar(value) else _single(value))
        except (TypeError, ValueError):
            raise refusal(name, value, "not_a_number", "is not a number") from None
        except OverflowError:
            raise refusal(name, value, "out_of_range", "is too large") from None
        if number - number != 0:
            refuse(name, value, "not_finite", "is not a finite number")
        return number

    def weight(self, w: Any) -> float:
        weight = self.number(w, "weight")
        if not 0 <= weight <= MAX_WEIGHT:
            refuse("weight", w, "out_of_range", "is negative" if weight < 0 else "is above 1e100")
        return weight

    def probability(self, value: Any, name: str) -> float:
        probability = self.number(value, name)
        if not 0 <= probability <= 1:
            refuse(name, value, "not_a_probability", "is not a probability between 0 and 1")
        return probability

    def label(self, value: Any, name: str) -> Any:
        """The label as a plain `str`, `int` or `bool`."""
        if type(value) is int or type(value) is bool or type(value) is str:
            return value
        if type(value) is np.bool_:
            return True if value else False  # noqa: SIM210
        if isinstance(value, (np.integer, int)):
            return _index(value)
        if isinstance(value, str):
            return value.__add__("")  # the plain text of a NumPy string or an enum member
        if hasattr(value, "ndim") and not isinstance(value, np.generic):
            single = _single(value)
            if not hasattr(single, "ndim"):
                return self.label(single, name)
        if not hasattr(value, "__float__"):
            advice = "pass text, a whole number or a boolean"
            raise refusal(name, value, "not_a_label", "is not a label", advice)
        if self.number(value, name) % 1 != 0:
            advice = "for scores pass threshold=" if name == "y_pred" else ""
            raise refusal(name, value, "not_a_label", "is a fraction, not a label", advice)
        return int(value)

    def ignores(self, y_true: Any) -> bool:
        """Call it only where `ignore` is set."""
        return bool(self.label(y_true, "y_true") == self.ignore)

    def is_numpy_scalar(self, value: Any) -> bool:
        """The last such type is remembered, since NumPy's names are slow to look up."""
        if type(value) is not self.scalar_type:
            if not isinstance(value, np.generic):
                return False
            self.scalar_type = type(value)
        return True

    def row(self, value: Any) -> Any:
        """Several values as a mapping or a list, or `None` if there is just one."""
        # The abstract checks are slow, so the usual types are settled first.
        if type(value) is dict:
            return value
        if type(value) is float or type(value) is int or type(value) is bool or type(value) is str:
            return None
        return None if self.is_numpy_scalar(value) else as_row(value)

    def by_class(self, row: list[Any], name: str) -> dict[Any, Any]:
        """A row without names as a mapping from each column's class."""
        if self.classes is None:
            return dict(enumerate(row))
        if len(row) != len(self.classes):
            problem = f"has {len(row):,} values, but classes= names {len(self.classes):,}"
            raise refusal(name, row, "wrong_shape", problem)
        return dict(zip(self.classes, row, strict=True))

    def column_classes(self, matrix: Matrix) -> Any:
        """The class of each column, or `None` if `classes` names too few or too many."""
        if matrix.labels is not None:
            return matrix.labels
        width = matrix.values.shape[1]
        if self.classes is None:
            return range(width)
        return self.classes if len(self.classes) == width else None

    def no_column(self, name: str, label: Any, width: int) -> InvalidSample:
        """The error for a label that a row without names says nothing of."""
        if self.classes is not None:
            problem = "has no column: it is not among the model's classes"
            return refusal(name, label, "no_column", problem, "name them all with classes=")
        problem = f"has no column: those of a plain array are the classes 0 to {width - 1}"
        advice = "name them with classes=, as in classes=model.classes_"
        return refusal(name, label, "no_column", problem, advice)


_index = cython.declare(object, operator.index)
