import os
import shutil
import sys
from collections import Counter
from datetime import UTC, datetime

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import streammetrics as sm
from tests.decode.contract import CASES
from tests.pages import blocks

pyspark = pytest.importorskip("pyspark", reason="the spark extra is not installed")

from pyspark.errors import StreamingQueryException  # noqa: E402
from pyspark.ml.linalg import Vectors  # noqa: E402
from pyspark.sql import SparkSession, functions  # noqa: E402

from streammetrics_adapters.spark import Sink, evaluate  # noqa: E402
from streammetrics_adapters.spark.executors import Job, Partial, Selected  # noqa: E402

pytestmark = [
    pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java 17"),
    pytest.mark.xdist_group("spark"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),  # PySpark leaves its sockets open
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
]

N = 30_000
rng = np.random.default_rng(0)
SCORE = rng.random(N)
LOG = pa.table(
    {
        "y": rng.random(N) < SCORE,
        "p": SCORE,
        "w": rng.integers(1, 5, N),
        "site": rng.choice(["north", "south"], N),
        "t": pa.array(1_700_000_000 + np.arange(N) * 10, pa.timestamp("s", "UTC")),
    }
)


@pytest.fixture(scope="module")
def spark():
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "2",
        "spark.ui.enabled": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def log(spark):
    return spark.createDataFrame(LOG).repartition(3)


def local(metric, table=LOG, **columns):
    given = {name: table[column].to_numpy() for name, column in columns.items()}
    metric.update_many(table["y"].to_numpy(), table["p"].to_numpy(), **given)
    return metric


def test_equals_one_machine_and_auc_is_within_its_bound(log):
    suite = sm.Binary()
    assert evaluate(log, suite, true="y", pred="p", weight="w") is suite
    single = local(sm.Binary(), w="w")
    assert suite.confusion_at(0.5) == single.confusion_at(0.5)
    for key in ("n", "f1", "log_loss", "brier"):
        assert suite.get()[key] == pytest.approx(single.get()[key], rel=1e-12)
    exact = roc_auc_score(LOG["y"], SCORE, sample_weight=LOG["w"])
    assert abs(suite.get()["roc_auc"] - exact) <= suite.error_bound() < 2e-3


def test_groups_and_windows(log):
    daily = sm.GroupBy(sm.Tumbling(sm.F1(threshold=0.5), period="1d"))
    evaluate(log, daily, true="y", pred=log.p * 1, time="t", by="site")
    single = local(daily.empty(), t="t", key="site")
    assert len(daily["north"].table()) == 5
    assert all(daily[site].table() == single[site].table() for site in ("north", "south"))


def test_a_bad_row_raises_or_is_counted(spark):
    df = spark.createDataFrame(pa.table({"y": [1, None, 0, 1], "p": [0.9, 0.5, 0.2, 3.7]}))
    suite, skipped = sm.Binary(), Counter()
    with pytest.raises(sm.InvalidSample, match=r"^'p' is not a probability \(got 3\.7\)"):
        evaluate(df.dropna(), suite, true="y", pred="p")
    assert suite.n == 0
    assert evaluate(df, suite, true="y", pred="p", skipped=skipped).n == 2
    assert (skipped["'y' is empty"], skipped.total()) == (1, 2)


def test_partitions_agree_on_the_spelling_of_a_class(spark):
    parts = [
        spark.sql(f"SELECT '{y}' AS y, '{p}' AS p") for y, p in [("Cat", "Dog"), ("cat", "cat")]
    ]
    suite = evaluate(parts[0].union(parts[1]), sm.Multiclass(), true="y", pred="p")
    assert {label: row["support"] for label, row in suite.per_class().items()} == {
        "Cat": 2,
        "Dog": 0,
    }


def test_the_probability_vectors_of_mllib(spark):
    truths, scores = [0.0, 2.0, 1.0], [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6], [0.5, 0.4, 0.1]]
    df = spark.createDataFrame(
        list(zip(truths, map(Vectors.dense, scores), strict=True)), ["y", "p"]
    )
    suite = evaluate(df, sm.Multiclass(), true="y", pred="p")
    assert suite.get()["log_loss"] == pytest.approx(log_loss(truths, scores))
    assert list(suite.per_class()) == [0, 1, 2]


ON_SPARK = ["a path through a list", "JSON in text", "a flat tensor", "a field for each quantile"]


@pytest.mark.parametrize("name", ON_SPARK)
def test_the_contract_of_every_source(spark, name):
    case = CASES[name]
    df = spark.createDataFrame(pa.Table.from_pylist(case.records)).coalesce(1)
    case.check(evaluate(df, case.in_code(), **case.fields()).get())


@pytest.mark.parametrize("name", [name for name in CASES if name not in ON_SPARK])
def test_the_rest_of_the_contract_on_an_executor_alone(name):
    """A Spark job takes a second, and would only hand the executor this batch."""
    case = CASES[name]
    wanted = [Selected(role, path, path) for role, path in case.fields().items()]
    job = Job(case.in_code().to_bytes(), wanted, skip=True)
    (result,) = job.score(iter([pa.RecordBatch.from_pylist(case.records)]))
    part = msgspec.msgpack.decode(result["part"][0].as_py(), type=Partial)
    case.check(sm.from_bytes(part.state).get())


def test_two_models(spark):
    df = spark.createDataFrame(pa.table({"y": [1.0, 2.0], "a": [2.0, 2.0], "b": [4.0, None]}))
    pair = evaluate(df, sm.Paired(sm.MAE()), true="y", pred=["a", "b"], skipped=Counter())
    assert (pair.n, pair.get()) == (1, 2)


def test_no_rows(log):
    assert evaluate(log.where(functions.lit(False)), sm.MAE(), true="w", pred="p").n == 0


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        (sm.Rolling(sm.MAE(), size=5), {}, "no order"),
        (sm.Fading(sm.MAE(), half_life=5), {}, "no order"),
        (sm.MAE(), {"by": "site"}, "GroupBy"),
        (sm.MAE(), {"weights": "w"}, "no option weights="),
    ],
)
def test_wrong_options_are_refused_before_any_job(metric, options, message):
    with pytest.raises(TypeError, match=message):
        evaluate(None, metric, true="y", pred="p", **options)


def stream(spark, folder, sink, checkpoint="checkpoint"):
    source = spark.readStream.schema("y boolean, p double").parquet(str(folder / "in"))
    writer = source.writeStream.option("checkpointLocation", str(folder / checkpoint))
    writer.foreachBatch(sink).trigger(availableNow=True).start().awaitTermination()


def test_the_sink_counts_a_replayed_batch_once(spark, tmp_path):
    (tmp_path / "in").mkdir()
    batches = []

    def restarted():
        return Sink(sm.Binary(), tmp_path / "state", true="y", pred="p")

    def dying(df, batch):
        restarted()(df, batch)
        batches.append(batch)
        if len(batches) == 1:
            raise RuntimeError("the driver dies before Spark commits the batch")

    pq.write_table(LOG[:100], tmp_path / "in" / "0.parquet")
    with pytest.raises(StreamingQueryException, match="the driver dies"):
        stream(spark, tmp_path, dying)
    pq.write_table(LOG[100:250], tmp_path / "in" / "1.parquet")
    stream(spark, tmp_path, dying)
    assert batches == [0, 0, 1]
    assert restarted().metric.get() == pytest.approx(local(sm.Binary(), LOG[:250]).get())

    with pytest.raises(StreamingQueryException, match="keep the file and the checkpoint together"):
        stream(spark, tmp_path, restarted(), "a new checkpoint")
    with pytest.raises(sm.MergeError, match=r"threshold is 0\.7 in one and 0\.5"):
        Sink(sm.Binary(threshold=0.7), tmp_path / "state", true="y", pred="p")
    (tmp_path / "state").write_bytes((tmp_path / "state").read_bytes()[:-40])
    with pytest.raises(sm.DecodeError, match="is damaged"):
        restarted()


def test_the_manuals_join_goes_on_after_a_replayed_batch(spark, tmp_path):
    (code,) = [block for block in blocks("docs/spark.md") if ".join(" in block]
    names = {"spark": spark, "state": str(tmp_path / "state")}
    names |= {name: str(tmp_path / name) for name in ("predictions", "labels")}

    def arrive(folder, ids, **columns):
        at = datetime(2024, 3, 1, tzinfo=UTC)
        rows = [{"id": str(i), "time": at, **columns} for i in ids]
        pq.write_to_dataset(pa.Table.from_pylist(rows), names[folder])

    def run():
        exec(code, names)
        names["query"].processAllAvailable()
        names["query"].stop()
        return names["sink"].metric.n

    arrive("predictions", range(5), score=0.9)
    arrive("labels", range(2), label=1)
    assert run() == 2
    # The driver died after the sink had stored the last batch, and before Spark committed it.
    commits = tmp_path / "state" / "joined" / "commits"
    last = max(int(path.name) for path in commits.glob("[0-9]*"))
    for path in (commits / str(last), commits / f".{last}.crc"):
        path.unlink()
    arrive("labels", range(2, 5), label=1)
    assert run() == 5


def test_a_batch_that_cannot_be_stored_changes_nothing(spark, tmp_path):
    df = spark.createDataFrame(pa.table({"y": [1.0, None], "p": [2.0, 2.0]}))
    skipped, again = Counter(), Counter()
    sink = Sink(sm.MAE(), tmp_path / "state", true="y", pred="p", skipped=skipped)
    (tmp_path / "state.new").mkdir()
    with pytest.raises(IsADirectoryError):
        sink(df, 0)
    assert (sink.metric.n, skipped) == (0, {})
    (tmp_path / "state.new").rmdir()
    sink(df, 0)
    Sink(sm.MAE(), tmp_path / "state", true="y", pred="p", skipped=again)
    assert (sink.metric.n, skipped, again) == (1, {"'y' is empty": 1}, {"'y' is empty": 1})


def test_the_manual(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = [datetime(2024, 3, 1, hour, tzinfo=UTC) for hour in (8, 9)]
    table = pa.table({"label": [1, 0], "score": [0.9, 0.2], "site": ["a", "b"], "time": times})
    pq.write_to_dataset(table, "logs")
    names = {"spark": spark, "logs": str(tmp_path / "logs"), "state": str(tmp_path / "state")}
    for block in blocks("docs/spark.md")[:2]:
        exec(block, names)
    names["query"].processAllAvailable()
    names["query"].stop()
    assert names["suite"].n == names["daily"].snapshot().n == names["sink"].metric.n == 2
