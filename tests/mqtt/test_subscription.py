import asyncio
import json
from collections import Counter
from contextlib import aclosing

import pytest

import streammetrics as sm
from streammetrics_adapters import aconsume, atrack
from streammetrics_adapters.errors import InputError
from streammetrics_adapters.mqtt import subscribe, subscription
from tests.pages import blocks


async def first(url, *topics, **access):
    async with asyncio.timeout(30), aclosing(subscribe(url, *topics, **access)) as stream:
        return await anext(stream)


def test_records_feed_a_metric_with_the_topic_as_a_field(mosquitto):
    for topic, payload in {"p/a": {"y": 1, "p": 3}, "p/b": b"{", "q/a": {"y": 1, "p": 2}}.items():
        mosquitto.publish(topic, [payload], retain=True)
    mosquitto.publish("q/unasked", [{"y": 1, "p": 99}], retain=True)
    groups, skipped = sm.GroupBy(sm.MAE()), Counter()

    async def listen():
        async with asyncio.timeout(30), aclosing(subscribe(mosquitto.url, "p/+", "+/a")) as stream:
            async for _ in atrack(
                stream, groups, true="y", pred="p", by="@topic.0", skipped=skipped
            ):
                if groups.n + skipped.total() == 3:
                    break

    asyncio.run(listen())
    assert (groups.get(), skipped) == ({"p": 2, "q": 1}, {"the message is not valid JSON": 1})


def test_a_broker_that_goes_away_raises(mosquitto):
    mosquitto.publish("p", [{"y": 1, "p": 3}], retain=True)
    mae = sm.MAE()

    async def stopping():
        async for record in subscribe(mosquitto.url, "p"):
            yield record
            mosquitto.stop()

    with pytest.raises(ConnectionError, match=mosquitto.url):
        asyncio.run(aconsume(stopping(), mae, true="y", pred="p"))
    assert mae.get() == 2
    with pytest.raises(ConnectionError, match="refused"):
        asyncio.run(first(mosquitto.url, "p"))


def test_wrong_credentials_are_named(locked_mosquitto):
    with pytest.raises(InputError, match="refused user 'nobody'"):
        asyncio.run(first(locked_mosquitto.url, "p", username="nobody"))


def test_the_manuals_example(mosquitto, capsys):
    for i in range(100):
        payload = json.dumps({"label": 1, "score": 0.9}).encode()
        mosquitto.publish(f"models/{i}", [payload], retain=True)
    (example,) = blocks("docs/watch.md")
    exec(example.replace("mqtt://localhost", mosquitto.url), {})
    assert capsys.readouterr().out.splitlines()[-1] == "1.0"


@pytest.mark.parametrize(("limit", "value"), [("MAX_QUEUED", 20), ("MAX_QUEUED_BYTES", 40)])
def test_a_reader_that_falls_behind_gets_no_gap_but_an_error(mosquitto, monkeypatch, limit, value):
    monkeypatch.setattr(subscription, limit, value)
    mosquitto.publish("p", [10], retain=True)
    read = []

    async def read_slowly():
        async for record in subscribe(mosquitto.url, "p"):
            if not read:
                await asyncio.to_thread(mosquitto.publish, "p", range(11, 99))
            read.append(record.payload)
            await asyncio.sleep(0.005)

    with pytest.raises(ConnectionError, match="faster than they were read"):
        asyncio.run(read_slowly())
    assert read == list(range(10, 10 + len(read)))
    assert len(read) > 20
