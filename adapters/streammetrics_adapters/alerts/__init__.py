"""A monitor's alerts: its rules, what they watch, and telling people."""

from .options import AlertOptions
from .subject import Subject
from .supervisor import Supervisor
from .view import AlertingView, Event

__all__ = ["AlertOptions", "AlertingView", "Event", "Subject", "Supervisor"]
