"""Feeding metrics from iterators, MQTT, files and Spark, and showing them.

Importing this package loads only the iterators. The other adapters are its submodules.
"""

from .iterators import aconsume, atrack, consume, track

__all__ = ["aconsume", "atrack", "consume", "track"]
