"""The memory of busy windows and groups. Each case has a process of its own.

Name cases by their numbers, as in `python -m benchmarks.memory 0 2`, to run only those.
"""

import math
import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np

import streammetrics as sm
from benchmarks.timing import QUICK, duration, table
from streammetrics.metrics import areas
from streammetrics.states.class_histograms import ClassHistograms
from streammetrics.states.histogram import Histogram

BATCH = 1000


class Load(NamedTuple):
    """`nest` lists the wrappers from the outermost in. Without `classes` the suite is `Binary`."""

    nest: str
    groups: int
    samples: int
    classes: int = 0


LOADS = [
    Load("Sliding", 1, 5_000_000),
    Load("GroupBy Sliding", 1000, 3_600_000),
    Load("GroupBy Sliding", 10_000, 600_000),
    Load("GroupBy Sliding", 10_000, 30_000_000),
    Load("GroupBy", 10_000, 40_000_000),
    Load("Sliding GroupBy", 10_000, 12_000_000),
    Load("GroupBy", 100, 300_000, 1000),
    Load("GroupBy Sliding", 100, 180_000, 1000),
]


def stream(rng: Any, classes: int) -> tuple[Any, Any]:
    if not classes:
        y = rng.random(BATCH) < 0.3
        return y, 1 / (1 + np.exp(-rng.normal(2.0 * y - 1.5, 1.3)))
    y, odds = rng.integers(classes, size=BATCH), rng.standard_exponential((BATCH, classes)) ** 2
    odds[np.arange(BATCH), y] *= 50
    return y, odds / odds.sum(axis=1, keepdims=True)


def peak() -> float:
    most = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return most / (1e6 if sys.platform == "darwin" else 1e3)


def measure(load: Load) -> list[str]:
    metric: Any = sm.Multiclass() if load.classes else sm.Binary()
    for name in reversed(load.nest.split()):
        timed = name == "Sliding"
        metric = sm.Sliding(metric, "1h", max_skew=math.inf) if timed else sm.GroupBy(metric)
    rng, names = np.random.default_rng(0), np.array([f"d{i}" for i in range(load.groups)], object)
    samples = max(load.samples // (200 if QUICK else 1), BATCH)
    sm.Binary().update_many(*stream(rng, 0))
    stream(rng, load.classes)
    before, costs = peak(), []
    for first in range(0, samples, BATCH):
        rows = np.arange(first, first + BATCH)
        stamps = {"t": rows * (3600 / samples)} if "Sliding" in load.nest else {}
        if "GroupBy" in load.nest:
            stamps["key"] = names[rows % load.groups]
        y, p = stream(rng, load.classes)
        start = time.process_time()
        metric.update_many(y, p, **stamps)
        costs.append(time.process_time() - start)
    used = peak() - before
    one = metric["d0"] if "GroupBy" in load.nest else metric
    bound = one.snapshot()._read(_auc_bound)
    name = "(".join([*load.nest.split(), "Multiclass" if load.classes else "Binary"])
    return [
        f"`{name}{')' * name.count('(')}`",
        f"{load.groups:,}" + (f" × {load.classes:,} classes" if load.classes else ""),
        f"{samples:,}",
        f"{used:.1f} MB",
        duration(sum(costs) / samples),
        duration(max(costs)),
        f"{bound:.0e}",
    ]


def _auc_bound(*parts: Any) -> float:
    """Of one group, or the mean over its classes."""
    for part in parts:
        if isinstance(part, Histogram):
            return areas.auc_bound(part)
    classes = next(part for part in parts if isinstance(part, ClassHistograms)).complete()
    return float(np.nanmean([areas.auc_bound(histogram) for histogram in classes.values()]))


def rows() -> Iterator[list[str]]:
    chosen = [LOADS[int(word)] for word in sys.argv[1:] if word.isdigit()]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        yield from pool.map(measure, chosen or (LOADS[:3] if QUICK else LOADS))


def main() -> None:
    header = ["", "groups", "samples", "peak", "a sample", "slowest batch", "a group's AUC bound"]
    table(f"Memory, fed in batches of {BATCH:,}", header, rows())


if __name__ == "__main__":
    main()
