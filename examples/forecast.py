"""A forecast for each of 200 meters, with the meter only in the topic.

This plays two days to a broker. Each meter gets the day's 24 forecasts in one message, and then
reports a reading every hour. Start the monitor, run this, and open the dashboard:

    streammetrics watch mqtt://localhost:1883 --name load --task regression --window 7d \
        --topic 'meters/+/forecast' --pred kwh --label-topic 'meters/+/reading' --true kwh \
        --id @topic.1 --id hour --time hour --by @topic.1 --alert 'mae > 0.3'
    python examples/forecast.py localhost 1883

Meter m117 has a new heat pump. It heads the table of groups, and its alert alone fires.
"""

import asyncio
import json
import math
import random
import sys
from datetime import UTC, datetime, timedelta

import aiomqtt

DAYS = 2
METERS = [f"m{number:03}" for number in range(200)]


def usual(hour):
    return round(1.2 - 0.8 * math.cos((hour.hour - 4) * math.tau / 24), 2)


def messages():
    rng = random.Random(0)
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    for day in range(-DAYS, 0):
        hours = [midnight + timedelta(days=day, hours=hour) for hour in range(24)]
        for meter in METERS:
            forecast = [{"hour": hour.isoformat(), "kwh": usual(hour)} for hour in hours]
            yield f"meters/{meter}/forecast", forecast
        for hour in hours:
            for meter in METERS:
                kwh = usual(hour) * rng.lognormvariate(0, 0.2) + (1.5 if meter == "m117" else 0)
                yield f"meters/{meter}/reading", {"hour": hour.isoformat(), "kwh": round(kwh, 2)}


async def publish(host="localhost", port=1883):
    async with aiomqtt.Client(host, int(port)) as client:
        for topic, body in messages():
            await client.publish(topic, json.dumps(body), qos=1)


asyncio.run(publish(*sys.argv[1:]))
