"""From a sample of messages to the fields in them, and the `watch` options that fit."""

from .suggestion import Suggestion, suggest
from .survey import Field, Survey

__all__ = ["Field", "Suggestion", "Survey", "suggest"]
