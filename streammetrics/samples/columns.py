"""The arguments of `update_many`, brought to one shape: a list, a flat array or a `Matrix`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from streammetrics.errors import InvalidSample
from streammetrics.lazy import Array, np


class Matrix:
    """Probabilities with a row for each sample and a column for each label."""

    def __init__(self, labels: Iterable[Any], values: Array) -> None:
        self.labels = labels if type(labels) is list else list(labels)
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Any:
        """One sample's prediction, or a matrix of some of the rows."""
        if isinstance(rows, int):
            return self.mapping(rows)
        return Matrix(self.labels, self.values[rows])

    def mapping(self, row: int) -> dict[Any, float]:
        return dict(zip(self.labels, self.values[row].tolist(), strict=True))


Column = list[Any] | Array | Matrix


def misshapen(name: str, problem: str, reason: str = "") -> InvalidSample:
    """The error for a whole argument, or for one column of it, as "y_pred['cat']"."""
    argument: Any = name.partition("[")[0]
    reason = reason or f"{name} {problem}"
    return InvalidSample(reason, argument=argument, code="wrong_shape", problem=problem)


def column(values: Any, name: str, size: int | None = None) -> Column:
    """One value for each sample; for `y_pred`, a row of probabilities may be that value."""
    shaped = _shape(values, name)
    if size is not None and len(shaped) != size:
        reason = f"y_true has {size:,} values but {name} has {len(shaped):,}"
        raise misshapen(name, "differs in length from the truth", reason)
    return shaped


def is_single(value: Any, name: str) -> bool:
    """Whether an argument is one value for the whole batch. A tuple is one key of many parts."""
    whole = (str, tuple) if name == "key" else str
    return isinstance(value, whole) or not isinstance(value, Iterable)


def rows(values: Column) -> Any:
    """The column as Python objects, which are quicker to check one by one than NumPy's."""
    return values.tolist() if isinstance(values, np.ndarray) else values


def _shape(values: Any, name: str) -> Column:
    if isinstance(values, Mapping) and name == "y_pred" and values:
        columns = [np.asarray(column(v, f"y_pred[{k!r}]")) for k, v in values.items()]
        if len({c.shape for c in columns}) > 1:
            raise misshapen(name, "has columns that differ in length")
        return Matrix(values, np.stack(columns).T)
    if isinstance(values, str | bytes | Mapping | Set) or not (
        isinstance(values, Iterable) or hasattr(values, "__array__")
    ):
        raise misshapen(
            name, f"is a {type(values).__name__}, not a sequence; for one sample call update"
        )
    if isinstance(values, Iterator | Sequence) or not hasattr(values, "__array__"):
        items = values if type(values) is list else list(values)
        if name == "key" or not items or not isinstance(items[0], list | tuple | np.ndarray):
            return items
        values = np.array(items, dtype=object)
    return _flatten(values, name)


def _flatten(values: Any, name: str) -> Column:
    zoned = name == "t" and getattr(getattr(values, "dtype", None), "tz", None) is not None
    array = np.asarray(values, "datetime64[us]" if zoned else None)  # else pandas gives objects
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        array = np.where(values.mask, None, array)  # type: ignore[call-overload]
    if array.dtype.kind == "M" and name == "t":
        array = epoch_seconds(array)
    if array.dtype.kind in "Mmc":
        raise misshapen(name, f"holds {array.dtype} values, not real numbers or labels")
    if array.ndim == 1 or array.shape[1:] == (1,):
        return array.reshape(-1)
    if array.ndim == 2 and name == "y_pred":
        return Matrix(getattr(values, "columns", range(array.shape[1])), array)
    if array.ndim == 2 and name == "key":
        return [tuple(row) for row in array.tolist()]
    raise misshapen(name, f"has shape {array.shape}; it must be (n,) or (n, 1)")


def epoch_seconds(times: Any) -> Any:
    """NumPy's times, which are in UTC, as seconds since 1970. What is not a time becomes NaN."""
    unit, step = np.datetime_data(times.dtype)
    if step != 1 or unit not in _TICKS or times.ndim == 0 or np.isnat(times).any():
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return times.view(np.int64) / _TICKS[unit]  # the same values, several times sooner


_TICKS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_numeric(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "biuf"


def is_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or bool((values == np.floor(values)).all())


def is_exact(values: Any) -> bool:
    """Whether a column holds whole numbers that compare rightly with those of any other type."""
    return (
        is_numeric(values)
        and all(abs(end) < 2**31 for end in extremes(values))
        and is_whole(values)
    )


def extremes(values: Any) -> tuple[Any, Any]:
    """The least and the greatest value; both are NaN if any is."""
    if isinstance(values, float):
        return values, values
    return values.min().item(), values.max().item()
