"""A factory whose inspectors label mostly the flagged parts, and correct some of their labels.

Start the monitor, give it three months of logs, and open its page:

    streammetrics watch examples/factory.toml
    python examples/factory.py logs
    streammetrics import factory parts.csv
    streammetrics import factory --labels inspections.csv

The labelled pairs alone would say that recall is over 0.9. The page corrects for the parts that
nobody inspected, and shows about 0.7. Now a new model goes live, with a lower threshold. Stop the
monitor, start it again, and play the last two days to the broker:

    streammetrics watch examples/factory.toml --threshold 0.3
    python examples/factory.py play localhost 1883

One alert says that the lamps have drifted, and another that recall is low on line C. Click that
one: its segments show that the mistakes were made under a dim lamp. Export them for those who train
the model:

    streammetrics samples factory --wrong --group "C / v2" --output mistakes.csv
"""

import asyncio
import csv
import json
import math
import random
import sys
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from pathlib import Path

import aiomqtt

DAYS, LIVE_DAYS, DEFECT_SHARE = 90, 2, 0.08
SKILL = {"v1": 2.6, "v2": 3.0}


def production(first_day, last_day, parts_a_day, version, threshold):
    """Yield each part with its inspections, between two numbers of days from now."""
    rng, now = random.Random(first_day), datetime.now(UTC)
    for i in range((last_day - first_day) * parts_a_day):
        at = now + timedelta(days=first_day + i / parts_a_day)
        line, defect = rng.choice("ABC"), rng.random() < DEFECT_SHARE
        dim = version == "v2" and line == "C" and rng.random() < 0.9
        skill = SKILL[version]
        evidence = rng.gauss(skill / 2 if defect and not dim else -skill / 2, 1)
        score = 1 / (1 + math.exp(-skill * evidence) * (1 / DEFECT_SHARE - 1))
        part = {
            "part": f"{version}-{i:06}",
            "at": at.isoformat(timespec="seconds"),
            "line": line,
            "version": version,
            "score": round(score, 4),
            "lamp": round(rng.gauss(600 if dim else 1000, 50)),
            "speed": round(rng.gauss(1.2, 0.1), 2),
        }
        verdicts = []
        if rng.random() < (0.95 if score >= threshold else 0.15):
            # One first verdict in fifty is wrong, and is corrected.
            verdicts = [not defect, defect] if rng.random() < 0.02 else [defect]
        yield part, [{"part": part["part"], "verdict": "defect" if v else "good"} for v in verdicts]


def logs():
    history = list(production(-DAYS, -LIVE_DAYS, 1000, "v1", threshold=0.5))
    tables = {
        "parts.csv": [part for part, _ in history],
        "inspections.csv": [row for _, inspections in history for row in inspections],
    }
    for name, rows in tables.items():
        with Path(name).open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)


async def play(host="localhost", port=1883):
    days = production(-LIVE_DAYS, 0, 5000, "v2", threshold=0.3)
    async with aiomqtt.Client(host, int(port)) as client:
        while tray := list(islice(days, 20)):
            parts, inspections = zip(*tray, strict=True)
            await client.publish("factory/parts", json.dumps(parts), qos=1)
            if verdicts := list(chain(*inspections)):
                await client.publish("factory/inspections", json.dumps(verdicts), qos=1)


if sys.argv[1:] == ["logs"]:
    logs()
elif sys.argv[1:2] == ["play"]:
    asyncio.run(play(*sys.argv[2:]))
else:
    sys.exit(__doc__)
