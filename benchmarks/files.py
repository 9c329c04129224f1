"""`streammetrics eval` against pandas + scikit-learn: whole processes, from file to figures."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import QUICK, duration, ratio, table

ROWS = 20_000 if QUICK else 10_000_000
FEWER = ROWS // 5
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
import json, sys, pandas as pd
from sklearn import metrics as m

def figures(y, p):
    guess = p >= 0.5
    tn, fp, fn, tp = m.confusion_matrix(y, guess).ravel()
    return {
        "accuracy": (tp + tn) / len(y),
        "precision": tp / (tp + fp),
        "recall": tp / (tp + fn),
        "f1": 2 * tp / (2 * tp + fp + fn),
        "roc_auc": m.roc_auc_score(y, p),
        "average_precision": m.average_precision_score(y, p),
        "log_loss": m.log_loss(y, p),
        "brier": m.brier_score_loss(y, p),
    }

path, columns = sys.argv[1], sys.argv[2].split()
if path.endswith(".parquet"):
    df = pd.read_parquet(path, columns=columns)
elif path.endswith(".jsonl"):
    df = pd.read_json(path, lines=True, engine="pyarrow")
else:
    df = pd.read_csv(path, usecols=columns, engine="pyarrow")
if "id" in columns:
    df = df.merge(pd.read_csv(sys.argv[3], engine="pyarrow"), on="id")
df["y"] = df.text == "fraud" if "text" in columns else df.label
result = figures(df.y.to_numpy(), df.score.to_numpy())
if "site" in columns or "time" in columns:
    for _, part in df.groupby(df.site if "site" in columns else df.time.dt.floor("D")):
        figures(part.y.to_numpy(), part.score.to_numpy())
print(json.dumps(result))
"""


def run(command):
    """The seconds that a process took, its peak memory in MB, and the JSON that it printed."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"a process ended with status {process.returncode}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - start, megabytes, json.loads(output)


def written(path, rows, columns="id time site label text score"):
    if not path.exists():
        subprocess.run([sys.executable, "-c", WRITE, path, str(rows), columns], check=True)
    return path


def ours(path, flags):
    return run([*EVAL, path, *flags.split(), "--format", "json"])


def compared(case, path, rows, flags=BINARY, columns="label score", labels=""):
    mine, memory, figures = ours(path, flags)
    theirs, their_memory, expected = run([sys.executable, "-c", PEER, path, columns, labels])
    error = max(abs(figures[key] - value) for key, value in expected.items())
    sizes = f"{memory:,.0f} MB", f"{their_memory:,.0f} MB"
    times = duration(mine), duration(theirs), ratio(theirs, mine)
    return case, f"{rows:,}", *times, *sizes, f"{error:.0e}"


def cases(folder):
    for name in ("CSV", "Parquet"):
        yield compared(name, written(folder / f"all.{name.lower()}", ROWS, "id label score"), ROWS)
    wide, labels = written(folder / "wide.csv", FEWER), folder / "labels.csv"
    text = "--task binary --true text --positive fraud --pred score"
    yield compared("CSV, text labels", wide, FEWER, text, "text score")
    yield compared("CSV, 20 groups", wide, FEWER, f"{BINARY} --by site", "label score site")
    daily = f"{BINARY} --time time --window 1d"
    yield compared("CSV, 30 windows", wide, FEWER, daily, "label score time")
    joined = f"{BINARY} --id id --labels {written(labels, FEWER, 'id label')}"
    yield compared("CSV, labels joined by id", wide, FEWER, joined, "id score", labels)
    yield compared("JSON Lines", written(folder / "wide.jsonl", FEWER), FEWER)
    yield compared("CSV, small", written(folder / "small.csv", 1000), 1000)


def growth(folder):
    for name in ("CSV", "Parquet"):
        for rows in (ROWS, 10 * ROWS):
            path = written(folder / f"growth.{name.lower()}", rows, "label score")
            seconds, memory, _ = ours(path, BINARY)
            path.unlink()
            yield name, f"{rows:,}", duration(seconds), f"{memory:,.0f} MB"


def main():
    with tempfile.TemporaryDirectory() as folder:
        if "--soak" in sys.argv:
            header = ["format", "rows", "time", "memory"]
            table("eval at ten times the rows", header, growth(Path(folder)))
            return
        header = ["file", "rows", "eval", "pandas + scikit-learn", "faster", "our memory", "theirs"]
        table("Binary metrics of a file", [*header, "largest difference"], cases(Path(folder)))


if __name__ == "__main__":
    main()
