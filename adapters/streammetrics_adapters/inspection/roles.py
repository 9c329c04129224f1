"""Guessing what a field is for, from its name and its values."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ..decode import BadValue, Labels
from ..decode.numbers import UNKNOWNS
from ..decode.predictions import is_vector, unbatched
from ..errors import InputError
from .survey import SeenField, class_scores, words

# The earlier a word stands, the surer it is.
_SURELY_TRUE = "truth true actual"
_TRUE = "observed measured outcome target label labels y class"
_PRED = (
    "probabilities probability probas proba probs prob scores score logit pred prediction "
    "predictions predicted yhat hat forecast top topk confidence output p"
)
_CLASS = "pred prediction predicted label class category"
_TRUTH_TOPIC = "truth actual actuals label labels outcome outcomes feedback reading readings"
_ID = "id uuid uid key"
_GROUP = "site device sensor camera machine meter plant region segment station group"

_MAX_CLASSES = 20


def prediction(fields: list[SeenField]) -> SeenField:
    """Raises InputError if nothing looks like one."""
    candidates = _measures(fields)
    unnamed = [f for f in candidates if not truth([f])]
    found = (
        _named([f for f in candidates if f.kind == "classes"], _PRED)
        or _named(candidates, _PRED)
        or next((f for f in unnamed if f.kind == "classes" or _is_score(f)), None)
        or next((f for f in unnamed if f.kind == "number"), None)
    )
    if found is None:
        raise InputError("none of these fields looks like a prediction; try another --topic")
    return found


def truth(fields: list[SeenField], *, surely: bool = False) -> SeenField | None:
    candidates = [f for f in _measures(fields) if f.kind != "classes"]
    found = _named(candidates, _SURELY_TRUE)
    if found or surely:
        return found
    return _named([f for f in candidates if not _named([f], _PRED)], _TRUE)


def names_truth(topic: str) -> bool:
    return not set(words(topic.replace(".", " "))).isdisjoint(_TRUTH_TOPIC.split())


def lone_value(fields: list[SeenField]) -> SeenField | None:
    """The only field that is no id, time or group: in `{"id": 7, "fraud": true}`, the truth."""
    candidates = [f for f in _measures(fields) if not _named([f], _GROUP)]
    return candidates[0] if len(candidates) == 1 else None


def predicted_class(
    pred: SeenField, beside: list[SeenField], true: SeenField | None
) -> SeenField | None:
    """Where a classifier sends one of many labels with its confidence, that label's field."""
    named = _named([f for f in beside if f.kind == "text"], _CLASS)
    many = any(f and len(_labels(f)) > 2 for f in (named, true))
    return named if many and _is_score(pred) else None


def group(fields: list[SeenField]) -> SeenField | None:
    repeating = [f for f in fields if 1 < len(f.distinct) < len(f.values) and not _has_fractions(f)]
    return _named(repeating, _GROUP)


def identifier(fields: list[SeenField]) -> SeenField | None:
    """Of the fields that look like an id, but not like a device's, the one that repeats least."""
    named = [f for f in fields if _is_id(f) and not _named([f], _GROUP)]
    return max(named, key=lambda f: len(f.distinct), default=None)


def task(true: SeenField | None, pred: SeenField) -> dict[str, str]:
    """The options `task`, `classes`, `predictions` and `positive`, as far as they are needed."""
    scored = _has_fractions(pred)
    truths = _labels(true) if true else Counter()
    names = _class_names(pred, truths)
    classes = truths if scored or names else truths + _labels(pred)
    if len(known := Counter({k: n for k, n in classes.items() if k not in UNKNOWNS})) == 2:
        classes, truths = known, truths & known
    numeric = pred.kind == "number" and (true is None or true.kind == "number")
    if numeric and (
        (true and _has_fractions(true))
        or len(classes) > (2 if scored else _MAX_CLASSES)
        or (scored and not _is_score(pred) and not (classes and set(classes) <= {-1, 0, 1}))
    ):
        return {"task": "regression"}
    if len(classes) > 2:
        return {"task": "multiclass", **names}
    options = {"task": "binary", **names}
    if pred.kind != "classes" and not _is_score(pred):
        options["predictions"] = "score" if scored else "label"
    if options.get("predictions") == "score" and _named([pred], "logit logits"):
        options["predictions"] = "logit"
    if not set(classes) <= {-1, 0, 1}:
        rarest = str((truths or classes).most_common()[-1][0])
        options["positive"] = rarest if rarest.isprintable() else "LABEL"
    return options


def _class_names(pred: SeenField, truths: Counter[Any]) -> dict[str, str]:
    """The option `classes`, if a plain list of scores needs it. Most models sort their classes."""
    widths = {len(value) for value in map(unbatched, pred.values) if is_vector(value)}
    if len(widths) != 1 or set(truths) <= {-1, *range(width := widths.pop())}:
        return {}
    names = sorted(truths, key=lambda label: (isinstance(label, str), label))
    written = ",".join(map(str, names))
    fits = written.count(",") + 1 == len(names) == width and written.isprintable()
    return {"classes": written} if fits else {}


def _named(fields: Iterable[SeenField], vocabulary: str) -> SeenField | None:
    """The field with the surest of these words in its name; of equals, the plainest named."""
    known = vocabulary.split()
    ranked = [
        (known.index(word), len(words(f.path)), -len(f.values), f)
        for f in fields
        for word in words(f.path)
        if word in known
    ]
    return min(ranked, key=lambda entry: entry[:3])[3] if ranked else None


def _measures(fields: Iterable[SeenField]) -> list[SeenField]:
    return [f for f in fields if f.kind not in ("time", "empty") and not _is_id(f)]


def _is_id(f: SeenField) -> bool:
    """It is named like one, or is text that never repeats on a topic."""
    unique = len(set(zip(f.topics, map(str, f.values), strict=True))) == len(f.values)
    return bool(_named([f], _ID)) or (
        f.kind == "text" and unique and len(f.distinct) > _MAX_CLASSES
    )


def _is_score(f: SeenField) -> bool:
    """A few strays, such as -1 for a failure, are bad messages and not another scale."""
    return _has_fractions(f) and sum(0 <= x <= 1 for x in f.numbers) >= 0.95 * len(f.numbers)


def _has_fractions(f: SeenField) -> bool:
    return f.kind == "number" and not all(number.is_integer() for number in f.numbers)


def _labels(f: SeenField) -> Counter[Any]:
    labels = Labels(binary=True)
    counts: Counter[Any] = Counter()
    for value in f.values:
        with suppress(BadValue):
            listed = class_scores(value) if isinstance(value, dict | list) else [value]
            counts.update([labels[label] for label in listed])
    return counts
