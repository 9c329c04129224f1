"""Quantile forecasts, several targets and several labels, against scikit-learn."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import streammetrics as sm
from tests.catalogue import assert_same, bands, grades, numbers, tags, targets

sizes = pytest.mark.parametrize("n", [40, 600])
LEVELS = [0.1, 0.5, 0.9]
NAMES = ["sea", "boat", "car"]


def drawn(stream, n, seed=0):
    rng = np.random.default_rng(seed)
    y, p = map(np.array, stream(rng, n))
    return y, p, rng.uniform(0.1, 3, n)


@sizes
def test_quantiles(n):
    y, p, w = drawn(bands, n)
    losses = [sk.mean_pinball_loss(y, p[:, i], sample_weight=w, alpha=LEVELS[i]) for i in range(3)]
    expected = {
        "n": n,
        "pinball": np.mean(losses),
        "coverage": np.average((p[:, 0] <= y) & (y <= p[:, 2]), weights=w),
        "width": np.average(p[:, 2] - p[:, 0], weights=w),
    }
    for forecasts in (p, pd.DataFrame(p[:, ::-1], columns=["0.9", "0.5", "0.1"])):
        suite = sm.Quantiles(LEVELS)
        suite.update_many(y, forecasts, w)
        assert_same(suite.get(), expected)
        median = {"pinball": losses[1], "below": np.average(y <= p[:, 1], weights=w)}
        assert_same(suite.per_quantile()[0.5], median)


@pytest.mark.parametrize("n", [1, 400])
def test_crossed_quantiles_still_make_a_band(n):
    suite = sm.Quantiles([0.1, 0.9])
    suite.update_many(np.full(n, 5), np.tile([7, 4], (n, 1)))
    assert (suite["coverage"].get(), suite["width"].get()) == (1, 3)


@sizes
def test_each_output_has_the_metric_of_its_column(n):
    y, p, w = drawn(targets, n)
    plain, named = sm.PerOutput(sm.Regression()), sm.PerOutput(sm.R2())
    plain.update_many(y, p, w)
    named.update_many(pd.DataFrame(y, columns=["a", "b"]), {"b": p[:, 1], "a": p[:, 0]}, w)
    expected = sk.r2_score(y, p, sample_weight=w, multioutput="raw_values")
    assert_same(named.get(), {"a": expected[0], "b": expected[1]})
    assert_same(plain.get()[1]["r2"], expected[1])
    assert_same(plain.interval()[1], plain[1].interval())


@sizes
def test_outputs_may_be_classes_and_be_ignored_one_by_one(n):
    y, p = np.tile([[0, 2], [1, -1]], (n, 1)), np.tile([[0, 1], [1, 2]], (n, 1))
    heads = sm.PerOutput(sm.Accuracy(ignore=-1))
    heads.update_many(y, p)
    assert (heads.get(), heads[1].n) == ({0: 1, 1: 0}, n)


@sizes
def test_multilabel(n):
    y, p, w = drawn(tags, n)
    suite, guess = sm.Multilabel(), p >= 0.5
    suite.update_many(y, p, w)
    expected = {
        "n": n,
        "hamming_loss": sk.hamming_loss(y, guess, sample_weight=w),
        "exact_match": sk.accuracy_score(y, guess, sample_weight=w),
        "macro_roc_auc": sk.roc_auc_score(y, p, sample_weight=w),
        "macro_average_precision": sk.average_precision_score(y, p, sample_weight=w),
    }
    for average in ("micro", "macro", "weighted"):
        rates = sk.precision_recall_fscore_support(y, guess, average=average, sample_weight=w)
        expected |= {
            f"{average}_{k}": rates[i] for i, k in enumerate(["precision", "recall", "f1"])
        }
    assert_same(suite.get(), expected)
    assert_same(suite.per_class()[2]["f1"], sk.f1_score(y[:, 2], guess[:, 2], sample_weight=w))


@pytest.mark.parametrize("collection", [set, list])
def test_labels_that_are_left_out_are_negative(collection):
    y, p, w = drawn(tags, 200)
    p[p < 0.3] = 0
    dense, sparse = sm.Multilabel(classes=NAMES), sm.Multilabel()
    dense.update_many(y, p, w)
    truths = [collection(np.array(NAMES)[row == 1]) for row in y]
    scores = [{name: score for name, score in zip(NAMES, row, strict=True) if score} for row in p]
    sparse.update_many(truths, scores, w)
    assert_same(sparse.get(), dense.get())
    assert_same(sparse.per_class(), dense.per_class())


@pytest.mark.parametrize(
    ("metric", "y", "p", "message"),
    [
        (sm.Quantiles(LEVELS), 1, [1, 2], "each of the 3 quantiles"),
        (sm.Quantiles(LEVELS), 1, [1, math.nan, 3], "not a finite"),
        (sm.PerOutput(sm.MAE()), [1, 2], [1, 2, 3], "other outputs"),
        (sm.PerOutput(sm.MAE()), {"a": 1}, {"b": 1}, "other outputs"),
        (sm.PerOutput(sm.MAE(), max_outputs=2), [1, 2, 3], [1, 2, 3], "more than"),
        (sm.Multilabel(), [0, 1], [0.1, 0.2, 0.3], "differs in length"),
        (sm.Multilabel(), {5}, [0.1, 0.2, 0.3], "no column"),
        (sm.Multilabel(), {"sea"}, [0.1, 0.2, 0.3], "other labels are text"),
        (sm.Multilabel(), "sea,boat", {"sea"}, "not a collection"),
        (sm.Multilabel(), [0, 1], [-2.0, 3.0], "predictions='logit'"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_sample_is_refused_by_its_cause(metric, y, p, message):
    with pytest.raises(sm.InvalidSample, match=message):
        metric.update(y, p)
    with pytest.raises(sm.InvalidSample, match=message):
        metric.update_many([y] * 400, [p] * 400)
    assert metric.n == 0


@pytest.mark.parametrize("spread", [1e-3, 1, 30])
def test_an_error_quantile_is_within_a_percent_at_any_scale(spread):
    rng = np.random.default_rng(0)
    errors = rng.lognormal(5, spread, 5001) * (rng.random(5001) < 0.8)
    for level in (0.1, 0.3, 0.5, 0.999):
        metric = sm.ErrorQuantile(level)
        metric.update_many(errors, np.zeros(5001))
        expected = np.quantile(errors, level, method="averaged_inverted_cdf")
        assert metric.get() == pytest.approx(expected, rel=0.008)


def tags_that_fail_together(rng, n):
    y = rng.random((n, 6)) < 0.3
    confused = rng.random((n, 1)) < 0.2
    return y, np.where(confused, 0.7 - 0.4 * y, 0.3 + 0.4 * y) + rng.uniform(-0.25, 0.25, (n, 6))


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("make", "stream"),
    [
        (lambda: sm.Quantiles(LEVELS), bands),
        (lambda: sm.ErrorQuantile(0.95), numbers),
        (lambda: sm.CohenKappa(weights="quadratic"), grades),
        (sm.Multilabel, tags_that_fail_together),
    ],
)
def test_intervals_cover_the_truth(make, stream):
    y, p, _ = drawn(stream, 300 * 400)
    whole = make()
    whole.update_many(y, p)
    keys = getattr(whole, "members", [None])
    truths = {key: (whole if key is None else whole[key]).get() for key in keys}
    covered = dict.fromkeys(keys, 0)
    for rows in np.arange(len(y)).reshape(300, 400):
        metric = make()
        metric.update_many(y[rows], p[rows])
        for key in keys:
            low, high = (metric if key is None else metric[key]).interval()
            covered[key] += low <= truths[key] <= high
    assert {key: hits / 300 for key, hits in covered.items() if hits < 0.9 * 300} == {}
