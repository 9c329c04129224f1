"""`streammetrics watch` on a real broker: its cost per message, its delay and its memory.

Needs `mosquitto` and `mosquitto_pub`. With --soak, it also takes five million messages.
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median

import psutil

import streammetrics as sm
from streammetrics_adapters.join import Join
from streammetrics_adapters.monitor import Monitor
from tests.brokers import Mosquitto, Watch, wait_for

from .service_load import (
    as_csv,
    as_json,
    as_json_lines,
    by_hand,
    lines,
    predictions,
    publish,
    six_metrics,
)
from .timing import QUICK, best, duration, ratio, table

FLAGS = ["--topic", "predictions", "--task", "binary", "--true", "label", "--pred", "score"]
JOIN = ["--id", "id", "--label-topic", "labels"]
HTTP_TARGET = 200_000
COUNT = 2000 if QUICK else 120_000


@contextmanager
def broker(*config: str) -> Iterator[Mosquitto]:
    with tempfile.TemporaryDirectory() as folder:
        started = Mosquitto(Path(folder), *config).start()
        try:
            yield started
        finally:
            started.stop()


@contextmanager
def monitor(*flags: str, in_flight: int = 20) -> Iterator[tuple[Mosquitto, Watch]]:
    with broker(f"max_inflight_messages {in_flight}") as mosquitto:
        watch = Watch(mosquitto.folder, mosquitto.url, *FLAGS, *flags, "--state", mosquitto.folder)
        try:
            yield mosquitto, watch.start()
        finally:
            watch.kill()


def finish(watch: Watch, received: int) -> None:
    """Ask seldom, since answers cost the monitor time too."""
    while watch.summary()["messages"]["received"] < received:
        time.sleep(0.5)


def cpu(watch: Watch) -> float:
    return sum(psutil.Process(watch.process.pid).cpu_times()[:2])


def theirs(count: int, rate: int | None = None, features: int = 0) -> float:
    """CPU seconds a message."""
    with broker() as mosquitto:
        ours, its = multiprocessing.Pipe()
        peer = multiprocessing.Process(target=by_hand, args=(mosquitto.port, count, its))
        peer.start()
        ours.recv()
        publish(mosquitto.port, "predictions", lines(predictions(count, 10, features)), rate)
        seconds: float = ours.recv()
        peer.join()
        return seconds / count


def ours(
    count: int,
    *flags: str,
    rate: int | None = None,
    groups: int = 10,
    features: int = 0,
    in_flight: int = 20,
) -> float:
    """CPU seconds a sample, of the whole process: journal, snapshots, history and HTTP too."""
    joined = "--label-topic" in flags
    with monitor(*flags, in_flight=in_flight) as (mosquitto, watch):
        start, records = cpu(watch), predictions(count, groups, features)
        keep = ("id", "site", "score") if joined else ()
        publish(mosquitto.port, "predictions", lines(records, keep), rate)
        if joined:
            publish(
                mosquitto.port, "labels", lines(predictions(count, groups), ("id", "label")), rate
            )
        finish(watch, count * (1 + joined))
        seconds = cpu(watch) - start
        assert watch.summary()["total"]["n"] == count
        return seconds / count


def costs() -> Iterator[list[str]]:
    def row(name: str, peer: float, own: float) -> list[str]:
        return [name, duration(peer), duration(own), ratio(peer, own)]

    peer = theirs(COUNT)
    yield row("truth and prediction in one message", peer, ours(COUNT))
    for limit in (20, 1000):  # Mosquitto's default, and what the manual advises
        cost = ours(COUNT, "--mqtt-version", "3.1.1", in_flight=limit)
        yield row(f"the same over MQTT 3.1.1, with {limit:,} in flight", peer, cost)
    yield row("10 groups and an alert", peer, ours(COUNT, "--by", "site", "--alert", "f1 < 0.5"))
    yield row("1,000 groups", peer, ours(COUNT, "--by", "site", groups=1000))
    yield row("a joined pair, which is two messages", peer, ours(COUNT, *JOIN))
    count = COUNT // 4
    yield row("1 kB messages", theirs(count, features=36), ours(count, features=36))
    peer, named = theirs(COUNT, features=20), [f"--feature=features.x{i}" for i in range(20)]
    yield row("20 further fields, unread", peer, ours(COUNT, features=20))
    yield row("the same, each kept as a `--feature`", peer, ours(COUNT, *named, features=20))
    for rate in (2000,) if QUICK else (5000, 1000, 100):
        count = rate * (1 if QUICK else 6)
        yield row(f"a steady {rate:,} a second", theirs(count, rate), ours(count, rate=rate))


def delays() -> Iterator[list[str]]:
    """From publishing a message until the API counts it, while others stream in."""
    for rate in (0, 5000):
        with monitor("--by", "@topic", "--topic", "probe") as (mosquitto, watch):
            seconds = 1 if QUICK else 10
            load = multiprocessing.Process(target=_stream, args=(mosquitto.port, rate, seconds))
            load.start()
            waits: list[float] = []
            for _ in range(seconds * 4):
                time.sleep(0.2)
                # Of all that is sent, only the probes are rejected, so they can be told apart.
                start = time.perf_counter()
                mosquitto.publish("probe", [b"probe"])
                wait_for(lambda: watch.summary()["messages"]["rejected"] > len(waits))  # noqa: B023
                waits.append(time.perf_counter() - start)
            load.join()
        yield [f"{rate:,}", duration(median(waits)), duration(max(waits))]


def _stream(port: int, rate: int, seconds: int) -> None:
    publish(port, "predictions", lines(predictions(rate * seconds)), rate)


def over_http() -> Iterator[list[str]]:
    """One client posts batches of 1,000, each once the last is on the disk."""
    records = list(predictions(COUNT * (1 if QUICK else 3)))
    batches = [records[start : start + 1000] for start in range(0, len(records), 1000)]
    whole, halves = ("site", "score", "label"), (("id", "site", "score"), ("id", "label"))
    for name, write, flags, parts in (
        ("JSON", as_json, [], [whole]),
        ("JSON Lines", as_json_lines, [], [whole]),
        ("CSV", as_csv, [], [whole]),
        ("JSON, predictions and then labels", as_json, ["--id", "id"], halves),
    ):
        paths = zip(("predictions", "labels"), parts, strict=False)
        requests = [(path, write(batch, keep)) for path, keep in paths for batch in batches]
        with tempfile.TemporaryDirectory() as folder:
            env = {"STREAMMETRICS_WRITE_TOKEN": "token"}
            watch = Watch(Path(folder), *FLAGS[2:], *flags, "--state", folder, env=env).start()
            try:
                watch.post(*requests[0], "token")  # what it first needs is imported now
                start, used = time.perf_counter(), cpu(watch)
                count = sum(watch.post(*request, "token")["accepted"] for request in requests[1:])
                assert watch.summary()["total"]["n"] == len(records)
                rate, cost = count / (time.perf_counter() - start), (cpu(watch) - used) / count
            finally:
                watch.kill()
        yield [name, f"{rate:,.0f}", f"{rate / HTTP_TARGET:.1f}x", duration(cost)]


def memory(count: int) -> Iterator[list[str]]:
    """The publisher runs flat out, and is held back only if the broker's queue passes 200,000."""
    for name, flags in (("scored", []), ("waiting for a label", JOIN)):
        with monitor(*flags) as (mosquitto, watch):
            payloads, sizes, start = lines(predictions(count)), [], cpu(watch)
            for sent in range(count // 50, count + 1, count // 50):
                publish(mosquitto.port, "predictions", islice(payloads, count // 50))
                finish(watch, sent - 200_000)
                sizes.append(psutil.Process(watch.process.pid).memory_info().rss)
            finish(watch, count)
            stored = sum(file.stat().st_size for file in (mosquitto.folder / "default").iterdir())
            shown = [sizes[9], sizes[24], sizes[-1], max(sizes), stored]
            cost = duration((cpu(watch) - start) / count)
        yield [name, *(f"{size / 1e6:,.0f} MB" for size in shown), cost]


def in_code() -> Iterator[list[str]]:
    """Against a dict of the predictions that wait, which is all in memory and checks nothing."""
    records = list(predictions(COUNT // 4))
    halves = [{"id": r["id"], key: r[key]} for key in ("score", "label") for r in records]

    def with_a_dict() -> None:
        update, waiting = six_metrics(), {}
        for half in halves:
            if "score" in half:
                waiting[half["id"]] = half["score"]
            else:
                update(half["label"], waiting.pop(half["id"]))

    def join(given: Iterable[object]) -> None:
        Join(sm.Binary(), id="id", true="label", pred="score").consume(given)

    runs = with_a_dict, lambda: join(halves), lambda: join(iter(halves))
    peer, *own = (seconds / len(records) for seconds in best(*runs, rounds=2))
    for name, cost in zip(("a list", "an iterator, record by record"), own, strict=True):
        yield [name, duration(peer), duration(cost), ratio(peer, cost)]


def embedded() -> Iterator[list[str]]:
    """A server adds each record as it comes, while the monitor's threads store and count them."""
    records = list(predictions(COUNT))
    with (
        tempfile.TemporaryDirectory() as folder,
        Monitor(task="binary", true="label", pred="score", id="id", state=folder) as inside,
    ):
        start, used = time.perf_counter(), time.thread_time()
        for record in records:
            inside.add_predictions([record])
        costs = time.thread_time() - used, time.perf_counter() - start
        inside.flush()
        assert inside.status()["total"]["n"] == COUNT
    for name, seconds in zip(("its CPU time", "the time that passes"), costs, strict=True):
        yield [name, duration(seconds / COUNT), ratio(5e-6, seconds / COUNT)]


def main() -> None:
    header = ["stream", "aiomqtt + json + river", "watch", "ratio"]
    table("CPU time a sample at QoS 1; only watch stores anything", header, costs())
    header = ["other messages a second", "median", "longest"]
    table("From a message to its result in the API", header, delays())
    header = ["body", "records a second", f"against {HTTP_TARGET:,}", "CPU each"]
    table("Over HTTP, in batches of 1,000", header, over_http())
    header = ["cost to the caller", "a record", "against 5 µs"]
    table("`Monitor.add_predictions`, one record at a time", header, embedded())
    table("`Join` in code, a pair", ["from", "a dict + river", "Join", "ratio"], in_code())
    if "--soak" in sys.argv:
        count = 50_000 if QUICK else 5_000_000
        header = [
            "messages",
            "after a fifth",
            "after half",
            "at the end",
            "most",
            "disk",
            "CPU each",
        ]
        table(f"Memory over {count:,} messages", header, memory(count))


if __name__ == "__main__":
    main()
