"""From a sample of messages to the fields in them, and the `watch` options that fit."""

from .suggestion import Suggestion, suggest
from .survey import SeenField, Survey

__all__ = ["SeenField", "Suggestion", "Survey", "suggest"]
