"""The arguments of `update_many`, brought to one shape: a list, a flat array or a `Matrix`."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

from streammetrics.errors import InvalidSample
from streammetrics.lazy import Array, np

Shape = tuple[int, ...]


class TableRow(dict[Any, Any]):
    """A row of a DataFrame. Unlike a mapping, which may leave classes out, it has them all."""


class Matrix:
    """A row of values for each sample. `labels` is `None` if the columns have no names.

    `sparse` says that it came as a mapping of columns, and so may leave classes out.
    """

    def __init__(self, labels: Iterable[Any] | None, values: Array, sparse: bool = False) -> None:
        self.labels: Any = labels if labels is None or type(labels) is list else list(labels)
        self.values, self.sparse = values, sparse

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Any:
        """One sample's values as `update` takes them, or a matrix of some of the rows."""
        if not isinstance(rows, int):
            return Matrix(self.labels, self.values[rows], self.sparse)
        if self.labels is None:
            return self.values[rows].tolist()
        return self.mapping(rows) if self.sparse else TableRow(self.mapping(rows))

    def mapping(self, row: int) -> dict[Any, float]:
        return dict(zip(self.labels, self.values[row].tolist(), strict=True))


class Coded:
    """Keys as positions in a list of `categories`, as pandas has them. -1 is a missing key."""

    def __init__(self, codes: Array, categories: Any) -> None:
        self.codes, self.categories = codes, categories

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int):
            return self.category(self.codes[rows])
        return Coded(self.codes[rows], self.categories)

    def category(self, code: int) -> Any:
        return None if code < 0 else self.categories[code]

    def tolist(self) -> list[Any]:
        categories = [*self.categories, None]
        return [categories[code] for code in self.codes.tolist()]


Column = list[Any] | Array | Matrix


def misshapen(name: str, problem: str, reason: str = "") -> InvalidSample:
    """The error for a whole argument, or for one column of it, as "y_pred['cat']"."""
    argument: Any = name.partition("[")[0]
    reason = reason or f"{name} {problem}"
    return InvalidSample(reason, argument=argument, code="wrong_shape", problem=problem)


def from_tensor(value: Any) -> Any:
    """A PyTorch tensor as a NumPy array, wherever it lives. Any other value stays as it is."""
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu()
    narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16
    return (tensor.float() if narrow else tensor).numpy()


def is_batch(value: Any) -> bool:
    """Whether what was passed for one value holds several."""
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def as_row(value: Any) -> Any:
    """One sample's several values: a mapping if they have names, else a list. `None` for one."""
    if isinstance(value, Mapping | list):
        return value
    if not is_batch(value):
        return None
    if isinstance(value, tuple):
        return list(value)
    array = _array(value)
    if array.size == 1 or array.shape[:-1] not in ((), (1,)):
        return None
    names = _names(getattr(value, "columns", getattr(value, "index", None)))
    row = array.reshape(-1).tolist()
    return row if names is None else TableRow(zip(names, row, strict=True))


def table(values: Any, name: str) -> Column:
    """The argument as a list, an array of any shape or, if its columns have names, a `Matrix`."""
    values = from_tensor(values)
    if type(values) is np.ndarray and values.dtype.kind in "biuf" and values.ndim:
        return values
    if isinstance(values, Mapping) and name in ("y_true", "y_pred") and values:
        columns = [np.asarray(column(v, f"{name}[{k!r}]")) for k, v in values.items()]
        if len({c.shape for c in columns}) > 1:
            raise misshapen(name, "has columns that differ in length")
        mixed = len({c.dtype.kind in "biuf" for c in columns}) > 1
        return Matrix(values, np.stack(columns, dtype=object if mixed else None).T, sparse=True)
    sequence = isinstance(values, Iterable) or hasattr(values, "__array__")
    if isinstance(values, str | bytes | Mapping | Set) or not sequence or _is_scalar(values):
        problem = f"is a {type(values).__name__}, not a sequence; for one sample call update"
        raise misshapen(name, problem)
    if isinstance(values, Iterator | Sequence) or not hasattr(values, "__array__"):
        items = values if type(values) is list else list(values)
        return _stacked(items) if name != "key" and items and is_batch(items[0]) else items
    zoned = name == "t" and getattr(getattr(values, "dtype", None), "tz", None) is not None
    array = _array(values, "datetime64[us]" if zoned else None)  # else pandas gives objects
    if array.dtype.kind == "M" and name == "t":
        array = epoch_seconds(array)
    if array.dtype.kind in "Mmc":
        raise misshapen(name, f"holds {array.dtype} values, not real numbers or labels")
    names = _names(getattr(values, "columns", None))
    return array if names is None or array.shape[1:] == (1,) else Matrix(names, array)


def _is_scalar(values: Any) -> bool:
    return getattr(values, "ndim", 1) == 0


def _array(values: Any, dtype: Any = None) -> Array:
    array = np.asarray(from_tensor(values), dtype)
    if array.dtype.kind == "V" and array.dtype.names is None:  # JAX's bfloat16
        return array.astype(np.float32)
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        return np.where(values.mask, None, array)  # type: ignore[call-overload, no-any-return]
    return array


def _stacked(items: list[Any]) -> Any:
    """Rows of one length as an array; other rows stay a list."""
    with suppress(ValueError):
        plain = [from_tensor(item) for item in items]
        array = np.array(plain)
        return array if is_numeric(array) else np.array(plain, dtype=object)
    return items


def _names(index: Any) -> list[Any] | None:
    """The names of a table's columns. The numbers that pandas gives by default are no names."""
    names = list(index) if isinstance(index, Iterable) else None
    default = names and type(index).__name__ == "RangeIndex" and names == list(range(len(names)))
    return None if default else names


def column(values: Any, name: str, shape: Shape | None = None) -> Column | Coded:
    """One value for each sample. `shape` is the truth's, before it was made flat."""
    coded = getattr(values, "array", values) if name == "key" else None
    if coded is not None and hasattr(coded, "categories") and shape and len(shape) == 1:
        check_length(coded, name, shape[0])
        return Coded(np.asarray(coded.codes), coded.categories)
    shaped = table(values, name)
    cells = shaped.values if isinstance(shaped, Matrix) else shaped
    if shape is not None and len(shape) > 1:
        array = np.fromiter(cells, object, len(cells)) if isinstance(cells, list) else cells
        return _spread(array, name, shape)
    if shape is not None:
        check_length(cells, name, shape[0])
    if isinstance(cells, list):
        return cells
    if cells.shape[1:] in ((), (1,)):
        return cells.reshape(-1)
    if cells.ndim == 2 and name == "key":
        return [tuple(row) for row in cells.tolist()]
    raise misshapen(name, f"has shape {cells.shape}; it must be (n,) or (n, 1)")


def check_length(values: Any, name: str, size: int) -> None:
    if len(values) != size:
        reason = f"y_true has {size:,} values but {name} has {len(values):,}"
        raise misshapen(name, "differs in length from the truth", reason)


def _spread(array: Array, name: str, shape: Shape) -> Array:
    """A value for each cell of the truth, from those or from one for each along its first axis."""
    if array.shape == shape[:1]:
        return array.repeat(math.prod(shape[1:]))
    if _squeezed(array.shape) != _squeezed(shape):
        raise misshapen(name, f"has shape {array.shape}, but the truth has shape {shape}")
    return array.reshape(-1)


def _squeezed(shape: Shape) -> Shape:
    return tuple([size for size in shape if size != 1])


def truths_and_predictions(y_true: Any, y_pred: Any) -> tuple[Column, Column, Shape]:
    """Both with an item for each sample, and the shape that the truth had.

    Each cell of a truth with several axes is a sample. If the prediction has one axis more, that
    is the classes': the second, as in PyTorch's images, or the last, as in its sequences.
    """
    y, p = table(y_true, "y_true"), table(y_pred, "y_pred")
    if isinstance(y, Matrix):
        raise misshapen("y_true", "has a column for each of several outputs; use PerOutput")
    shape = (len(y),) if isinstance(y, list) or y.size == len(y) else y.shape
    flat = y if isinstance(y, list) else y.reshape(-1)
    if len(shape) == 1:
        check_length(p, "y_pred", len(y))
        if isinstance(p, list | Matrix):
            return flat, p, shape
        if p.ndim == 1:
            return flat, p, shape
        if p.ndim == 2 and p.shape[1] > 1:
            return flat, Matrix(None, p), shape
    cells = p.values if isinstance(p, Matrix) else p
    cells = np.asarray(cells, None if is_numeric(cells) else object)
    if _squeezed(cells.shape) == _squeezed(shape) or not len(y):
        return flat, cells.reshape(-1), shape
    return flat, Matrix(None, _classes_last(cells, shape)), shape


def _classes_last(cells: Array, shape: Shape) -> Array:
    axes = {1, cells.ndim - 1} if cells.ndim > 1 else set()
    fitting = [
        axis
        for axis in axes
        if cells.shape[axis] > 1
        and _squeezed(cells.shape[:axis] + cells.shape[axis + 1 :]) == _squeezed(shape)
    ]
    if len(fitting) != 1:
        problem = f"has shape {cells.shape}, but the truth has shape {shape}"
        unclear = ", so either of two axes could be the classes'; reshape it to (samples, classes)"
        raise misshapen("y_pred", problem + (unclear if fitting else ""))
    return np.moveaxis(cells, fitting[0], -1).reshape(-1, cells.shape[fitting[0]])


def is_single(value: Any, name: str) -> bool:
    """Whether an argument is one value for the whole batch. A tuple is one key of many parts."""
    if value is None or type(value) is float:
        return True
    if hasattr(value, "categories") or getattr(value, "ndim", 0) > 0:
        return False
    whole = (str, tuple) if name == "key" else str
    return isinstance(value, whole) or not isinstance(value, Iterable) or _is_scalar(value)


def rows(values: Any) -> Any:
    """The column as Python objects, which are quicker to check one by one than NumPy's."""
    return values.tolist() if isinstance(values, np.ndarray | Coded) else values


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
    return np.minimum.reduce(values, None).item(), np.maximum.reduce(values, None).item()
