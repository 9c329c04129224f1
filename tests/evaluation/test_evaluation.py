"""What the options of `eval` measure, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from streammetrics_adapters.evaluation import scoreboard
from tests.evaluation.running import BINARY, REGRESSION, evaluate

N = 1200
rng = np.random.default_rng(0)
CLASSES = ["Bird", "Cat", "Dog"]
SCORES = rng.dirichlet([1, 1, 1], N)
LOG = pd.DataFrame(
    {
        "y": rng.integers(0, 2, N),
        "p": rng.random(N),
        "q": rng.random(N),
        "w": rng.random(N) * 3,
        "site": rng.choice(["north", "south"], N),
        "line": rng.integers(1, 3, N),
        "t": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 72, N), "h"),
        "kind": rng.choice(CLASSES, N),
        "guess": rng.choice(["bird", "CAT", " Dog"], N),
    }
    | {f"is_{name}": column for name, column in zip(CLASSES, SCORES.T, strict=True)}
)
CSV = LOG.to_csv(index=False)


def f1(rows, column="p"):
    return pytest.approx(metrics.f1_score(rows.y, rows[column] >= 0.5))


def test_binary_with_weights_and_a_threshold():
    figures = evaluate(CSV, f"{BINARY} --weight w --threshold 0.3").figures
    expected = {
        "f1": metrics.f1_score(LOG.y, LOG.p >= 0.3, sample_weight=LOG.w),
        "roc_auc": metrics.roc_auc_score(LOG.y, LOG.p, sample_weight=LOG.w),
        "log_loss": metrics.log_loss(LOG.y, LOG.p, sample_weight=LOG.w),
        "n": N,
    }
    assert {key: figures[key] for key in expected} == pytest.approx(expected, rel=1e-9)


def test_regression():
    figures = evaluate(CSV, "--task regression --true q --pred p").figures
    assert figures["r2"] == pytest.approx(metrics.r2_score(LOG.q, LOG.p), rel=1e-9)


def test_one_label_against_the_rest():
    flags = "--task binary --true kind --pred guess --predictions label --positive cat"
    ran = evaluate(CSV, flags)
    assert ran.figures["f1"] == pytest.approx(
        metrics.f1_score(LOG.kind == "Cat", LOG.guess == "CAT")
    )
    assert ran.err == "All of 'bird', 'dog' count as negative.\n"


def test_classes_as_labels_and_as_columns_of_probabilities():
    flags = "--task multiclass --true kind --pred guess --probabilities 'is_*'"
    models = evaluate(CSV, flags).figures
    guesses = LOG.guess.str.strip().str.title()
    assert models["guess"]["macro_f1"] == pytest.approx(
        metrics.f1_score(LOG.kind, guesses, average="macro")
    )
    assert models["is_*"]["log_loss"] == pytest.approx(metrics.log_loss(LOG.kind, SCORES))
    del models["is_*"]["verdict"], models["is_*"]["comparison"]
    listed = "--task multiclass --true kind --probabilities dog,cat,bird"
    assert evaluate(CSV.replace("is_", ""), listed).figures == pytest.approx(models["is_*"])


@pytest.mark.parametrize("preds", ["--pred m_p --pred m_q", "--pred m_p,m_q", "--pred 'm_*'"])
def test_several_models(preds):
    text = LOG.rename(columns={"p": "m_p", "q": "m_q"}).to_csv()
    models = evaluate(text, f"--task binary --true y {preds}").figures
    assert {name: m["f1"] for name, m in models.items()} == {"m_p": f1(LOG), "m_q": f1(LOG, "q")}


def test_groups_and_windows_of_rows_in_any_order():
    figures = evaluate(CSV, f"{BINARY} --by site,line --time t --window 1d").figures
    assert figures["f1"] == f1(LOG)
    assert {name: group["f1"] for name, group in figures["groups"].items()} == {
        f"{site} / {line}": f1(rows) for (site, line), rows in LOG.groupby(["site", "line"])
    }
    assert {name: group["f1"] for name, group in figures["by_field"].items()} == {
        f"{field}={key}": f1(rows) for field in ("site", "line") for key, rows in LOG.groupby(field)
    }
    assert [(window["start"], window["f1"]) for window in figures["windows"]] == [
        (f"{day}T00:00:00Z", f1(rows)) for day, rows in LOG.groupby(LOG.t.dt.date)
    ]


def test_groups_whose_parts_hold_the_separator_stay_apart():
    text = "y,p,a,b\n1,2,x / y,z\n1,4,x,y / z\n"
    groups = evaluate(text, f"{REGRESSION} --by a,b").figures["groups"]
    assert sorted(group["mae"] for group in groups.values()) == [1, 3]


@pytest.mark.parametrize(
    ("window", "starts"),
    [
        ("1d", ["03-30T00", "03-31T00", "03-31T23"]),
        ("1w", ["03-25T00", "03-31T23"]),
        ("1mo", ["03-01T00", "03-31T23"]),
    ],
)
def test_windows_follow_the_calendar_of_the_time_zone(window, starts):
    times = "2024-03-30 23:30", "2024-03-31 00:30", "2024-03-31 23:30", "2024-04-01 00:30"
    text = "y,p,t\n" + "".join(f"1,1,{time}\n" for time in times)
    ran = evaluate(text, f"{REGRESSION} --time t --window {window} --timezone Europe/London")
    assert [each["start"][5:13] for each in ran.figures["windows"]] == starts


@pytest.mark.parametrize(("gap", "flag"), [("", ""), ("7", "--skip-bad"), ("oops", "--skip-bad")])
def test_a_model_gains_nothing_by_skipping_the_hard_rows(gap, flag):
    ran = evaluate(f"y,p,q\n1,0.9,0.9\n0,0.1,0.1\n1,0.2,{gap}\n", f"{BINARY} --pred q {flag}")
    assert [(model["n"], model["accuracy"]) for model in ran.figures.values()] == [(2, 1), (2, 1)]
    assert ("Skipped 1 bad row" if gap else "1 row with an empty 'q', for every model") in ran.err


def test_no_time_is_too_old_or_too_new():
    text = "y,p,t\n1,1,2099-01-01\n1,1,1971-01-01\n1,1,2024-01-01\n"
    figures = evaluate(text, f"{REGRESSION} --time t --window 1m").figures
    assert figures["n"] == len(figures["windows"]) == 3
    assert "look for a wrong time" in evaluate(text, f"{REGRESSION} --time t --window 1s").error


def test_the_last_samples():
    ran = evaluate(CSV, f"{BINARY} --window 100")
    assert (ran.figures["n"], ran.figures["f1"]) == (100, f1(LOG[-100:]))
    assert "Only the last 100 samples count" in ran.err


def test_limits(monkeypatch):
    groups = evaluate(CSV, f"{BINARY} --by t --max-groups 5").figures["groups"]
    assert (len(groups), sum(group["n"] for group in groups.values())) == (6, N)
    classes = evaluate(CSV, "--task multiclass --true kind --pred guess --max-classes 2")
    assert "one class more than --max-classes 2 allows" in classes.error
    monkeypatch.setattr(scoreboard, "MAX_WINDOWS", 50)
    assert "pass a longer --window" in evaluate(CSV, f"{BINARY} --time t --window 1h").error


@pytest.mark.parametrize(
    ("text", "flags", "note"),
    [
        ("y,p\nfraud,1\nok,0", f"{BINARY} --positive frod", "'y'; did you mean 'fraud'?"),
        (
            "y,p,s\n1,1,north\n1,1,North.\n1,1,1.10\n1,1,11.0",
            f"{BINARY} --by s",
            "different groups",
        ),
        ("y,p\n0,1\n0,0", BINARY, "The positive label 1 never occurs in 'y'."),
        ("y,p\ncat,1\ndog,0", "--task multiclass --true y --pred p", "'p' has '0', '1', but"),
        (
            "y,p\ncat,cat.\n1,-1\n1,1",
            "--task multiclass --true y --pred p",
            "'cat', 'cat.' count as",
        ),
        (
            "y,p_a,p_b\na,1,0",
            "--task multiclass --true y --probabilities p_a,p_b",
            "no probability for 'a', only for 'p_a', 'p_b'",
        ),
    ],
)
def test_options_that_do_not_fit_the_data_are_pointed_out(text, flags, note):
    ran = evaluate(text, flags)
    assert ran.status == 0
    assert [note in line for line in ran.err.splitlines()] == [True]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("y,p\n", BINARY, "no row has both a truth and a prediction"),
        ("y,p,w\n1,1,\n", f"{BINARY} --weight w", "line 2: 'w' is empty"),
        ("y,p,w\n1,1,-2\n", f"{BINARY} --weight w", "line 2: 'w' is negative (got -2.0)"),
        ("y,a,b\na,1,\n", "--task multiclass --true y --probabilities a,b", "'b' is empty"),
        ("y,a,b\na,1,0\n", "--task multiclass --true y --probabilities a", "for each class"),
        ("y,p\n1,1\n", "--task binary --true y", "missing --pred"),
        ("y,p\n1,1\n", "--task binary --true y --pred y", "--true and --pred both name 'y'"),
        ("y,p\n1,1\n", f"{BINARY} --window 1h", "needs --time"),
        ("y,p\n1,1\n", f"{BINARY} --labels log", "--labels needs --id"),
        ("y,p\n1,1\n", f"{BINARY} --probabilities a,b", "goes with --task multiclass"),
    ],
)
def test_mistakes(text, flags, message):
    assert message in evaluate(text, flags).error
