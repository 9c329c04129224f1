"""Stand-ins for the C types of the `.pxd` files, for when the engine runs uncompiled."""

import ctypes
from typing import Any

ONES = (1 << 64) - 1


def _struct(keys: str = "", weights: str = "", positions: str = "", **others: Any) -> Any:
    kinds = {ctypes.c_uint64: keys, ctypes.c_double: weights, ctypes.c_int64: positions}
    fields = [(name, kind) for kind, names in kinds.items() for name in names.split()]
    return type("Struct", (ctypes.Structure,), {"_fields_": [*fields, *others.items()]})


Key = int
Position: Any = ctypes.c_int
Range = _struct("low high", "positive negative")
Rank = _struct(
    weights="positives_after negatives_after negatives_so_far positive_cover negative_cover",
    positions="parent",
)
Section = _struct("base last", positions="shift offset")
Node = _struct("key", "positives negatives area", "parent bit", child=ctypes.c_int * 2)
