"""A model's inputs, which are kept beside a sample and never cost it its place."""

from math import isfinite
from typing import Any

from .numbers import BLANKS, DecimalMark, read_number
from .paths import ABSENT
from .refusals import BadValue

MAX_LENGTH = 200

Feature = float | str | None


def read_features(raw: list[Any], decimal: DecimalMark | None = None) -> list[Feature]:
    """A column of numbers, text and None."""
    types = set(map(type, raw))
    try:
        if types <= {float, int} and isfinite(sum(raw, 0.0)):
            return raw if types == {float} else list(map(float, raw))
    except OverflowError:
        pass
    if types <= {str, type(None)}:
        read = {value: read_feature(value, decimal) for value in set(raw)}
        return list(map(read.__getitem__, raw))
    return [v if type(v) is float and v - v == 0 else read_feature(v, decimal) for v in raw]


def read_feature(value: Any, decimal: DecimalMark | None = None) -> Feature:
    """Booleans and codes such as `007` are text. What is not a single value is None."""
    if value is None or value is ABSENT or isinstance(value, dict | list | tuple):
        return None
    text = str(value).strip()[:MAX_LENGTH] if not isinstance(value, int) else ""
    if isinstance(value, bool) or text.lower() in ("true", "false"):
        return str(value).strip().lower()
    if isinstance(value, str):
        if text.lower() in BLANKS or text.lower().lstrip("+-") in ("inf", "infinity"):
            return None
        if text[0].isalpha() or (text[0] == "0" and text[1:2].isdigit()):
            return text
    try:
        number = read_number(value, decimal)
    except BadValue:
        return text or None
    return number if isfinite(number) else None
