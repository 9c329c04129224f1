"""Each task's description agrees with its suite."""

import numpy as np
import pytest

import streammetrics as sm
from streammetrics_adapters.options import Options
from streammetrics_adapters.tasks import TASKS, task_of

CASES = [
    ({"task": "binary", "threshold": 0.3}, [1, 0, 1], [0.4, 0.4, 0.1], [0, 1, 1]),
    ({"task": "binary", "predictions": "label", "positive": "A"}, "aab", "abc", [0, 1, 0]),
    ({"task": "multiclass"}, "abc", ["a", {"a": 0.6, "b": 0.4}, {"c": 1}], [0, 1, 0]),
    ({"task": "regression"}, [1, 2, 3], [1, 4, 2], [0, 2, 1]),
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
