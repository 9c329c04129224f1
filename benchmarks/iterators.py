"""`consume`, `track` and `aconsume` against hand-written loops feeding river; the field mapping."""

import asyncio
import json
from collections import deque

import numpy as np
from river import metrics

import streammetrics as sm
from benchmarks.timing import QUICK, best, duration, ratio, table
from streammetrics_adapters import aconsume, atrack, consume, track
from streammetrics_adapters.decode import BinaryValues, Fields

N = 2_000 if QUICK else 100_000
rng = np.random.default_rng(0)
SCORES = rng.random(N).tolist()
TRUTHS = (rng.random(N) < SCORES).tolist()
METRICS = {
    "MAE": (sm.MAE, metrics.MAE, [(float(y), p) for y, p in zip(TRUTHS, SCORES, strict=True)]),
    "F1": (sm.F1, metrics.F1, [(y, p > 0.5) for y, p in zip(TRUTHS, SCORES, strict=True)]),
    "AUC": (sm.ROCAUC, metrics.ROCAUC, list(zip(TRUTHS, SCORES, strict=True))),
}


def loop_pairs(pairs, metric):
    for y, p in pairs:
        metric.update(y, p)


def loop_flat(rows, metric):
    for row in rows:
        metric.update(row["y"], row["p"])


def loop_nested(rows, metric):
    for row in rows:
        metric.update(row["y"], row["result"]["p"])


def passing(rows, metric):
    for row in rows:
        metric.update(row["y"], row["p"])
        yield row


async def arriving(rows):
    for row in rows:
        yield row


async def loop_async(rows, metric):
    async for row in rows:
        metric.update(row["y"], row["p"])


async def passing_async(rows, metric):
    async for row in rows:
        metric.update(row["y"], row["p"])
        yield row


async def drain(rows):
    async for _ in rows:
        pass


def iterator_rows(name, ours, theirs, pairs):
    flat = [{"y": y, "p": p} for y, p in pairs]
    nested = [{"y": y, "result": {"p": p}} for y, p in pairs]
    fields = {"true": "y", "pred": "p"}
    cases = {
        "consume, pairs": (lambda m: consume(pairs, m), lambda m: loop_pairs(pairs, m)),
        "consume, records": (lambda m: consume(flat, m, **fields), lambda m: loop_flat(flat, m)),
        "consume, nested records": (
            lambda m: consume(nested, m, true="y", pred="result.p"),
            lambda m: loop_nested(nested, m),
        ),
        "track, records": (
            lambda m: deque(track(flat, m, **fields), 0),
            lambda m: deque(passing(flat, m), 0),
        ),
        "aconsume, records": (
            lambda m: asyncio.run(aconsume(arriving(flat), m, **fields)),
            lambda m: asyncio.run(loop_async(arriving(flat), m)),
        ),
        "atrack, records": (
            lambda m: asyncio.run(drain(atrack(arriving(flat), m, **fields))),
            lambda m: asyncio.run(drain(passing_async(arriving(flat), m))),
        ),
    }
    for case, (adapter, loop) in cases.items():
        times = timed((adapter, ours), (loop, ours), (loop, theirs))
        yield case, name, *(duration(time / N) for time in times), ratio(times[2], times[0])


def timed(*runs):
    return best(*(lambda feed=feed, metric=metric: feed(metric()) for feed, metric in runs))


def mapping_row(case, record, **paths):
    payloads = [json.dumps(record(i)).encode() for i in range(1000)]
    topics = [f"models/device-{i % 20}" for i in range(1000)]
    fields = Fields(BinaryValues(), true="label", **paths)
    mine, peer = best(
        lambda: fields.read_messages(topics, payloads),
        lambda: [json.loads(payload) for payload in payloads],
        rounds=50,
    )
    return case, duration(mine / 1000), duration(peer / 1000), ratio(peer, mine)


def mapping_rows():
    def flat(i):
        return {"label": int(TRUTHS[i]), "score": SCORES[i]}

    yield mapping_row("two fields", flat, pred="score")
    yield mapping_row("numbers as text", lambda i: flat(i) | {"s": str(SCORES[i])}, pred="s")
    yield mapping_row(
        "nested, with id, time and topic level",
        lambda i: {"label": TRUTHS[i], "id": f"tx-{i}", "ms": 1.7e12 + i, "result": flat(i)},
        pred="result.score",
        id="id",
        time="ms",
        by="@topic.1",
    )
    yield mapping_row(
        "ISO times",
        lambda i: flat(i) | {"at": f"2024-05-01T10:00:00.{i:03}Z"},
        pred="score",
        time="at",
    )
    yield mapping_row("a pair of scores", lambda i: flat(i) | {"s": SCORES[i : i + 2]}, pred="s")
    names = [f"x{k}" for k in range(20)]
    yield mapping_row(
        "20 features",
        lambda i: flat(i) | dict(zip(names, SCORES[i:], strict=False)),
        pred="score",
        features=names,
    )
    yield mapping_row(
        "50 other fields", lambda i: flat(i) | {f"x{k}": SCORES[k] for k in range(50)}, pred="score"
    )


def main():
    table(
        "Iterators, per item",
        ["how", "metric", "adapter", "loop + our metric", "loop + river", "faster"],
        (row for name, case in METRICS.items() for row in iterator_rows(name, *case)),
    )
    table(
        "From bytes to samples, per message in batches of 1,000",
        ["payload", "field mapping", "json.loads alone", "faster"],
        mapping_rows(),
    )


if __name__ == "__main__":
    main()
