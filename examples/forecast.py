"""A quantile forecast for each of 200 meters, against the naive one: the same hour yesterday.

The meter is named only in the topic, and its clock is a few seconds off the hour. Start the
monitor, play a week to the broker, and open the page:

    streammetrics watch mqtt://localhost:1883 --name load --task quantiles --window 7d \
        --topic 'meters/+/forecast' --pred p10,p50,p90 --pred yesterday \
        --label-topic 'meters/+/reading' --true kwh \
        --id @topic.1 --id at --match-within 1m --time at --by @topic.1 \
        --alert 'coverage < 0.5 per group'
    python examples/forecast.py localhost 1883

The card says that the naive forecast is worse, and that about 80% of the readings lie between p10
and p90. Meter m117 has a new heat pump. It heads the table of groups, and its alert alone fires.
"""

import asyncio
import json
import math
import random
import sys
from datetime import UTC, datetime, timedelta
from statistics import NormalDist

import aiomqtt

DAYS, SPREAD = 7, 0.2
METERS = [f"m{number:03}" for number in range(200)]
FACTORS = {
    f"p{level}": math.exp(NormalDist(0, SPREAD).inv_cdf(level / 100)) for level in (10, 50, 90)
}


def usual(hour):
    return 1.2 - 0.8 * math.cos((hour.hour - 4) * math.tau / 24)


def messages():
    """Each day, each meter gets its 24 forecasts in one message, and reports its 24 readings."""
    rng, readings = random.Random(0), {}
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)

    def reading(meter, hour):
        kwh = usual(hour) * rng.lognormvariate(0, SPREAD) + (1.5 if meter == "m117" else 0)
        return readings.setdefault((meter, hour), round(kwh, 3))

    def forecast(meter, hour):
        quantiles = {name: round(usual(hour) * factor, 3) for name, factor in FACTORS.items()}
        yesterday = reading(meter, hour - timedelta(days=1))
        return {"at": hour.isoformat(), **quantiles, "yesterday": yesterday}

    def report(meter, hour):
        at = hour + timedelta(seconds=rng.randint(-9, 9))
        return {"at": at.isoformat(), "kwh": reading(meter, hour)}

    for day in range(-DAYS, 0):
        hours = [midnight + timedelta(days=day, hours=hour) for hour in range(24)]
        for meter in METERS:
            yield f"meters/{meter}/forecast", [forecast(meter, hour) for hour in hours]
        for meter in METERS:
            yield f"meters/{meter}/reading", [report(meter, hour) for hour in hours]


async def publish(host="localhost", port=1883):
    async with aiomqtt.Client(host, int(port)) as client:
        for topic, body in messages():
            await client.publish(topic, json.dumps(body), qos=1)


asyncio.run(publish(*sys.argv[1:]))
