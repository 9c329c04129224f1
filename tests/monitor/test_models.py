"""A champion and its challengers."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from tests.monitor.streams import JOINED, everywhere, labels, predictions

N = 3000
_RNG = np.random.default_rng(0)
Y = (_RNG.random(N) < 0.4).astype(int)
WEAK, STRONG = ((1 / (1 + np.exp(-_RNG.normal(k * (2 * Y - 1))))).round(4) for k in (0.6, 1.2))


def f1(scores, rows=slice(None)):
    return pytest.approx(f1_score(Y[rows], scores[rows] >= 0.5))


def check(fed, names, shared=N):
    view = fed.view()
    (contest,) = view.contests
    assert (view.models, contest.verdict, contest.n) == (names, "better", shared)
    assert everywhere(fed, "f1") == [(N, f1(WEAK))] * 3
    (period,) = fed.history(model=names[1], step="1200mo")
    for values in (period.values, fed.model(names[1]).get(), fed.model(names[1], total=True).get()):
        assert (values["n"], values["f1"]) == (shared, f1(STRONG, slice(shared)))


def test_repeated_pred_is_compared_on_the_rows_that_both_have(monitor):
    sent = [
        {"y": int(Y[i]), "a": WEAK[i]} | ({"b": STRONG[i]} if i < 2000 else {}) for i in range(N)
    ]
    check(monitor(pred="a,b").send(sent, "p/a"), ("a", "b"), 2000)
    check(monitor(pred="a,b"), ("a", "b"), 2000)


@pytest.mark.parametrize(
    "order", ["old new labels", "old labels new", "labels old new", "new old labels"]
)
def test_a_field_may_name_the_model_and_one_payment_stays_one_sample(monitor, clocks, order):
    options = {"model": "m", "champion": "old"} | JOINED
    fed, ids = monitor(**options), range(N)
    steps = {
        "old": (predictions(ids, WEAK, m="old"), "p/a"),
        "new": (predictions(ids, STRONG, m="new"), "p/a"),
        "labels": (labels(ids, Y), "l"),
    }
    for step in order.split():
        fed.send(*steps[step])
        clocks.sleep(601)
        fed.settle()
    check(fed, ("old", "new"))
    assert fed.view().messages.duplicate == 0


def test_promoting_the_challenger_gives_it_the_headline(monitor):
    fed = monitor(model="m", **JOINED)
    fed.send(predictions(range(N), WEAK, m="old") + predictions(range(N), STRONG, m="new"), "p/a")
    check(fed.send(labels(range(N), Y), "l"), ("old", "new"))
    fed = monitor(model="m", champion="new", **JOINED)
    assert everywhere(fed, "f1") == [(N, f1(STRONG))] * 3
    assert [(c.challenger, c.verdict) for c in fed.view().contests] == [("old", "worse")]


def test_a_renamed_prediction_is_the_same_model_and_a_second_one_is_not(monitor):
    monitor().send([{"y": 1, "s": 0.9}], "p/a")
    monitor(pred="score").send([{"y": 1, "score": 0.9}], "p/a")
    fed = monitor(pred="score,other").send([{"y": 1, "score": 0.9, "other": 0.1}], "p/a")
    assert (everywhere(fed, "recall"), fed.view().contests[0].n) == ([(3, 1)] * 3, 1)


def test_models_past_the_limit_are_rejected(monitor):
    view = (
        monitor(model="m", **JOINED)
        .send([{"id": 1, "s": 1, "m": m} for m in range(10)], "p/a")
        .view()
    )
    assert (len(view.models), view.messages.rejected, view.messages.pending) == (8, 2, 1)


def test_a_challenger_that_predicts_while_the_history_is_written_is_in_it(monitor, clocks):
    fed, ids = monitor(model="m", champion="old", **JOINED), range(10)
    fed.send(predictions([-1], m="new") + predictions(ids, m="old"), "p/a").send(labels(ids), "l")
    filing = fed.state.filer.run(clocks.wall)
    next(filing)
    fed.send(predictions(ids, m="new"), "p/a", settle=False).view()
    list(filing)
    clocks.sleep(601)
    fed.settle()
    assert fed.model("new", total=True).n == 10


@pytest.mark.parametrize("options", [{}, {"champion": "misspelt"}])
def test_a_monitor_fails_while_only_challengers_predict(monitor, clocks, options):
    def minutes(fed, count, name):
        for _ in range(count):
            clocks.sleep(60)
            fed.send([{"id": clocks.wall, "y": 1, "s": 0.9, "m": name}], "p/a")
        return fed.status()["state"]

    fed = monitor(id="id", model="m", **options)
    assert minutes(fed, 5, "old") == minutes(fed, 5, "new") != "failing"
    assert minutes(fed, 15, "new") == "failing"
    assert "name the new one as --champion" in fed.view().notices[0].text
    assert minutes(monitor(id="id", model="m", champion="new"), 15, "new") == "live"
