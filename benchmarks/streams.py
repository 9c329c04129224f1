"""Seeded samples for the benchmarks, as arrays."""

from typing import Any

import numpy as np

Stream = tuple[Any, Any]


def numbers(n: int) -> Stream:
    rng = np.random.default_rng(1)
    y = rng.gamma(2, 3, n)
    return y, np.abs(y + rng.normal(0, 2, n))


def scores(n: int) -> Stream:
    rng = np.random.default_rng(2)
    y = rng.random(n) < 0.3
    return y, 1 / (1 + np.exp(-rng.normal(2.0 * y - 1.5, 1.3)))


def flags(n: int) -> Stream:
    y, p = scores(n)
    return y, p >= 0.5


def classes(n: int, count: int = 10) -> Stream:
    rng = np.random.default_rng(3)
    y = rng.integers(count, size=n)
    return y, np.where(rng.random(n) < 0.7, y, rng.integers(count, size=n))


def names(n: int, count: int = 10) -> Stream:
    table = np.array([f"class-{i}" for i in range(count)], dtype=object)
    y, p = classes(n, count)
    return table[y], table[p]


def matrix(n: int, count: int = 10) -> Stream:
    rng = np.random.default_rng(4)
    y = rng.integers(count, size=n)
    odds = np.exp(rng.normal(size=(n, count)))
    odds[np.arange(n), y] *= 5
    return y, odds / odds.sum(axis=1, keepdims=True)


def pairs(stream: Stream) -> list[tuple[Any, Any]]:
    """Samples of plain Python values. A row of probabilities becomes a mapping."""
    y, p = stream
    predictions = [dict(enumerate(row)) for row in p.tolist()] if p.ndim == 2 else p.tolist()
    return list(zip(y.tolist(), predictions, strict=True))
