"""Predictions that list classes: top-k lists, mappings and vectors of probabilities."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .labels import Label, Labels
from .refusals import BadValue, Empty

_LABEL_KEYS = ("label", "class", "classname", "tagname", "tag", "name", "category", "classid")
_SCORE_KEYS = ("score", "confidence", "probability", "prob", "conf")


def lists_classes(value: Any) -> bool:
    return isinstance(value, dict | list | tuple) or getattr(value, "ndim", 0) == 1


def unbatched(value: Any) -> Any:
    """A model server wraps one sample's vector in a batch: `[[0.1, 0.9]]`, unlike `[[7, 0.9]]`."""
    if isinstance(value, dict) or len(value) != 1 or not isinstance(row := value[0], list | tuple):
        return value
    is_entry = len(row) == 2 and isinstance(row[0], str | int)
    return value if is_entry else row


def read_scores(value: Any, labels: Labels, number: Callable[[Any], float]) -> dict[Label, float]:
    """Each listed label's score. Of a label listed twice, as detectors do, the higher counts."""
    scores: dict[Label, float] = {}
    for written, score in _entries(value):
        label, score = labels[written], number(score)
        if not scores.get(label, score) > score:
            scores[label] = score
    if not scores:
        raise Empty
    return scores


def positive_score(scores: Mapping[Label, float], labels: Labels) -> float:
    for label, score in scores.items():
        if labels.is_positive(label):
            return score
    if labels.positive is not None:
        return 0.0
    if list(scores) in ([0], [-1]):
        return 1 - sum(scores.values())
    raise BadValue("does not list the class 1; pass positive=")


def _entries(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return [entry] if (entry := _entry(value)) else value.items()
    if len(value) == 2 and isinstance(value[0], str) and not isinstance(value[1], str):
        return [tuple(value)]
    if not any(map(lists_classes, value)):
        return enumerate(value)
    entries = [_entry(item) for item in value]
    if None in entries:
        raise BadValue("is not a list of labels with scores")
    return filter(None, entries)


def _entry(item: Any) -> tuple[Any, Any] | None:
    if isinstance(item, dict):
        named = {str(key).lower().replace("_", "").replace("-", ""): item[key] for key in item}
        item = [
            named[key]
            for keys in (_LABEL_KEYS, _SCORE_KEYS)
            for key in [key for key in keys if key in named][:1]
        ]
    return (item[0], item[1]) if isinstance(item, list | tuple) and len(item) == 2 else None
