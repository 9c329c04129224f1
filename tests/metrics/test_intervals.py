import numpy as np
import pytest
from scipy import stats

import streammetrics as sm
from tests.catalogue import SUITES, assert_same, each, flags, numbers, scores


def normal(rng, n):
    y = rng.normal(20, 3, n)
    return y, y + rng.normal(0.5, 2, n)


def unsure(rng, n):
    """A wrong score of exactly 0 or 1 is a loss too rare and too large for any sample to tell."""
    y, p = scores(rng, n)
    return y, np.clip(p, 0.01, 0.99)


def classes(rng, n):
    y = rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])
    odds = np.exp(rng.normal(size=(n, 4)) + 1.5 * np.eye(4)[y])
    return y, odds / odds.sum(axis=1, keepdims=True)


# These err on the wide side by design, or have no interval; docs/metrics.md says so.
ROUGH = {"wape", "max_error", "calibration_error", "average_precision", "macro_average_precision"}


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("make", "stream", "weighted"),
    [
        (sm.Regression, normal, False),
        (sm.Regression, normal, True),
        (sm.Binary, unsure, False),
        (sm.Binary, unsure, True),
        (sm.Multiclass, classes, False),
    ],
)
def test_95_percent_intervals_cover_the_truth_that_often(make, stream, weighted):
    rng, trials = np.random.default_rng(0), 1200
    y, p = map(np.array, stream(rng, 500 * trials))
    w = rng.uniform(0.1, 3, len(y)) if weighted else np.ones(len(y))
    whole = make()
    whole.update_many(y, p, w)
    truth, covered = whole.get(), dict.fromkeys(whole.members, 0)
    for rows in np.arange(len(y)).reshape(trials, 500):
        suite = make()
        suite.update_many(y[rows], p[rows], w[rows])
        for key, (low, high) in suite.interval().items():
            covered[key] += low <= truth[key] <= high
    shares = {key: hits / trials for key, hits in covered.items() if key != "max_error"}
    assert {k: s for k, s in shares.items() if s < 0.93 or (s > 0.975 and k not in ROUGH)} == {}


@pytest.mark.parametrize("hits", [0, 3, 40])
def test_a_proportion_has_wilsons_interval(hits):
    recall = sm.Recall()
    recall.update_many([1] * 40 + [0] * 9, [1] * hits + [0] * (49 - hits))
    expected = stats.binomtest(hits, 40).proportion_ci(0.9, "wilson")
    assert recall.interval(0.9) == pytest.approx(tuple(expected), abs=1e-3)


@each(SUITES)
def test_the_scale_of_the_weights_does_not_matter(case):
    y, p, w = case.samples(100)
    scaled = case.fed(y, p, [weight * 1e6 for weight in w])
    assert_same(scaled.interval(), case.fed(y, p, w).interval(), rel=1e-6)


@each(SUITES)
@pytest.mark.parametrize("n", [1, 2, 5, 100])
def test_an_interval_holds_the_value_and_grows_with_the_level(case, n):
    suite = case.fed(*case.samples(n))
    for key in suite.members:
        (low, high), (lower, higher) = suite[key].interval(0.8), suite[key].interval(1 - 1e-9)
        assert not lower > low
        assert not low > suite[key].get() + 1e-15
        assert not suite[key].get() > high + 1e-15
        assert not high > higher


@pytest.mark.parametrize(("make", "stream"), [(sm.Accuracy, flags), (sm.MAE, numbers)])
def test_fading_has_the_interval_of_its_effective_size(make, stream):
    y, p = stream(np.random.default_rng(0), 4000)
    faded, plain = sm.Fading(make(), half_life=200), make()
    faded.update_many(y, p)
    size = round(200 * 2 / np.log(2))
    plain.update_many(y[-size:], p[-size:])
    assert np.ptp(faded.interval()) == pytest.approx(np.ptp(plain.interval()), rel=0.1)


def test_a_level_in_percent_is_refused():
    with pytest.raises(ValueError, match=r"such as 0\.95"):
        sm.MAE().interval(95)


@pytest.mark.parametrize(
    ("make", "weight"), [(sm.MAE, 1e-60), (lambda: sm.Fading(sm.MAE(), half_life=10), 1)]
)
def test_an_outlier_whose_weight_is_gone_leaves_the_interval_alone(make, weight):
    y, p = numbers(np.random.default_rng(0), 2000)
    spoilt, clean = make(), make()
    spoilt.update(0, 1e9, weight)
    for metric in (spoilt, clean):
        metric.update_many(y, p)
    assert_same(spoilt.interval(), clean.interval(), rel=1e-6)


def test_an_interval_keeps_its_width_far_from_zero():
    y, p = numbers(np.random.default_rng(0), 200)
    near, far = sm.Bias(), sm.Bias()
    near.update_many(y, p)
    far.update_many(y, [value + 1e8 for value in p])
    assert np.ptp(far.interval()) == pytest.approx(np.ptp(near.interval()), rel=1e-5)
