"""What is paid once, not per sample: starting up, merging, saving and reading."""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from river import metrics as rm

import streammetrics as sm
from benchmarks.streams import classes, numbers, pairs, scores
from benchmarks.timing import QUICK, best, duration, ratio, table

N = 1000 if QUICK else 100_000
CALLS = 20


def starts() -> Iterator[list[str]]:
    programs = {
        "`import river.metrics`": "import river.metrics",
        "`import streammetrics`": "import streammetrics",
        "`streammetrics --version`": "from streammetrics_adapters.cli import main; main()",
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    costs = best(*(partial(run, [sys.executable, "-c", c, "--version"]) for c in programs.values()))
    for name, cost in zip(programs, costs, strict=True):
        yield [name, duration(cost), ratio(costs[0], cost)]


def per_call(*calls: partial[object]) -> list[float]:
    costs = best(*(lambda call=call: [call() for _ in range(CALLS)] for call in calls), rounds=3)
    return [cost / CALLS for cost in costs]


def round_trip(metric: object) -> None:
    pickle.loads(pickle.dumps(metric))


def states() -> Iterator[list[str]]:
    for name, metric, peer, stream in [
        ("MAE", sm.MAE(), rm.MAE(), numbers(N)),
        ("macro F1, 1,000 classes", sm.F1(average="macro"), rm.MacroF1(), classes(N, 1000)),
        ("AUC", sm.ROCAUC(), rm.ROCAUC(), scores(N)),
        ("`Binary`", sm.Binary(), None, scores(N)),
    ]:
        metric.update_many(*stream)
        for sample in pairs(stream) if peer is not None else ():
            peer.update(*sample)
        calls = partial(metric.interval), partial(metric.copy().merge, metric)
        costs = per_call(*calls, partial(round_trip, metric), partial(round_trip, peer))
        yield [name, *map(duration, costs[:3]), "" if peer is None else duration(costs[3])]


def main() -> None:
    table("A new process", ["", "time", "ratio"], starts())
    header = ["", "interval", "merge", "pickle and back", "river's pickle"]
    table(f"States of {N:,} samples", header, states())


if __name__ == "__main__":
    main()
