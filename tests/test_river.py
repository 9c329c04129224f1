import copy
import math
import pickle

import pytest
from river import (
    anomaly,
    bandit,
    datasets,
    evaluate,
    forest,
    linear_model,
    metrics,
    model_selection,
    naive_bayes,
    optim,
    preprocessing,
    tree,
    utils,
)

import streammetrics as sm
from streammetrics_adapters.river import as_river

NUMBERS = list(datasets.TrumpApproval().take(200))
TWO = list(datasets.Phishing().take(200))
MANY = list(datasets.ImageSegments().take(100))


def linear(rate=0.01):
    return preprocessing.StandardScaler() | linear_model.LinearRegression(optim.SGD(rate))


def logistic(rate=0.01):
    return preprocessing.StandardScaler() | linear_model.LogisticRegression(optim.SGD(rate))


def softmax(rate=0.01):
    return preprocessing.StandardScaler() | linear_model.SoftmaxRegression(optim.SGD(rate))


SAME = [
    *[(NUMBERS, linear, name, name, {}) for name in ("MAE", "MSE", "RMSE", "R2")],
    *[
        (TWO, logistic, name, name, {})
        for name in ("Accuracy", "Precision", "Recall", "F1", "Jaccard", "MCC", "ROCAUC", "LogLoss")
    ],
    *[(MANY, softmax, name, name, {}) for name in ("Accuracy", "BalancedAccuracy", "CohenKappa")],
    *[
        (MANY, softmax, average.title() + name, name, {"average": average})
        for average in ("macro", "micro", "weighted")
        for name in ("Precision", "Recall", "F1", "Jaccard")
    ],
]


@pytest.mark.parametrize(("data", "model", "theirs", "ours", "settings"), SAME)
def test_progressive_validation_gives_rivers_value(data, model, theirs, ours, settings):
    metric = getattr(sm, ours)(**settings)
    result = evaluate.progressive_val_score(data, model(), as_river(metric))
    expected = evaluate.progressive_val_score(data, model(), getattr(metrics, theirs)())
    assert result.get() == metric.get() == pytest.approx(expected.get())


@pytest.mark.parametrize(
    ("theirs", "ours", "samples", "their_value", "our_value"),
    [
        (metrics.F1, sm.F1, [], 0, math.nan),
        (metrics.MAPE, sm.MAPE, [(2, 1), (0, 1)], 25, 0.5),
        (metrics.SMAPE, sm.SMAPE, [(3, 1)], 100, 1),
        (metrics.R2, sm.R2, [(1, 2), (1, 3)], 0, math.nan),
        (metrics.LogLoss, sm.LogLoss, [(True, 0.0)], 34.5388, 36.0437),
        (metrics.LogLoss, sm.LogLoss, [(-1, 0.1)], -math.log(0.1), -math.log(0.9)),
        (metrics.CrossEntropy, sm.LogLoss, [("a", {"b": 1.0})], 0, 36.0437),
        (metrics.MCC, sm.MCC, [(0, 0), (1, 1), (2, 0)], 1, 0.612372),
    ],
)
def test_the_documented_differences_are_real(theirs, ours, samples, their_value, our_value):
    for metric, value in ((theirs(), their_value), (ours(), our_value)):
        for sample in samples:
            metric.update(*sample)
        assert metric.get() == pytest.approx(value, rel=1e-5, nan_ok=True)


@pytest.mark.parametrize(
    ("data", "model", "suite", "key"),
    [
        (NUMBERS, linear, sm.Regression(), "mae"),
        (TWO, logistic, sm.Binary(), "roc_auc"),
        (TWO, tree.HoeffdingTreeClassifier, sm.Binary(predictions="label"), "f1"),
        (MANY, naive_bayes.GaussianNB, sm.Multiclass(), "log_loss"),
    ],
)
def test_a_windowed_suite_takes_late_labels(data, model, suite, key):
    window = sm.Rolling(suite, size=50)
    result = evaluate.progressive_val_score(data, model(), as_river(window, key), delay=5)
    assert (window.n, result.get()) == (50, window.get()[key])
    assert result.get() > 0


def test_an_anomaly_detector_can_be_ranked():
    model = anomaly.HalfSpaceTrees(n_trees=2, height=3, window_size=20, seed=1)
    theirs = evaluate.progressive_val_score(TWO, model.clone(), metrics.ROCAUC())
    ours = evaluate.progressive_val_score(TWO, model.clone(), as_river(sm.ROCAUC()))
    assert ours.get() == pytest.approx(theirs.get())


def test_checkpoints_go_by_the_metrics_name_and_metrics_add_up():
    both = as_river(sm.Accuracy()) + as_river(sm.ROCAUC())
    *_, last = evaluate.iter_progressive_val_score(TWO, logistic(), both, step=100)
    assert last["Accuracy"].metric.n == last["ROCAUC"].metric.n == 200


def greedy(seed=1):
    return bandit.EpsilonGreedy(epsilon=0.3, burn_in=30, seed=seed)


@pytest.mark.parametrize(
    ("data", "model", "metric", "selector", "settings"),
    [
        (NUMBERS, linear, sm.MAE(), "SuccessiveHalvingRegressor", {"budget": 300}),
        (NUMBERS, linear, sm.RMSE(), "GreedyRegressor", {}),
        (NUMBERS, linear, sm.MAE(), "BanditRegressor", {"policy": greedy()}),
        (TWO, logistic, sm.Precision(), "SuccessiveHalvingClassifier", {"budget": 300}),
        (TWO, logistic, sm.LogLoss(), "BanditClassifier", {"policy": greedy()}),
        (MANY, softmax, sm.F1(average="macro"), "SuccessiveHalvingClassifier", {"budget": 150}),
        (MANY, softmax, sm.ROCAUC(average="macro"), "HoeffdingRaceClassifier", {}),
    ],
)
def test_model_selection_finds_the_model_that_learns(data, model, metric, selector, settings):
    models = [model(0), model(0.02)]
    chooser = getattr(model_selection, selector)(models, as_river(metric), **settings)
    for x, y in data:
        chooser.learn_one(x, y)
    assert chooser.best_model is models[1]


def test_a_forest_weighs_its_trees_by_our_metric():
    def run(metric):
        model = forest.ARFClassifier(n_models=3, metric=metric, seed=1).clone()
        return evaluate.progressive_val_score(TWO, model, metrics.Accuracy()).get()

    assert run(as_river(sm.Accuracy())) == pytest.approx(run(metrics.Accuracy()), abs=0.03)


def test_clones_start_empty_and_copies_do_not():
    metric = as_river(sm.Regression(), "mae")
    metric.update(1, 3)
    copies = copy.deepcopy(metric), pickle.loads(pickle.dumps(metric)), metric.clone({}, True)
    metric.update(1, 1)
    assert [twin.get() for twin in (*copies, metric.clone(), metric)] == [2, 2, 2, 0, 1]


def test_what_cannot_work_says_why():
    with pytest.raises(ValueError, match="not compatible"):
        evaluate.progressive_val_score(TWO, logistic(), as_river(sm.MAE()))
    with pytest.raises(ValueError, match="key="):
        as_river(sm.Binary()).is_better_than(as_river(sm.Binary()))
    with pytest.raises(TypeError, match="GroupBy"):
        as_river(sm.GroupBy(sm.MAE()))
    window = utils.Rolling(type(as_river(sm.MAE())), window_size=1, metric=sm.MAE())
    with pytest.raises(NotImplementedError, match=r"sm\.Rolling"):
        evaluate.progressive_val_score(NUMBERS, linear(), window)
