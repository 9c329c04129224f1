"""Late labels, joined to their predictions by id."""

from .pairing import Conflict, Counts
from .records import Join

__all__ = ["Conflict", "Counts", "Join"]
