"""Every format and container gives the figures of the plain CSV."""

import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from streammetrics_adapters.sources.files import json_lines
from tests.evaluation.running import BINARY, REGRESSION, evaluate, run, write

ROWS = [{"y": i % 3 // 2, "p": (i * 37 % 64) / 64} for i in range(60)]
CSV = "y,p\n" + "".join(f"{row['y']},{row['p']}\n" for row in ROWS)


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def orc(table):
    pyarrow.orc.write_table(table, file := io.BytesIO())
    return file.getvalue()


def arrow(opened):
    with opened(file := io.BytesIO(), TABLE.schema) as writer:
        writer.write_table(TABLE, 25)
    return file.getvalue()


def zipped(data, *names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names or ["log.csv"]:
            archive.writestr(name, data)
    return file.getvalue()


TABLE = pa.Table.from_pylist(ROWS)
FORMATS = {
    "csv": CSV.encode(),
    "tsv": CSV.replace(",", "\t").encode(),
    "jsonl": lines(ROWS).encode(),
    "json": json.dumps(ROWS, indent=2).encode(),
    "json with CR": json.dumps(ROWS, indent=2).replace("\n", "\r").encode(),
    "indented records": "\n".join(json.dumps(row, indent=1) for row in ROWS).encode(),
    "parquet": parquet(TABLE),
    "feather": arrow(pa.ipc.new_file),
    "arrow stream": arrow(pa.ipc.new_stream),
    "orc": orc(TABLE),
}
PACKERS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.fixture
def expected():
    return pytest.approx(evaluate(CSV, BINARY).figures)


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_is_known_by_what_it_holds(kind, packer, expected):
    assert evaluate(PACKERS[packer](FORMATS[kind]), BINARY).figures == expected


@pytest.mark.parametrize("packer", [name for name in PACKERS if name != "plain"])
def test_a_file_cut_short_is_refused(packer):
    data = PACKERS[packer](FORMATS["csv"])
    assert "log is damaged or cut short" in evaluate(data[:-12], BINARY).error


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (FORMATS["parquet"][:-5], "damaged or cut short"),
        (zipped(CSV, "[Content_Types].xml", "xl/sheet1.xml"), "save the sheet as CSV"),
        (zipped(CSV, "a.csv", "b.csv"), "holds 2 files"),
        (CSV.encode("utf-16"), "pass its --encoding"),
        (CSV.partition("\n")[2], "it has no header"),
        (json.dumps(ROWS, indent=2)[:-2], "its array is never closed"),
        (json.dumps(ROWS, indent=2).replace("0.15625", "oops"), "line 12: it is not valid JSON"),
        (pd.DataFrame(ROWS).to_json(), "orient='records'"),
        (pd.DataFrame(ROWS).to_json(orient="split", indent=1), "orient='records'"),
        ("// exported\n" + json.dumps(ROWS, indent=2), "line 1: it is not valid JSON"),
        (b"Obj\x01\x04", "an Avro file"),
        ("y,p\n" + "1" * (19 << 20), "a line of over 16 MiB"),
        (lines(ROWS) + '{"y":' + "[" * 100_000, "line 61: it is nested over 64 levels"),
    ],
    ids=range(14),
)
def test_what_cannot_be_read_says_why(content, message):
    assert message in evaluate(content, BINARY).error


def test_another_encoding(expected):
    assert evaluate(CSV.encode("utf-16"), f"{BINARY} --encoding utf-16").figures == expected
    assert "unknown --encoding" in evaluate(CSV, f"{BINARY} --encoding hex").error


@pytest.mark.parametrize("data", [gzip.compress(FORMATS["csv"]), FORMATS["parquet"]], ids=range(2))
def test_standard_input(data, expected):
    command = [Path(sys.executable).with_name("streammetrics"), "eval", *BINARY.split()]
    done = subprocess.run([*command, "--format=json"], input=data, capture_output=True, check=True)
    assert json.loads(done.stdout) == expected


def test_several_files_and_folders_each_in_its_own_format(expected):
    Path("logs/day=2").mkdir(parents=True)
    write("first", "".join(CSV.splitlines(True)[:21]).replace(",", ";").replace(".", ","))
    write("logs/a", lines(ROWS[20:40]))
    write("logs/day=2/b", parquet(TABLE[40:]))
    write("logs/_SUCCESS", "")
    write("logs/.a.crc", b"\xff")
    assert run(f"eval first logs {BINARY} --format json").figures == expected
    assert "would count twice" in run(f"eval logs logs/a {BINARY}").error


@pytest.mark.parametrize(
    ("y", "p"),
    [
        (pa.bool_(), pa.float32()),
        (pa.float64(), pa.float16()),
        (pa.large_string(), pa.string()),
        (pa.int8(), pa.decimal128(7, 6)),
    ],
    ids=str,
)
def test_column_types_of_parquet(y, p, expected):
    table = TABLE.cast(pa.schema({"y": y, "p": p}))
    assert evaluate(parquet(table), BINARY).figures == expected


def test_nested_and_encoded_columns_of_parquet(expected):
    scores = TABLE["p"].to_numpy()
    table = pa.table(
        {
            "y": TABLE["y"].cast(pa.string()).dictionary_encode(),
            "result": [{"p": p} for p in scores],
            "vector": np.stack([1 - scores, scores], axis=1).tolist(),
            "map": pa.array([[("a", p)] for p in scores], pa.map_(pa.string(), pa.float64())),
            "text": [json.dumps({"q": [p]}) for p in scores],
        }
    )
    for pred in ("result.p", "vector", "vector[1]", "vector[-1]", "map.a", "text.q[0]"):
        assert evaluate(parquet(table), f"--task binary --true y --pred {pred}").figures == expected


def test_a_row_of_parquet_or_csv_may_hold_several_samples(expected):
    parts = [ROWS[i : i + 2] for i in range(0, 60, 2)]
    flags = "--task binary --true rows[].y --pred rows[].p"
    assert evaluate(parquet(pa.table({"rows": parts})), flags).figures == expected
    text = pd.DataFrame({"rows": map(json.dumps, parts)}).to_csv()
    assert evaluate(text, flags).figures == expected
    assert "no column 'rows[].q'" in evaluate(text, flags.replace("].p", "].q")).error


def test_the_int96_times_of_spark_are_utc():
    table = pa.table({"y": [1], "p": [1], "t": [datetime(2024, 3, 2, 1)]})
    pq.write_table(table, "log", use_deprecated_int96_timestamps=True)
    flags = "--time t --window 1d --timezone America/New_York --format json"
    windows = run(f"eval log {REGRESSION} {flags}").figures["windows"]
    assert windows[0]["start"] == "2024-03-01T05:00:00Z"


@pytest.mark.usefixtures("batches")
def test_an_array_is_read_in_parts_and_its_records_keep_their_lines(expected):
    assert evaluate(json.dumps(ROWS * 5), BINARY).figures["n"] == 300
    text = json.dumps([*ROWS, {"y": 1, "p": "high"}], indent=2)
    assert evaluate(text, BINARY).error.startswith("log, line 242: 'p' is not a number")
    assert evaluate(text, f"{BINARY} --skip-bad").figures == expected


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize("odd", [{"y": "yes"}, {"y": True, "p": 1}, {"p": "0.5"}, {"p": [0.5]}])
def test_a_column_of_json_may_change_its_type(odd):
    figures = evaluate(lines([*ROWS, {"y": 1, "p": 0.5} | odd, *ROWS]), BINARY).figures
    assert figures["n"] == 121


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize(
    "odd",
    [
        *("", "null", "7", '{"y": 1}', '{"y": 1, "p": 0.5', '{"y": 1, "p": NaN}'),
        *('{"y": 1, "p": 0.1, "p": 0.9}', '{"y": 1.0, "p": 1}', '[{"y": 1, "p": 0.5}]'),
    ],
)
def test_an_odd_line_of_json_reads_the_same_on_any_number_of_cores(odd, monkeypatch):
    text, results = f"{lines(ROWS)}{odd}\n{lines(ROWS)}", []
    for cores in (1, 8):
        monkeypatch.setattr(json_lines, "thread_count", lambda cores=cores: cores)
        results.append(evaluate(text, f"{BINARY} --skip-bad"))
    assert results[0] == results[1]
    assert results[0].figures["n"] >= 120


def test_a_list_of_groups_shares_one_prediction():
    text = lines([{"y": 1, "p": [0.2, 0.8], "g": ["a", "b"]}])
    groups = evaluate(text, f"{BINARY} --by g[]").figures["groups"]
    assert [group["accuracy"] for group in groups.values()] == [1, 1]


def test_nulls_in_parquet_are_counted_and_a_bad_value_names_its_row():
    table = pa.table({"y": [Decimal(1), None, Decimal(3)], "p": [2.0, 2.0, float("nan")]})
    ran = evaluate(parquet(table), REGRESSION)
    assert (ran.figures["n"], ran.figures["mae"], ran.err.count("Left out 1 row")) == (1, 1, 2)
    table = pa.table({"y": [1, 2], "p": [0.5, 0.5]})
    assert evaluate(parquet(table), BINARY).error.startswith("log, row 2: 'y' is neither")


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize(
    ("records", "fields"),
    [
        ([{"a": {"y": r["y"]}, "out": [r["p"]], "x": [{}]} for r in ROWS], "a.y out[0]"),
        ([{"a.y": r["y"], "Top Score": str(r["p"])} for r in ROWS], "a.y top_score"),
        ([{"größe": r["y"], "a/b": r["p"]} for r in ROWS], "größe a/b"),
        ([ROWS[i : i + 2] for i in range(0, 60, 2)], "y p"),
        ([{"rows": ROWS[i : i + 2]} for i in range(0, 60, 2)], "rows[].y rows[].p"),
        ([list(r.values()) for r in ROWS], "0 1"),
        ([r | {"p": [{"label": 1, "score": r["p"]}]} for r in ROWS], "y p"),
    ],
    ids=range(7),
)
def test_shapes_of_json(records, fields, expected):
    flags = "--task binary --true {} --pred {}".format(*fields.split())
    assert evaluate(lines(records), flags).figures == expected


@pytest.mark.usefixtures("batches")
def test_lines_of_json_keep_their_numbers(expected):
    text = "started\n" + lines(ROWS[:30]) + "\n" + lines(ROWS[30:]) + '{"y": 1, "p"\n'
    assert evaluate(text, BINARY).error.startswith("log, line 1: it is not a JSON record")
    ran = evaluate(text, f"{BINARY} --skip-bad")
    assert ran.figures == expected
    assert "log, line 63: it is not valid JSON" in ran.err
