"""Late labels, joined to their predictions by id."""

from ..records.pairing import Conflict
from .join import Join
from .matching import JoinCounts

__all__ = ["Conflict", "Join", "JoinCounts"]
