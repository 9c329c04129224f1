import math
import pickle

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.monitoring import Rule


def feed(metric, right, **stamps):
    """One sample for each flag, which the model gets right or wrong."""
    metric.update_many(np.ones(len(right)), np.where(right, 0.9, 0.1), **stamps)


def states(alert, right, step=1):
    """The states that the alert passes through, checked every `step` samples."""
    seen = [alert.state]
    for start in range(0, len(right), step):
        feed(alert.source, right[start : start + step])
        if alert.check() != seen[-1]:
            seen.append(alert.state)
    return seen


def accuracy_alert(size=500):
    return sm.Alert(sm.Rolling(sm.Binary(), size=size), "accuracy < 0.9")


def test_an_empty_window_is_ok():
    alert = accuracy_alert()
    assert alert.check() == "ok"
    assert math.isnan(alert.value)


def test_a_model_on_its_limit_is_often_suspect_and_does_not_fire():
    seen = states(accuracy_alert(), np.random.default_rng(0).random(100_000) < 0.9, step=10)
    assert seen.count("suspect") > 100
    assert "firing" not in seen


def test_it_fires_where_chance_would_get_once_in_a_thousand_windows():
    # Of 500 samples at 90%, chance reaches 78 errors 0.9 times in 1,000 windows, and 77 1.3 times.
    alert = accuracy_alert()
    assert states(alert, [True] * 500 + [False] * 77) == ["ok", "suspect"]
    assert states(alert, [False]) == ["suspect", "firing"]


def test_a_fall_of_six_standard_errors_fires_within_a_window():
    rng, fallen = np.random.default_rng(0), 0.9 - 6 * math.sqrt(0.9 * 0.1 / 500)
    chances = np.repeat([0.9, fallen], 500)
    runs = [states(accuracy_alert(), rng.random(1000) < chances, step=25) for _ in range(200)]
    assert sum("firing" in seen for seen in runs) >= 180


def test_it_fires_once_and_ends_once_though_the_value_hovers_at_the_limit():
    chances = np.repeat([0.97, 0.7, 0.9], [1000, 1000, 20_000])
    seen = states(accuracy_alert(), np.random.default_rng(0).random(len(chances)) < chances, step=5)
    assert seen[:4] == ["ok", "suspect", "firing", "ok"]
    assert seen.count("firing") == 1


def test_running_out_of_samples_is_no_recovery():
    window = sm.Sliding(sm.Binary(), period=60)
    alert = sm.Alert(window, "accuracy < 0.5")
    feed(window, [True] * 40 + [False] * 160, t=0)
    assert alert.check() == "firing"
    window.advance(1000)
    assert alert.check() == "firing"
    feed(window, [True], t=1000)
    assert alert.check() == "firing"
    feed(window, [True] * 20, t=1000)
    assert alert.check() == "ok"


def test_groups_share_one_allowance_of_false_alarms():
    groups = sm.GroupBy(sm.Rolling(sm.Binary(), size=500))
    feed(groups, [True] * 420 + [False] * 80, key="bad")
    assert sm.Alert(groups, "accuracy < 0.9").check() == "firing"
    feed(groups, [True] * 1000, key=list(range(1000)))
    alert = sm.Alert(groups, "accuracy < 0.9")
    assert (alert.check(), alert.groups) == ("suspect", {"bad": "suspect"})
    feed(groups, [False] * 20, key="bad")
    assert (alert.check(), alert.groups, alert.value) == ("firing", {"bad": "firing"}, 0.8)


def test_a_few_equal_errors_prove_nothing():
    window = sm.Rolling(sm.Regression(), size=100)
    alert = sm.Alert(window, "mae > 0.5")
    window.update_many([0] * 10, [1] * 10)
    assert alert.check() == "suspect"
    window.update_many([0] * 10, [1] * 10)
    assert alert.check() == "firing"


def test_one_mistake_breaks_a_rule_of_perfection_until_it_leaves_the_window():
    alert = sm.Alert(sm.Rolling(sm.Binary(), size=50), "accuracy < 1")
    assert states(alert, [True] * 50 + [False] + [True] * 50) == ["ok", "firing", "ok"]


def test_a_count_that_wavers_about_its_limit_does_not_flap():
    window = sm.Sliding(sm.Binary(), period=60)
    alert = sm.Alert(window, "n < 100")
    seen = []
    for minute, count in enumerate([101, 99, 101, 99, 120]):
        feed(window, [True] * count, t=100 * minute)
        seen.append(alert.check())
    assert seen == ["ok", "firing", "firing", "firing", "ok"]


def draw(suite, rng, noise):
    y = rng.integers(2, size=600)
    x = y + noise * rng.standard_normal(600)
    if isinstance(suite, sm.Regression):
        return 10 + 5 * y, 10 + 5 * y + abs(x - y)
    p = 1 / (1 + np.exp(5 - 10 * x))
    return y, p if isinstance(suite, sm.Binary) else [{0: 1 - q, 1: q} for q in p]


SUITES = sm.Regression(), sm.Binary(), sm.Multiclass()


@pytest.mark.parametrize(("suite", "key"), [(s, key) for s in SUITES for key in s.members])
def test_every_key_fires_and_recovers(suite, key):
    rng = np.random.default_rng(0)
    good, bad, window = suite.empty(), suite.empty(), sm.Rolling(suite, size=600)
    good.update_many(*draw(suite, rng, 0.2))
    bad.update_many(*draw(suite, rng, 2))
    fine, poor = good[key].get(), bad[key].get()
    alert = sm.Alert(window, f"{key} {'<' if poor < fine else '>'} {0.8 * fine + 0.2 * poor}")
    for noise, state in [(0.2, "ok"), (2, "firing"), (0.2, "ok")]:
        window.update_many(*draw(suite, rng, noise))
        assert alert.check() == state


@pytest.mark.parametrize(
    "source",
    [
        sm.Binary(),
        sm.Sliding(sm.Binary(), period="1h"),
        sm.Tumbling(sm.Binary(), period="1000d"),
        sm.Fading(sm.Binary(), half_life=100),
    ],
    ids=repr,
)
def test_any_window_can_be_watched_and_pickled(source):
    alert = sm.Alert(source.empty(), "Accuracy<90%")
    feed(alert.source, [True, False] * 100)
    assert alert.check() == "firing"
    assert repr(pickle.loads(pickle.dumps(alert))) == "Alert('accuracy < 0.9'): firing"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("acuracy < 0.9", "did you mean 'accuracy'"),
        ("mae > 3", "there is no metric 'mae'"),
        ("f1 = 0.8", "is not a rule"),
        ("f1 < 0,8", "'0,8' is not a number"),
        ("f1 < nan", "not a number"),
        ("f1 < 80", "never above 1; write 0.8 or 80%"),
    ],
)
def test_a_bad_rule_is_refused_at_once(rule, message):
    with pytest.raises(ValueError, match=message):
        sm.Alert(sm.Binary(), rule)


def test_what_cannot_be_watched_says_what_can():
    with pytest.raises(TypeError, match="watches a suite"):
        sm.Alert(sm.F1(), "f1 < 0.8")
    with pytest.raises(TypeError, match="outermost"):
        sm.Alert(sm.Sliding(sm.GroupBy(sm.Binary()), period=60), "f1 < 0.8")


def test_a_percentage_is_exact():
    assert Rule.parse("rejected > 7%").limit == 0.07
