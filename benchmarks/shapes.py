"""Distributions of scores on which bins of equal width get the AUC wrong."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def shapes(n: int, seed: int = 0) -> Iterator[tuple[str, bool, Any, Any]]:
    """A name, whether the distribution moves in the course of the stream, truths and scores."""
    rng = np.random.default_rng(seed)
    y, rare = rng.random(n) < 0.3, rng.random(n) < 0.003
    z, step = rng.normal(1.2 * y, 1), np.arange(n) / n

    def chance(logit: Any) -> Any:
        return 0.5 + np.tanh(logit / 2) / 2

    yield "calibrated", False, y, chance(z - 1.5)
    yield "rare positives, scores near 1e-5", False, rare, np.exp(rng.normal(2.0 * rare, 1) - 12)
    yield "saturated at 0 and 1", False, y, chance(30 * (z - 0.6))
    yield "within 1e-7 of 0.9", False, y, 0.9 + 1e-7 * z
    yield "two far clusters", False, y, z + 1e6 * (rng.random(n) < 0.5)
    yield (
        "over 200 orders of magnitude",
        False,
        y,
        np.sign(z) * 10 ** (40 * np.abs(z).clip(0, 7) - 100),
    )
    yield "half exactly zero", False, y, np.maximum(z - 0.4, 0)
    yield "votes of 300 trees", False, y, rng.binomial(300, chance(z)) / 300
    yield "falling order", False, y[np.argsort(-z)], np.sort(z)[::-1]
    yield "all negatives first", True, np.sort(y), z[np.argsort(y, kind="stable")]
    yield "narrowing 10,000-fold", True, y, 0.3 + z * 1e-4**step
    yield "a new model each tenth", True, y, z * 0.05 + np.floor(10 * step) * 0.37 % 1


def rare_positives(n: int, count: int = 100, seed: int = 0) -> tuple[Any, Any]:
    """A few positives that score near 1, among negatives of which a few do too."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) < count
    return y, 1 / (1 + np.exp(-4 * (rng.normal(size=n) + 4 * y - 2)))
