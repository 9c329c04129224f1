"""Each task's description agrees with its suite."""

import msgspec
import numpy as np
import pytest

import streammetrics as sm
from streammetrics_adapters import consume
from streammetrics_adapters.errors import InputError
from streammetrics_adapters.options import Options, build
from streammetrics_adapters.tasks import TASKS, task_of

CASES = [
    ({"task": "binary", "threshold": 0.3}, [1, 0, 1], [0.4, 0.4, 0.1], [0, 1, 1]),
    ({"task": "binary", "predictions": "label", "positive": "A"}, "aab", "abc", [0, 1, 0]),
    ({"task": "multiclass"}, "abc", ["a", {"a": 0.6, "b": 0.4}, {"c": 1}], [0, 1, 0]),
    ({"task": "regression"}, [1, 2, 3], [1, 4, 2], [0, 2, 1]),
    ({"task": "binary", "predictions": "logit"}, [1, 0, 1], [0.2, 0.2, -3.0], [0, 1, 1]),
    ({"task": "binary", "predictions": "score"}, [1, 0], [7.0, 9.0], [0, 0]),
    ({"task": "binary", "predictions": "score", "threshold": 8}, [1, 0], [7.0, 9.0], [1, 1]),
    ({"task": "multiclass", "predictions": "logit"}, [0, 0], [[3.0, -2.0], [1.0, 4.0]], [0, 1]),
    ({"task": "multilabel"}, [["a", "b"], []], [{"a": 0.9, "c": 0.6}, {"a": 0.1}], [2, 0]),
    ({"task": "quantiles", "quantiles": ["0.25,0.75"]}, [4, 0], [[2, 8], [0, 0]], [0.75, 0]),
]


def test_every_task_has_a_case():
    assert {given["task"] for given, *_ in CASES} == set(TASKS)


@pytest.mark.parametrize(("given", "true", "pred", "losses"), CASES)
def test_a_description(given, true, pred, losses):
    options = Options(true="y", pred=["p"], **given)
    task, suite = options.description(), options.suite()
    records = [{"y": y, "p": p} for y, p in zip(true, pred, strict=True)]
    samples = options.fields(options.values()).read(records)
    suite.update_many(samples.true, samples.pred)
    columns = [np.fromiter(column, object) for column in (samples.true, samples.pred)]
    assert task.loss(samples.true, samples.pred).tolist() == task.loss(*columns).tolist() == losses
    assert len(task.decisions(samples.pred)) == suite.n
    assert {task.headline[0], *task.timelines} <= set(suite.members)
    assert task_of(sm.GroupBy(suite.empty())) == task


def options(task, **given):
    return build(Options, {"task": task, "true": "y", "pred": "p", **given})


def test_scores_have_no_threshold_until_one_is_given():
    assert "recall" not in options("binary", predictions="score").suite().members
    assert "recall" in options("binary", predictions="score", threshold=0).suite().members


def test_costs_give_a_key_that_is_a_headline():
    given = options("binary", fp_cost=2, fn_cost=10)
    suite = given.suite()
    suite.update_many([1, 0, 0, 1], [0.1, 0.9, 0.1, 0.9])
    assert (suite.get()["cost"], "cost" in given.description().headline) == (3, True)


@pytest.mark.parametrize(
    ("task", "given", "message"),
    [
        ("quantiles", {}, "as --quantiles 0.1,0.5,0.9"),
        ("quantiles", {"quantiles": [0.1, 0.1]}, "distinct"),
        ("regression", {"quantiles": [0.1, 0.9]}, "--quantiles goes with --task quantiles"),
        ("multiclass", {"fp_cost": 1}, "--fp-cost goes with --task binary"),
        ("binary", {"fp_cost": -1}, "--fp-cost"),
        ("binary", {"fn_cost": 1, "predictions": "score"}, "pass --threshold"),
        ("binary", {"classes": "ham,spam"}, "name that with --positive"),
        ("multiclass", {"classes": "a,A"}, "--classes needs two or more names"),
    ],
)
def test_options_that_do_not_fit(task, given, message):
    with pytest.raises(InputError, match=message):
        options(task, **given)


@pytest.mark.parametrize(
    ("pred", "models"),
    [
        ("lo,hi", ["lo,hi"]),
        (["p10", "p90"], ["p10,p90"]),
        (["p1", "p2"], ["p1", "p2"]),
        (["a,b", "c, d", "e"], ["a,b", "c,d", "e"]),
    ],
)
def test_several_fields_are_one_forecast_or_else_several_models(pred, models):
    given = options("quantiles", quantiles=[0.1, 0.9], pred=pred)
    assert given.pred == msgspec.structs.replace(given).pred == models


@pytest.mark.parametrize(
    ("given", "true", "pred", "advice"),
    [
        ({}, [3, 7], ["a"], "write the numbers of labels as text"),
        ({}, "0,1,1", ["a"], "without its brackets"),
        ({}, ["a"], [0.25, 0.75], "classes="),
        ({"predictions": "logit"}, ["a"], ["a"], 'predictions="label"'),
    ],
)
def test_labels_that_could_be_misread_are_refused(given, true, pred, advice):
    parsed = options("multilabel", **given)
    (rejection,) = parsed.fields(parsed.values()).read([{"y": true, "p": pred}]).rejected
    assert advice in rejection.reason


def test_several_targets_in_records():
    rows = [{"y": {"heat": 20, "power": 5}, "p": '{"heat": 22, "power": 4.5}'}] * 2
    errors = consume(rows, sm.PerOutput(sm.MAE()), true="y", pred="p")
    assert errors.get() == {"heat": 2, "power": 0.5}


def test_a_forecast_in_several_fields_beside_a_naive_one():
    given = options("quantiles", pred=["p90,p10", "p2"])
    records = [{"y": 1, "p10": 0, "p90": 2, "p2": 3}, {"y": 1, "p10": 0, "p2": 4}]
    samples = given.fields(given.values()).read(records)
    assert samples.pred == [{"0.1": 0, "0.9": 2}, None]
    assert samples.others == {"p2": [{"0.1": 3, "0.9": 3}, {"0.1": 4, "0.9": 4}]}
