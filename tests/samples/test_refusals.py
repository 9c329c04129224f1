"""What an `InvalidSample` tells a program."""

import pickle

import numpy as np
import pytest

import streammetrics as sm

GOOD = {"y_true": 1, "y_pred": 0.5, "w": 1.0, "t": 5.0, "key": "a"}


@pytest.mark.parametrize(
    ("argument", "value", "code"),
    [
        ("y_true", 7, "unknown_label"),
        ("y_true", None, "missing"),
        ("y_true", 0.25, "not_a_label"),
        ("y_pred", 3.75, "not_a_probability"),
        ("y_pred", "high", "not_a_number"),
        ("y_pred", np.inf, "not_finite"),
        ("w", -2.0, "out_of_range"),
        ("t", "noon", "not_a_time"),
        ("t", 9e10, "in_the_future"),
        ("key", None, "missing"),
        ("key", "\ud800", "bad_text"),
    ],
    ids=ascii,
)
def test_a_refusal_keeps_its_parts_through_batches_and_pickling(argument, value, code):
    metric = sm.GroupBy(sm.Sliding(sm.Binary(), "1h"))
    columns = {name: np.array([good] * 400, object) for name, good in GOOD.items()}
    columns[argument][7] = value
    with pytest.raises(sm.InvalidSample) as single:
        metric.update(**GOOD | {argument: value})
    with pytest.raises(sm.InvalidSample) as batch:
        metric.update_many(**columns)
    (skipped,) = metric.update_valid(**columns)
    errors = [single.value, batch.value, skipped, pickle.loads(pickle.dumps(skipped))]
    assert [error.index for error in errors] == [None, 7, 7, 7]
    for error in errors:
        assert (error.argument, error.value, error.code) == (argument, value, code)
        assert error.problem in error.reason
        assert error.advice in error.reason
        assert repr(value) not in error.problem
        assert argument not in error.problem.split()
