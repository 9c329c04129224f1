import math

import numpy as np
import pytest
from sklearn import calibration
from sklearn import metrics as sk

import streammetrics as sm
from tests.catalogue import scores

Y, P = map(np.array, scores(np.random.default_rng(0), 400))
W = np.random.default_rng(1).uniform(0.1, 3, 400)


@pytest.fixture(params=[sm.ROCAUC, sm.Binary, lambda: sm.Rolling(sm.Binary(), 400)])
def metric(request):
    made = request.param()
    made.update_many(Y, P, W)
    return made


def counts(threshold):
    tn, fp, fn, tp = sk.confusion_matrix(Y, threshold <= P, sample_weight=W).ravel()
    return tp, fp, fn, tn


def test_the_roc_curve(metric):
    expected = sk.roc_curve(Y, P, sample_weight=W, drop_intermediate=False)
    assert np.array(metric.roc_curve()) == pytest.approx(np.array(expected))


def test_the_pr_curve(metric):
    expected = [c[: len(set(P))][::-1] for c in sk.precision_recall_curve(Y, P, sample_weight=W)]
    assert np.array(metric.pr_curve()) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("threshold", [-1, 0.3, 0.5, 0.6180339, 2])
def test_a_score_at_the_threshold_is_positive(metric, threshold):
    assert metric.confusion_at(threshold) == pytest.approx(counts(threshold))


@pytest.mark.parametrize(
    ("options", "merit"),
    [
        ({}, lambda tp, fp, fn, tn: tp + tn),
        ({"by": "f1"}, lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn)),
        ({"by": "youden"}, lambda tp, fp, fn, tn: tp / (tp + fn) - fp / (fp + tn)),
        ({"by": "cost", "fn_cost": 9}, lambda tp, fp, fn, tn: -fp - 9 * fn),
        ({"fp_cost": 4}, lambda tp, fp, fn, tn: -4 * fp - fn),
    ],
)
def test_the_best_threshold_beats_every_other(metric, options, merit):
    def at(threshold):
        above = threshold <= P
        return merit(
            W @ (above * Y), W @ (above * (1 - Y)), W @ (~above * Y), W @ (~above * (1 - Y))
        )

    assert metric.best_threshold(**options) == max(P, key=at)


def test_recall_at_a_false_positive_rate(metric):
    fpr, tpr, _ = sk.roc_curve(Y, P, sample_weight=W, drop_intermediate=False)
    assert metric.recall_at(fpr=0.1) == pytest.approx(tpr[fpr <= 0.1].max())


def test_the_reliability_curve():
    suite = sm.Binary()
    suite.update_many(Y, P)
    promised, observed, weight = suite.reliability_curve()
    expected = calibration.calibration_curve(Y, P, n_bins=10, strategy="uniform")
    assert np.array([observed, promised]) == pytest.approx(np.array(expected))
    assert weight.sum() == 400


def test_without_both_classes_there_is_no_threshold():
    auc = sm.ROCAUC()
    for _ in range(2):
        assert math.isnan(auc.best_threshold())
        assert math.isnan(auc.recall_at(0.1))
        assert math.isnan(auc.error_bound())
        auc.update(1, 0.5)


def test_a_suite_of_labels_has_no_curves():
    with pytest.raises(ValueError, match="needs scores"):
        sm.Binary(predictions="label").roc_curve()


def test_a_threshold_meets_its_target_with_the_best_of_the_rest():
    rng = np.random.default_rng(0)
    y = rng.random(500) < 0.3
    p = rng.normal(1.5 * y).round(1)
    window = sm.Rolling(sm.ROCAUC(), 500)
    window.update_many(y, p)
    cuts = np.unique(p)
    assert window.threshold_at(fpr=0.1) == min(t for t in cuts if (p[~y] >= t).mean() <= 0.1)
    assert window.threshold_at(precision=0.8) == min(t for t in cuts if y[p >= t].mean() >= 0.8)
    assert window.threshold_at(recall=0.9) == max(t for t in cuts if (p[y] >= t).mean() >= 0.9)


def test_a_target_that_no_threshold_meets_is_nan():
    auc = sm.ROCAUC()
    assert np.isnan([auc.threshold_at(fpr=0.1), auc.threshold_at(recall=0.1)]).all()
    auc.update_many([0, 1], [0.9, 0.1])
    assert np.isnan(auc.threshold_at(precision=0.6))
    assert auc.threshold_at(fpr=0) == np.inf
    with pytest.raises(TypeError, match="exactly one"):
        auc.threshold_at(fpr=0.1, recall=0.5)


def test_precision_within_a_budget_shares_out_ties():
    suite = sm.Binary()
    assert np.isnan(suite.precision_at(0.01))
    suite.update_many([1, 1, 0, 0, 0, 1, 0, 0], [0.9, 0.5, 0.5, 0.5, 0.5, 0.2, 0.1, 0.1])
    assert suite.precision_at(k=1) == 1
    assert suite.precision_at(top=0.25) == suite.precision_at(k=2) == 1.25 / 2
    assert suite.precision_at(k=100) == suite.precision_at(top=1) == 3 / 8
    with pytest.raises(ValueError, match="a share"):
        suite.precision_at(100)
