"""Watching a model: alerts, quality before the labels arrive, and drift."""

from streammetrics.monitoring.rules import Rule

__all__ = ["Rule"]
