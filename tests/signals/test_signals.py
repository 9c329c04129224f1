import numpy as np
import pytest

from streammetrics import Estimate
from tests.alerts.harness import START, Harness


def test_drift_fires_without_labels_from_a_reference_that_survives_a_restart():
    rig = Harness("drift > 0.1", by="site", reference=300)
    for _ in range(6):
        for site in "ab":
            rig.predict(rig.rng.random(300).tolist(), site)
        assert rig.wait(20) == []
    rig.restart(down=100)
    rig.predict(rig.rng.random(3000).tolist(), "a")
    rig.predict([0.5] * 200, "b")
    assert rig.wait() + rig.wait() == [("firing", "b")]
    assert rig.view.drift < 0.15


def test_drift_of_classes():
    rig = Harness("drift > 0.1", task="multiclass", reference=200, window="200")
    rig.predict(["cat", {"dog": 0.8, "cat": 0.2}] * 100 + ["cat"] * 200)
    assert (rig.wait() + rig.wait(), rig.view.drift) == ([("firing", None)], 0.5)


def test_the_estimate_follows_predictions_that_have_no_labels_yet():
    rig = Harness()
    scores = rig.rng.random(20_000)
    rig.pairs((rig.rng.random(20_000) < scores).tolist(), scores.tolist())
    rig.now += 100
    rig.predict(rig.rng.uniform(0.8, 1, 1000))
    rig.wait()
    assert rig.view.estimate["accuracy"] == pytest.approx(0.9, abs=0.01)
    rig.restart()
    rig.wait()
    assert [point.estimate for point in rig.view.trail[-2:]] == [rig.view.estimate] * 2


def test_an_estimates_interval_is_resampled_only_when_it_no_longer_fits(monkeypatch):
    rig, calls, interval = Harness(window="1h"), [], Estimate.interval
    monkeypatch.setattr(Estimate, "interval", lambda self: calls.append(self) or interval(self))
    scores = rig.rng.random(5000)
    rig.pairs((rig.rng.random(5000) < scores).tolist(), scores.tolist())
    for _ in range(5):
        rig.predict(rig.rng.random(10))
        rig.wait(2)
    assert len(calls) == 1
    rig.predict([0.5] * 500)
    rig.wait(2)
    assert len(calls) == 2
    assert rig.view.estimate_intervals["accuracy"] == pytest.approx(interval(calls[1])["accuracy"])


def test_the_trail_stays_short_and_still_spans_the_whole_run():
    rig = Harness(task="regression", reference=1, window="5")
    rig.predict([1.0, 2.0])
    for _ in range(600):
        rig.wait(60)
    times = [point.time - START for point in rig.view.trail]
    assert (len(times), times[0], times[-1]) == (300, 60, 36_000)


@pytest.mark.parametrize(
    ("options", "good", "bad", "loss"),
    [
        ({}, 0.9, 0.1, "error rate"),
        ({"predictions": "label"}, 1, 0, "error rate"),
        ({"task": "multiclass"}, {1: 0.7, 2: 0.3}, 2, "error rate"),
        ({"task": "regression"}, 1.001, 1.004, "mae"),
    ],
)
def test_a_change_in_the_loss_is_marked_once_and_where_it_began(options, good, bad, loss):
    rig = Harness(**options)
    for second in range(120):
        wrong = rig.rng.random(100) < (0.1 if second < 90 else 0.4)
        rig.predict([bad if flag else good for flag in wrong], true=[1] * 100)
        rig.wait()
        if second % 50 == 0:
            rig.restart()
    [change] = rig.view.change_points
    assert (change.loss, change.time) == (loss, pytest.approx(START + 90, abs=1))
    assert change.after > 1.2 * change.before


def test_steady_losses_with_heavy_tails_have_no_change_point():
    rig = Harness(task="regression")
    errors = 1e6 * rig.rng.standard_t(2, 300_000)
    rig.predict(errors, true=np.zeros(len(errors)))
    rig.wait()
    assert rig.view.change_points == []


def test_a_rule_on_an_estimate_fires_before_any_new_label():
    rig = Harness("estimated_recall < 0.7")
    scores = rig.rng.beta(0.3, 0.3, 10_000)
    rig.pairs(rig.rng.random(10_000) < scores, scores)
    assert rig.jump(1) == []
    harder = rig.rng.uniform(0.1, 0.6, 5000)
    rig.predict(harder, time=rig.now + 100)
    assert rig.jump(100) == [("firing", None)]
    low, high = rig.view.estimate_intervals["recall"]
    assert low < harder[harder >= 0.5].sum() / harder.sum() < high < low + 0.15


@pytest.mark.parametrize("probabilities", [True, False])
def test_many_classes_are_estimated_if_they_come_with_probabilities(probabilities, caplog):
    rig = Harness(task="multiclass")

    def draw(sharpness):
        rows = rig.rng.dirichlet([sharpness] * 3, 3000)
        truths = (rig.rng.random((3000, 1)) > rows.cumsum(1)).sum(1).tolist()
        pred = [dict(enumerate(row)) for row in rows.tolist()]
        return truths, pred if probabilities else rows.argmax(1).tolist(), rows.max(1).mean()

    rig.pairs(*draw(0.5)[:2])
    _, pred, accuracy = draw(2)
    rig.predict(pred, time=rig.now + 100)
    rig.jump(100)
    expected = pytest.approx(accuracy, abs=0.03) if probabilities else None
    assert (rig.view.estimate.get("accuracy"), caplog.text) == (expected, "")


def test_the_panes_of_an_estimate_over_many_classes_stay_small_and_add_up():
    rig, classes = Harness(task="multiclass", window="1h"), 100
    rows = rig.rng.dirichlet([0.02] * classes, 6000)
    truths = (rig.rng.random((6000, 1)) > rows.cumsum(1)).sum(1).tolist()
    pred = [dict(enumerate(row)) for row in rows.tolist()]
    rig.pairs(truths[:2000], pred[:2000])
    for minute in range(10):
        rig.predict(pred[2000 + 400 * minute :][:400], time=rig.now + 4000 + 60 * minute)
    rig.jump(4600)
    rig.wait(60)
    assert rig.view.estimate["accuracy"] == pytest.approx(rows[2000:].max(1).mean(), abs=0.03)
    panes = rig.supervisor._signals._window._panes
    assert sum(pane.summary.sizes[None] for pane in panes.values()) == 4000
    held = [
        p.summary.estimate.recent._state.nbytes() + len(p.summary._packed) for p in panes.values()
    ]
    assert max(held) < 400 * classes * 12  # a live histogram takes 32 bytes a score


def test_early_complaints_do_not_calibrate_an_estimate_while_default_labels_are_out():
    rig = Harness(default_label="0", id="id", window="1h")
    scores = rig.rng.random(5000)
    rig.pairs(rig.rng.random(5000) < scores / 2, scores)
    rig.total.update_many([1] * 5000, scores)
    rig.jump(1)
    assert rig.view.estimate["precision"] == pytest.approx(0.375, abs=0.03)


def test_the_trail_follows_dropped_records_and_keeps_its_estimates_through_an_import():
    rig = Harness()
    for minute in range(10):
        scores = rig.rng.random(500) if minute != 5 else np.full(500, 0.99)
        rig.pairs(rig.rng.random(500) < scores, scores)
        rig.wait(59)
    assert max(point.positive_share or 0 for point in rig.view.trail) > 0.7
    rig.records.keep(lambda records: records["pred"] != 0.99)
    rig.supervisor.records_changed()
    rig.restart()
    rig.jump(1)
    assert max(point.positive_share or 0 for point in rig.view.trail) < 0.6
    assert sum(bool(point.estimate) for point in rig.view.trail if point.time < START + 290) >= 3
