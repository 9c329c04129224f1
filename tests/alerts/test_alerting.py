import logging
from unittest.mock import ANY, Mock, patch

import msgspec
import numpy as np
import pytest

import streammetrics as sm
from streammetrics_adapters.errors import InputError
from tests.alerts.rig import START, Rig

DAY = 86_400


def test_firing_and_recovery_are_each_told_once(caplog):
    caplog.set_level(logging.INFO)
    rig = Rig("accuracy < 0.9")
    assert rig.wait() == []
    rig.pairs([1] * 100, [0.9, 0.1] * 50)
    assert rig.wait() + rig.wait() == [("firing", None)]
    assert (rig.view.state, rig.view.alerts[0].since) == ("firing", START + 2)
    assert rig.wait(100) == []
    rig.accuracy(1)
    assert rig.wait() + rig.wait() == [("resolved", None)]
    assert caplog.messages == [
        "model: alert firing: accuracy is 0.5000, below 0.9",
        "model: alert resolved: accuracy is 1.0000, not below 0.9",
    ]
    assert rig.published[0] == (
        "streammetrics/model/alerts",
        {
            "version": 1,
            "id": ANY,
            "monitor": "model",
            "rule": "accuracy < 0.9",
            "group": None,
            "state": "firing",
            "value": 0.5,
            "time": START + 2,
            "text": "accuracy is 0.5000, below 0.9",
        },
    )


def test_what_may_be_chance_is_shown_and_not_told():
    rig = Rig("accuracy < 0.9")
    rig.pairs([1] * 100, [0.9] * 88 + [0.1] * 12)
    assert rig.wait() == []
    assert rig.view.alerts[0].text == "accuracy is 0.8800, below 0.9, which may be chance"


@pytest.mark.parametrize(
    ("scope", "told"), [("", [None, "bad"]), (" overall", [None]), (" per group", ["bad"])]
)
def test_a_rule_holds_overall_and_for_each_group_unless_it_says(scope, told):
    rig = Rig("accuracy < 0.9" + scope, by="site")
    rig.accuracy(0.99, "good")
    rig.accuracy(0.3, "bad")
    assert rig.wait() == [("firing", group) for group in told]


def test_a_group_that_has_gone_quiet_is_judged_by_its_window_now():
    rig = Rig("max_error > 5 per group", task="regression", by="site")
    rig.pairs([0], [9], "a")
    rig.now += 50
    rig.pairs([0], [1], "a")
    assert rig.wait() == [("firing", "a")]
    assert rig.wait(20) == [("resolved", "a")]


def test_hundreds_of_groups_on_the_limit_raise_nothing_and_a_bad_one_is_found():
    rig = Rig("accuracy < 0.9 per group", by="site")
    for group in range(300):
        rig.accuracy(0.9, f"g{group}")
    rig.accuracy(0.6, "bad")
    assert [event for _ in range(25) for event in rig.wait(2)] == [("firing", "bad")]


def test_a_restart_neither_repeats_an_alert_nor_forgets_to_end_it():
    rig = Rig("accuracy < 0.9", by="site")
    rig.accuracy(0.3, "a")
    assert len(rig.wait()) == 2
    rig.restart()
    assert (rig.view.state, len(rig.view.events)) == ("firing", 2)
    assert rig.wait() == []
    rig.now += 100
    rig.accuracy(1, "a")
    assert rig.wait() == [("resolved", None), ("resolved", "a")]


def test_an_alert_that_could_not_be_saved_is_told_once_after_the_restart():
    rig = Rig("accuracy < 0.9")
    rig.accuracy(0.3)
    with (
        patch.object(rig, "save", Mock(side_effect=OSError("full"))),
        pytest.raises(OSError, match="full"),
    ):
        rig.wait()
    rig.restart()
    rig.wait()
    assert len(rig.published) == 1


def test_an_alert_ends_when_its_rule_is_removed_or_its_group_is_long_gone():
    rig = Rig("accuracy < 0.9 per group", "f1 < 0.9 overall", by="site")
    rig.accuracy(0.3, "a")
    rig.wait()
    rig.restart("accuracy < 0.9 per group")
    assert rig.wait() == [("resolved", None)]
    assert rig.wait(6 * DAY) == []
    assert rig.wait(2 * DAY) == [("resolved", "a")]
    assert [event.text.split(": ")[1] for event in rig.view.events[:2]] == [
        "the group is gone",
        "the rule was removed",
    ]


def test_too_few_samples_is_no_alert_until_the_monitor_has_run_for_a_window():
    rig = Rig("n < 100")
    assert rig.wait(59) == []
    assert rig.wait(2) == [("firing", None)]


def test_a_rising_share_of_rejected_messages():
    rig = Rig("rejected > 5%")
    rig.alerting.heard(rig.now, ["t"] * 10, rejected=2)
    assert (rig.wait(), rig.view.state) == ([], "suspect")
    rig.alerting.heard(rig.now, ["t"] * 50, labels=40, rejected=28)
    rig.restart()
    assert (rig.wait(), rig.view.alerts[0].value) == ([("firing", None)], 0.3)
    rig.now += 100
    rig.alerting.heard(rig.now, ["t"] * 100)
    assert rig.wait() == [("resolved", None)]


def test_drift_fires_without_labels_from_a_reference_that_survives_a_restart():
    rig = Rig("drift > 0.1", by="site", reference=300)
    for _ in range(6):
        for site in "ab":
            rig.predict(rig.rng.random(300).tolist(), site)
        assert rig.wait(20) == []
    rig.restart(down=100)
    rig.predict(rig.rng.random(3000).tolist(), "a")
    rig.predict([0.5] * 200, "b")
    assert rig.wait() == [("firing", "b")]
    assert rig.view.drift < 0.15


def test_drift_of_classes():
    rig = Rig("drift > 0.1", task="multiclass", reference=200, window="200")
    rig.predict(["cat", {"dog": 0.8, "cat": 0.2}] * 100 + ["cat"] * 200)
    assert (rig.wait(), rig.view.drift) == ([("firing", None)], 0.5)


def test_the_estimate_follows_predictions_that_have_no_labels_yet():
    rig = Rig()
    scores = rig.rng.random(20_000)
    rig.pairs((rig.rng.random(20_000) < scores).tolist(), scores.tolist())
    rig.now += 100
    rig.predict([*rig.rng.uniform(0.8, 1, 1000).tolist(), 7.0])
    rig.wait()
    assert rig.view.estimate["accuracy"] == pytest.approx(0.9, abs=0.01)
    rig.restart()
    rig.wait()
    assert [point.estimate for point in rig.view.trail] == [rig.view.estimate] * 2


def test_the_trail_stays_short_and_still_spans_the_whole_run():
    rig = Rig(task="regression", reference=1, window="5")
    rig.predict([1.0, 2.0])
    for _ in range(600):
        rig.wait(1000)
    times = [point.time - START for point in rig.view.trail]
    assert (len(times), times[0], times[-1]) == (400, 1000, 600_000)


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
    rig = Rig(**options)
    for second in range(120):
        wrong = rig.rng.random(100) < (0.1 if second < 90 else 0.4)
        rig.alerting.scored(rig.now, [1] * 100, [bad if flag else good for flag in wrong])
        rig.wait()
        if second % 50 == 0:
            rig.restart()
    [change] = rig.view.change_points
    assert (change.loss, change.time) == (loss, pytest.approx(START + 90, abs=1))
    assert change.after > 1.2 * change.before


def test_steady_losses_with_heavy_tails_have_no_change_point():
    rig = Rig(task="regression")
    errors = 1e6 * rig.rng.standard_t(2, 300_000)
    rig.alerting.scored(rig.now, np.zeros(len(errors)).tolist(), errors.tolist())
    rig.wait()
    assert rig.view.change_points == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alert": "acuracy < 0.9"}, "did you mean 'accuracy'"),
        ({"alert": "silence > 300"}, "'300' is not a length of time"),
        ({"alert": "silence < 5m"}, "write silence > 5m"),
        ({"alert": "label_silence > 1d"}, "--label-topic"),
        ({"alert": "rejected > 5"}, "never above 1"),
        ({"alert": "f1 < 0.8 per group"}, "needs --by"),
        ({"alert": "f1 < 0.8 per topic"}, "only silence goes per topic"),
        ({"alert_topic": "alerts/#"}, "must not hold"),
        ({"reference": 0}, "at least 1"),
        ({"webhook": "file:///secret"}, "^--webhook takes an http:// or https:// URL[^/]*$"),
    ],
)
def test_a_bad_option_is_refused_at_the_start(options, message):
    with pytest.raises(InputError, match=message):
        Rig(*filter(None, [options.get("alert")]), **options)


def test_saved_alerts_that_are_damaged_or_newer_are_refused():
    alerting = Rig().alerting
    with pytest.raises(sm.DecodeError, match="damaged"):
        alerting.load(alerting.dump()[:-5])
    with pytest.raises(sm.DecodeError, match="version 2"):
        alerting.load(msgspec.msgpack.encode({"version": 2}))
