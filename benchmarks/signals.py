"""How surely segments find a planted fault, and what a monitor's alerts and signals cost.

A fault raises the error rate from 5% to 25% in a range that holds a tenth of the samples, of one
feature among 20. With no fault, any listed segment is a false finding.
"""

import gc
import logging
import math
import time
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.timing import QUICK, best, duration, table
from streammetrics_adapters.alerts import AlertOptions, Subject, Supervisor
from streammetrics_adapters.records.frame import Array, Frame
from streammetrics_adapters.signals.segments import LOSS, explain

FEATURES = [f"x{i}" for i in range(20)]
SAMPLES, TRIALS = 3000, 5 if QUICK else 200

Stream = Callable[[np.random.Generator, bool], Frame]


def stream(memory: int = 1, run: int = 1, heavy: bool = False) -> Stream:
    """Features are moving means of `memory` values, and errors come `run` at a time."""

    def draw(rng: np.random.Generator, faulty: bool) -> Frame:
        walks = rng.normal(size=(len(FEATURES), SAMPLES + memory)).cumsum(1)
        values = walks[:, memory:] - walks[:, :-memory]
        low, high = np.quantile(values[0], rng.uniform(0, 0.9) + np.array([0, 0.1]))
        inside = faulty & (values[0] > low) & (values[0] <= high)
        if heavy:
            losses = np.abs(rng.standard_t(2, SAMPLES)) * np.where(inside, 2, 1)
        else:
            usual = np.repeat(rng.random(SAMPLES // run) < 0.05, run)
            losses = 1.0 * (usual | (inside & (rng.random(SAMPLES) < 0.21)))
        columns = {f"feature:{name}": row for name, row in zip(FEATURES, values, strict=True)}
        return Frame(columns | {LOSS: losses})

    return draw


def segments() -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    for name, draw, earlier in [
        ("independent", stream(), False),
        ("independent, against an earlier period", stream(), True),
        ("absolute errors with heavy tails, doubled by the fault", stream(heavy=True), False),
        ("slow features", stream(memory=100), False),
        ("slow features, errors in runs of 30", stream(memory=100, run=30), False),
    ]:
        first = empty = 0
        for _ in range(TRIALS):
            before = draw(rng, False) if earlier else None
            first += [found.field for found in explain(draw(rng, True), before)[:1]] == ["x0"]
            empty += not explain(draw(rng, False), before)
        yield [name, f"{first / TRIALS:.1%}", f"{empty / TRIALS:.1%}"]


class NoRecords:
    def scan(self, since: float = -math.inf, until: float = math.inf) -> Iterator[Frame]:
        return iter(())

    def extent(self) -> None:
        return None


def costs() -> Iterator[list[str]]:
    rng, groups = np.random.default_rng(0), 1000 if QUICK else 10_000
    rules = ["f1 < 0.8", "drift > 0.2", "silence > 5m", "rejected > 5%"]
    options = AlertOptions(task="binary", true="y", by=["device"], feature=FEATURES, alert=rules)
    stored: dict[str, bytes] = {}
    supervisor = Supervisor(
        "a", options, now=0, records=NoRecords(), save=stored.__setitem__, saved=stored.get
    )
    names: Array = np.array([f"device-{i}" for i in range(groups)], object)
    frames = [Frame({"time": np.zeros(500), "group": part}) for part in names.reshape(-1, 500)]

    def hear() -> None:
        for frame in frames:
            supervisor.heard(["topic"], 0, len(frame), 0)
            supervisor.predicted(frame)

    yield ["a record, on the path of its message", duration(best(hear)[0] / groups)]
    window = options.windowed(options.suite())
    windows = {name: window.empty() for name in names}
    for each in windows.values():
        each.update_many(rng.random(50) < 0.5, rng.random(50), t=0)
    subject, longest = Subject(total=options.suite(), window=window, groups=windows), 0.0
    gc.freeze()  # a collection of all the windows would be charged to whichever call met it
    for tick in range(40):
        started = time.thread_time()
        supervisor.check(tick / 4, subject)
        longest = max(longest, time.thread_time() - started)
    yield [f"the longest check, as {groups:,} groups begin to fire", duration(longest)]
    size = len(supervisor.dump()) / 1000
    yield [f"their snapshot, of {size:,.0f} kB", duration(best(supervisor.dump)[0])]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    header = ["stream", "the fault is ranked first", "with no fault, nothing is listed"]
    table("Segments", header, segments())
    table("A monitor's alerts", ["work", "time"], costs())
