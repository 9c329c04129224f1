import logging
from unittest.mock import ANY, Mock, patch

import pytest

from streammetrics_adapters.alerts import standings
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
    monkeypatch.setattr(standings, "FORGET_AFTER", 600)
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
    rig.supervisor.heard(rig.now, ["t"], 0, 8, 2)
    assert (rig.wait(), rig.view.state) == ([], "suspect")
    rig.supervisor.heard(rig.now, ["t"], 40, 62, 28)
    rig.restart()
    assert (rig.wait(), rig.view.alerts[0].value) == ([("firing", None)], 0.3)
    rig.wait(100)
    rig.supervisor.heard(rig.now, ["t"], 0, 100, 0)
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
        ({"reference": 0}, "at least 1"),
        ({"webhook": "file:///secret"}, "^--webhook takes an http:// or https:// URL[^/]*$"),
    ],
)
def test_a_bad_option_is_refused_at_the_start(options, message):
    with pytest.raises(InputError, match=message):
        Harness(*filter(None, [options.get("alert")]), **options)
