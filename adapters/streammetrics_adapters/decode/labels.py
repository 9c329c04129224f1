"""Labels, group names and ids: telling which spellings are the same thing."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from uuid import UUID

from .containers import Sparse, single
from .numbers import BLANKS
from .refusals import BadValue, Empty, Fraction
from .times import read_time

Label = str | int

MAX_LENGTH = 1000
NO_GROUP = "(none)"

MAX_REMEMBERED = 10_000
_NUMBER = re.compile(r"[+-]?(\d+[.,]\d*(e[+-]?\d+)?|[.,]\d+|\d+e[+-]\d+)")
_WHOLE = re.compile(r"[+-]?\d+")
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")
_PLAIN_ID = re.compile(rf"[\w-]{{1,{MAX_LENGTH}}}", re.ASCII).fullmatch
_SURROGATE = re.compile("[\\ud800-\\udfff]").search
_COLLECTIONS = (dict, list, tuple, set, Sparse)
_BOOLEANS = {"true": "1", "false": "0"}
_ANSWERS = {"yes": "1", "no": "0", "on": "1", "off": "0"}
_INITIALS = {"y": "1", "n": "0", "t": "1", "f": "0"}


def fold(value: Any) -> str:
    """One text for all spellings of a label: `1`, `"1"`, `1.0` and `true`; `Cat` and ` cat`."""
    text = unicodedata.normalize("NFKC", _text(value)).casefold().replace("−", "-")
    if text in BLANKS:
        raise Empty
    if _NUMBER.fullmatch(text):
        if not (number := float(text.replace(",", "."))).is_integer():
            raise Fraction
        return str(int(number))
    return str(int(text)) if _WHOLE.fullmatch(text) else _BOOLEANS.get(text, text)


def whole_or_text(folded: str) -> int | str:
    """Numbers that do not fit in 64 bits stay text, since they could not be stored."""
    return int(folded) if _WHOLE.fullmatch(folded) and abs(int(folded)) < 2**63 else folded


class Labels(dict[Any, Label]):
    """`labels[value]` is the label that a metric is given for `value`.

    That is the folded text, on which separate runs agree, so that their states merge. With
    `known`, the labels that the metric has already, it is the first spelling instead.
    """

    def __init__(
        self, binary: bool, positive: Label | None = None, known: Iterable[Label] | None = None
    ) -> None:
        self.binary = binary
        self.positive = positive
        self._words: dict[str, str] = {}
        self._first: dict[str, Label] | None = None if known is None else {}
        self._positive = "1" if positive is None else fold(positive)
        # Among many classes, or beside a positive such as "F", a letter is just a letter.
        if binary and _ANSWERS.get(self._positive, self._positive) in ("0", "1"):
            self._words = _ANSWERS | _INITIALS
            self._positive = self._words.get(self._positive, self._positive)
        for label in known or ():
            with suppress(BadValue):
                self[label]

    def is_positive(self, label: Label) -> bool:
        return label == (1 if self.positive is None else self.positive)

    def __missing__(self, value: Any) -> Label:
        folded = fold(value)
        folded = self._words.get(folded, folded)
        label: Label = folded
        if self.positive is not None and folded == self._positive:
            label = self.positive
        elif self.binary and not isinstance(self.positive, str):
            label = whole_or_text(folded)
        elif self._first is not None and not self.binary:
            label = _spelled(self._first, folded, value)
        if len(self) < MAX_REMEMBERED:
            self[value] = label
        return label


def _spelled(first: dict[str, Label], folded: str, value: Any) -> Label:
    """A label's first spelling. The very first label settles whether all are text or numbers."""
    if folded in first:
        return first[folded]
    if isinstance(next(iter(first.values()), value), str):
        label: Label = _text(value)
    else:
        label = value if isinstance(value, bool) else whole_or_text(folded)
    if len(first) < MAX_REMEMBERED:
        first[folded] = label
    return label


def read_group(value: Any) -> str:
    """A sample with no group still counts: it goes to one of its own."""
    return _key(value) or NO_GROUP


def read_id(value: Any) -> str:
    """`17`, `"17"` and `17.0` are one id, and so are spellings of one ISO time."""
    if type(value) is str and _PLAIN_ID(value):
        return value
    if type(value) is int and abs(value) < 1e30:
        return str(value)
    if not (key := _key(single(value))):
        raise Empty
    if ISO_TIME.match(key):
        with suppress(BadValue):
            return _key(read_time(key))
    return key


def are_plain_ids(texts: list[str]) -> bool:
    """Whether `read_id` would leave each as it is. One look at them all costs far less."""
    joined = " ".join(texts) + " "
    if not (joined.isascii() and joined.isprintable() and joined.count(" ") == len(texts)):
        return False
    if ".0 " in joined or (":" in joined and ISO_TIME.search(joined)):
        return False
    return all(texts) and max(map(len, texts)) <= MAX_LENGTH


def _key(value: Any) -> str:
    text = _text(value)
    if isinstance(value, float) and value != value:
        return ""
    return text[:-2] if text.endswith(".0") and _WHOLE.fullmatch(text[:-2]) else text


def _text(value: Any) -> str:
    if isinstance(value, _COLLECTIONS):
        raise BadValue("is not a single value")
    if isinstance(value, bytes):
        value = _from_bytes(value)
    # C programs send the NUL that ends their strings.
    text = "" if value is None else str(value).rstrip("\0").strip()
    if len(text) > MAX_LENGTH:
        raise BadValue(f"is over {MAX_LENGTH} characters long")
    if text.isascii():
        return text
    if _SURROGATE(text):
        raise BadValue("is not valid Unicode")
    return unicodedata.normalize("NFC", text)


def _from_bytes(data: bytes) -> str:
    """Bytes that are text are that text. Sixteen others are a UUID, as databases store one."""
    with suppress(UnicodeDecodeError):
        if (text := data.rstrip(b"\0").decode()).isprintable():
            return text
    return str(UUID(bytes=data)) if len(data) == 16 else data.hex()
