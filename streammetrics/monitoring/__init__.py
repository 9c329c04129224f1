"""Watching a model: alerts, quality before the labels arrive, and drift."""

from streammetrics.monitoring.alert import Alert
from streammetrics.monitoring.drift import Drift
from streammetrics.monitoring.estimate import Estimate
from streammetrics.monitoring.evidence import State
from streammetrics.monitoring.rules import Rule

__all__ = ["Alert", "Drift", "Estimate", "Rule", "State"]
