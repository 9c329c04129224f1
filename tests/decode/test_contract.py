"""Every source finds the same samples in the same records. Spark's part is in test_spark.py."""

import csv
import json
import shlex
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streammetrics_adapters import consume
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
