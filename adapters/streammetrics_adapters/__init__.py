"""Feeding metrics from iterators, MQTT, files and Spark, and showing them.

The iterators are named here, and load when first asked for. The other adapters are submodules.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["aconsume", "atrack", "consume", "track"]

if TYPE_CHECKING:
    from .iterators import aconsume, atrack, consume, track
else:

    def __getattr__(name):
        # `streammetrics --help` passes through here, and has no use for NumPy.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(".iterators", __name__), name)
        return globals()[name]
