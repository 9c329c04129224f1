"""Streams whose errors come in runs."""

import numpy as np
from scipy.signal import lfilter
from scipy.stats import norm


def wandering(rng, n, rho):
    """Standard normal values, each correlated by `rho` with the one before."""
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n + 200))[200:]


def hits(rng, n, rho, accuracy=0.9):
    """Truths of 1, and predicted labels that are right so often."""
    return np.ones(n), wandering(rng, n, rho) < norm.ppf(accuracy)


def errors(rng, n, rho):
    """Truths, and predictions whose error is standard normal."""
    y = rng.normal(10, 2, n)
    return y, y + wandering(rng, n, rho)


def rankings(rng, n, rho):
    """Truths, and probabilities whose AUC is Φ(√2)."""
    y = rng.random(n) < 0.4
    return y, 1 / (1 + np.exp(-(2 * y - 1) * (1 + wandering(rng, n, rho))))
