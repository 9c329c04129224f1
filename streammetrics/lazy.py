"""NumPy, loaded when first used: it would be most of the import, and `update` can do without."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "np"]


def _load(name: str) -> Any:
    value = getattr(importlib.import_module("numpy"), name)
    setattr(np, name, value)
    return value


if TYPE_CHECKING:
    import numpy as np

    Array = np.ndarray[Any, Any]
else:
    np, Array = ModuleType("numpy"), Any
    np.__getattr__ = _load
