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


def test_compare_says_where_each_curve_is_on_top():
    y = [1, 1, 0, 0, 0, 0]
    sharp, broad = sm.Binary(), sm.Rolling(sm.Binary(), 6)
    sharp.update_many(y, [0.9, 0.1, 0.8, 0.7, 0.6, 0.05])
    broad.update_many(y, [0.6, 0.5, 0.9, 0.1, 0.2, 0.3])
    comparison = sm.compare({"sharp": sharp, "<broad>": broad})
    assert comparison.leaders == [(0, 0.25, "sharp"), (0.25, 0.75, "<broad>")]
    assert comparison.values["<broad>"]["roc_auc"] == 0.75
    assert comparison.intervals["sharp"]["f1"] == sharp["f1"].interval()
    assert "'sharp' has the top ROC curve at FPR 0 to 0.25." in str(comparison)
    assert "<broad>" not in comparison._repr_html_()
