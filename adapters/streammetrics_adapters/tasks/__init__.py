"""One description for each task. No other code asks which task it is.

To add a task, write its file and add its class to `TASKS`.
"""

import streammetrics as sm

from ..decode import Values
from ..decode.probing import probe
from .binary import BinaryTask
from .multiclass import MulticlassTask
from .multilabel import MultilabelTask
from .quantiles import QuantilesTask
from .regression import RegressionTask
from .task import Task

__all__ = ["TASKS", "Task", "task_of", "values_for"]

_ALL: list[type[Task]] = [
    BinaryTask,
    MulticlassTask,
    MultilabelTask,
    RegressionTask,
    QuantilesTask,
]
TASKS = {task.name: task for task in _ALL}


def task_of(metric: sm.Metric) -> Task | None:
    """The task of a suite, however it is wrapped. A single metric has none."""
    metric = _unwrapped(metric)
    for task in _ALL:
        if isinstance(metric, task.suite_type):
            given = {name: metric.settings.get(name) for name in task.options()}
            return task(**{name: value for name, value in given.items() if value is not None})
    return None


def values_for(metric: sm.Metric) -> Values:
    """The readers that suit a metric made in code, going by the samples that it takes."""
    if isinstance(plain := _unwrapped(metric), sm.Paired):
        metric = plain.metric
    task = task_of(metric)
    return task.values_in_code(metric) if task else probe(metric)


def _unwrapped(metric: sm.Metric) -> sm.Metric:
    return _unwrapped(metric.metric) if isinstance(metric, sm.Wrapper) else metric
