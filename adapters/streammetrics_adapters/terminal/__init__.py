"""The terminal: a report on finished metrics, and the live display of running monitors.

Every string reaches rich as `Text` or as a `Segment`, in which it reads no markup.
"""

from .finished import print_report
from .live import display

__all__ = ["display", "print_report"]
