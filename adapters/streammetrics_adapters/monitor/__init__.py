"""A monitor: it keeps the records, and derives its figures from them.

`Monitor` loads when first asked for, because `streammetrics watch --help` passes through here.
"""

from typing import TYPE_CHECKING

__all__ = ["Monitor"]

if TYPE_CHECKING:
    from .embedded import Monitor
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .embedded import Monitor

        return Monitor
