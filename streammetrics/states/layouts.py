"""Checks stored data against the layout that it should have."""

from typing import Any

import msgspec

# By the layout's id, which is quicker than its hash. Each entry keeps its layout alive.
_BOXES: dict[int, tuple[Any, Any]] = {}


def convert(data: Any, layout: Any) -> Any:
    """As `msgspec.convert`, but many times faster, for a `layout` that is a module's constant.

    msgspec analyses a type afresh on every call, unless it is a `Struct`.
    """
    found = _BOXES.get(id(layout))
    if found is None:
        box = msgspec.defstruct("Stored", [("value", layout)], array_like=True)
        found = _BOXES[id(layout)] = box, layout
    boxed: Any = msgspec.convert((data,), found[0])
    return boxed.value
