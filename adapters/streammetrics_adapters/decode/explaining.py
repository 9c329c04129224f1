"""Wording a rejection so that its cause can be seen from it alone."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from ..errors import brief
from .messages import decode
from .paths import ABSENT, TOPIC, Path, opened
from .refusals import BadValue, Rejection, Role, rejection_of

MAX_SHOWN = 400

_MAX_FIELDS = 100
_MAX_SUGGESTED = 20
"""How many rejections of a batch get a suggestion. A whole batch may lack the same field."""
_USUAL_NAMES: dict[Role, tuple[str, ...]] = {
    "true": ("label", "truth", "true", "actual", "target", "observed", "y"),
    "pred": ("pred", "prediction", "predicted", "score", "probability", "prob", "confidence"),
    "time": ("time", "timestamp", "ts", "date"),
    "weight": ("weight",),
    "id": ("id", "uuid", "key"),
}


class Explainer:
    """Makes the rejections of one batch, whose `payloads` are given if it came as bytes."""

    def __init__(
        self, paths: Sequence[Path], records: Sequence[Any], payloads: Sequence[bytes]
    ) -> None:
        self._paths, self._records, self._payloads = paths, records, payloads
        self._shown: dict[int, str] = {}
        self._suggested = 0

    def message(self, position: int, error: BadValue) -> Rejection:
        return Rejection(position, f"the message {error}", self._as_sent(position), error.code)

    def field(
        self, position: int, role: Role, name: str, error: BadValue, value: Any, record: Any
    ) -> Rejection:
        """What is wrong with a field's `value` or, if that is absent, with its `record`."""
        if value is not ABSENT:
            return rejection_of(position, role, name, error, value)
        shown = self._as_sent(position)
        if isinstance(record, str) and not name.startswith(TOPIC):
            reason = "the message is not JSON; to read bare text, name the field '.'"
            return Rejection(position, reason, shown, "not_json", name, role)
        hint = ""
        if not name.startswith(TOPIC) and self._suggested < _MAX_SUGGESTED:
            self._suggested += 1
            if self._payloads and record is self._records[position]:
                with suppress(BadValue):  # so far, only the wanted keys may have been decoded
                    record = opened(decode(self._payloads[position]))
            taken = {each.text for each in self._paths}
            names = tuple(n for n in islice(_names(record), _MAX_FIELDS) if n not in taken)
            if likely := likely_field(role, name, names):
                hint = f"did you mean {brief(likely)}?"
        reason = f"{name!r} is missing"
        return Rejection(position, reason, shown, "missing", name, role, hint)

    def _as_sent(self, position: int) -> str:
        if position not in self._shown:
            sent = self._payloads[position] if self._payloads else self._records[position]
            self._shown[position] = as_sent(sent)
        return self._shown[position]


def as_sent(message: Any) -> str:
    """The start of a message, on one line, with its control characters escaped."""
    if isinstance(message, BadValue) or message is None:
        return ""
    if not isinstance(message, bytes):
        try:
            message = msgspec.json.encode(message, enc_hook=brief)
        except (TypeError, ValueError, OverflowError, RecursionError):
            return brief(message)
    text: str = message[:MAX_SHOWN].decode(errors="replace")
    if not text.isprintable():
        text = re.sub(r"\s*\n\s*", " ", text.strip())
        text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return text + "…" * (len(message) > MAX_SHOWN)


@lru_cache(maxsize=256)
def likely_field(role: Role, wanted: str, names: tuple[str, ...]) -> str | None:
    """Which of a record's unused fields was probably meant, by its spelling or its usual name."""
    by_path = {name.casefold(): name for name in names}
    by_key = {_last_key(name): name for name in reversed(names)}
    if _last_key(wanted) in by_key:
        return by_key[_last_key(wanted)]
    if close := difflib.get_close_matches(wanted.casefold(), by_path, n=1):
        return by_path[close[0]]
    usual = _USUAL_NAMES.get(role, ())
    return next((by_key[k] for word in usual for k in by_key if word in re.split("[_ -]", k)), None)


def _last_key(path: str) -> str:
    return path.rpartition(".")[2].casefold()


def _names(record: Any, prefix: str = "", depth: int = 4) -> Iterator[str]:
    """The paths of a record's fields, outer ones first."""
    if isinstance(record, list) and record and prefix and depth:
        yield from _names(record[0], f"{prefix[:-1]}[].", depth - 1)
    elif isinstance(record, Mapping) and depth:
        keys = [key for key in islice(record, _MAX_FIELDS) if isinstance(key, str)]
        yield from (prefix + key[:100] for key in keys)
        for key in keys:
            yield from _names(record[key], f"{prefix}{key[:100]}.", depth - 1)
