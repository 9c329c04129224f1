import math
import pickle

import numpy as np
import pytest

import streammetrics as sm
from tests.catalogue import SUITES, assert_same, each
from tests.runs import wandering


def two_scores(rng, n, gain=0.05):
    y, common = rng.random(n) < 0.3, rng.normal(size=n)
    a, b = (1 / (1 + np.exp(1 - s * y - rng.normal(common, 0.2))) for s in (1.5, 1.5 + gain))
    return y, (a, b)


def two_forecasts(rng, n, rho=0.0, gain=0.02):
    y, common = rng.gamma(4, 2, n) + 5, rng.normal(size=n)
    return y, tuple(y + s * (common + wandering(rng, n, rho) / 2) for s in (1, 1 - gain))


def fed(metric, y, predictions, *w, **stamps):
    metric.update_many(y, predictions, *w, **stamps)
    return metric


def samples(case, n):
    y, a, w = case.samples(n)
    return y, (a, case.samples(n, seed=1)[1]), w


@pytest.mark.compiled
@each(SUITES)
def test_it_is_b_minus_a_however_it_is_fed(case):
    y, (a, b), w = samples(case, 330)
    first, second = case.fed(y, a, w).get(), case.fed(y, b, w).get()
    single = sm.Paired(case.make())
    for sample in zip(y, zip(a, b, strict=True), w, strict=True):
        single.update(*sample)
    assert_same(single.get(), {key: second[key] - first[key] for key in first} | {"n": 330})
    expected = single.interval()
    assert_same((single.a.get(), single.b.get()), (first, second))
    for predictions in (a, b), (np.array(a), np.array(b)), list(zip(a, b, strict=True)):
        batched = fed(sm.Paired(case.make()), np.array(y), predictions, np.array(w))
        assert_same(batched.get(), single.get())
        assert_same(batched.interval(), expected, rel=1e-6)
    for twin in (sm.from_bytes(single.to_bytes()), pickle.loads(pickle.dumps(single))):
        assert_same(twin.interval(), expected, rel=1e-6)
        assert repr(twin) == repr(single)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: sm.Rolling(m, 400),
        lambda m: sm.Sliding(m, 400),
        lambda m: sm.Tumbling(m, 400),
        lambda m: sm.Fading(m, "100s"),
        lambda m: sm.GroupBy(sm.Sliding(m, 400)),
        lambda m: sm.Rolling(sm.GroupBy(m), 400),
    ],
)
def test_every_wrapper_gives_the_difference_and_the_verdict_of_its_own_samples(wrap):
    y, (a, b) = two_scores(np.random.default_rng(0), 2000, gain=1)
    a, b = np.append(b[:1000], a[1000:]), np.append(a[:1000], b[1000:])  # b is better of late
    pair, first, second = wrap(sm.Paired(sm.Binary())), wrap(sm.Binary()), wrap(sm.Binary())
    grouped = "GroupBy" in repr(pair)
    for rows in np.arange(2000).reshape(8, -1):
        stamps = {"t": rows} | ({"key": "all"} if grouped else {})
        for metric, predictions in (pair, (a[rows], b[rows])), (first, a[rows]), (second, b[rows]):
            fed(metric, y[rows], predictions, **stamps).get()
    assert_same(pair.snapshot().b.get(), second.snapshot().get())
    for twin in (pair, sm.from_bytes(pair.to_bytes())):
        assert twin.winner("roc_auc") == ({"all": "b"} if grouped else "b")
        reading = (twin["all"] if grouped else twin)["brier"]
        low, high = reading.interval()
        assert low < reading.get() < high < 0
        assert_same(
            reading.get(), second.snapshot()["brier"].get() - first.snapshot().get()["brier"]
        )
    assert "roc_auc" in str(pair)


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("make", "stream", "keys"),
    [
        (sm.Binary, two_scores, ["accuracy", "f1", "roc_auc", "log_loss"]),
        (sm.Regression, two_forecasts, ["mae", "rmse", "r2", "median_error"]),
        (sm.Regression, lambda rng, n: two_forecasts(rng, n, 0.9), ["mae", "r2"]),
    ],
)
def test_intervals_of_merged_halves_cover_and_are_near_the_ideal_width(make, stream, keys):
    rng = np.random.default_rng(0)
    truth = fed(sm.Paired(make()), *stream(rng, 600_000)).get()
    found, differences = {key: [] for key in keys}, []
    for _ in range(600):
        y, predictions = stream(rng, 4200)
        a, b = (fed(make(), y, p) for p in predictions)
        differences.append([b[key].get() - a[key].get() for key in keys])
    ideal = dict(zip(keys, 3.92 * np.std(differences, axis=0), strict=True))
    for _ in range(150):
        pair, other = (fed(sm.Paired(make()), *stream(rng, 2100)) for _ in range(2))
        pair.merge(other)
        for key in keys:
            found[key].append(pair[key].interval())
    for key, rows in found.items():
        low, high = np.array(rows).T
        assert np.mean((low <= truth[key]) & (truth[key] <= high)) >= 0.92, key
        assert np.mean(high - low) <= 1.25 * ideal[key], key


@pytest.mark.compiled
@pytest.mark.parametrize(("gain", "named"), [(0, range(6)), (0.1, [100])])
def test_peeking_names_a_winner_only_where_there_is_one(gain, named):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(100):
        y, (a, b) = two_forecasts(rng, 3000, gain=gain)
        pair, winner = sm.Paired(sm.MAE()), None
        for truth, *predictions in np.column_stack([y, a, b]).tolist():
            pair.update(truth, predictions)
            if winner := pair.winner():
                break
        verdicts.append(winner)
    assert 100 - verdicts.count(None) in named
    assert not gain or "a" not in verdicts


def test_one_huge_error_or_a_rounding_names_no_winner():
    y, (a, _) = two_forecasts(np.random.default_rng(0), 1000)
    pair = fed(sm.Paired(sm.Regression()), y, (a, a))
    assert {pair.winner(key) for key in pair.members} == {None}
    pair.update(10, (10, 1e6))
    assert {pair.winner(key) for key in pair.members} == {None}


def test_the_bias_nearer_to_zero_wins():
    noise = np.random.default_rng(0).normal(size=500)
    assert fed(sm.Paired(sm.Bias()), np.zeros(500), (noise - 3, noise + 1)).winner() == "b"


def test_models_that_have_not_yet_disagreed_may_still_differ():
    y = np.arange(1000) % 2
    low, high = fed(sm.Paired(sm.Accuracy()), y, (y, y)).interval()
    assert 0.001 < high == -low < 0.005


@pytest.mark.compiled
def test_its_size_does_not_grow():
    rng, pair = np.random.default_rng(0), sm.Paired(sm.Binary())
    for _ in range(20):
        assert len(fed(pair, *two_scores(rng, 50_000)).to_bytes()) < 600_000


def test_a_bad_second_prediction_changes_nothing():
    pair = sm.Paired(sm.Binary())
    for bad in ((0.5, 2.0), 0.5, (0.1, 0.2, 0.3)):
        with pytest.raises(sm.InvalidSample):
            pair.update(1, bad)
    with pytest.raises(sm.InvalidSample, match="index 399"):
        pair.update_many(np.ones(400), (np.ones(400), np.append(np.ones(399), math.nan)))
    with pytest.raises(sm.InvalidSample, match="a_column"):
        pair.update_many([1, 0, 1], [[0.1, 0.2, 0.3], [0.1, 0.2, 0.3]])
    assert pair.n == pair.a.n == 0
    assert pair.winner("f1") is None


def test_what_cannot_be_paired_or_asked_says_what_can():
    with pytest.raises(TypeError, match="outside"):
        sm.Paired(sm.Rolling(sm.MAE(), 5))
    with pytest.raises(TypeError, match="a number or a suite"):
        sm.Paired(sm.ConfusionMatrix())
    with pytest.raises(TypeError, match="such as 'mae'"):
        sm.Paired(sm.Regression()).winner()
    with pytest.raises(KeyError, match="did you mean 'roc_auc'"):
        sm.Paired(sm.Binary()).winner("rocauc")
