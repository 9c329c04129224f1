"""Streams of messages, a publisher for them, and the consumer that one would write by hand."""

import asyncio
import json
import random
import subprocess
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from multiprocessing.connection import Connection

# mosquitto_pub knows its last message by packet id, so a run stays below the 65,535 that there are.
_RUN = 60_000


def predictions(count: int, groups: int = 10, features: int = 0) -> Iterator[dict[str, object]]:
    """Records with a random id, a site, a score and its label. The same on every call."""
    rng = random.Random(1)
    extra = {"features": {f"x{i}": rng.random() for i in range(features)}} if features else {}
    for _ in range(count):
        score = rng.random()
        yield {
            "id": str(uuid.UUID(int=rng.getrandbits(128))),
            "site": f"site-{rng.randrange(groups)}",
            "score": round(score, 6),
            "label": int(rng.random() < score),
            **extra,
        }


def lines(records: Iterable[dict[str, object]], keep: Sequence[str] = ()) -> Iterator[bytes]:
    for record in records:
        yield json.dumps({key: record[key] for key in keep} or record).encode() + b"\n"


def as_json(records: Iterable[dict[str, object]], keep: Sequence[str]) -> bytes:
    return b"[%b]" % b",".join(lines(records, keep))


def as_json_lines(records: Iterable[dict[str, object]], keep: Sequence[str]) -> bytes:
    return b"".join(lines(records, keep))


def as_csv(records: Iterable[dict[str, object]], keep: Sequence[str]) -> bytes:
    rows = [keep, *([str(record[key]) for key in keep] for record in records)]
    return "".join(f"{','.join(row)}\n" for row in rows).encode()


def publish(port: int, topic: str, payloads: Iterable[bytes], rate: int | None = None) -> None:
    """Publish at QoS 1: `rate` messages a second, or else as fast as the broker takes them."""
    command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-t", topic, "-q", "1", "-l"]
    payloads = iter(payloads)
    while run := list(islice(payloads, _RUN)):
        with subprocess.Popen([*command, "--nodelay"], stdin=subprocess.PIPE, bufsize=0) as client:
            assert client.stdin
            if rate is None:
                client.communicate(b"".join(run))
                continue
            time.sleep(0.2)  # it connects first
            start, step = time.monotonic(), max(rate // 1000, 1)
            for i in range(0, len(run), step):
                time.sleep(max(start + i / rate - time.monotonic(), 0))
                client.stdin.write(b"".join(run[i : i + step]))


def six_metrics() -> Callable[[int, float], None]:
    from river import metrics

    of_labels = [metrics.Accuracy(), metrics.Precision(), metrics.Recall(), metrics.F1()]
    of_scores = [metrics.LogLoss(), metrics.ROCAUC()]

    def update(label: int, score: float) -> None:
        for metric in of_labels:
            metric.update(label == 1, score >= 0.5)
        for metric in of_scores:
            metric.update(label == 1, score)

    return update


def by_hand(port: int, count: int, report: Connection) -> None:
    """aiomqtt, json and six of river's metrics, storing nothing. Reports its CPU seconds."""
    import aiomqtt

    update = six_metrics()

    async def listen() -> None:
        async with aiomqtt.Client("127.0.0.1", port) as client:
            await client.subscribe("predictions", qos=1)
            report.send("subscribed")
            start, seen = time.process_time(), 0
            async for message in client.messages:
                record = json.loads(message.payload)
                update(record["label"], record["score"])
                if (seen := seen + 1) == count:
                    report.send(time.process_time() - start)
                    return

    asyncio.run(listen())
