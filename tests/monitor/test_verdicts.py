"""Streams on which a window that went by the label's arrival would mislead."""

import numpy as np
import pytest

from streammetrics_adapters.monitor import api
from tests.monitor.streams import DAY, HIT, HOUR, JOINED, everywhere, labels, model, predictions


def firing(fed):
    return [alert.rule for alert in fed.view().alerting.alerts if alert.state == "firing"]


def state(fed):
    return api.state(fed.view())


def test_labels_for_old_predictions_fill_the_past_and_end_no_incident(monitor, clocks):
    old, new = range(5000), range(5000, 5500)
    fed = monitor(time="t", alert="accuracy < 0.9", **JOINED)
    fed.send(predictions(old, t=clocks.wall - 40 * DAY) + predictions(new, t=clocks.wall), "p/a")
    fed.send(labels(new, np.arange(500) % 2), "l")
    assert firing(fed)
    view = fed.send(labels(old), "l").view()
    assert (view.window.get()["accuracy"], view.total.n, view.as_of) == (0.5, 5500, clocks.wall)
    assert firing(fed)
    assert [period.values["accuracy"] for period in fed.history()] == [1, 0.5]


def test_chargebacks_in_daily_batches_leave_a_steady_model_steady(monitor, clocks):
    options = {"default_label": "0", "wait": "3d", "window": "1d", "alert": "precision < 0.6"}
    fed, rng, unreported, seen = monitor(**JOINED, **options), np.random.default_rng(0), [], []
    for step in range(32):
        ids, flagged = np.arange(400) + 400 * step, rng.random(400) < 0.3
        unreported += ids[rng.random(400) < np.where(flagged, 0.75, 0.03)].tolist()
        fed.send(predictions(ids.tolist(), np.where(flagged, 0.9, 0.1)), "p/a")
        if step % 4 == 3:
            fed.send(labels(unreported), "l")
            unreported = []
        clocks.sleep(6 * HOUR)
        fed.settle()
        view = fed.view()
        assert view.as_of == pytest.approx(clocks.wall - 3 * DAY)
        assert not firing(fed)
        seen += [view.window.get()["precision"]] if view.window.n else []
    assert len(seen) > 15
    assert 0.65 < min(seen) <= max(seen) < 0.85
    assert [period.mature for period in fed.history()] == [
        p.end <= view.as_of for p in fed.history()
    ]
    assert not fed.history()[-1].mature


def test_the_window_waits_for_slow_labels_though_quick_ones_come_first(monitor, clocks):
    """Positives are reported at once, and negatives a day later."""
    fed, ids = monitor(window="12h", **JOINED), np.arange(100)
    for step in range(24):
        fed.send(predictions((ids + 100 * step).tolist()), "p/a")
        fed.send(labels((ids[:30] + 100 * step).tolist(), 1), "l")
        if step >= 4:
            fed.send(labels((ids[30:] + 100 * (step - 4)).tolist(), 0), "l")
        if step >= 10:
            assert fed.view().window.get()["precision"] == pytest.approx(0.3)
            assert clocks.wall - fed.view().as_of == pytest.approx(DAY, abs=1)
        clocks.sleep(6 * HOUR)


def test_one_early_label_does_not_move_the_window_on(monitor, clocks):
    fed, start = monitor(**JOINED), clocks.wall
    fed.send(predictions(range(200)), "p/a").send(labels(range(200)), "l")
    for i in range(1, 6):
        clocks.sleep(HOUR)
        fed.send(predictions(range(200 * i, 200 * i + 200)), "p/a")
    clocks.sleep(HOUR)
    view = fed.send(labels([1100], 0), "l").view()
    assert (view.as_of, view.window.n, view.total.n) == (start, 200, 201)
    assert [period.mature for period in fed.history()] == [True, False]
    assert monitor(**JOINED).view().as_of == start


def test_the_window_goes_on_when_fewer_items_are_labelled_for_good(monitor, clocks):
    fed = monitor(alert="coverage < 50%", **JOINED)
    for step in range(12):
        ids = range(500 * step, 500 * step + 500)
        fed.send(predictions(ids), "p/a")
        clocks.sleep(60)
        fed.send(labels(ids if step < 6 else ids[::10]), "l")
        clocks.sleep(1800)
        fed.settle()
        assert bool(firing(fed)) == (step > 6) or step == 6
    assert clocks.wall - fed.view().as_of < HOUR


@pytest.mark.parametrize("filed", [False, True])
def test_recall_is_corrected_where_mostly_flagged_items_are_inspected(monitor, clocks, filed):
    (y, score), ids = model(30_000, share=0.1), np.arange(30_000)
    inspected = np.random.default_rng(1).random(30_000) < np.where(score >= 0.5, 0.95, 0.1)
    fed = monitor(by="g", alert="recall < 0.85", **JOINED).send(
        predictions(ids.tolist(), score, g="a"), "p/a"
    )
    fed.send(labels(ids[inspected].tolist(), y[inspected]), "l")
    if filed:
        clocks.sleep(601)
        fed.settle()
    view, recall = fed.view(), pytest.approx((score[y == 1] >= 0.5).mean(), abs=0.05)
    assert view.window.get()["recall"] == view.total.get()["recall"] > 0.9
    assert view.corrected.get()["recall"] == recall
    assert fed.groups()[0].values["recall"] == recall
    assert [(p.corrected, p.values["recall"]) for p in fed.history() + fed.history("a")] == [
        (True, recall)
    ] * 2
    assert firing(fed)


def test_recall_is_unknown_where_only_flagged_items_are_inspected(monitor):
    (y, score), ids = model(5000), np.arange(5000)
    fed = monitor(**JOINED).send(predictions(ids.tolist(), score), "p/a")
    fed.send(labels(ids[score >= 0.5].tolist(), y[score >= 0.5]), "l")
    for values in (fed.view().corrected.get(), fed.history()[0].values):
        assert np.isnan(values["recall"])
        assert values["precision"] == pytest.approx(y[score >= 0.5].mean())


@pytest.mark.parametrize("window", ["1h", 5000])
@pytest.mark.parametrize("filed", [False, True])
def test_the_latest_label_counts_everywhere(monitor, clocks, window, filed):
    options, ids = {"by": "g", "window": window} | JOINED, range(1000)
    fed = monitor(**options).send(predictions(ids, g="a"), "p/a")
    fed.send(labels(ids, np.arange(1000) >= 200), "l")
    clocks.sleep(601 * filed)
    fed.settle()
    assert everywhere(fed, "accuracy") == [(1000, 0.8)] * 3
    fed.send(labels(ids[:200]), "l")
    for _ in ("now", "after a crash"):
        assert everywhere(fed, "accuracy") == [(1000, 1)] * 3
        assert fed.groups()[0].values["accuracy"] == fed.history("a")[0].values["accuracy"] == 1
        assert fed.group("a", total=True).get()["accuracy"] == 1
        fed = monitor(**options)


def test_a_real_label_replaces_a_default_one(monitor, clocks):
    fed = monitor(default_label="0", wait="10m", **JOINED).send(predictions([1, 2]), "p/a")
    assert "No wait of 10m is over" in fed.send(labels([1]), "l").view().notices[0].text
    clocks.sleep(601)
    fed.settle()
    assert (fed.view().notices, everywhere(fed, "precision")) == ((), [(2, 0.5)] * 3)
    view = fed.send(labels([2]), "l").view()
    assert everywhere(fed, "precision") == [(2, 1)] * 3
    assert (view.labelling.defaulted, view.messages.duplicate) == (0, 0)


def test_a_monitor_that_rejects_most_messages_is_failing_until_it_does_not(monitor, clocks):
    fed = monitor().send([HIT] * 300, "p/a")
    for _ in range(12):
        clocks.sleep(1)
        fed.send([{"y": 1, "score": 0.9}] * 50, "p/a")
    assert state(fed) == "failing"
    assert "'s' is missing; did you mean 'score'?" in fed.view().notices[0].text
    for _ in range(12):
        clocks.sleep(1)
        fed.send([HIT] * 50, "p/a")
    assert state(fed) == "live"


def test_a_few_bad_elements_are_no_alarm(monitor):
    fed = monitor(alert="rejected > 5%").send([[HIT] * 99 + [{"y": 1, "s": 7}]] * 200, "p/a")
    assert (state(fed), fed.view().messages.rejected) == ("ok", 200)


def test_halves_that_do_not_pair_are_failing_with_an_id_of_each(monitor, clocks):
    fed = monitor(**JOINED).send(predictions(range(50)), "p/a").send(labels(range(50)), "l")
    fed.send(predictions([f"order-{i}" for i in range(50, 100)]), "p/a").send(
        labels(range(50, 100)), "l"
    )
    clocks.sleep(5)
    assert state(fed) == "failing"
    assert "'order-99', and labels such as '99'" in fed.view().notices[0].text
    assert state(fed.send(labels(["order-50"]), "l")) == "live"


@pytest.mark.parametrize("pause", [1, 600])
def test_silence_is_failing_only_when_it_is_unusual(monitor, clocks, pause):
    fed = monitor(window="7d")
    for _ in range(10):
        fed.send([HIT], "p/a")
        clocks.sleep(pause)
    clocks.sleep(2 * pause)
    assert state(fed) == "live"
    clocks.sleep(30 * pause)
    assert state(fed) == "failing"
    assert state(fed.send([HIT], "p/a")) == "live"
