import enum
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from tests.catalogue import assert_same


@pytest.mark.parametrize(
    ("metric", "y", "p", "message"),
    [
        (sm.MAE(), "1.5", 1, "y_true '1.5' is not a number"),
        (sm.MAE(), 10**400, 1, "too large"),
        (sm.MSE(), 1, 1e200, "could overflow"),
        (sm.MSLE(), 1, -1, "at or below -1"),
        (sm.F1(), "fraud", 1, "positive=, or pass average="),
        (sm.F1(), 2, 1, "neither positive"),
        (sm.F1(), 1, 0.7, "for scores pass threshold="),
        (sm.F1(positive="1"), 1, "1", "is a number, unlike positive='1'"),
        (sm.Accuracy(), 1, "1", "is text"),
        (sm.Accuracy(), 1, pd.NA, "not a label"),
        (sm.LogLoss(), 1, 1.2, "not a probability"),
        (sm.LogLoss(), "a", {"a": -0.1}, "not a probability"),
        (sm.LogLoss(), "a", {}, "holds no prediction"),
        (sm.LogLoss(), "1", {1: 0.9}, "is a number"),
        (sm.Binary(), 1, 3.7, "predictions='score'"),
        (sm.ROCAUC(average="macro"), "a", "a", "not a mapping"),
        (sm.Multiclass(), "x" * 1001, "a", "longer than 1,000"),
        (sm.Multiclass(), "\ud800", "a", "not valid Unicode"),
        (sm.Multiclass(), 2**70, 1, "64 bits"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_refusal_names_its_cause(metric, y, p, message):
    with pytest.raises(sm.InvalidSample, match=message):
        metric.update(y, p)
    for shape in (list, lambda values: pd.Series(values, dtype=object)):
        with pytest.raises(sm.InvalidSample, match=f"^index 0: .*{message}"):
            metric.update_many(shape([y] * 400), shape([p] * 400))
    assert metric.n == 0


@pytest.mark.parametrize(
    ("metric", "good", "bad"),
    [
        (sm.MAE(), 1.0, math.nan),
        (sm.R2(), 1.0, -math.inf),
        (sm.RMSLE(), 1.0, -1.0),
        (sm.F1(), 1.0, 0.5),
        (sm.F1(), 1, 2),
        (sm.Binary(), 1.0, 1.5),
        (sm.MCC(), 3.0, 2.5),
        (sm.MCC(max_classes=1), 3, 2),
    ],
    ids=repr,
)
@pytest.mark.parametrize("side", [0, 1])
def test_one_bad_value_in_an_array_is_found(metric, good, bad, side):
    columns = np.full((2, 1000), good)
    columns[side, 777] = bad
    with pytest.raises(sm.InvalidSample) as refusal:
        metric.update_many(*columns)
    assert (refusal.value.index, metric.n) == (777, 0)


@pytest.mark.parametrize("dtype", ["u1", "i1", "f2", "f4", ">f8", "i8", "g", "O"])
@pytest.mark.parametrize("repeat", [1, 200])
def test_any_numeric_dtype_is_computed_in_float64(dtype, repeat):
    y, p = np.tile([3, 120, 40], repeat), np.tile([35, 10, 41], repeat)
    got, expected = sm.Regression(), sm.Regression()
    got.update_many(y.astype(dtype), p.astype(dtype).reshape(-1, 1), (p + 1).astype(dtype))
    expected.update_many(y.tolist(), p.tolist(), (p + 1).tolist())
    assert_same(got.get(), expected.get())


def test_numbers_and_labels_of_other_types():
    class Kind(enum.StrEnum):
        CAT = "cat"

    mae, f1, matrix = sm.MAE(), sm.F1(), sm.ConfusionMatrix()
    mae.update(Decimal("1.5"), np.float32(1), np.int8(2))
    f1.update_many([True, np.True_, 1.0, -1, np.int64(0)], [np.uint8(1), 1, False, 0, 0.0])
    matrix.update(Kind.CAT, np.str_("cat"))
    assert (mae.get(), f1.get()) == (0.5, 0.8)
    assert sm.from_bytes(matrix.to_bytes()).get() == {"cat": {"cat": 1}}


def test_series_go_by_position_and_missing_values_are_refused():
    mae = sm.MAE()
    mae.update_many(pd.Series([1, 2], index=[1, 0]), iter([1, 2]))
    for missing in (pd.array([1, None], "Int64"), np.ma.array([1, 2], mask=[0, 1])):
        with pytest.raises(sm.InvalidSample, match="index 1"):
            mae.update_many(missing, [1, 2])
    assert mae.get() == 0


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        ([1, 2], [1], "2 values but y_pred has 1"),
        (1, 1, "for one sample call update"),
        ({1, 2}, [1, 2], "not a sequence"),
        (np.ones((2, 2)), [1, 2], r"truth has shape \(2, 2\)"),
        ([1, 2], np.ones((2, 2)), "not a number"),
        (np.ones(400), np.ones((400, 2)), "not a number"),
    ],
)
def test_batches_of_the_wrong_shape(y, p, message):
    with pytest.raises(sm.InvalidSample, match=message):
        sm.MAE().update_many(y, p)


def test_labels_stay_of_one_kind_through_bytes_and_merges():
    text, numeric = sm.Accuracy(), sm.Accuracy()
    text.update("1", "1")
    with pytest.raises(sm.InvalidSample):
        numeric.update_many(["a", 1], ["a", 1])
    numeric.update(1, 1)
    with pytest.raises(sm.InvalidSample, match="other labels are text"):
        sm.from_bytes(text.to_bytes()).update(1, 1)
    with pytest.raises(sm.MergeError, match="text labels"):
        text.merge(numeric)


def test_only_classes_that_are_held_count_against_the_limit():
    window = sm.Rolling(sm.MCC(max_classes=3), size=2)
    for label in range(20):
        window.update(label, label)
    with pytest.raises(sm.InvalidSample, match="max_classes=3"):
        window.update(100, 101)
    window.update(200, 200)
    assert window.get() == 1


def test_one_half_of_a_sample_can_be_checked():
    suite = sm.Binary()
    suite.check_true(1)
    suite.check_pred(0.5)
    for check, value in ((suite.check_true, 0.5), (suite.check_pred, 2)):
        with pytest.raises(sm.InvalidSample):
            check(value)
    assert suite.n == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sm.F1(average="mean"), "'macro', 'micro', 'weighted'"),
        (lambda: sm.Binary(threshold=50), "not a probability"),
        (lambda: sm.Binary(predictions="odds"), "predictions must be"),
        (lambda: sm.FBeta(-1), "beta"),
        (lambda: sm.Rolling(sm.MAE(), 0), "size must be a whole number"),
        (lambda: sm.Sliding(sm.MAE(), "1 month"), "such as 30s"),
        (lambda: sm.Sliding(sm.MAE(), "1M"), "such as 30s"),
        (lambda: sm.Sliding(sm.MAE(), -5), "period"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("size", [1, 1000])
def test_a_narrow_score_meets_the_threshold_in_float64(size):
    recall = sm.Recall(threshold=0.7)
    recall.update_many(np.ones(size), np.full(size, 0.7, np.float32))  # which is 0.69999999
    assert recall.get() == 0


@pytest.mark.parametrize("size", [1, 1000])
def test_large_labels_are_not_rounded_to_each_other(size):
    accuracy = sm.Accuracy()
    accuracy.update_many(np.full(size, 2**53 + 1), np.full(size, 2.0**53))
    assert accuracy.get() == 0
