"""`evaluate` with the whole `Binary` suite against MLlib's evaluators for AUC, F1 and log-loss."""

import os
import sys
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession
from pyspark.sql import functions as f

import streammetrics as sm
from benchmarks.timing import QUICK, best, duration, ratio, table
from streammetrics_adapters.spark import evaluate

SIZES = [20_000] if QUICK else [100_000, 10_000_000]


def mllib(df):
    vector = array_to_vector(f.array(1 - df.score, df.score))
    df = df.withColumns({"probability": vector, "prediction": (df.score >= 0.5).cast("double")})
    labels = MulticlassClassificationEvaluator
    return {
        "roc_auc": BinaryClassificationEvaluator(rawPredictionCol="score").evaluate(df),
        "f1": labels(metricName="fMeasureByLabel", metricLabel=1.0).evaluate(df),
        "log_loss": labels(metricName="logLoss").evaluate(df),
    }


def row(spark, folder, rows):
    rng = np.random.default_rng(rows)
    label = rng.random(rows) < 0.1
    score = 1 / (1 + np.exp(2 - 2.5 * label - rng.normal(size=rows)))
    path = f"{folder}/{rows}.parquet"
    pq.write_table(pa.table({"label": label.astype(float), "score": score}), path, rows // 10)
    df, found = spark.read.parquet(path), {}
    mine, theirs = best(
        lambda: found.update(ours=evaluate(df, sm.Binary(), true="label", pred="score").get()),
        lambda: found.update(theirs=mllib(df)),
        rounds=2 if rows < 1e6 else 1,  # the small size comes first, and warms both up
    )
    local = sm.Binary()
    local.update_many(label, score)
    ours, single = found["ours"], local.get()
    differences = [f"{abs(ours[key] - single[key]):.0e}" for key in ("f1", "log_loss", "roc_auc")]
    return f"{rows:,}", duration(mine), duration(theirs), ratio(theirs, mine), *differences


def main():
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.master("local[*]").config(map=settings)
    with builder.getOrCreate() as spark, tempfile.TemporaryDirectory() as folder:
        header = ["rows", "evaluate", "MLlib", "faster"]
        header += [f"{name} off one machine's by" for name in ("F1", "log-loss", "AUC")]
        table("Local Spark, from Parquet", header, (row(spark, folder, rows) for rows in SIZES))


if __name__ == "__main__":
    main()
