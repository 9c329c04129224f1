"""Whether a challenger beats the champion."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.evaluation.running import evaluate, run

N = 4000
rng = np.random.default_rng(0)
Y = rng.random(N) < 0.4
COMMON = rng.normal(2 * Y - 1)
LOG = pd.DataFrame({"id": range(N), "y": Y, "site": rng.choice(["a", "b"], N)})
for name, noise in {"old": 1, "twin": 1, "new": 0.1, "bad": 3}.items():
    LOG[name] = 1 / (1 + np.exp(-COMMON - rng.normal(0, noise, N)))
MODELS = "--task binary --true y --pred old,twin,new,bad"


@pytest.fixture(autouse=True)
def _log(_in_a_folder):
    LOG.to_parquet("log")


def verdicts(ran):
    return [model.get("verdict") for model in ran.figures.values()]


def test_each_challenger_gets_a_verdict_in_every_format():
    ran = run(f"eval log {MODELS} --by site --format json")
    assert verdicts(ran) == [None, "unknown", "better", "worse"]
    comparison = ran.figures["new"]["comparison"]
    gain = roc_auc_score(Y, LOG.new) - roc_auc_score(Y, LOG.old)
    assert (comparison["champion"], comparison["key"]) == ("old", "f1")
    assert comparison["differences"]["roc_auc"] == pytest.approx(gain, abs=1e-4)
    assert 0 < comparison["intervals"]["roc_auc"][0] < gain
    run(f"eval log {MODELS} -o report.html")
    for shown in (run(f"eval log {MODELS}").out, Path("report.html").read_text("utf-8")):
        assert all(words in shown for words in ("new is better", "bad is worse"))
    assert run(f"eval log {MODELS} --format csv").out.endswith(",worse\n")


def test_a_pattern_names_the_same_models_in_every_file():
    log = LOG.rename(columns={"old": "m_old", "new": "m_new", "bad": "m_bad"})
    for name, models in {"a": "old new", "b": "new old", "c": "old new bad"}.items():
        log[["y", *(f"m_{model}" for model in models.split())]].to_csv(name)
    flags = "--task binary --true y --pred 'm_*' --format json"
    ran = run(f"eval a b {flags}")
    assert (verdicts(ran), ran.figures["m_new"]["comparison"]["n"]) == ([None, "better"], 2 * N)
    assert "c has the models" in run(f"eval a c {flags}").error


def test_the_first_model_that_a_field_names_is_the_champion():
    long = LOG.melt(["id", "y"], ["new", "old"], "model", "p")
    ran = evaluate(long.to_parquet(), "--task binary --true y --pred p --model model --id id")
    assert verdicts(ran) == [None, "worse"]


@pytest.mark.parametrize("more", ["--window 500", "--window 250 --by site"])
def test_the_verdict_is_on_the_rows_of_the_figures(more):
    figures = run(f"eval log {MODELS} {more} --format json").figures
    comparison = figures["new"]["comparison"]
    assert comparison["n"] == 500
    assert comparison["differences"]["f1"] == pytest.approx(
        figures["new"]["f1"] - figures["old"]["f1"]
    )


def test_classes_with_columns_of_probabilities():
    log = pd.DataFrame(
        {"y": np.where(Y, "a", "b"), "p_a": LOG.new, "p_b": 1 - LOG.new, "naive": "b"}
    )
    ran = evaluate(
        log.to_parquet(), "--task multiclass --true y --pred naive --probabilities 'p_*'"
    )
    assert verdicts(ran) == [None, "better"]


@pytest.mark.parametrize(
    ("challenger", "rule", "status", "said"),
    [
        ("new", "verdict != better", 0, ""),
        ("twin", "verdict = worse", 0, ""),
        ("twin", "verdict != better", 1, "by f1, 'twin' against 'old' is not known yet"),
        ("bad", "verdict(log_loss) = worse", 1, "by log_loss, 'bad' against 'old' is worse"),
        ("old", "verdict = worse", 2, "needs several models"),
        ("new", "verdict > 0", 2, "write 'verdict = worse'"),
        ("new", "verdict(rocauc) = worse", 2, "did you mean 'roc_auc'?"),
    ],
)
def test_a_gate_on_the_verdict(challenger, rule, status, said):
    ran = run(f"eval log --task binary --true y --pred old,{challenger} --fail-if '{rule}'")
    assert (ran.status, said in ran.err) == (status, True)


def test_merged_states_give_a_verdict_if_they_have_one_champion():
    for name, part in {"a": LOG[: N // 2], "b": LOG[N // 2 :]}.items():
        evaluate(part.to_parquet(), f"{MODELS} --save {name}")
    merged = run("merge a b --format json")
    assert verdicts(merged) == [None, "unknown", "better", "worse"]
    assert merged.figures["new"]["comparison"]["n"] == N
    run("eval log --task binary --true y --pred new,old,twin,bad --save c")
    mixed = run("merge a c --format json")
    assert (verdicts(mixed), "no verdict" in mixed.err) == ([None] * 4, True)


def test_there_is_no_verdict_where_a_range_of_scores_has_no_labels():
    log = LOG.assign(y=(LOG.y * 1).where(LOG.old >= 0.5))
    ran = evaluate(log.to_parquet(), f"{MODELS} --fail-if 'verdict = worse'")
    assert (ran.status, ran.err.count("is undefined"), '"better"' in ran.out) == (1, 3, False)
