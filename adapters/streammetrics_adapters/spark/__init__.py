"""Metrics on Spark. Each partition builds a state, and only states travel."""

from .frames import evaluate
from .sink import Sink

__all__ = ["Sink", "evaluate"]
