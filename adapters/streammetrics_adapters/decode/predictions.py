"""Predictions that list classes: top-k lists, mappings and vectors of probabilities."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from .containers import SEQUENCES, Sparse
from .labels import Label, Labels
from .refusals import BadValue, Empty

_LABEL_KEYS = ("label", "class", "classname", "tagname", "tag", "name", "category", "classid")
_LABEL_KEYS_OF_LISTS = ("labels", "classes", "classnames", "displaynames", "tags", "names")
_SCORE_KEYS = ("score", "confidence", "probability", "prob", "conf")
_SCORE_KEYS_OF_LISTS = ("scores", "confidences", "probabilities", "probs", "proba")

_MAX_ENTRY_KEYS = 32
_CONTAINERS = (dict, list, tuple, Sparse, Mapping)
_MAPPINGS = (dict, Mapping)  # the abstract check is slow, so the usual type comes first
_NOT_SCORES = "is not a list of labels with scores"


def lists_classes(value: Any) -> bool:
    return type(value) is not float and isinstance(value, _CONTAINERS)


def unbatched(value: Any) -> Any:
    """A model server wraps one sample's output in a batch: `[[0.1, 0.9]]`, unlike `[[7, 0.9]]`."""
    while isinstance(value, SEQUENCES) and len(value) == 1:
        inner = value[0]
        if isinstance(inner, SEQUENCES) and len(inner) == 2 and isinstance(inner[0], str | int):
            one_hot = type(inner[1]) is int and {*inner} == {0, 1}
            if not one_hot:
                break
        value = inner
    return value


def is_vector(value: Any) -> bool:
    """Whether a value has a score at each position, and does not name the classes."""
    if not isinstance(value, SEQUENCES):
        return isinstance(value, Sparse)
    if len(value) < 2 or (len(value) == 2 and _is_entry(value)):
        return False
    return set(map(type, value)) <= {float, int} or not any(map(lists_classes, value))


def read_scores(value: Any, labels: Labels, number: Callable[[Any], float]) -> dict[Label, float]:
    """Each named label's score. Of a label listed twice, as detectors do, the higher counts."""
    scores: dict[Label, float] = {}
    for written, score in _entries(value):
        if score is None:  # a table has a field for every class, and leaves the unlisted ones null
            continue
        try:
            label, score = labels[written], score if type(score) is float else number(score)
        except TypeError:
            raise BadValue(_NOT_SCORES) from None
        if not scores.get(label, score) > score:
            scores[label] = score
    if not scores:
        raise Empty
    return scores


def is_entry_record(keys: Sequence[Any]) -> bool:
    """Whether a mapping with these keys is one label with its score, not a score for each key."""
    return len(keys) <= _MAX_ENTRY_KEYS and _entry_keys(tuple(keys)) is not None


def _is_entry(pair: Sequence[Any]) -> bool:
    return isinstance(pair[0], str) and not isinstance(pair[1], str)


def _entries(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, _MAPPINGS):
        if not (entry := _entry(value)):
            return value.items()
        labels, scores = map(unbatched, entry)
        if not isinstance(labels, SEQUENCES) or not isinstance(scores, SEQUENCES):
            return [(labels, scores)]
        if len(labels) != len(scores):
            raise BadValue("has lists of labels and of scores that differ in length")
        return zip(labels, scores, strict=True)
    if len(value) == 2 and _is_entry(value):
        return [tuple(value)]
    entries = [_entry(item) for item in value]
    if None in entries:
        raise BadValue(_NOT_SCORES)
    return filter(None, entries)


def _entry(item: Any) -> tuple[Any, Any] | None:
    """The label and the score of a record or a pair."""
    if isinstance(item, _MAPPINGS):
        keys = _entry_keys(tuple(item)) if len(item) <= _MAX_ENTRY_KEYS else None
        return keys and (item[keys[0]], item[keys[1]])
    return (item[0], item[1]) if isinstance(item, SEQUENCES) and len(item) == 2 else None


@lru_cache(maxsize=64)
def _entry_keys(keys: tuple[Any, ...]) -> tuple[Any, Any] | None:
    named = {str(key).lower().replace("_", "").replace("-", ""): key for key in keys}
    labels = [named[key] for key in _LABEL_KEYS + _LABEL_KEYS_OF_LISTS if key in named]
    scores = [named[key] for key in _SCORE_KEYS + _SCORE_KEYS_OF_LISTS if key in named]
    if "labels" in named and "scores" in named:  # these have every class, and `label` only the top
        return named["labels"], named["scores"]
    return (labels[0], scores[0]) if labels and scores else None
