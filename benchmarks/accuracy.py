"""The score histogram: its errors against scikit-learn's exact values, and its speed."""

from collections.abc import Iterator
from functools import partial
from timeit import timeit
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

import streammetrics as sm
from benchmarks.shapes import rare_positives, shapes
from benchmarks.streams import scores
from benchmarks.timing import QUICK, best, duration, ratio, table
from streammetrics.metrics import areas

N = 10_000 if QUICK else 1_000_000
HEADER = ["scores", "AUC's error", "its bound", "AP's error", "its bound"]


def errors(suite: Any, y: Any, p: Any) -> list[str]:
    values = suite.get()
    figures = (
        abs(values["roc_auc"] - roc_auc_score(y, p)),
        suite.error_bound(),
        abs(values["average_precision"] - average_precision_score(y, p)),
        suite._of_scores(areas.average_precision_bound),
    )
    return [f"{figure:.0e}" for figure in figures]


def by_shape() -> Iterator[list[str]]:
    for name, moving, y, p in shapes(N):
        suite = sm.Binary(predictions="score")
        suite.update_many(y, p)
        yield [("moving: " if moving else "") + name, *errors(suite, y, p)]


def by_split() -> Iterator[list[str]]:
    y, p = rare_positives(N)
    t, rows = np.linspace(0, 3500, N), np.arange(N)
    splits: dict[str, tuple[Any, dict[str, Any]]] = {
        "whole": (sm.Binary(), {}),
        "20 groups": (sm.GroupBy(sm.Binary()), {"key": rows % 20}),
        "`Sliding`": (sm.Sliding(sm.Binary(), "1h"), {"t": t}),
        "1,000 groups of `Sliding`": (
            sm.GroupBy(sm.Sliding(sm.Binary(), "1h")),
            {"t": t, "key": rows % 1000},
        ),
    }
    for name, (metric, stamps) in splits.items():
        metric.update_many(y, p, **stamps)
        yield [name, *errors(metric.snapshot(), y, p)]


def ours(y: Any, p: Any) -> float:
    auc = sm.ROCAUC()
    auc.update_many(y, p)
    return auc.get()


def by_sorting(y: Any, p: Any) -> float:
    """The exact AUC of scores without ties."""
    positives, negatives = np.sort(p[y]), np.sort(p[~y])
    return float(negatives.searchsorted(positives).mean() / len(negatives))


def speed() -> Iterator[list[str]]:
    streams = [("calibrated", *scores(n)) for n in (N // 100, N // 10, N)]
    streams += [(name, y, p) for name, moving, y, p in shapes(N) if not moving][1:]
    for name, y, p in streams:
        calls = max(N // 10 // len(y), 1)
        runs = (partial(timeit, partial(run, y, p), number=calls) for run in (ours, by_sorting))
        mine, theirs = (cost / calls / len(y) for cost in best(*runs))
        yield [name, f"{len(y):,}", duration(mine), duration(theirs), ratio(theirs, mine)]


def main() -> None:
    table(f"Errors on {N:,} samples", HEADER, by_shape())
    table(f"100 positives among {N:,}, split and merged", ["split", *HEADER[1:]], by_split())
    header = ["scores", "samples", "ours", "NumPy's sort", "ratio"]
    table("The AUC of one batch, per sample", header, speed())


if __name__ == "__main__":
    main()
