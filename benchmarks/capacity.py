"""A monitor after an hour of work: its memory, disk, longest pause and time to start.

Each case runs in a process of its own, whose clocks skip the time that it would spend idle.
"""

import multiprocessing
import resource
import sqlite3
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from streammetrics_adapters.monitor.core import TICK, Core
from streammetrics_adapters.monitor.settings import Settings
from streammetrics_adapters.options import build
from streammetrics_adapters.records.database import STATE, used_bytes
from streammetrics_adapters.sources.source import Kind, MessageBatch
from tests.brokers import Watch

from .timing import QUICK, duration, table

SECONDS = 10 if QUICK else 3600
BINARY = {"task": "binary", "true": "label", "pred": "score"}
_HOURS_A_MONTH = 720

Row = list[str]
Maker = Callable[[np.random.Generator, int], list[dict[str, Any]]]


class Simulation:
    """A monitor whose source and whose own thread take turns in this one."""

    def __init__(self, folder: str, **options: Any) -> None:
        self.folder, self._skipped = Path(folder), 0.0
        wall, ticks = time.time, time.monotonic
        time.time, time.monotonic = lambda: wall() + self._skipped, lambda: ticks() + self._skipped
        self.core = Core(build(Settings, options | {"state": folder}))
        self.longest_pause, self.longest_work, self.sent = 0.0, 0.0, 0
        self._random = np.random.default_rng(1)

    def stream(self, make: Maker, devices: int, rate: float, seconds: float = SECONDS) -> None:
        start = time.monotonic()
        for tick in range(1, round(seconds / TICK) + 1):
            records = make(self._random, round(tick * TICK * rate) - self.sent)
            self.submit(
                records, [f"d/{i % devices}" for i in range(self.sent, self.sent + len(records))]
            )
            while (wait := self._timed(self.core.step)) < 0.001:
                if time.monotonic() > start + tick * TICK:
                    break
            self.skip(max(start + tick * TICK - time.monotonic(), wait))

    def submit(self, records: list[dict[str, Any]], topics: list[str]) -> None:
        payloads, kinds = (
            list(map(msgspec.json.encode, records)),
            dict.fromkeys(topics, Kind.PREDICTION),
        )
        receipt = self._timed(self.core.submit, MessageBatch(topics, payloads, kinds))
        assert receipt.accepted == len(records), receipt.rejected[0]
        self.sent += len(records)

    def skip(self, seconds: float) -> None:
        self._skipped += seconds

    def disk(self) -> tuple[int, int]:
        """The bytes of history, and of all the rest."""
        self.core.checkpoint()
        with closing(sqlite3.connect(self.folder / "default" / STATE)) as db:
            query = "SELECT total(length(figures) + 2 * length(name) + 80) FROM periods"
            history = int(db.execute(query).fetchone()[0])
            return history, used_bytes(db) - history

    def _timed(self, work: Callable[..., Any], *arguments: Any) -> Any:
        start, used = time.perf_counter(), time.process_time()
        result = work(*arguments)
        self.longest_work = max(self.longest_work, time.process_time() - used)
        self.longest_pause = max(self.longest_pause, time.perf_counter() - start)
        return result


def scores(random: np.random.Generator, count: int) -> list[dict[str, Any]]:
    values = random.random(count).round(4)
    pairs = zip(values.tolist(), (random.random(count) < values).tolist(), strict=True)
    return [{"score": score, "label": label} for score, label in pairs]


def classes(random: np.random.Generator, count: int) -> list[dict[str, Any]]:
    """Each has a probability for each of 1,000 classes."""
    rows = random.dirichlet(np.full(1000, 0.02), count)
    truths = np.where(random.random(count) < 0.7, rows.argmax(1), random.integers(0, 1000, count))
    return [
        {"score": row, "label": y}
        for row, y in zip(rows.round(6).tolist(), truths.tolist(), strict=True)
    ]


def row(work: str, what: str, value: float, target: float, show: Callable[[float], str]) -> Row:
    return [work, what, show(value), show(target), f"{value / target:.2f}"]


def size(count: float) -> str:
    unit, scale = next(
        pair
        for pair in (("GB", 1e9), ("MB", 1e6), ("bytes", 1))
        if count >= pair[1] or pair[1] == 1
    )
    return f"{count / scale:,.3g} {unit}"


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def busy_devices(folder: str) -> list[Row]:
    work, run = (
        "1,000 devices, a message a second each",
        Simulation(folder, **BINARY, by="@topic.1"),
    )
    run.stream(scores, devices=1000, rate=1000)
    memory, (fresh, records) = peak_memory(), run.disk()
    # The last six hours are kept in short periods, and the rest of a month in hours.
    run.skip(8 * 3600)
    run.core.settle()
    month = 6 * fresh + _HOURS_A_MONTH * run.disk()[0]
    return [
        row(work, "memory", memory, 350e6, size),
        row(work, "history, a month", month, 3e9, size),
        row(work, "disk, a record", records / run.sent, 40, size),
    ]


def many_devices(folder: str) -> list[Row]:
    work, run = (
        "10,000 devices, a message a minute each",
        Simulation(folder, **BINARY, by="@topic.1"),
    )
    run.stream(scores, devices=10_000, rate=10_000 / 60)
    run.core.close(save=False)
    flags = [f"--{name}={value}" for name, value in BINARY.items()]
    watch, start = (
        Watch(run.folder, *flags, "--by=@topic.1", "--state", folder),
        time.perf_counter(),
    )
    try:
        assert watch.start().summary()["total"]["n"] == run.sent
        seconds = time.perf_counter() - start
    finally:
        watch.kill()
    return [
        row(work, "memory", peak_memory(), 1e9, size),
        row(work, "start, after a crash", seconds, 5, duration),
        row(work, "longest pause", run.longest_pause, 0.25, duration),
        row(work, "longest pause, in CPU time", run.longest_work, 0.25, duration),
    ]


def many_classes(folder: str) -> list[Row]:
    run = Simulation(folder, **BINARY | {"task": "multiclass"}, by="@topic.1")
    run.stream(classes, devices=100, rate=10)
    work = "100 devices × 1,000 classes, 10 messages a second"
    return [row(work, "memory", peak_memory(), 1e9, size)]


def waiting(folder: str) -> list[Row]:
    def make(random: np.random.Generator, count: int) -> list[dict[str, Any]]:
        ids = (str(uuid.UUID(bytes=random.bytes(16))) for _ in range(count))
        return [
            {"id": id, "score": r["score"]}
            for id, r in zip(ids, scores(random, count), strict=True)
        ]

    run = Simulation(folder, **BINARY, id="id")
    run.stream(make, devices=1, rate=1000, seconds=SECONDS / 6)
    assert run.core.view().messages.pending == run.sent
    return [
        row(
            "a prediction with a UUID that waits for its label",
            "disk",
            sum(run.disk()) / run.sent,
            100,
            size,
        )
    ]


def recomputing(folder: str) -> list[Row]:
    options = BINARY | {"by": "@topic.1"}
    run, count = Simulation(folder, **options), 10_000 * (2 if QUICK else 1000)
    records, topics = (
        scores(np.random.default_rng(1), 10_000),
        [f"d/{i % 10}" for i in range(10_000)],
    )
    while run.sent < count:
        run.submit(records, topics)
        run.skip(10)
        run.core.step()
    run.core.settle()
    run.core.close()
    start, used = time.perf_counter(), time.process_time()
    with closing(Core(build(Settings, options | {"state": folder, "threshold": 0.7}))) as core:
        core.settle()
        view, seconds = core.view(), time.perf_counter() - start
        used = time.process_time() - used
    expected = np.mean([(record["score"] >= 0.7) == record["label"] for record in records])
    assert view.total.n == count
    assert abs(view.total.get()["accuracy"] - expected) < 1e-9
    work = f"a new threshold for {count:,} records in 10 groups"
    return [row(work, "time", seconds, 10, duration), row(work, "CPU time", used, 10, duration)]


CASES = [busy_devices, many_devices, many_classes, waiting, recomputing]


def rows() -> Iterator[Row]:
    named = [case for case in CASES if case.__name__ in sys.argv]
    for case in named or CASES:
        alone = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as folder, alone:
            yield from alone.submit(case, folder).result()


if __name__ == "__main__":
    header = ["work", "of", "measured", "target", "share of the target"]
    table(f"A monitor, {SECONDS:,} seconds in", header, rows())
