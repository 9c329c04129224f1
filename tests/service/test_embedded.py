"""`Monitor`, in a Python program."""

import asyncio
import json
import sqlite3
import threading

import httpx
import numpy as np
import pytest
from fastapi import FastAPI

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.monitor import Monitor
from streammetrics_adapters.records.database import Journal
from streammetrics_adapters.service import embedded
from tests.brokers import wait_for
from tests.monitor.streams import HIT, MISS, labels, model, predictions

OPTIONS = {"task": "binary", "true": "y", "pred": "s"}


def test_halves_from_several_threads_are_joined_and_kept(tmp_path):
    y, score = model(4000)
    with Monitor(id="id", state=tmp_path, **OPTIONS) as monitor:

        def add(ids):
            for i in ids:
                monitor.add_predictions({"id": np.int64(i), "s": score[i]})
            monitor.add_labels(iter(labels(ids, y[ids])))

        threads = [threading.Thread(target=add, args=[range(i, 4000, 4)]) for i in range(4)]
        for step in ("start", "join"):
            for thread in threads:
                getattr(thread, step)()
        monitor.flush()
        status = monitor.status()
        assert status["total"]["accuracy"] == pytest.approx(np.mean((score >= 0.5) == y))
        assert (status["state"], json.loads(json.dumps(status))) == ("live", status)
        monitor.add_predictions(predictions(["last"]))
    with Monitor(id="id", state=tmp_path, **OPTIONS) as monitor:
        assert (monitor.status()["total"]["n"], monitor.status()["messages"]["pending"]) == (
            4000,
            1,
        )


def test_a_prediction_may_bring_its_label_and_a_later_one_corrects_it(tmp_path):
    with Monitor(id="id", state=tmp_path, **OPTIONS) as monitor:
        monitor.add_predictions([{"id": 1} | MISS, {"id": 2, "s": 0.9, "y": None}, {"id": 3} | HIT])
        monitor.add_labels(labels([1]))
        monitor.flush()
        status = monitor.status()
    assert (status["total"]["n"], status["total"]["accuracy"]) == (2, 1)
    assert (status["messages"]["pending"], status["messages"]["rejected"]) == (1, 0)


def test_bad_records_are_counted_and_a_reused_dict_counts_as_it_was(tmp_path):
    with Monitor(state=tmp_path, by="g", **OPTIONS) as monitor:
        record = dict(MISS)
        monitor.add_predictions([record, {"y": 1}, HIT | {"g": "\ud800"}, object(), None])
        record.update(HIT)
        monitor.flush()
        status = monitor.status()
        assert (status["total"]["n"], status["total"]["accuracy"]) == (1, 0)
        assert status["messages"]["rejected"] == 4
        with pytest.raises(InputError, match="need id="):
            monitor.add_labels([{"y": 1}])
    with pytest.raises(RuntimeError, match="closed"):
        monitor.add_predictions([HIT])


def test_a_failing_disk_holds_up_no_caller_and_loses_nothing(tmp_path, monkeypatch):
    def full(*arguments):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(embedded, "MAX_QUEUED", 10)
    with Monitor(state=tmp_path, **OPTIONS) as monitor:
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "append", full)
            patch.setattr(Journal, "trim", full)
            monitor.add_predictions([HIT] * 10)
            with pytest.raises(OSError, match="disk is full"):
                monitor.flush()
            with pytest.raises(OSError, match="10 records are queued"):
                monitor.add_predictions([MISS])
            assert monitor.status()["state"] == "offline"
        wait_for(lambda: monitor.status()["total"]["n"] == 10)
        assert (monitor.status()["state"], monitor.status()["total"]["accuracy"]) == ("live", 1)


def test_it_mounts_under_any_prefix(tmp_path):
    with Monitor(state=tmp_path, **OPTIONS) as monitor:
        monitor.add_predictions([HIT, MISS])
        monitor.flush()
        app = FastAPI()
        app.mount("/a/quality", monitor.asgi)

        async def visit():
            transport, api = httpx.ASGITransport(app), "api/v1/monitors/default"
            async with httpx.AsyncClient(
                transport=transport, base_url="http://localhost/a/quality"
            ) as client:
                assert (await client.get(api)).json()["total"]["n"] == 2
                assert "page.js" in (await client.get("")).text
                assert (await client.post(f"{api}/predictions", json=[HIT])).is_client_error

        asyncio.run(visit())


def test_it_can_take_labels_from_a_broker_too(tmp_path, mosquitto):
    with Monitor(
        id="id", broker=mosquitto.url, label_topic="l", state=tmp_path, **OPTIONS
    ) as monitor:
        wait_for(lambda: monitor.status()["stream"]["connection"] == "live")
        monitor.add_predictions(predictions([1]))
        mosquitto.publish("l", [b'{"id": 1, "y": 1}'])
        wait_for(lambda: monitor.status()["total"]["n"] == 1)


def test_a_wrong_option_is_named():
    with pytest.raises(InputError, match="did you mean 'threshold'"):
        Monitor(treshold=0.3, **OPTIONS)
