"""Where a field is: `score`, `result.top[0].label`, `rows[].y`, `@topic.1`, or `.` for all."""

import re
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from ..errors import InputError
from .containers import parse, reshaped
from .refusals import BadValue

TOPIC = "@topic"
ABSENT: Any = object()

_TENSOR_DATA = "data"


class Record(dict[str, Any]):
    """A decoded message that remembers its topic, for fields such as `@topic.1`."""

    __slots__ = ("payload", "topic")

    def __init__(self, topic: str, payload: Any) -> None:
        if isinstance(payload, dict):
            super().__init__(payload)
        self.topic = topic
        self.payload = payload

    def __repr__(self) -> str:
        return f"Record({self.topic!r}, {self.payload!r})"


class Path:
    """The way to one field of a record or one level of its topic."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.steps = _steps(text)
        self.in_topic = self.steps[:1] == [TOPIC]
        self.repeats = _steps(text.partition("[]")[0]) if "[]" in text else None
        """The steps to the array of which each element is a sample, if `[]` marks one."""
        if self.in_topic:
            del self.steps[0]
            if len(self.steps) > 1 or not all(map(is_index, self.steps)):
                raise InputError(f"{text!r} is no topic level; write {TOPIC}.0 for the first")
        if text.count("[]") > 1:
            raise InputError(f"{text!r} has more than one []")

    @property
    def reads_arrays(self) -> bool:
        """Whether a message that is an array is one record to this path, not one per element."""
        return not self.in_topic and (
            not self.steps or self.repeats == [] or is_index(self.steps[0])
        )

    def column(self, records: Sequence[Any], topics: Sequence[str]) -> list[Any]:
        """The field of each record, or `ABSENT`."""
        if self.in_topic:
            levels = {t: find(t.split("/"), self.steps) if self.steps else t for t in set(topics)}
            return list(map(levels.__getitem__, topics)) or [ABSENT] * len(records)
        values = list(records)
        try:
            for step in self.steps:
                in_lists = is_index(step) and set(map(type, values)) == {list}
                values = list(map(itemgetter(int(step) if in_lists else step), values))
            if self.steps[-1:] != [_TENSOR_DATA] or list not in map(type, values):
                return values
        except (LookupError, TypeError):
            plain = self.steps == [step] and not is_index(step) and step != _TENSOR_DATA
            if plain and set(map(type, records)) == {dict}:
                return [record.get(step, ABSENT) for record in records]
        return [find(record, self.steps) for record in records]


def top_keys(paths: Sequence[Path]) -> set[str] | None:
    """The keys of a record that `paths` may read, unless they need all of it."""
    if any(path.reads_arrays for path in paths):
        return None
    routes = [path.steps for path in paths if not path.in_topic]
    keys = {".".join(steps[:end]) for steps in routes for end in range(1, len(steps) + 1)}
    return keys | {"shape"} if _TENSOR_DATA in keys else keys


def find(value: Any, steps: Sequence[str]) -> Any:
    """Follow keys, indices and attributes. A key may itself hold dots, and text may hold JSON."""
    if not steps:
        return value
    step = steps[0]
    if isinstance(value, str):
        value = opened(value)
    if type(value) is dict or isinstance(value, Mapping):
        if step in value:
            if step == _TENSOR_DATA and len(steps) == 1:
                return reshaped(value, value[step])
            return find(value[step], steps[1:])
        for end in range(2, len(steps) + 1):
            if (key := ".".join(steps[:end])) in value:
                return find(value[key], steps[end:])
        return find(value.get(int(step), ABSENT), steps[1:]) if is_index(step) else ABSENT
    if value is ABSENT or value is None or isinstance(value, str | bytes | int | float):
        return ABSENT
    try:
        if is_index(step):
            return find(value[int(step)], steps[1:])
        return ABSENT if type(value) in (list, tuple) else find(getattr(value, step), steps[1:])
    except (LookupError, TypeError, AttributeError):
        return ABSENT


def opened(value: Any) -> Any:
    """`value` or, if it is text that holds a list or a mapping, that."""
    try:
        return parse(value) if isinstance(value, str) else value
    except BadValue:
        return value


def _steps(text: str) -> list[str]:
    return [step for step in re.sub(r"\[(-?\d*)\]", r".\1", text).split(".") if step]


def is_index(step: str) -> bool:
    return step.removeprefix("-").isdecimal()
