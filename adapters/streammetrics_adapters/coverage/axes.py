"""What the bands of a task's predictions go by."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..decode.samples import objects
from ..tasks.task import top
from .segmentation import Array


def bands(task: Any, predictions: Any) -> tuple[Array, float | None, Array | None]:
    """The scores, threshold and classes that `Correction` takes, for a task that classifies.

    `predictions` is an array, or a mapping from each class to an array of its scores.
    """
    if task.output == "scores":
        return task.decisions(predictions), task.threshold, None
    if hasattr(task, "positives"):
        return task.positives(predictions).astype(float), 0.5, None
    classes, scores = top_classes(predictions)
    return scores, None, classes


def top_classes(predictions: Any) -> tuple[Array, Array]:
    """The likeliest class of each prediction, and its score; 0 for a bare label."""
    if isinstance(predictions, Mapping):
        matrix = np.array(list(predictions.values()))
        return objects(list(predictions))[matrix.argmax(axis=0)], matrix.max(axis=0)
    rows = predictions.tolist()
    if dict not in set(map(type, rows)):
        return objects(rows), np.zeros(len(rows))
    scores = [max(row.values()) if type(row) is dict else 0.0 for row in rows]
    return objects(list(map(top, rows))), np.array(scores)
