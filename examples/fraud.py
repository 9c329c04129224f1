"""A fraud model whose labels come days late, with a challenger beside it.

This plays two weeks of payments to a broker. Each night brings the outcomes of five days before,
so the last five days have none yet. Start the monitors, run this, and open the dashboard:

    streammetrics watch examples/fraud.toml
    python examples/fraud.py localhost 1883

The history is by each payment's own day. The challenger catches more, and the champion's recall
raises an alert.
"""

import asyncio
import json
import math
import random
import sys
from datetime import UTC, datetime, timedelta

import aiomqtt

DAYS, DAYS_LATE, PAYMENTS_A_DAY = 14, 5, 500
SKILL = {"champion": 1.6, "challenger": 3.0}
FRAUD_SHARE = 0.05


def risk(rng, fraud, skill):
    evidence = rng.gauss(skill / 2 if fraud else -skill / 2, 1)
    return round(1 / (1 + math.exp(-skill * evidence) * (1 / FRAUD_SHARE - 1)), 4)


def messages():
    rng, start, outcomes = random.Random(0), datetime.now(UTC) - timedelta(days=DAYS), []
    for day in range(DAYS):
        outcomes.append([])
        for i in range(PAYMENTS_A_DAY):
            at = start + timedelta(days=day + i / PAYMENTS_A_DAY)
            payment, fraud = f"pay-{at:%y%m%d%H%M%S}", rng.random() < FRAUD_SHARE
            outcomes[day].append({"payment": payment, "outcome": "fraud" if fraud else "fine"})
            for model, skill in SKILL.items():
                body = {"payment": payment, "at": at.isoformat(), "risk": risk(rng, fraud, skill)}
                yield f"payments/risk/{model}", body
        if day >= DAYS_LATE:
            yield "payments/outcomes", outcomes[day - DAYS_LATE]


async def publish(host="localhost", port=1883):
    async with aiomqtt.Client(host, int(port)) as client:
        for topic, body in messages():
            await client.publish(topic, json.dumps(body), qos=1)


asyncio.run(publish(*sys.argv[1:]))
