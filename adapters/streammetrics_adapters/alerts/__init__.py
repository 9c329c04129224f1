"""The service's alerts: its rules, what they watch, and telling people."""

from .alerting import Alerting
from .options import AlertOptions
from .view import AlertingView, Event

__all__ = ["AlertOptions", "Alerting", "AlertingView", "Event"]
