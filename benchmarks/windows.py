"""Windows and groups, against river. Times are per sample, once the window is full."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
from river import metrics as rm
from river import utils

import streammetrics as sm
from benchmarks.streams import flags, numbers, pairs, scores
from benchmarks.timing import QUICK, best, duration, ratio, table
from benchmarks.updates import HEADER, Case, Make, rows, update

N = 2000 if QUICK else 100_000


def filled(make: Make, samples: list[Any]) -> Make:
    """The same full window for every round."""
    window = make()
    update(lambda: window, samples)
    return lambda: window


def rolling() -> Iterator[Case]:
    metrics = [
        ("MAE", sm.MAE, partial(utils.Rolling, rm.MAE), numbers),
        ("F1", sm.F1, partial(utils.Rolling, rm.F1), flags),
        ("AUC", sm.ROCAUC, partial(utils.Rolling, rm.ROCAUC), scores),
    ]
    for size in (200, N // 5):
        for name, ours, theirs, stream in metrics:
            samples = pairs(stream(N + size))
            yield (
                f"{name}, last {size:,}",
                filled(partial(sm.Rolling, ours(), size), samples[:size]),
                filled(partial(theirs, window_size=size), samples[:size]),
                samples[size:],
            )


def stamped(make: Make, samples: list[Any], read: bool) -> None:
    window = make()
    for y, p, t in samples:
        window.update(y, p, t=t)
        if read:
            window.get()


def keyed(samples: list[Any], read: bool) -> None:
    groups = sm.GroupBy(sm.MAE())
    for y, p, key in samples:
        groups.update(y, p, key=key)
        if read:
            groups[key].get()


def keyed_by_hand(samples: list[Any], read: bool) -> None:
    groups: dict[str, Any] = defaultdict(rm.MAE)
    for y, p, key in samples:
        groups[key].update(y, p)
        if read:
            groups[key].get()


def by_time_and_key() -> Iterator[list[str]]:
    real, start = pairs(numbers(N)), datetime(2020, 1, 1)
    timed = [(*s, start + timedelta(seconds=i / 2)) for i, s in enumerate(real)]
    sites = [(*s, f"site-{i % 1000}") for i, s in enumerate(real)]
    hour = timedelta(hours=1)
    cases = {
        "`Sliding` MAE against `TimeRolling`": (
            partial(stamped, partial(sm.Sliding, sm.MAE(), hour), timed),
            partial(stamped, partial(utils.TimeRolling, rm.MAE, period=hour), timed),
        ),
        "`GroupBy` against a dict of 1,000 MAE": (
            partial(keyed, sites),
            partial(keyed_by_hand, sites),
        ),
    }
    for name, runs in cases.items():
        costs = [best(*(partial(run, read) for run in runs), rounds=3) for read in (False, True)]
        cells = [(duration(a / N), duration(b / N), ratio(b, a)) for a, b in costs]
        yield [name, *cells[0], *cells[1]]


def nested() -> Iterator[list[str]]:
    y, p = scores(N)
    t, keys = 1e9 + np.arange(N) / 10, [f"site-{i % 100}" for i in range(N)]
    samples = list(zip(y.tolist(), p.tolist(), t.tolist(), keys, strict=True))

    def one_by_one(make: Make, timed: bool, grouped: bool) -> None:
        metric = make()
        for truth, score, when, key in samples:
            metric.update(truth, score, t=when if timed else None, key=key if grouped else None)

    def at_once(make: Make, timed: bool, grouped: bool) -> None:
        make().update_many(y, p, t=t if timed else None, key=keys if grouped else None)

    for make in (
        lambda: sm.Sliding(sm.Binary(), "1h"),
        lambda: sm.Tumbling(sm.Binary(), "1h"),
        lambda: sm.Fading(sm.Binary(), "1h"),
        lambda: sm.GroupBy(sm.Binary()),
        lambda: sm.GroupBy(sm.Sliding(sm.Binary(), "1h")),
        lambda: sm.GroupBy(sm.Rolling(sm.Binary(), 200)),
    ):
        name = repr(make()).split(":")[0]
        case = make, "period" in name or "half_life" in name, "GroupBy" in name
        costs = best(partial(one_by_one, *case), partial(at_once, *case), rounds=3)
        yield [f"`{name}`", *(duration(cost / N) for cost in costs)]


def main() -> None:
    table("Rolling windows", HEADER, rows(list(rolling())))
    table("Time windows and groups", HEADER, by_time_and_key())
    table("Nested wrappers, per sample", ["", "update", "update_many"], nested())


if __name__ == "__main__":
    main()
