"""A histogram of scores for each class against the rest."""

from streammetrics.states.histogram import ClassHistograms

__all__ = ["ClassHistograms"]
