import math
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk

import streammetrics as sm
from tests.catalogue import METRICS, MORE_SUITES, SUITES, assert_same, each, mappings, names, scores


@each(METRICS)
@pytest.mark.parametrize("weighted", [False, True])
def test_prefixes_match_scikit_learn(case, weighted):
    y, p, w = case.samples(400, weighted=weighted)
    metric = case.make()
    for n, sample in enumerate(zip(y, p, w, strict=True), 1):
        metric.update(*sample)
        if n in (40, 41, 400):
            expected = case.expected(y[:n], p[:n], w[:n])
            assert np.asarray(metric.get()) == pytest.approx(expected, rel=case.tolerance)
            assert metric.n == n


def test_every_metric_is_in_the_catalogue():
    public = [getattr(sm, name) for name in sm.__all__]
    metrics = {c for c in public if isinstance(c, type) and issubclass(c, sm.Metric)}
    plain = {c for c in metrics if not issubclass(c, sm.Wrapper)} - {sm.Metric, sm.Suite, sm.Paired}
    assert plain == {type(case.make()) for case in METRICS + SUITES + MORE_SUITES}


def test_the_mode_under_test_is_the_one_asked_for(request):
    if not sm.COMPILED and not request.config.getoption("--uncompiled"):
        pytest.skip("the engine is not compiled: no C compiler was found")
    assert request.config.getoption("--uncompiled") != sm.COMPILED


def test_worked_example():
    suite = sm.Regression()
    suite.update_many(
        [1, 2, 3, 2, 3, 5, 4, 6, 5, 6, 7, 8, 8], [1, 1, 2, 2, 3, 4, 4, 5, 5, 6, 6, 6, 8]
    )
    got = [round(suite.get()[key], 4) for key in ("mae", "mse", "rmse", "msle", "rmsle", "r2")]
    assert got == [0.5385, 0.6923, 0.8321, 0.0296, 0.1721, 0.8617]


@each(SUITES)
def test_each_key_of_a_suite_is_the_metric_of_that_name(case):
    y, p, w = case.samples(200)
    suite = case.fed(y, p, w)
    classes = {name.lower(): getattr(sm, name) for name in sm.__all__}
    classes["medianerror"] = partial(sm.ErrorQuantile, 0.5)
    classes["p95error"] = partial(sm.ErrorQuantile, 0.95)
    for key in suite.members:
        average, _, rest = key.partition("_")
        options = {"average": average} if average in ("macro", "micro", "weighted") else {}
        cls = classes[(rest if options else key).replace("_", "")]
        if isinstance(suite, sm.Binary) and "threshold" in cls().settings:
            options["threshold"] = 0.5
        alone = cls(**options)
        alone.update_many(y, p, w)
        assert_same(suite.get()[key], alone.get())
        assert_same(suite[key].get(), alone.get())
        assert_same(suite.interval()[key], alone.interval())
        assert suite[key].higher_is_better == alone.higher_is_better


@pytest.mark.parametrize("offset", [3e9, -1e13])
@pytest.mark.parametrize("size", [50, 3000])
def test_a_large_offset_costs_no_digits(offset, size):
    rng = np.random.default_rng(0)
    y = offset + rng.normal(0, 2, size)
    p = y + rng.normal(0.3, 1, size)
    suite, centred = sm.Regression(), sm.Regression()
    suite.update_many(y, p)
    centred.update_many(y - offset, p - offset)
    for key in ("r2", "pearson", "explained_variance", "bias"):
        assert_same(suite.get()[key], centred.get()[key])


@pytest.mark.parametrize("size", [7, 2500])
@pytest.mark.parametrize("make", [sm.R2, sm.Pearson, sm.ExplainedVariance])
def test_a_constant_truth_is_undefined_whatever_the_weights(make, size):
    rng = np.random.default_rng(0)
    y, w = np.full(size, 0.1), rng.random(size)
    y[0], w[0] = 5.0, 0.0
    metric = make()
    metric.update_many(y, rng.random(size), w)
    assert math.isnan(metric.merge(metric).get())


@pytest.mark.parametrize(
    ("metric", "y", "p"),
    [
        (sm.Precision(), [1, 0], [0, 0]),
        (sm.Recall(), [0, 0], [1, 0]),
        (sm.F1(), [0], [0]),
        (sm.ROCAUC(), [1, 1], [0.2, 0.9]),
        (sm.KS(), [0, 0], [0.2, 0.9]),
        (sm.AveragePrecision(), [0, 0], [0.2, 0.9]),
        (sm.MCC(), list("abcabca"), list("aaaaaaa")),
        (sm.CohenKappa(), ["a", "a"], ["a", "a"]),
        (sm.MAPE(), [0, 0], [1, 2]),
        (sm.WAPE(), [0, 0], [1, 2]),
    ],
    ids=repr,
)
def test_what_is_undefined_is_nan(metric, y, p):
    metric.update_many(y, p, np.linspace(0.1, 0.9, len(y)))
    assert math.isnan(metric.get())
    assert all(map(math.isnan, metric.interval()))


def test_a_value_below_minus_one_spoils_only_the_logarithms_of_a_suite():
    suite = sm.Regression()
    suite.update_many([1, -3, 2], [1, -2, 4])
    assert {key for key, value in suite.get().items() if math.isnan(value)} == {"msle", "rmsle"}


def test_a_certain_miss_is_clipped_as_in_scikit_learn():
    for p in ([0.0, 1.0], np.array([0, 1], np.float32)):
        loss = sm.LogLoss()
        loss.update_many([1, 0], p)
        assert_same(loss.get(), sk.log_loss([1, 0], [0.0, 1.0]))


def test_a_label_left_out_of_a_mapping_has_probability_zero():
    y, p = mappings(np.random.default_rng(1), 300)
    top = [dict(sorted(row.items(), key=lambda item: -item[1])[:2]) for row in p]
    sparse, dense = sm.Multiclass(), sm.Multiclass()
    sparse.update_many(y, top)
    dense.update_many(y, [dict.fromkeys(row, 0.0) | kept for row, kept in zip(p, top, strict=True)])
    assert_same(sparse.get(), dense.get())
    assert_same(sparse.interval(), dense.interval())


@pytest.mark.parametrize("stream", [names, scores])
def test_the_report_on_each_class(stream):
    y, p = stream(np.random.default_rng(0), 200)
    suite = sm.Multiclass() if stream is names else sm.Binary()
    suite.update_many(y, p)
    labels = p if stream is names else [int(score >= 0.5) for score in p]
    expected = sk.precision_recall_fscore_support(y, labels, average=None)
    for key, column in zip(("precision", "recall", "f1", "support"), expected, strict=True):
        assert [row[key] for row in suite.per_class().values()] == pytest.approx(column)
    assert (suite.confusion().matrix == sk.confusion_matrix(y, labels)).all()
    assert suite.baseline() == max(map(y.count, y)) / len(y)


def test_a_class_that_is_never_predicted_counts_as_zero_in_an_average():
    precision = sm.Precision(average="macro")
    precision.update_many(["ash", "elm"], ["ash", "ash"])
    assert precision.get() == 0.25
