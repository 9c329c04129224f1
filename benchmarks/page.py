"""What readers cost a monitor of 1,000 groups that is working flat out, and how soon it answers.

Each rate is of the quickest of several backlogs, which the readers take in turns.
Needs `mosquitto`, `mosquitto_pub` and `chromium`.
"""

import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from statistics import median
from urllib.request import urlopen

import psutil
from playwright.sync_api import sync_playwright

from tests.brokers import Mosquitto, Watch

from .service import cpu, monitor
from .service_load import lines, predictions, publish
from .timing import QUICK, duration, table

GROUPS = 1000
BACKLOG = 3000 if QUICK else 150_000
ROUNDS = 1 if QUICK else 6

Reader = Callable[[str], AbstractContextManager[object]]


@contextmanager
def browser(url: str) -> Iterator[None]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        page.wait_for_selector(".chart svg")
        yield


@contextmanager
def crowd(url: str) -> Iterator[None]:
    """Three pages and a scraper, each of which asks again as soon as it has its answer."""
    stop = threading.Event()

    def read(path: str) -> None:
        while not stop.is_set():
            with urlopen(url + path, timeout=120) as answer:
                answer.read()

    paths = ["page.json", "page.json?metric=roc_auc", "page.json?group=site-1", "metrics"]
    threads = [threading.Thread(target=read, args=[path]) for path in paths]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def drain(
    broker: Mosquitto, watch: Watch, payloads: list[bytes], waits: list[float]
) -> tuple[float, float]:
    """Seconds, and CPU seconds, to work off a backlog. Adds the API's answer times to `waits`."""
    goal = watch.summary()["messages"]["received"] + len(payloads)
    process = psutil.Process(watch.process.pid)
    process.suspend()  # or the publisher would set the pace
    publish(broker.port, "predictions", payloads)
    start, used, received = time.perf_counter(), cpu(watch), 0
    process.resume()
    while received < goal:
        time.sleep(0.1)
        asked = time.perf_counter()
        received = watch.summary()["messages"]["received"]
        waits.append(time.perf_counter() - asked)
    return time.perf_counter() - start, cpu(watch) - used


def rows() -> Iterator[list[str]]:
    readers: dict[str, Reader] = {
        "none": nullcontext,
        "the page, open in Chromium": browser,
        "three pages and a scraper that never pause": crowd,
    }
    payloads = list(lines(predictions(BACKLOG, GROUPS)))
    costs: dict[str, list[tuple[float, float]]] = {name: [] for name in readers}
    waits: dict[str, list[float]] = {name: [] for name in readers}
    with monitor("--by", "site", "--alert", "f1 < 0.5") as (broker, watch):
        drain(broker, watch, payloads, [])  # the groups fill up
        for _ in range(ROUNDS):
            for name, reader in readers.items():
                with reader(f"http://127.0.0.1:{watch.port}/"):
                    costs[name].append(drain(broker, watch, payloads, waits[name]))
    alone = [min(column) for column in zip(*costs["none"], strict=True)]
    for name in readers:
        seconds, used = (min(column) for column in zip(*costs[name], strict=True))
        shares = f"{alone[0] / seconds:.0%}", f"{alone[1] / used:.0%}"
        answers = sorted(waits[name])
        times = median(answers), answers[len(answers) * 99 // 100], answers[-1]
        yield [name, f"{BACKLOG / seconds:,.0f}", *shares, *map(duration, times)]


def main() -> None:
    header = ["readers", "messages a second", "of that alone", "by CPU time"]
    header += ["API: median", "99th percentile", "longest"]
    table(f"{GROUPS:,} groups, with the API asked ten times a second", header, rows())


if __name__ == "__main__":
    main()
