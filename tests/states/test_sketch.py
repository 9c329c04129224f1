"""A sketch of errors resumes its searches, and follows a window bucket by bucket."""

import numpy as np
import pytest

import streammetrics as sm


@pytest.mark.parametrize("seed", range(4))
def test_reading_an_error_quantile_often_does_not_change_it(seed):
    rng = np.random.default_rng(seed)
    errors = rng.integers(0, 4, 300) * rng.choice([1, 1.3, 50], 300) * np.linspace(1, seed, 300)
    suite = sm.Regression()
    for error, w in zip(errors, rng.choice([0, 1, 1, 3], 300), strict=True):
        suite.update(0, error, w)
        now, afresh = suite.get(), sm.from_bytes(suite.to_bytes()).get()
        for key in ("median_error", "p95_error"):
            np.testing.assert_equal(now[key], afresh[key])


@pytest.mark.parametrize("size", [1, 2, 7, 60])
@pytest.mark.parametrize("weights", [[1.0], [0.0, 1.0, 3.0], [0.125] * 30 + [2.0**90]])
def test_a_rolling_error_quantile_is_that_of_the_samples_in_the_window(size, weights):
    rng = np.random.default_rng(size)
    errors = np.where(rng.random(500) < 0.5, rng.integers(0, 3, 500), rng.lognormal(0, 2, 500))
    w = rng.choice(weights, 500)
    window = sm.Rolling(sm.Regression(), size=size)
    for i in range(500):
        window.update(0, errors[i], w[i])
        if rng.random() < 0.3 or 200 < i < 290:  # at times several samples leave between reads
            continue
        held, afresh = slice(max(i + 1 - size, 0), i + 1), sm.Regression()
        afresh.update_many(0 * errors[held], errors[held], w[held])
        now, expected = window.get(), afresh.get()
        for key in ("median_error", "p95_error"):
            np.testing.assert_equal(now[key], expected[key])
