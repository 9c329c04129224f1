"""The loop that one would write by hand for items of one shape, such as

    for item in items:
        update(item["y"], float(item["result"]["p"]))

It is generated, as `dataclasses` generates methods, because an update costs less than one more
Python call. The source holds only made-up names: keys and readers are passed in as values.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from textwrap import indent
from typing import Any, NamedTuple, NoReturn

from ..decode import BinaryValues, ClassValues, Fields, Path, Record, Role, Values
from ..decode.containers import unpack
from ..decode.paths import ABSENT, find, is_index
from ..decode.predictions import lists_classes

UNREADABLE = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
"""What a shortcut raises for a bad item or one of another shape. The metric is then unchanged."""

_SOURCE = """
def make(update, fall_back, {names}):
    {prefix}def loop(items, index):
        {prefix}for item in items:
            try:
{step}
            except UNREADABLE:
                fall_back(index, item)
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
        self, update: Callable[..., None], fall_back: Callable[[int, Any], None], style: Style
    ) -> Any:
        """A function of the items and the first index. It ends once it has called `fall_back`."""
        return _compiled(self.step, len(self.bound), style)(update, fall_back, *self.bound)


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
    found = [(role, *_reach(path, example, name)) for role, path in fields.paths]
    if any(len(parts) > 1 for parts in fields.models.values()):
        return None
    if any(value is ABSENT for _, _, value in found):
        return None
    if any(_is_compound(value) for role, _, value in found if role == "pred"):
        if len(fields.models) > 1:
            return None
        (_, true, _), (_, pred, _) = found[:2]
        parts["true"] = [f"{name(fields.values.pair)}({true}, {pred})"]
        del found[:2]
    for role, code, value in found:
        parts.setdefault(role, []).append(_reading(fields.values, role, code, value, name))
    arguments = [f"{_KEYWORDS.get(role, '')}({', '.join(codes)})" for role, codes in parts.items()]
    return Shortcut(f"update({'*' * ('pred' not in parts)}{', '.join(arguments)})", bound)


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
    for i, step in enumerate(path.steps):
        if isinstance(value, str):  # it holds JSON
            steps = path.steps[i:]
            return f"{name(_found)}({code}, {name(steps)})", find(value, steps)
        if isinstance(value, Mapping) and step in value:
            code = f"{code}[{name(step)}]"
        else:  # text also has indices and attributes, so the type must be the example's
            code = f"(x if type(x := {code}) is {name(type(value))} else other_shape())"
            code = (
                f"{code}[{name(int(step))}]" if is_index(step) else f"getattr({code}, {name(step)})"
            )
        value = find(value, [step])
    return code, value


def _reading(
    values: Values, role: Role, code: str, example: Any, name: Callable[[Any], str]
) -> str:
    """The cheapest expression that reads values like `example`, and raises for all that differ.

    What a metric takes as a number it reads as `Values` would. A unary plus keeps out the mappings
    and lists, which it would read in its own way.
    """
    if role in ("time", "key") or _is_compound(example):
        return f"{name(values.reader(role))}({code})"
    if values.is_number(role) and isinstance(example, str):
        return f"float(x if '_' not in (x := {code}) else None)"
    if values.is_number(role) or (_is_strict(values) and type(example) in (int, bool)):
        return f"+{code}" if role == "pred" else code
    if isinstance(values, ClassValues):
        return f"{name(values.memo)}[{code}]"
    return f"{name(values.reader(role))}({code})"


def _is_strict(values: Values) -> bool:
    """Whether the metric refuses every label that `values` would have changed."""
    return isinstance(values, BinaryValues) and values.keeps_integers() and not values.any_classes


def _is_compound(value: Any) -> bool:
    return lists_classes(unpack(value))


def _found(value: Any, steps: list[str]) -> Any:
    return _other_shape() if (field := find(value, steps)) is ABSENT else field


def _other_shape() -> NoReturn:
    raise TypeError


@lru_cache(maxsize=256)
def _compiled(step: str, count: int, style: Style) -> Any:
    source = _SOURCE.format(
        names=", ".join(f"v{i}" for i in range(count)),
        prefix="async " if style.asynchronous else "",
        step=indent(step, " " * 16),
        then="yield item" if style.yields else "",
    )
    scope: dict[str, Any] = {"UNREADABLE": UNREADABLE, "other_shape": _other_shape}
    exec(source, scope)
    return scope["make"]
