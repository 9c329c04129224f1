import logging
from unittest.mock import ANY, Mock, patch

import numpy as np
import pytest

import streammetrics as sm
from streammetrics_adapters.alerts import statuses
from streammetrics_adapters.errors import InputError
from tests.alerts.harness import START, Harness


def test_firing_and_recovery_are_each_told_once(caplog):
    caplog.set_level(logging.INFO)
    rig = Harness("accuracy < 0.9")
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
    assert rig.published[0] == {
        "version": 1,
        "id": ANY,
        "monitor": "model",
        "rule": "accuracy < 0.9",
        "group": None,
        "state": "firing",
        "value": 0.5,
        "time": START + 2,
        "text": "accuracy is 0.5000, below 0.9",
    }


def test_what_may_be_chance_is_shown_and_not_told():
    rig = Harness("accuracy < 0.9")
    rig.pairs([1] * 100, [0.9] * 88 + [0.1] * 12)
    assert rig.wait() == []
    assert rig.view.alerts[0].text == "accuracy is 0.8800, below 0.9, which may be chance"


@pytest.mark.parametrize(
    ("scope", "told"), [("", [None, "bad"]), (" overall", [None]), (" per group", ["bad"])]
)
def test_a_rule_holds_overall_and_for_each_group_unless_it_says(scope, told):
    rig = Harness("accuracy < 0.9" + scope, by="site")
    rig.accuracy(0.99, "good")
    rig.accuracy(0.3, "bad")
    assert rig.wait() == [("firing", group) for group in told]


def test_a_group_that_has_gone_quiet_is_judged_by_its_window_now():
    rig = Harness("max_error > 5 per group", task="regression", by="site")
    rig.pairs([0], [9], "a")
    rig.now += 50
    rig.pairs([0], [1], "a")
    assert rig.wait() == [("firing", "a")]
    assert rig.wait(20) == [("resolved", "a")]


def test_hundreds_of_groups_on_the_limit_raise_nothing_and_a_bad_one_is_found():
    rig = Harness("accuracy < 0.9 per group", by="site")
    for group in range(300):
        rig.accuracy(0.9, f"g{group}")
    rig.accuracy(0.6, "bad")
    assert [event for _ in range(25) for event in rig.wait(2)] == [("firing", "bad")]


def test_a_restart_neither_repeats_an_alert_nor_forgets_to_end_it():
    rig = Harness("accuracy < 0.9", by="site")
    rig.accuracy(0.3, "a")
    assert len(rig.wait()) == 2
    rig.restart()
    assert (rig.view.state, len(rig.view.events)) == ("firing", 2)
    assert rig.wait() == []
    rig.now += 100
    rig.accuracy(1, "a")
    assert rig.wait() == [("resolved", None), ("resolved", "a")]


def test_an_alert_that_could_not_be_saved_is_told_once_when_it_can():
    rig = Harness("accuracy < 0.9")
    rig.accuracy(0.3)
    with (
        patch.object(rig, "save", Mock(side_effect=OSError("full"))),
        pytest.raises(OSError, match="full"),
    ):
        rig.wait()
    rig.wait()
    rig.restart()
    rig.wait()
    assert len(rig.published) == 1


def test_an_alert_ends_when_its_rule_is_removed_or_its_group_is_long_gone(monkeypatch):
    rig = Harness("accuracy < 0.9 per group", "f1 < 0.9 overall", by="site")
    rig.accuracy(0.3, "a")
    rig.wait()
    rig.restart("accuracy < 0.9 per group")
    assert rig.wait() == [("resolved", None)]
    monkeypatch.setattr(statuses, "FORGET_AFTER", 600)
    assert rig.wait(500) == []
    assert rig.wait(300) == [("resolved", "a")]
    assert [event.text.split(": ")[1] for event in rig.view.events[:2]] == [
        "the group is gone",
        "the rule was removed",
    ]


def test_too_few_samples_is_no_alert_until_the_monitor_has_run_for_a_window():
    rig = Harness("n < 100")
    assert rig.wait(59) == []
    assert rig.wait(2) == [("firing", None)]


def test_a_rising_share_of_rejected_records():
    rig = Harness("rejected > 5%")
    rig.supervisor.heard(["t"], 0, 8, 2)
    assert (rig.wait(), rig.view.state) == ([], "suspect")
    rig.supervisor.heard(["t"], 40, 62, 28)
    rig.restart()
    assert (rig.wait(), rig.view.alerts[0].value) == ([("firing", None)], 0.3)
    rig.wait(100)
    rig.supervisor.heard(["t"], 0, 100, 0)
    assert rig.wait() == [("resolved", None)]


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
        ({"alert": "f1 < 0.8 for 30"}, "is not a length of time"),
        ({"alert": "coverage < 0.5"}, "labels that come apart"),
        ({"alert": "verdict = worse"}, "needs several models"),
        ({"alert": "verdict < 0", "model": "m"}, "write .verdict = worse"),
        ({"reference": 0}, "at least 1"),
        ({"webhook": "file:///secret"}, "^--webhook takes an http:// or https:// URL[^/]*$"),
    ],
)
def test_a_bad_option_is_refused_at_the_start(options, message):
    with pytest.raises(InputError, match=message):
        Harness(*filter(None, [options.get("alert")]), **options)


def test_a_rule_that_must_last_ignores_a_spike_and_counts_on_over_a_restart():
    rig = Harness("accuracy < 0.9 for 5m overall", by="site")

    def minutes(count, accuracy):
        return [e for _ in range(2 * count) for e in (rig.accuracy(accuracy), rig.wait(30))[1]]

    assert minutes(2, 0.3) + minutes(3, 1) + minutes(3, 0.3) == []
    assert (rig.view.state, rig.view.alerts[0].rule) == ("suspect", "accuracy < 0.9 overall for 5m")
    assert rig.view.alerts[0].text.endswith("for 2.5 min of 5 min so far")
    rig.restart(down=10)
    assert minutes(2, 0.3) == []
    assert minutes(1, 0.3) == [("firing", None)]


def test_coverage_is_judged_overall_and_for_each_group():
    rig = Harness("coverage < 50%", by="site", id="id")
    rig.accuracy(1, "a")
    rig.accuracy(1, "b")
    counts = {"a": (900, 1000), "b": (200, 1000)}
    rig.subject = {"coverage": (1100, 2000), "group_coverage": counts.get}
    assert rig.wait() == [("firing", "b")]
    assert rig.view.alerts[0].text == "coverage is 0.2000 for b, below 0.5"


@pytest.mark.parametrize("state", [{"ready": False}, {"undefined": ["accuracy"]}])
def test_a_window_that_cannot_be_trusted_neither_begins_an_alert_nor_ends_one(state):
    rig = Harness("accuracy < 0.9", window="200")
    for accuracy, event in [(0.3, "firing"), (1, "resolved")]:
        rig.accuracy(accuracy)
        rig.subject = state
        assert rig.wait() == []
        rig.subject = {}
        assert rig.wait() == [(event, None)]


def test_a_group_that_leaves_the_windows_keeps_its_alert_until_it_is_back():
    rig = Harness("accuracy < 0.9 per group", by="site")
    rig.accuracy(0.3, "a")
    rig.wait()
    rig.groups.clear()
    assert (rig.wait(), rig.view.alerts[0].text) == ([], "accuracy has no value now for a")
    rig.accuracy(1, "a")
    assert rig.wait() == [("resolved", "a")]


@pytest.mark.parametrize("window", ["1h", "1000"])
def test_imported_records_raise_no_alert_and_live_ones_then_do(window):
    rig = Harness("accuracy < 0.9", window=window)
    rig.accuracy(0.3, n=1000, live=False)
    rig.restart()
    rig.accuracy(1, n=10)
    assert rig.wait() == []
    rig.wait(3700)
    rig.accuracy(0.3, n=1000)
    assert rig.wait() == [("firing", None)]


def test_live_trouble_fires_at_once_in_a_window_of_sound_imported_records():
    rig = Harness("accuracy < 0.9", window="7d")
    rig.accuracy(0.95, n=10_000, live=False)
    assert rig.wait() == []
    rig.accuracy(0.3, n=2000)
    assert rig.wait() == [("firing", None)]


def test_thousands_of_alerts_are_all_listed_logged_and_published_over_a_restart():
    rig = Harness("silence > 10s per group", "accuracy < 0.9 overall", by="device")
    rig.predict(np.zeros(3000), np.arange(3000).astype(str))
    rig.wait()
    rig.accuracy(0.3)
    assert len(rig.wait(20)) == 3001
    assert sum(alert.state == "firing" for alert in rig.view.alerts) == 3001
    waiting = rig.supervisor.outbox.waiting()
    rig.supervisor.outbox.done([id for id, _ in waiting[:1234]])
    rig.restart()
    assert (rig.wait(), len(rig.view.alerts)) == ([], 3001)
    assert rig.supervisor.outbox.waiting() == waiting[1234:]
    assert [event.id for event in rig.supervisor.log(limit=5000)] == [id for id, _ in waiting[::-1]]
    assert (len(rig.supervisor.log(START, 7)), rig.supervisor.log(rig.now)) == (7, [])


def test_a_muted_alert_is_shown_and_logged_and_told_only_if_it_outlasts_the_mute():
    rig = Harness("accuracy < 0.9 per group", by="site", window="200")
    rig.supervisor.mute("Accuracy<90%", "a", rig.now + 100)
    rig.supervisor.mute("accuracy", "b", rig.now + 100)
    rig.restart()
    for site in "abc":
        rig.accuracy(0.3, site)
    rig.wait()
    assert [alert.muted_until for alert in rig.view.alerts] == [START + 100, START + 100, None]
    rig.accuracy(1, "b")
    rig.wait()
    assert ([event["group"] for event in rig.published], len(rig.supervisor.log())) == (["c"], 4)
    rig.wait(100)
    assert ([event["group"] for event in rig.published], rig.view.mutes) == (["c", "a"], [])


def test_a_mute_can_be_lifted_and_must_name_a_rule():
    rig = Harness("accuracy < 0.9")
    rig.supervisor.mute("accuracy", None, rig.now + 100)
    rig.supervisor.mute(None, None, 0)
    assert rig.view.mutes == []
    with pytest.raises(InputError, match=r"did you mean 'accuracy < 0\.9'"):
        rig.supervisor.mute("accuracy < 0.8", None, rig.now + 100)


def test_the_noise_of_errors_in_runs_is_learned_as_if_there_were_no_restarts():
    """The model is exactly on its limit, and its errors come 30 at a time."""
    learned = []
    for restarts in (False, True):
        rig = Harness("accuracy < 0.9", by="site", window="1200")
        for step in range(20):
            rig.pairs([1] * 600, np.repeat(rig.rng.random(20) < 0.9, 30) * 0.9, "a")
            rig.wait()
            if restarts and step % 5 == 4:
                rig.restart()
        learned.append(
            [rig.supervisor._evaluator.noise.of("accuracy", group) for group in (None, "a")]
        )
    assert learned[0] == learned[1]
    assert min(noise.factor for noise in learned[1]) > 10


def test_a_rule_on_cost():
    rig = Harness("cost > 2", fp_cost=1, fn_cost=20)
    rig.accuracy(0.99)
    assert rig.wait() == []
    rig.accuracy(0.5)
    assert rig.wait() == [("firing", None)]


@pytest.mark.parametrize(
    ("options", "true", "first", "later"),
    [
        ({"predictions": "logit"}, 1, -2.0, 3.0),
        ({"predictions": "score"}, 1, -20.0, 30.0),
        (
            {"task": "quantiles", "quantiles": "0.1,0.9"},
            1.0,
            {"0.1": 0, "0.9": 2},
            {"0.1": 4, "0.9": 6},
        ),
        ({"task": "multilabel"}, {"a": 1}, {"a": 1}, {"a": 1, "b": 1}),
    ],
)
def test_every_task_has_drift(options, true, first, later, caplog):
    rig = Harness("drift > 0.5", reference=300, **options)
    rig.pairs([true] * 600, [first] * 300 + [later] * 300)
    assert rig.jump(1) == [("firing", None)]
    assert rig.view.positive_share == (0.5 if options.get("predictions") == "logit" else None)
    assert "not up to date" not in caplog.text


def test_rules_on_the_verdict_name_the_challenger():
    rules = "verdict = worse", "Verdict(log_loss) == better"
    rig = Harness(*rules, pred="old,good,bad,same", window="3000")
    contests = {
        name: rig.options.windowed(sm.Paired(sm.Binary())) for name in ["good", "bad", "same"]
    }
    rig.subject = {"contests": contests}

    def play(**skills):
        truth = rig.rng.random(3000) < 0.5
        scores = lambda skill: 1 / (1 + np.exp(-rig.rng.normal(skill * (2 * truth - 1))))  # noqa: E731
        rig.predict(truth * 1.0)
        for name, skill in skills.items():
            contests[name].update_many(truth, (scores(1), scores(skill)))
        return rig.wait()

    assert play(good=1.5, bad=0.5, same=1) == [("firing", "bad"), ("firing", "good")]
    assert [alert.rule for alert in rig.view.alerts] == [rules[0], "verdict(log_loss) = better"]
    assert rig.view.alerts[0].text.startswith("bad is worse than the champion in f1, by 0.1")
    assert play(bad=1.5) == [("resolved", "bad"), ("firing", "bad")]


@pytest.mark.parametrize("rule", ["drift > 0.2", "drift > 0.2 for 1h"])
def test_an_alert_that_has_not_fired_ends_when_its_group_has_gone(rule):
    monitor = Harness(rule + " per group", by="version", reference="500")
    for version in ("old", "new"):
        monitor.predict(monitor.rng.random(500), version)
    monitor.wait(120)
    monitor.predict(monitor.rng.random(500) / 10, "old")
    for _ in range(3):
        monitor.wait()
    states = [monitor.view.state]
    for _ in range(6):
        monitor.predict(monitor.rng.random(100), "new")
        monitor.wait(30)
    expected = ["suspect", "ok"] if "for" in rule else ["firing", "firing"]
    assert [*states, monitor.view.state] == expected
