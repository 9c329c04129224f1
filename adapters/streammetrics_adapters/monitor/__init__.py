"""A monitor: it keeps the records, and derives its figures from them.

Users import `Monitor` from here. It adds the page and the sources to this package's work, so it
lives in `service`, and loads only when it is asked for.
"""

from typing import TYPE_CHECKING

__all__ = ["Monitor"]

if TYPE_CHECKING:
    from ..service.embedded import Monitor
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ..service.embedded import Monitor

        return Monitor
