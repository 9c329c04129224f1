import msgspec
import numpy as np
import pytest

import streammetrics as sm
from streammetrics.monitoring import Rule
from streammetrics.monitoring.alert import assess
from streammetrics.monitoring.evidence import Verdict
from streammetrics.monitoring.noise import Noise
from tests.runs import hits, wandering

pytestmark = pytest.mark.compiled
SIZE = 1200


def watch(alert, *columns):
    """Whether the alert is firing after each third of a window."""
    firing = []
    for parts in zip(*(column.reshape(-1, SIZE // 3) for column in columns), strict=True):
        alert.source.update_many(*parts)
        firing.append(alert.check() == "firing")
    return np.array(firing)


def alarms(firing):
    return (firing[1:] & ~firing[:-1]).sum()


def accuracy_alert():
    return sm.Alert(sm.Rolling(sm.Binary(predictions="label"), SIZE), "accuracy < 0.9")


@pytest.mark.parametrize("rho", [0.5, 0.95])
def test_runs_of_errors_raise_no_alarms_and_a_real_fall_still_does(rho):
    rng, alert = np.random.default_rng(0), accuracy_alert()
    watch(alert, *hits(rng, 30 * SIZE, rho))
    assert alarms(watch(alert, *hits(rng, 700 * SIZE, rho))) <= 2
    assert watch(alert, *hits(rng, 2 * SIZE, rho, 0.6))[-1]


def test_repeated_real_falls_are_not_learned_as_noise():
    rng, alert, caught = np.random.default_rng(0), accuracy_alert(), 0
    for _ in range(40):
        assert not watch(alert, *hits(rng, 3 * SIZE, 0, 0.92))[-1]
        caught += watch(alert, *hits(rng, 2 * SIZE, 0, 0.845))[-1]
    assert caught >= 39


def test_one_large_step_within_the_limit_is_not_learned_as_noise():
    rng, alert = np.random.default_rng(0), accuracy_alert()
    for accuracy in (0.99, 0.91):
        watch(alert, *hits(rng, 15 * SIZE, 0, accuracy))
    assert watch(alert, *hits(rng, SIZE, 0, 0.85))[-1]


def test_a_cycle_as_long_as_the_window_does_not_hide_a_fall():
    rng, alert = np.random.default_rng(0), accuracy_alert()
    cycle = 0.92 + 0.08 * np.sign(np.sin(np.arange(SIZE) * 2 * np.pi / SIZE))
    for chances, fires in (np.tile(cycle, 40), False), (cycle - 0.08, True):
        right = rng.random(len(chances)) < chances
        assert watch(alert, np.ones(len(right)), right).any() == fires


@pytest.mark.parametrize("classes", [False, True])
def test_predictions_that_wander_are_no_drift(classes):
    rng = np.random.default_rng(0)

    def draw(n, shift=0):
        values = wandering(rng, n, 0.95) + shift
        return np.digitize(values, [-1, 0, 1]) if classes else values

    drift = sm.Drift(draw(20 * SIZE), window=SIZE, classes=classes)
    alert = sm.Alert(drift, "drift > 0.02")
    watch(alert, draw(30 * SIZE))
    assert alarms(watch(alert, draw(100 * SIZE))) == 0
    from_zero = [drift.update_many(draw(SIZE)) or drift.interval()[0] == 0 for _ in range(50)]
    assert sum(from_zero) >= 44
    assert watch(alert, draw(2 * SIZE, shift=3))[-1]


def test_what_is_learned_is_small_and_outlives_its_window():
    rng, rule = np.random.default_rng(0), Rule.parse("accuracy < 0.5")
    window, noise = sm.Sliding(sm.Accuracy(positive=1), SIZE), Noise()
    for start in range(0, 60 * SIZE, 400):
        window.update_many(*hits(rng, 400, 0.8), t=np.arange(start, start + 400))
        assess(rule, window, Verdict(), noise=noise)
        stored = msgspec.msgpack.encode(noise)
        window, noise = window.copy(), msgspec.msgpack.decode(stored, type=Noise)
    assert len(stored) < 250
    assert 3.5 < noise.factor < 9  # the variance is 4.7 times that of independent samples
