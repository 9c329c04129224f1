"""Labels that are not a fair sample of the predictions."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

from streammetrics_adapters.evaluation import evaluation
from tests.evaluation.running import BINARY, evaluate, run, write

N = 20_000
rng = np.random.default_rng(0)
Y = rng.random(N) < 0.2
P = 1 / (1 + np.exp(-rng.normal(2.1 * Y - 2)))
LUCK = rng.random(N)
LOG = pd.DataFrame(
    {"id": range(N), "y": Y * 1.0, "p": P, "q": rng.random(N), "site": ["a", "b"] * (N // 2)}
)
RECALL = pytest.approx(recall_score(Y, P >= 0.5), abs=0.05)


def inspected(rest):
    return LOG.assign(y=LOG.y.where(np.where(P >= 0.5, 0.95, rest) > LUCK))


def joined(rest, flags=""):
    inspected(rest)[["id", "y"]].dropna().to_parquet("labels")
    LOG.drop(columns="y").to_parquet("log")
    return run(f"eval log --labels labels --id id {flags or f'{BINARY} --format json'}")


def test_json_keeps_the_labelled_pairs_and_adds_the_corrected_figures():
    ran, labelled = joined(0.1), inspected(0.1).dropna()
    assert ran.figures["recall"] == pytest.approx(recall_score(labelled.y, labelled.p >= 0.5))
    assert ran.figures["corrected"]["recall"] == RECALL
    assert ran.figures["corrected"]["n"] == len(labelled)
    assert "The figures are corrected" in ran.err


@pytest.mark.parametrize("kind", ["table", "csv"])
def test_tables_and_rules_go_by_the_corrected_figures(kind):
    figures = joined(0.1).figures
    ran = joined(0.1, f"{BINARY} --format {kind} --fail-if 'recall < 0.8'")
    assert (ran.status, figures["recall"] > 0.8) == (1, True)
    assert str(figures["corrected"]["recall"])[:5] in ran.out


def test_a_fair_sample_is_not_corrected():
    assert "corrected" not in joined(0.95).figures


def test_what_no_label_shows_is_undefined_and_stays_so_when_saved():
    ran = joined(0, f"{BINARY} --by site --format json --save state")
    for figures in (ran.figures["corrected"], ran.figures["groups"]["a"]["corrected"]):
        assert figures["recall"] is None
    merged = run("merge state --format json").figures
    assert (merged["recall"], merged["precision"]) == (
        None,
        pytest.approx(ran.figures["precision"]),
    )


def test_a_site_that_inspects_everything_keeps_its_exact_figures():
    groups = joined(np.where(LOG.site == "a", 1, 0.15), f"{BINARY} --by site --format json")
    a, b = groups.figures["groups"].values()
    assert a["corrected"]["recall"] == pytest.approx(recall_score(Y[::2], P[::2] >= 0.5), abs=0.01)
    assert b["corrected"]["recall"] == RECALL


def test_the_bands_are_of_the_model_that_decided_what_was_inspected():
    figures = joined(0.1, "--task binary --true y --pred q --pred p --format json").figures
    assert figures["p"]["corrected"]["recall"] == RECALL


def test_classes_that_are_inspected_more():
    log = inspected(0.1).assign(p=np.where(P >= 0.5, "1", "0"))
    figures = evaluate(log.to_parquet(), "--task multiclass --true y --pred p").figures
    assert figures["corrected"]["accuracy"] == pytest.approx(np.mean((P >= 0.5) == Y), abs=0.015)


def test_empty_truths_are_corrected_for_in_a_pipe_too_and_beyond_the_first_sample(monkeypatch):
    write("log", text := inspected(0.1).to_csv())
    expected = run(f"eval log {BINARY} --format json").figures["corrected"]
    assert expected["recall"] == RECALL
    monkeypatch.setattr(evaluation, "_QUICK_SURVEY", 2000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert run(f"eval - {BINARY} --format json").figures["corrected"] == pytest.approx(expected)
