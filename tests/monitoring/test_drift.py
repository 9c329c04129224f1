import math

import numpy as np
import pytest
from scipy.stats import ks_2samp

import streammetrics as sm


@pytest.mark.parametrize(("n", "tolerance"), [(300, 1e-12), (50_000, 2e-3)])
def test_numbers_give_the_kolmogorov_smirnov_distance(n, tolerance):
    rng = np.random.default_rng(0)
    old, new = rng.normal(100, 10, n), rng.normal(103, 15, n // 2)
    drift = sm.Drift(old, window=None)
    drift.update_many(new)
    assert drift.get() == pytest.approx(ks_2samp(old, new).statistic, abs=tolerance)


def test_the_first_predictions_become_the_reference_however_they_are_batched():
    values = np.random.default_rng(0).random(50)
    batched, single = sm.Drift(20, window=10), sm.Drift(20, window=10)
    batched.update_many(values[:15])
    assert math.isnan(batched.get())
    batched.update_many(values[15:])
    for value in values:
        single.update(value)
    expected = ks_2samp(values[:20], values[-10:]).statistic
    assert batched.get() == single.get() == pytest.approx(expected)


def test_classes_give_the_total_variation_distance():
    drift = sm.Drift(["cat", "cat", "cat", "dog"], classes=True)
    drift.update_many([{"cat": 0.9, "dog": 0.1}, "dog", "owl"])
    drift.update({"owl": 0.6, "cat": 0.4})
    assert drift.get() == 0.5


def test_new_classes_are_wholly_apart_and_many_unchanged_ones_are_not():
    rng = np.random.default_rng(0)
    drift = sm.Drift(rng.integers(0, 200, 2000), classes=True)
    drift.update_many(rng.integers(0, 200, 1000))
    assert drift.interval()[0] == 0 < drift.get()
    drift.update_many(rng.integers(200, 400, 1000))
    assert drift.get() == pytest.approx(1)
    assert sm.Alert(drift, "drift > 0.5").check() == "firing"


def test_a_bad_prediction_changes_nothing():
    drift = sm.Drift(2)
    with pytest.raises(sm.InvalidSample):
        drift.update_many([1, 2, 3, math.nan])
    assert drift.reference.n == drift.n == 0


def test_a_rule_fires_on_a_shift_and_not_on_noise():
    rng = np.random.default_rng(0)
    drift = sm.Drift(1000, window=1000)
    alert = sm.Alert(drift, "drift > 0.02")
    for _ in range(30):
        drift.update_many(rng.normal(0, 1, 500))
        assert alert.check() != "firing"
    drift.update_many(rng.normal(0.5, 1, 1000))
    assert alert.check() == "firing"
