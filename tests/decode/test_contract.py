"""Every source finds the same samples in the same records. Spark's part is in test_spark.py."""

import csv
import json
import shlex
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from paho.mqtt import publish

from streammetrics_adapters import consume
from tests.brokers import wait_for
from tests.decode.contract import CASES
from tests.evaluation.running import run

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@each_case
@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
def test_iterators(case, step):
    suite = consume(case.records[::step], case.in_code(), **case.fields(), skipped=Counter())
    case.check(suite.get())


def write_json_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def write_csv(path, records):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))  # which, as pandas does, writes reprs
        writer.writeheader()
        writer.writerows(records)


def write_parquet(path, records):
    pq.write_table(pa.Table.from_pylist(records), path)


@each_case
@pytest.mark.parametrize("write", [write_json_lines, write_csv, write_parquet])
def test_files(case, write, tmp_path):
    write(tmp_path / "log", case.records)
    line = ["eval", str(tmp_path / "log"), *case.flags(), "--skip-bad", "--format=json"]
    case.check(run(shlex.join(line)).figures)


def test_a_monitor_over_mqtt_and_http(mosquitto, watch, tmp_path):
    cases = {f"case-{i}": case for i, case in enumerate(CASES.values())}
    lines = [f'broker = "{mosquitto.url}"']
    for name, case in cases.items():
        lines += [f"[monitors.{name}]", f'topic = "{name}"']
        lines += [f'{key} = "{value}"' for key, value in case.options.items()]
    (tmp_path / "monitors.toml").write_text("\n".join(lines))
    token = "a write token of some length"
    monitors = watch(tmp_path / "monitors.toml", env={"STREAMMETRICS_WRITE_TOKEN": token}).start()

    def check(times):
        for name, case in cases.items():
            size = len(case.true) * times
            wait_for(lambda name=name, size=size: monitors.summary(name)["total"]["n"] >= size)
            case.check(monitors.summary(name)["total"], times)

    messages = [(name, json.dumps(r)) for name, case in cases.items() for r in case.records]
    publish.multiple([(*message, 1) for message in messages], "127.0.0.1", mosquitto.port)
    check(1)
    for times, write in enumerate([write_json_lines, write_csv], start=2):
        for name, case in cases.items():
            write(tmp_path / "body", case.records)
            answer = monitors.post("predictions", (tmp_path / "body").read_bytes(), token, name)
            assert answer.get("accepted"), (case, answer)
        check(times)
