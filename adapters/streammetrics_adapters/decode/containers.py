"""The forms in which data tools write a list or a mapping, each read as the plain one."""

import ast
import math
import re
from dataclasses import dataclass
from typing import Any

from .messages import MAX_BYTES, decode
from .refusals import BadValue

SEQUENCES = (list, tuple)

_MAX_LITERAL = 100_000
"""Python's parser needs far more memory for each character than JSON's does."""
_CLOSERS = {"[": "]", "{": "}", "(": ")", "array(": ")", "tensor(": ")"}
_OPENERS = tuple(_CLOSERS)
_TOKEN = re.compile(
    r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)"""
    r"|(\b(?:np\.\w++|array|tensor)(?=\()|,\s*+(?:dtype|device|grad_fn)=[^,)]*+)"
    r"|(\bnan\b)"
    r"""|((?<=[\w.'")\]])\s++(?=[\w.'"(\[-]))"""
)
"""In Python's and NumPy's reprs: a string, a wrapper, a NaN, or a space that parts two items."""
_CUT_SHORT = re.compile(r"""[\[(].*[\s,]\.\.\.[\s,\]]|\[?\{\s*["']""", re.DOTALL)


@dataclass(slots=True)
class Sparse:
    """A vector of `size` numbers, of which only those that are not zero are listed."""

    size: int
    items: list[tuple[int, Any]]

    def __len__(self) -> int:
        return self.size


def parse(text: str) -> Any:
    """The list or mapping that is written in `text`. Any other text comes back as it is.

    It may be JSON, or what pandas writes into a cell for a list, a dict or an array. Raises
    `BadValue` for one that was cut short.
    """
    inner = text.rstrip("\0").strip()
    if not inner.startswith(_OPENERS):
        return text
    try:
        if isinstance(value := decode(inner.encode(), 16 * MAX_BYTES), list | dict):
            return value
    except (BadValue, UnicodeEncodeError):
        pass
    if _CUT_SHORT.match(inner) and "..." in inner:
        raise BadValue("is a list that was cut short with ...; write it with tolist() or as JSON")
    if len(inner) <= _MAX_LITERAL and isinstance(value := _literal(inner), list | tuple | dict):
        return value
    if _CUT_SHORT.match(inner):
        raise BadValue("is not valid JSON")
    return text


def _literal(text: str) -> Any:
    if text[0] == "{" and ":" not in text:  # an array of PostgreSQL's, in which order matters
        text = f"[{text[1:-1]}]" if text[-1] == "}" else ""
    text = text.replace("\xa0", " ")
    source = _TOKEN.sub(lambda m: m[1] or ("None" if m[3] else "," if m[4] else ""), text)
    try:
        return ast.literal_eval(source)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def unpack(value: Any) -> Any:
    """`value` with text parsed, and with an array or an MLlib vector as a list."""
    if isinstance(value, str):
        value = parse(value)
    if type(value) is dict:
        return _vector(value) if "indices" in value and "values" in value else value
    if getattr(value, "ndim", 0):
        return value.tolist()
    return value


def single(value: Any) -> Any:
    """What a list of one holds, as model servers send a label or a number; or else `value`."""
    while isinstance(value, SEQUENCES) and len(value) == 1:
        value = value[0]
    return value


def reshaped(tensor: Any, data: Any) -> Any:
    """The rows of a batch that the V2 inference protocol sends flat, beside its `shape`."""
    shape = tensor.get("shape") if type(tensor) is dict else None
    if type(data) is not list or type(shape) is not list or not 2 <= len(shape) <= 8:
        return data
    if set(map(type, shape)) != {int} or min(shape) < 1 or math.prod(shape) != len(data):
        return data
    width = len(data) // shape[0]
    return [data[start : start + width] for start in range(0, len(data), width)]


def _vector(record: dict[str, Any]) -> Any:
    size, indices, values = record.get("size"), record["indices"], record["values"]
    if indices is None:
        return values
    try:
        if type(size) is int and size < 1 << 31 and all(0 <= i < size for i in indices):
            return Sparse(size, list(zip(map(int, indices), values, strict=True)))
    except (TypeError, ValueError):
        pass
    raise BadValue("is not a valid sparse vector")
