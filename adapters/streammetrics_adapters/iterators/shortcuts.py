"""The loop that one would write by hand for items of one shape, such as

    for item in items:
        update(item["y"], float(item["result"]["p"]))

It is generated, as `dataclasses` generates methods, because an update costs less than one more
Python call. The source holds only made-up names: keys and readers are passed in as values.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from textwrap import indent
from typing import Any, NamedTuple

from ..decode import Fields, Path, Record, Role, Values
from ..decode.paths import ABSENT, find, is_index
from ..decode.predictions import lists_classes

MISFITS = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
"""What a shortcut raises for a bad item or one of another shape. The metric is then unchanged."""

_SOURCE = """
def make(update, misfit, {names}):
    {prefix}def loop(items, index):
        {prefix}for item in items:
            try:
{step}
            except MISFITS:
                misfit(index, item)
                {then}
                return
            index += 1
            {then}
    return loop
"""
_PAIRS = """
match item:
    case (y_true, y_pred):
        update(y_true, y_pred)
    case (y_true, y_pred, w):
        update(y_true, y_pred, w)
    case _:
        update(*v0(item))
"""
_KEYWORDS = {"time": "t=", "key": "key="}


class Style(NamedTuple):
    asynchronous: bool
    yields: bool


class Shortcut(NamedTuple):
    """The code that counts one item, and the values that it calls v0, v1 and so on."""

    step: str
    bound: list[Any]

    def loop(
        self, update: Callable[..., None], misfit: Callable[[int, Any], None], style: Style
    ) -> Any:
        """A function of items and the first's index. It ends at the first that goes to `misfit`."""
        return _compiled(self.step, len(self.bound), style)(update, misfit, *self.bound)


NO_SHAPE_YET = Shortcut("raise TypeError", [])


def for_pairs(as_tuple: Callable[[Any], Any]) -> Shortcut:
    return Shortcut(_PAIRS, [as_tuple])


def for_records(fields: Fields, example: Any) -> Shortcut | None:
    """For records like `example`, if each is one sample and its fields are plain to reach."""
    bound: list[Any] = []

    def name(value: Any) -> str:
        bound.append(value)
        return f"v{len(bound) - 1}"

    parts: dict[Role, list[str]] = {}
    for role, path in fields.paths:
        code, value = _reach(path, example, name)
        if value is ABSENT:
            return None
        read = _reader(fields.values, role, value)
        parts.setdefault(role, []).append(f"{name(read)}({code})" if read else code)
    arguments = [f"{_KEYWORDS.get(role, '')}({', '.join(codes)})" for role, codes in parts.items()]
    return Shortcut(f"update({', '.join(arguments)})", bound)


def _reach(path: Path, value: Any, name: Callable[[Any], str]) -> tuple[str, Any]:
    """The expression for a field of an item like `value`, and the field of that one."""
    code = "item"
    if path.repeats is not None or not path.steps:
        return code, ABSENT
    if isinstance(value, Mapping) and path.text in value:  # a key that may itself hold dots
        return f"item[{name(path.text)}]", value[path.text]
    if path.in_topic:
        code, value = (
            "item.topic.split('/')",
            value.topic.split("/") if type(value) is Record else (),
        )
    for step in path.steps:
        if isinstance(value, Mapping) and step in value:
            code = f"{code}[{name(step)}]"
        elif is_index(step):
            code = f"{code}[{name(int(step))}]"
        else:
            code = f"getattr({code}, {name(step)})"
        value = find(value, [step])
    return code, value


def _reader(values: Values, role: Role, example: Any) -> Callable[[Any], Any] | None:
    """The cheapest way to read values like `example`; None if the metric can judge them itself."""
    if role in ("time", "key") or lists_classes(example):
        return values.reader(role)
    if values.is_number(role):
        return float if isinstance(example, str) else None
    strict = values.task == "binary" and values.positive is None and not values.any_classes
    return None if strict and not isinstance(example, str) else values.labels.__getitem__


@lru_cache(maxsize=256)
def _compiled(step: str, count: int, style: Style) -> Any:
    source = _SOURCE.format(
        names=", ".join(f"v{i}" for i in range(count)),
        prefix="async " if style.asynchronous else "",
        step=indent(step, " " * 16),
        then="yield item" if style.yields else "",
    )
    scope: dict[str, Any] = {"MISFITS": MISFITS}
    exec(source, scope)
    return scope["make"]
