"""A monitor's alerts: its rules, what they watch, and telling people."""

from .alerting import Alerting
from .options import AlertOptions
from .subject import Subject
from .supervisor import Supervisor
from .view import AlertingView, Event

__all__ = ["AlertOptions", "Alerting", "AlertingView", "Event", "Subject", "Supervisor"]
