"""Late labels, joined to their predictions by id."""

from ..records.join import Conflict
from .join import Join
from .matching import Counts

__all__ = ["Conflict", "Counts", "Join"]
