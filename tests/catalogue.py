"""Every metric, with a stream that it takes and its value by scikit-learn.

A line here gives a metric the oracle's tests, the laws and the windows' tests.
"""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as sk

import streammetrics as sm

CLASSES = ["ash", "elm", "oak", "yew"]


def numbers(rng, n):
    y = rng.gamma(2, 3, n).round(1)
    return y.tolist(), np.abs(y + rng.normal(0.5, 2, n)).tolist()


def scores(rng, n):
    y = rng.random(n) < 0.4
    p = 1 / (1 + np.exp(-rng.normal(1.5 * y - 0.75, 1.2)))
    return y.astype(int).tolist(), np.where(rng.random(n) < 0.3, p.round(1), p).tolist()


def flags(rng, n):
    y, p = scores(rng, n)
    return y, [int(score >= 0.5) for score in p]


def mappings(rng, n):
    y = rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])
    odds = np.exp(rng.normal(size=(n, 4)) + 1.5 * np.eye(4)[y])
    rows = (odds / odds.sum(axis=1, keepdims=True)).tolist()
    return [CLASSES[i] for i in y], [dict(zip(CLASSES, row, strict=True)) for row in rows]


def names(rng, n):
    y, p = mappings(rng, n)
    return y, [max(row, key=row.get) for row in p]


def rows(rng, n):
    y, p = mappings(rng, n)
    return [CLASSES.index(label) for label in y], [list(row.values()) for row in p]


def logit_rows(rng, n):
    y, p = rows(rng, n)
    return y, (np.log(p) + rng.normal(size=(n, 1))).tolist()


def logits(rng, n):
    y = rng.random(n) < 0.4
    return y.astype(int).tolist(), rng.normal(1.5 * y - 0.75, 1.2).tolist()


def grades(rng, n):
    y = rng.integers(1, 6, n)
    return y.tolist(), (y + rng.integers(-1, 3, n)).clip(1, 5).tolist()


def bands(rng, n):
    y, p = numbers(rng, n)
    return y, (np.array(p)[:, None] + rng.normal([-3, 0, 3], 0.5, (n, 3))).tolist()


def targets(rng, n):
    y, p = np.reshape(numbers(rng, 2 * n), (2, n, 2))
    return y.tolist(), p.tolist()


def tags(rng, n):
    y, p = scores(rng, 3 * n)
    return np.reshape(y, (n, 3)).tolist(), np.reshape(p, (n, 3)).tolist()


def error_quantile(level):
    def value(y, p, sample_weight):
        errors = np.abs(np.subtract(y, p))
        if len(set(sample_weight)) == 1:
            return np.quantile(errors, level, method="averaged_inverted_cdf")
        return np.quantile(errors, level, weights=sample_weight, method="inverted_cdf")

    return value


def npv(y, p, sample_weight):
    return sk.precision_score(y, p, pos_label=0, sample_weight=sample_weight)


def class_brier(y, p, sample_weight):
    return np.average(((np.eye(4)[y] - p) ** 2).sum(axis=1), weights=sample_weight)


def top_calibration_error(y, p, sample_weight):
    return calibration_error(1 * (np.argmax(p, axis=1) == y), np.max(p, axis=1), sample_weight)


def weighted_mean(term):
    return lambda y, p, sample_weight: np.average(
        term(np.array(y), np.array(p)), weights=sample_weight
    )


def pearson(y, p, sample_weight):
    c = np.cov(y, p, aweights=sample_weight)
    return c[0, 1] / np.sqrt(c[0, 0] * c[1, 1])


def mape(y, p, sample_weight):
    y, p, w = np.array([y, p, sample_weight])[:, np.array(y) != 0]
    return sk.mean_absolute_percentage_error(y, p, sample_weight=w)


def wape(y, p, sample_weight):
    return np.dot(np.abs(np.subtract(y, p)), sample_weight) / np.dot(np.abs(y), sample_weight)


def fpr(y, p, sample_weight):
    return 1 - sk.recall_score(y, p, pos_label=0, sample_weight=sample_weight)


def macro_specificity(y, p, sample_weight):
    cells = sk.multilabel_confusion_matrix(y, p, sample_weight=sample_weight)
    return np.mean(cells[:, 0, 0] / cells[:, 0].sum(axis=1))


def ks(y, p, sample_weight):
    if len(set(sample_weight)) == 1:
        return stats.ks_2samp(*(np.array(p)[np.array(y) == c] for c in (0, 1))).statistic
    false, true, _ = sk.roc_curve(y, p, sample_weight=sample_weight, drop_intermediate=False)
    return np.abs(true - false).max()


def calibration_error(y, p, sample_weight):
    bins = np.searchsorted(np.linspace(0, 1, 11)[1:-1], p)
    return np.abs(np.bincount(bins, np.subtract(p, y) * sample_weight)).sum() / sum(sample_weight)


def at(threshold, oracle):
    return lambda y, p, **w: oracle(y, [int(score >= threshold) for score in p], **w)


def of_mappings(oracle, **options):
    def value(y, p, **w):
        truth = [[label == name for name in CLASSES] for label in y]
        return oracle(np.array(truth), [list(row.values()) for row in p], **w, **options)

    return value


class Case(NamedTuple):
    make: Any
    stream: Any
    oracle: Any = None
    tolerance: float = 1e-9

    def samples(self, n, seed=0, weighted=True):
        rng = np.random.default_rng(seed)
        y, p = self.stream(rng, n)
        return y, p, rng.uniform(0.1, 3, n).tolist() if weighted else [1.0] * n

    def expected(self, y, p, w):
        with warnings.catch_warnings(action="ignore"):
            return self.oracle(y, p, sample_weight=w)

    def fed(self, y, p, w):
        metric = self.make()
        for sample in zip(y, p, w, strict=True):
            metric.update(*sample)
        return metric


METRICS = [
    Case(sm.MAE, numbers, sk.mean_absolute_error),
    Case(sm.MSE, numbers, sk.mean_squared_error),
    Case(sm.RMSE, numbers, sk.root_mean_squared_error),
    Case(sm.MSLE, numbers, sk.mean_squared_log_error),
    Case(sm.RMSLE, numbers, sk.root_mean_squared_log_error),
    Case(sm.R2, numbers, sk.r2_score),
    Case(sm.ExplainedVariance, numbers, sk.explained_variance_score),
    Case(sm.Pearson, numbers, pearson),
    Case(sm.MAPE, numbers, mape),
    Case(sm.SMAPE, numbers, weighted_mean(lambda y, p: 2 * abs(y - p) / (abs(y) + abs(p)))),
    Case(sm.WAPE, numbers, wape),
    Case(sm.Bias, numbers, weighted_mean(lambda y, p: p - y)),
    Case(sm.MaxError, numbers, lambda y, p, sample_weight: sk.max_error(y, p)),
    Case(sm.Accuracy, names, sk.accuracy_score),
    Case(partial(sm.Accuracy, threshold=0.3), scores, at(0.3, sk.accuracy_score)),
    Case(sm.Precision, flags, sk.precision_score),
    Case(sm.Recall, flags, sk.recall_score),
    Case(sm.Specificity, flags, partial(sk.recall_score, pos_label=0)),
    Case(sm.FPR, flags, fpr),
    Case(sm.F1, flags, sk.f1_score),
    Case(partial(sm.F1, threshold=0.5), scores, at(0.5, sk.f1_score)),
    Case(
        partial(sm.F1, positive="elm"), names, partial(sk.f1_score, labels=["elm"], average="micro")
    ),
    Case(partial(sm.F1, average="macro"), names, partial(sk.f1_score, average="macro")),
    Case(
        partial(sm.F1, average="macro", threshold=0.5),
        scores,
        at(0.5, partial(sk.f1_score, average="macro")),
    ),
    Case(partial(sm.Recall, average="micro"), names, partial(sk.recall_score, average="micro")),
    Case(
        partial(sm.Precision, average="weighted"),
        names,
        partial(sk.precision_score, average="weighted"),
    ),
    Case(partial(sm.Specificity, average="macro"), names, macro_specificity),
    Case(partial(sm.FBeta, 2), flags, partial(sk.fbeta_score, beta=2)),
    Case(sm.Jaccard, flags, sk.jaccard_score),
    Case(partial(sm.Jaccard, average="micro"), names, partial(sk.jaccard_score, average="micro")),
    Case(sm.BalancedAccuracy, names, sk.balanced_accuracy_score),
    Case(sm.MCC, names, sk.matthews_corrcoef),
    Case(partial(sm.MCC, threshold=0.6), scores, at(0.6, sk.matthews_corrcoef)),
    Case(sm.CohenKappa, names, sk.cohen_kappa_score),
    Case(sm.ConfusionMatrix, names, sk.confusion_matrix),
    Case(partial(sm.ConfusionMatrix, threshold=0.5), scores, at(0.5, sk.confusion_matrix)),
    Case(sm.LogLoss, scores, sk.log_loss),
    Case(sm.LogLoss, mappings, of_mappings(sk.log_loss)),
    Case(sm.Brier, scores, sk.brier_score_loss),
    Case(sm.CalibrationError, scores, calibration_error),
    Case(sm.ROCAUC, scores, sk.roc_auc_score),
    Case(partial(sm.ROCAUC, average="macro"), mappings, of_mappings(sk.roc_auc_score)),
    Case(
        partial(sm.ROCAUC, average="micro"),
        mappings,
        of_mappings(sk.roc_auc_score, average="micro"),
    ),
    Case(sm.AveragePrecision, scores, sk.average_precision_score),
    Case(
        partial(sm.AveragePrecision, average="weighted"),
        mappings,
        of_mappings(sk.average_precision_score, average="weighted"),
    ),
    Case(sm.KS, scores, ks),
    Case(partial(sm.Pinball, 0.9), numbers, partial(sk.mean_pinball_loss, alpha=0.9)),
    Case(partial(sm.ErrorQuantile, 0.5), numbers, error_quantile(0.5), 0.008),
    Case(partial(sm.ErrorQuantile, 0.95), numbers, error_quantile(0.95), 0.008),
    Case(sm.NPV, flags, npv),
    Case(partial(sm.Accuracy, top_k=2), rows, partial(sk.top_k_accuracy_score, k=2)),
    Case(
        partial(sm.F1, average="macro"),
        logit_rows,
        lambda y, p, **w: sk.f1_score(y, np.argmax(p, axis=1), average="macro", **w),
    ),
    *(
        Case(partial(sm.CohenKappa, weights=by), grades, partial(sk.cohen_kappa_score, weights=by))
        for by in ("linear", "quadratic")
    ),
    Case(sm.Brier, rows, class_brier),
    Case(sm.CalibrationError, rows, top_calibration_error),
    Case(
        partial(sm.LogLoss, predictions="logit"),
        logits,
        lambda y, p, **w: sk.log_loss(y, special.expit(p), **w),
    ),
    Case(
        partial(sm.LogLoss, predictions="logit"),
        logit_rows,
        lambda y, p, **w: sk.log_loss(y, special.softmax(p, axis=1), **w),
    ),
]
SUITES = [Case(sm.Regression, numbers), Case(sm.Binary, scores), Case(sm.Multiclass, mappings)]
# These have oracles of their own, in tests/metrics/test_outputs.py and test_scores.py.
MORE_SUITES = [
    Case(partial(sm.Quantiles, [0.1, 0.5, 0.9]), bands),
    Case(sm.Multilabel, tags),
    Case(lambda: sm.PerOutput(sm.Regression()), targets),
    Case(partial(sm.Multiclass, predictions="logit", top_k=2), logit_rows),
    Case(partial(sm.Binary, predictions="logit", fp_cost=2, fn_cost=30), logits),
]


def each(cases):
    ids = [f"{repr(case.make()).split(':')[0]}-{case.stream.__name__}" for case in cases]
    return pytest.mark.parametrize("case", cases, ids=ids)


def flat(value):
    """A metric's value, of any shape, as one mapping from path to number."""
    if isinstance(value, tuple):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {(): value}
    return {(key, *path): x for key, part in value.items() for path, x in flat(part).items()}


def assert_same(got, expected, rel=1e-9):
    assert flat(got) == pytest.approx(flat(expected), rel=rel, abs=1e-13, nan_ok=True)
