"""NumPy, loaded when first used: it would be most of the import, and `update` can do without."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "np"]


class _NumPy:
    def __getattr__(self, name: str) -> Any:
        value = getattr(importlib.import_module("numpy"), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import numpy as np

    Array = np.ndarray[Any, Any]
else:
    np, Array = _NumPy(), Any
