"""`streammetrics eval` against Polars and NumPy: whole processes, from file to figures."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import streammetrics
import streammetrics_adapters
from benchmarks.timing import QUICK, duration, ratio, table

ROWS = 20_000 if QUICK else 10_000_000
FEWER = ROWS * 3 // 10
EVAL = [sys.executable, "-c", "from streammetrics_adapters.cli import main; main()", "eval"]
BINARY = "--task binary --true label --pred score"

# Both scripts run in processes of their own. A child's peak memory starts at its parent's.
WRITE = """
import sys, numpy as np, pyarrow as pa, pyarrow.compute as pc, pyarrow.csv, pyarrow.parquet
path, rows, names = sys.argv[1], int(sys.argv[2]), sys.argv[3].split()
writer = None
for start in range(0, rows, 1_000_000):
    rng, n = np.random.default_rng(start), min(1_000_000, rows - start)
    label = rng.random(n) < 0.1
    score = 1 / (1 + np.exp(2 - 2.5 * label - rng.normal(size=n)))
    id = start + np.arange(n)
    columns = {
        "id": lambda: pc.binary_join_element_wise("tx-", pa.array(id).cast(pa.string()), ""),
        "time": lambda: (1_700_000_000 + id * 2_592_000 // rows).astype("datetime64[s]"),
        "site": lambda: pa.array([f"site-{i}" for i in range(20)]).take(id % 20),
        "label": lambda: label.astype(np.int8),
        "text": lambda: pc.if_else(label, "fraud", "ok"),
        "score": lambda: score,
    }
    part = pa.table({name: columns[name]() for name in names})
    if "labels" in path:
        part = part.take(rng.permutation(n))
    if path.endswith(".jsonl"):
        part.to_pandas().to_json(path, orient="records", lines=True, mode="a", date_format="iso")
        continue
    kind = pyarrow.parquet.ParquetWriter if path.endswith(".parquet") else pyarrow.csv.CSVWriter
    writer = writer or kind(path, part.schema)
    writer.write_table(part)
if writer:
    writer.close()
"""
PEER = """
import json, sys, numpy as np, polars as pl

def figures(y, p):
    positive, negative = np.sort(p[y]), np.sort(p[~y])
    below = negative.searchsorted(positive, "left")
    tied = negative.searchsorted(positive, "right") - below
    hits = len(positive) - positive.searchsorted(positive, "left")
    tp, fp = (len(part) - part.searchsorted(0.5) for part in (positive, negative))
    return {
        "f1": 2 * tp / (tp + fp + len(positive)),
        "roc_auc": (below.sum() + tied.sum() / 2) / len(positive) / len(negative),
        "average_precision": (hits / (hits + len(negative) - below)).mean(),
        "log_loss": -(np.log(positive).sum() + np.log(1 - negative).sum()) / len(p),
        "brier": (((1 - positive) ** 2).sum() + (negative**2).sum()) / len(p),
    }

path, columns = sys.argv[1], sys.argv[2].split()
scan = {"csv": pl.scan_csv, "parquet": pl.scan_parquet, "jsonl": pl.scan_ndjson}
rows = scan[path.rpartition(".")[2]](path).select(columns)
if "id" in columns:
    rows = rows.join(pl.scan_csv(sys.argv[3]), on="id")
y = pl.col("text") == "fraud" if "text" in columns else pl.col("label") == 1
group = [pl.col("site")] if "site" in columns else []
group += [pl.col("time").str.to_datetime().dt.date()] if "time" in columns else []
table = rows.select(y.alias("y"), "score", *group).collect()
result = figures(table["y"].to_numpy(), table["score"].to_numpy())
for part in table.partition_by(table.columns[2]) if group else ():
    figures(part["y"].to_numpy(), part["score"].to_numpy())
print(json.dumps(result))
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    figures: dict


def run(command):
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"a process ended with status {process.returncode}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    seconds = time.perf_counter() - start
    return Run(seconds, usage.ru_utime + usage.ru_stime, megabytes, json.loads(output))


def written(path, rows, columns="id time site label text score"):
    if not path.exists():
        subprocess.run([sys.executable, "-c", WRITE, path, str(rows), columns], check=True)
    return path


def ours(path, flags):
    return run([*EVAL, path, *flags.split(), "--format", "json"])


def compared(case, path, rows, flags=BINARY, columns="label score", labels=""):
    """The two take turns, and each is judged by its fastest run."""
    peer = [sys.executable, "-c", PEER, path, columns, labels]
    rounds = [(ours(path, flags), run(peer)) for _ in range(1 if QUICK else 5)]
    mine, theirs = (min(runs, key=lambda each: each.seconds) for runs in zip(*rounds, strict=True))
    error = max(abs(mine.figures[key] - value) for key, value in theirs.figures.items())
    times = duration(mine.seconds), duration(theirs.seconds), ratio(theirs.seconds, mine.seconds)
    sizes = f"{mine.megabytes:,.0f} MB", f"{theirs.megabytes:,.0f} MB"
    cpu = ratio(theirs.cpu_seconds, mine.cpu_seconds)
    return case, f"{rows:,}", *times, cpu, *sizes, f"{error:.0e}"


def cases(folder):
    yield compared("CSV", written(folder / "all.csv", ROWS, "id label score"), ROWS)
    parquet = written(folder / "all.parquet", ROWS, "id site label score")
    yield compared("Parquet", parquet, ROWS)
    yield compared("Parquet, 20 groups", parquet, ROWS, f"{BINARY} --by site", "label score site")
    yield compared("JSON Lines", written(folder / "wide.jsonl", FEWER), FEWER)
    wide, labels = written(folder / "wide.csv", FEWER), folder / "labels.csv"
    text = "--task binary --true text --positive fraud --pred score"
    yield compared("CSV, text labels", wide, FEWER, text, "text score")
    daily = f"{BINARY} --time time --window 1d"
    yield compared("CSV, 30 windows", wide, FEWER, daily, "label score time")
    joined = f"{BINARY} --id id --labels {written(labels, FEWER, 'id label')}"
    yield compared("CSV, labels joined by id", wide, FEWER, joined, "id score", labels)
    yield compared("CSV, small", written(folder / "small.csv", 1000), 1000)


def growth(folder):
    for name in ("CSV", "Parquet"):
        for rows in (ROWS, 10 * ROWS):
            path = written(folder / f"growth.{name.lower()}", rows, "label score")
            seconds, _, memory, _ = ours(path, BINARY)
            path.unlink()
            yield name, f"{rows:,}", duration(seconds), f"{memory:,.0f} MB"


def main():
    # An installed package has its bytecode, and the peer's packages do.
    for package in (streammetrics, streammetrics_adapters):
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        if "--soak" in sys.argv:
            header = ["format", "rows", "time", "memory"]
            table("eval at ten times the rows", header, growth(Path(folder)))
            return
        header = ["file", "rows", "eval", "Polars + NumPy", "faster", "less CPU", "our memory"]
        table(
            "Binary metrics of a file",
            [*header, "theirs", "largest difference"],
            cases(Path(folder)),
        )


if __name__ == "__main__":
    main()
