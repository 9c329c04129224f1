"""How long the server takes to build each view of the page for a model with 1,000 classes.

The monitor holds an hour of samples in ten groups, each with the scores of its top five classes.
A view is timed when first asked for, when the page then fetches the older history in the
background, and again after that. A few more samples come before each. Times are CPU time.
"""

import time
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from streammetrics_adapters.report.dashboard import Dashboard
from tests.monitor.fed import Fed

from .timing import QUICK, duration, table

CLASSES = 1000
SAMPLES = 2000 if QUICK else 30_000
TARGET = 0.5
VIEWS: dict[str, dict[str, str]] = {
    "as it opens": {},
    "all time": {"samples": "total"},
    "one group": {"group": "site-1"},
    "macro ROC AUC": {"metric": "macro_roc_auc"},
}


def records(count: int, age: float, seed: int) -> Iterator[dict[str, Any]]:
    random, now = np.random.default_rng(seed), time.time()
    for when in np.linspace(now - age, now, count).tolist():
        top = [f"class-{c}" for c in random.choice(CLASSES, 5, replace=False)]
        scores = np.sort(random.dirichlet(np.ones(5)))[::-1].tolist()
        yield {
            "y": top[random.choice(5, p=[0.8, 0.1, 0.05, 0.03, 0.02])],
            "p": dict(zip(top, scores, strict=True)),
            "t": when,
            "site": f"site-{random.integers(10)}",
        }


def rows() -> Iterator[list[str]]:
    with Fed(task="multiclass", time="t", by="site") as monitor:
        monitor.send(records(SAMPLES, 3000, seed=0))
        for name, query in VIEWS.items():
            seconds = []
            for seed, extra in enumerate([{}, {"background": "1"}, {}], 1):
                monitor.send(records(10, 0, seed))
                start = time.thread_time()
                msgspec.json.encode(Dashboard([monitor], query | extra).page())
                seconds.append(time.thread_time() - start)
            yield [name, *map(duration, seconds), f"{max(seconds[::2]) / TARGET:.2f}x"]


def main() -> None:
    header = ["view", "first", "older history", "again", f"first or again, of {duration(TARGET)}"]
    table(f"{CLASSES:,} classes, {SAMPLES:,} samples", header, rows())


if __name__ == "__main__":
    main()
