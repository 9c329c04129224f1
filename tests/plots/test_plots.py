import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import streammetrics as sm
from streammetrics_adapters import plots

RANDOM = np.random.default_rng(0)
Y = (RANDOM.random(3000) < 0.3).astype(int)
P = 1 / (1 + np.exp(-RANDOM.normal(2 * Y - 1)))
DAY = 86400


def fed(metric, p=P, **stamps):
    metric.update_many(Y, p, **stamps)
    return metric


def test_roc_overlays_models_on_the_chance_line():
    chance, good, bad = plots.roc({"good": fed(sm.Binary()), "bad": fed(sm.ROCAUC(), -P)}).data
    auc = metrics.roc_auc_score(Y, P)
    assert (chance.x, chance.y) == ((0, 1), (0, 1))
    assert (good.name, bad.name) == (f"good (AUC {auc:.4f})", f"bad (AUC {1 - auc:.4f})")
    assert len(good.x) <= 302
    assert metrics.auc(good.x, good.y) == pytest.approx(auc, abs=1e-3)


def test_each_point_of_the_pr_curve_is_its_thresholds():
    chance, curve = plots.precision_recall(fed(sm.Rolling(sm.Binary(), size=len(Y)))).data
    assert chance.y == pytest.approx([Y.mean()] * 2, abs=1e-5)
    called = np.array(curve.customdata)[:, None] <= P
    assert curve.x == pytest.approx(called @ Y / Y.sum(), abs=1e-5)
    assert curve.y == pytest.approx(called @ Y / called.sum(axis=1), abs=1e-5)


@pytest.mark.parametrize("scores", [P, 1 - (1 - P) * 1e-9, P * 1e6 - 5e5])
def test_thresholds_cover_scores_of_any_scale(scores):
    lines = {line.name: line for line in plots.thresholds(fed(sm.ROCAUC(), scores)).data}
    recall = lines["Recall"]
    assert recall.y == pytest.approx((np.array(recall.x)[:, None] <= scores) @ Y / Y.sum())
    assert np.abs(np.diff([1, *recall.y, 0])).max() < 0.1


def test_calibration_is_scikit_learns():
    share, score = calibration_curve(Y, P, n_bins=10, strategy="uniform")
    _, curve = plots.calibration(fed(sm.Binary())).data
    assert curve.x == pytest.approx(score)
    assert curve.y == pytest.approx(share)


@pytest.mark.parametrize("metric", [sm.Multiclass(), sm.ConfusionMatrix()])
def test_confusion_has_the_truth_in_rows_and_labels_as_text(metric):
    metric.update_many(["<b>", "<b>", "$a$"], ["$a$", "$a$", "$a$"])
    figure = plots.confusion(metric)
    assert figure.layout.yaxis.ticktext == ("&#36;a&#36;", "&lt;b&gt;")
    assert list(map(list, figure.data[0].text)) == [["1", "0"], ["2", "0"]]


def test_over_time_draws_each_window_in_its_interval():
    days = np.arange(len(Y)) // 1000
    daily = fed(sm.Tumbling(sm.Binary(), period="1d"), t=(20_000 + days) * DAY)
    band, line = plots.over_time(daily, "roc_auc").data
    assert line.x == ("2024-10-04", "2024-10-05", "2024-10-06")
    assert line.y == pytest.approx(
        [metrics.roc_auc_score(Y[days == d], P[days == d]) for d in range(3)]
    )
    assert band.y[5] < line.y[0] < band.y[0]


def test_steps_of_training_are_not_dates():
    steps = fed(sm.Tumbling(sm.MAE(), period=1000), t=np.arange(len(Y)))
    assert plots.over_time(steps).data[1].x == (0, 1000, 2000)


@pytest.mark.parametrize("name", plots.__all__)
@pytest.mark.parametrize("n", [0, 1])
def test_too_few_samples_give_a_figure_too(name, n):
    metric = sm.Tumbling(sm.Binary(), period="1h")
    metric.update_many(Y[:n], P[:n])
    assert getattr(plots, name)(metric).layout.title.text


@pytest.mark.parametrize(
    ("plot", "words"),
    [
        (lambda: plots.roc(sm.MAE()), "MAE has no roc_curve"),
        (lambda: plots.roc(sm.Binary(predictions="label")), "needs scores"),
        (lambda: plots.roc([sm.Binary()]), "several by name"),
        (lambda: plots.roc({}), "nothing to plot"),
        (lambda: plots.thresholds({"a": sm.Binary(), "b": sm.Binary()}), "one metric"),
        (lambda: plots.confusion({"a": sm.Binary(), "b": sm.Binary()}), "one metric"),
        (lambda: plots.confusion(sm.F1()), "keeps no confusion matrix"),
        (lambda: plots.over_time(sm.Binary()), "needs windows"),
        (lambda: plots.over_time(sm.Tumbling(sm.Binary(), period=1), "recal"), "mean 'recall'"),
    ],
)
def test_the_wrong_metric_is_explained(plot, words):
    with pytest.raises((TypeError, ValueError), match=words):
        plot()
