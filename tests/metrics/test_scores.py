"""Rows, logits and scores of any scale: what they mean is said, and never guessed."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics as sk

import streammetrics as sm
from tests.catalogue import assert_same, logit_rows, logits, rows, scores

sizes = pytest.mark.parametrize("n", [30, 500])


def drawn(stream, n):
    return map(np.array, stream(np.random.default_rng(0), n))


def fed(metric, y, p):
    metric.update_many(y, p)
    return metric


@sizes
@pytest.mark.parametrize("table", [np.array, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize(
    "make",
    [sm.Multiclass, sm.Accuracy, sm.LogLoss, sm.Brier, lambda **o: sm.F1(average="macro", **o)],
)
@pytest.mark.parametrize("classes", [[1, 2, 3, 4], ["d", "b", "c", "a"]])
def test_a_truth_without_a_column_is_refused_until_the_columns_are_named(n, table, make, classes):
    y, p = drawn(rows, n)
    labels, unnamed = np.array(classes)[y], make()
    with pytest.raises(sm.InvalidSample, match=r"no column.*classes="):
        unnamed.update_many(labels, table(p))
    assert unnamed.n == 0
    named = fed(make(classes=np.array(classes)), labels, table(p))
    assert_same(sm.from_bytes(named.to_bytes()).get(), fed(make(), y, p).get())


@sizes
@pytest.mark.parametrize("positive", [1, 2])
def test_two_columns_need_their_classes_too(n, positive):
    y, p = drawn(scores, n)
    columns = np.stack([1 - p, p], axis=1)
    with pytest.raises(sm.InvalidSample, match="classes="):
        sm.Binary(positive=positive).update_many(y + 1, columns)
    with pytest.raises(sm.InvalidSample, match="no column for positive"):
        sm.Binary(positive=positive).update_many(y + 1, pd.DataFrame(columns, columns=["a", "b"]))
    named = fed(sm.Binary(positive=positive, classes=[1, 2]), y + 1, columns)
    assert_same(named["roc_auc"].get(), sk.roc_auc_score(y, p))


@sizes
def test_logits_give_what_their_probabilities_do(n):
    y, z = drawn(logits, n)
    expected = fed(sm.Binary(), y, special.expit(z)).get()
    assert_same(fed(sm.Binary(predictions="logit"), y, z).get(), expected)
    assert_same(fed(sm.Binary(predictions="logit"), y, np.stack([z, 2 * z], 1)).get(), expected)
    y, z = drawn(logit_rows, n)
    z[0, (y[0] + 1) % 4] = -math.inf
    expected = fed(sm.Multiclass(), y, special.softmax(z, axis=1)).get()
    assert_same(fed(sm.Multiclass(predictions="logit"), y, z + 900).get(), expected)


def test_scores_have_no_threshold_until_one_is_given():
    y, z = drawn(logits, 100)
    bare = fed(sm.Binary(predictions="score"), y, z)
    assert bare.members == ("roc_auc", "average_precision", "ks")
    assert "roc_auc" in str(bare)
    with pytest.raises(ValueError, match="pass threshold="):
        bare.confusion()
    cut = fed(sm.Binary(0.5, "score"), y, z)
    assert_same(cut["recall"].get(), sk.recall_score(y, z >= 0.5))
    assert repr(cut).startswith("Binary(threshold=0.5, predictions='score')")
    assert sm.from_bytes(bare.to_bytes()).get() == bare.get()


@sizes
def test_scores_of_many_classes_have_any_scale(n):
    y, z = drawn(logit_rows, n)
    values = fed(sm.Multiclass(predictions="score", top_k=2), y, z).get()
    assert "log_loss" not in values
    assert_same(values["macro_roc_auc"], sk.roc_auc_score(np.eye(4)[y], z))
    assert_same(values["top_k_accuracy"], sk.top_k_accuracy_score(y, z, k=2))


@pytest.mark.parametrize("n", [1, 200])
def test_tied_scores_rank_in_the_order_of_their_columns(n):
    tied = np.tile([0.2, 0.4, 0.2, 0.2], (n, 1))
    hits = [fed(sm.Accuracy(top_k=3), np.full(n, y), tied).get() for y in range(4)]
    assert hits == [1, 1, 1, 0]


@sizes
@pytest.mark.parametrize("value", [1.0, 0.4, 0.1, 0.0])
def test_rows_that_do_not_sum_to_one_are_no_probabilities(n, value):
    y, p = np.zeros(n, int), np.full((n, 3), value)
    for metric in (sm.LogLoss(), sm.Brier(), sm.CalibrationError()):
        with pytest.raises(sm.InvalidSample, match="do not sum to 1"):
            metric.update_many(y, p)
    suite = fed(sm.Multiclass(), y, p)
    assert (suite["accuracy"].get(), suite.n_without_probabilities) == (1, n)
    assert all(math.isnan(suite[key].get()) for key in ("log_loss", "brier", "calibration_error"))


@sizes
@pytest.mark.parametrize("make", [sm.Binary, sm.Brier, lambda: sm.LogLoss(positive=1)])
def test_two_columns_must_sum_to_one_too(n, make):
    with pytest.raises(sm.InvalidSample, match="do not sum to 1"):
        make().update_many(np.ones(n), np.ones((n, 2)))


@sizes
def test_a_dataframe_names_its_classes_and_must_name_them_all(n):
    y, p = drawn(rows, n)
    named = fed(sm.Multiclass(), y + 1, pd.DataFrame(p, columns=range(1, 5)))
    assert_same(named.get(), fed(sm.Multiclass(), y, p).get())
    with pytest.raises(sm.InvalidSample, match="has no column among"):
        sm.Accuracy().update_many(y.astype(str), pd.DataFrame(p).add_prefix("p_"))
    assert fed(sm.Accuracy(), y, {0: p[:, 0], 1: p[:, 1]}).n == n


@sizes
def test_rounded_probabilities_pass(n):
    y, p = drawn(rows, n)
    assert fed(sm.LogLoss(), y, p.round(2)).n == n


@sizes
def test_a_prediction_without_probabilities_leaves_the_others_their_metrics(n):
    y, p = drawn(rows, n)
    clean, mixed = fed(sm.Multiclass(), y, p), fed(sm.Multiclass(), y, p)
    mixed.update(0, 1)
    for key in ("log_loss", "brier", "calibration_error", "macro_roc_auc"):
        assert_same(mixed[key].get(), clean[key].get())
    assert mixed.n_without_probabilities == 1
    assert f"the other {n}" in str(mixed)


def test_the_cost_is_that_of_a_sample():
    suite = fed(sm.Binary(fp_cost=2, fn_cost=50), [1, 1, 0, 0, 0], [0.9, 0.1, 0.8, 0.7, 0.2])
    low, high = suite["cost"].interval()
    assert 0 < low < suite["cost"].get() == (50 + 2 * 2) / 5 < high < 50
    assert (suite.best_threshold(), suite.best_threshold("accuracy")) == (0.1, 0.9)
    assert "cost" not in sm.Binary().members


def test_ordered_text_needs_its_order():
    order = ["low", "medium", "high"]
    y, p = ["low", "low", "medium", "high", "high"], ["low", "high", "medium", "medium", "high"]
    with pytest.raises(sm.InvalidSample, match="classes="):
        sm.CohenKappa(weights="quadratic").update_many(y, p)
    expected = sk.cohen_kappa_score(y, p, labels=order, weights="quadratic")
    assert_same(fed(sm.CohenKappa(weights="quadratic", classes=order), y, p).get(), expected)


@pytest.mark.parametrize(
    "nest",
    [lambda m: sm.Sliding(m, "1h"), lambda m: sm.Tumbling(m, "1h"), lambda m: sm.Fading(m, "1m")],
)
def test_classes_that_have_left_a_window_free_their_slots(nest):
    window = nest(sm.Multiclass(max_classes=2))
    for day in range(3):
        labels = [f"{day}a", f"{day}b"]
        window.update_many(labels, labels, t=day * 86400)
        with pytest.raises(sm.InvalidSample, match="max_classes"):
            window.update("third", "third", t=day * 86400)
    assert list(window.per_class()) == ["2a", "2b"]
