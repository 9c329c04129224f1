from functools import partial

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


def weights_follow_the_loss(rng, n):
    amount = rng.lognormal(0, 1, n)
    return np.zeros(n), np.sqrt(amount) * rng.normal(size=n), amount


def downsampled_negatives(rng, n):
    """One in a hundred is positive, and one negative in a hundred is kept."""
    y = rng.random(n) < 0.01 / (0.01 + 0.99 * 0.01)
    return y, rng.normal(size=n) + 2.5 * y, np.where(y, 1.0, 100.0)


def few_well_ranked_positives(rng, n):
    y = rng.random(n) < 0.05
    return y, rng.normal(size=n) + y * np.sqrt(2) * stats.norm.ppf(0.98)


def lognormal_with_added_error(rng, n):
    y = rng.lognormal(size=n)
    return y, y + rng.normal(size=n)


def lognormal_with_relative_error(rng, n):
    y = rng.lognormal(size=n)
    return y, y * rng.lognormal(0, 0.3, n)


def mostly_flagged_items_labelled(rng, n, cut=0.5, rest=0.05):
    y = rng.random(n) < 0.1
    p = 1 / (1 + np.exp(-rng.normal(2.1 * y - 2)))
    chance = np.where(p >= cut, 0.95, rest)
    labelled = rng.random(n) < chance
    return y[labelled], p[labelled], 1 / chance[labelled]


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("make", "stream", "n"),
    [
        (sm.MAE, weights_follow_the_loss, 4800),
        (sm.AveragePrecision, downsampled_negatives, 1000),
        (sm.ROCAUC, few_well_ranked_positives, 500),
        (sm.R2, lognormal_with_added_error, 1000),
        (sm.R2, lognormal_with_relative_error, 1000),
        (sm.Pearson, lognormal_with_added_error, 2000),
        (lambda: sm.Recall(threshold=0.5), mostly_flagged_items_labelled, 3000),
        (lambda: sm.Recall(threshold=0.5), partial(mostly_flagged_items_labelled, cut=0.3), 3000),
        (sm.ROCAUC, mostly_flagged_items_labelled, 3000),
    ],
)
def test_hard_independent_streams_are_covered_and_not_by_a_vast_interval(make, stream, n):
    rng, whole, values, ends = np.random.default_rng(0), make(), [], []
    whole.update_many(*stream(rng, 1_000_000))
    for _ in range(400):
        metric = make()
        metric.update_many(*stream(rng, n))
        values.append(metric.get())
        ends.append(metric.interval())
    low, high = np.array(ends).T
    assert np.mean((low <= whole.get()) & (whole.get() <= high)) >= 0.9
    assert np.median(high - low) < 1.6 * np.ptp(np.quantile(values, [0.025, 0.975]))


N = 5000
BOTH = np.arange(N) % 2
RISING = np.linspace(0.001, 0.4, N)
EDGES = {
    "only false positives": (sm.Binary, np.zeros(N), 1 - RISING),
    "only false negatives": (sm.Binary, np.ones(N), RISING),
    "only true positives": (sm.Binary, np.ones(N), 1 - RISING),
    "only true negatives": (sm.Binary, np.zeros(N), RISING),
    "always right": (sm.Binary, BOTH, BOTH),
    "always wrong": (sm.Binary, BOTH, 1 - BOTH),
    "one score": (sm.Binary, BOTH, np.full(N, 0.2)),
    "one class, right": (sm.Multiclass, np.zeros(N, int), np.zeros(N, int)),
    "one class, wrong": (sm.Multiclass, np.zeros(N, int), np.ones(N, int)),
    "three classes, right": (sm.Multiclass, np.arange(N) % 3, np.eye(3)[np.arange(N) % 3]),
    "three classes, wrong": (sm.Multiclass, np.arange(N) % 3, np.eye(3)[np.arange(1, N + 1) % 3]),
    "one predicted class": (sm.Multiclass, np.arange(N) % 3, np.zeros(N, int)),
    "no error": (sm.Regression, 1 + RISING, 1 + RISING),
    "a constant error": (sm.Regression, 10 * RISING + 1, 10 * RISING + 1.5),
    "a constant truth and error": (sm.Regression, np.full(N, 2.0), np.full(N, 3.0)),
    "a constant prediction": (sm.Regression, 1 + RISING, np.full(N, 1.2)),
    "a mirrored prediction": (sm.Regression, 1 + RISING, 1.4 - RISING),
}


@pytest.mark.parametrize("name", EDGES)
def test_at_every_edge_many_samples_give_a_narrow_interval(name):
    make, y, p = EDGES[name]
    suite = make()
    suite.update_many(y, p)
    for key in set(suite.members) - {"max_error"}:
        value, (low, high) = suite[key].get(), suite[key].interval()
        if not np.isnan(value):
            assert low <= value <= high, key
            assert high - low < 0.07 * max(abs(value), 1), key
            assert low < high or value < 1e-12, key  # a loss of 0 has no scale to be unsure by


def test_the_worst_model_raises_an_alert():
    suite = sm.Binary()
    suite.update_many(*EDGES["only false positives"][1:])
    assert suite["precision"].interval() == pytest.approx((0, 1.96**2 / N), rel=1e-2)
    for key in ("precision", "f1", "jaccard", "specificity", "balanced_accuracy"):
        assert sm.Alert(suite, f"{key} < 0.5").check() == "firing"


@pytest.mark.parametrize("make", [sm.BalancedAccuracy, lambda: sm.BalancedAccuracy(positive=1)])
def test_an_average_is_as_unsure_as_its_rare_class(make):
    metric = make()
    metric.update_many([1] * 3 + [0] * N, [0] * (N + 3))
    assert metric.interval()[1] > 0.75
