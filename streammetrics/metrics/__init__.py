"""Formulas over states, and the classes that users name."""
