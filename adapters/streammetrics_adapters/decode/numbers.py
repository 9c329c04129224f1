"""Numbers as devices and spreadsheets write them."""

import re
from typing import Any, Literal

from .refusals import Ambiguous, BadValue, Empty

DecimalMark = Literal[".", ","]

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"})
"""What R, pandas, Excel and databases write for a missing value, in lower case."""
UNKNOWNS = frozenset({"none", "unknown", "unavailable"})
"""What Python and home automation write for no value. Among many classes these are names."""

_SIGNS = {ord("−"): "-"} | {ord(sign) + 0xFEE0: sign for sign in "-+.,%"}  # and the full-width ones
_GRAMMAR = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{other}\s'’]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def read_number(value: Any, decimal: DecimalMark | None = None) -> float:
    """`value` as a float. With no `decimal` mark given, a comma is one where nothing else fits."""
    if isinstance(value, str):
        return _read_text(value, decimal)
    if isinstance(value, bytes):
        return _read_text(value.decode(errors="replace"), decimal)
    if value is None or type(value).__name__ == "NAType":  # pandas.NA
        raise Empty
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        raise BadValue("is not a number") from None
    if number != number:
        raise Empty
    return number


def readings(text: str) -> dict[str, float]:
    """What `text` is worth under each decimal mark that fits it: `1,234` has two readings."""
    text = text.strip().translate(_SIGNS)
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    found = {}
    for mark, grammar in _GRAMMAR.items():
        if grammar.fullmatch(text):
            try:
                plain = re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", ".")
                found[mark] = float(plain) / scale
            except ValueError:  # a sign or a mark with no digit
                pass
    return found


def _read_text(text: str, decimal: DecimalMark | None) -> float:
    if decimal != "," and "_" not in text:
        try:
            if (number := float(text)) == number:
                return number
        except ValueError:
            pass
    text = text.rstrip("\0")
    if (word := text.strip().casefold()) in BLANKS or word in UNKNOWNS:
        raise Empty
    found = readings(text)
    if not found:
        raise BadValue("is not a number")
    if decimal is None:
        if len(set(found.values())) > 1:
            raise Ambiguous('may have a decimal or a thousands comma; pass decimal="," or "."')
        return found.popitem()[1]
    if decimal not in found:
        raise BadValue(f"does not fit the decimal mark {decimal!r}")
    return found[decimal]
