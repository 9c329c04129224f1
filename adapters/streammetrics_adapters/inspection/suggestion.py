"""Guessing each field's role from its name and values, and trying the guess on the messages."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError, brief
from ..options import Options, build
from ..payloads import BadValue, Labels
from .survey import Field, Survey, class_scores, words

# The earlier a word stands, the surer it is.
_TRUE = [
    "truth",
    "true",
    "actual",
    "observed",
    "outcome",
    "target",
    "label",
    "labels",
    "y",
    "class",
]
_PRED = [
    "probabilities",
    "probability",
    "probas",
    "proba",
    "probs",
    "prob",
    "scores",
    "score",
    "logit",
    "pred",
    "prediction",
    "predictions",
    "predicted",
    "yhat",
    "hat",
    "forecast",
    "top",
    "topk",
    "confidence",
    "output",
    "p",
]
_CLASS = ["pred", "prediction", "predicted", "label", "class", "category"]
_ID = ["id", "uuid", "uid", "key"]
_GROUP = [
    "site",
    "device",
    "sensor",
    "camera",
    "machine",
    "plant",
    "region",
    "segment",
    "station",
    "group",
]
_MAX_CLASSES = 20


@dataclass
class Suggestion:
    """Options for `watch`, and what a reader should know before trusting them."""

    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def arguments(self) -> list[str]:
        return [
            word
            for name, given in self.options.items()
            for value in (given if isinstance(given, list) else [given])
            for word in (f"--{name}", value)
        ]


def suggest(survey: Survey) -> Suggestion:
    """Raises InputError if nothing looks like a prediction."""
    # A name with control characters cannot be shown in a command that still works when pasted.
    topics = {topic for topic in survey.topics if topic.isprintable()}
    fields = _on((f for f in survey.fields.values() if f.path.isprintable()), topics)
    pred = _prediction(fields)
    pred_topics = set(pred.topics)
    beside = [f for f in _on(fields, pred_topics) if f.path != pred.path]
    apart = _on(fields, topics - pred_topics)
    true = _truth(apart) or _truth(beside)

    # A label with a confidence, as classifiers send: the label is what was predicted.
    named = _named([f for f in beside if f.kind == "text"], _CLASS)
    if named and pred.kind == "number" and _is_score(pred):
        if len(_labels(named)) > 2 or (true and true is not named and len(_labels(true)) > 2):
            pred, true = named, None if true is named else true

    found = Suggestion({"topic": _filters(pred_topics, topics)})
    found.options |= _task(true, pred) | {"true": true.path if true else "FIELD", "pred": pred.path}
    if "positive" in found.options:
        found.notes.append(f"Check that {brief(found.options['positive'])} is the positive class.")
    time = next((f for f in beside if f.kind == "time"), None)
    if time:
        found.options["time"] = time.path
    levels = _levels(pred_topics)
    if group := next(iter(levels), None) or _named([f for f in beside if _repeats(f)], _GROUP):
        found.options["by"] = group.path

    if true is None:
        found.options |= {"label-topic": "TOPIC", "id": (_id(beside) or Field("FIELD")).path}
        found.notes.append("No truth was seen. Fill in the words in capitals once labels flow.")
    elif not pred_topics.issuperset(true.topics):
        label_topics = set(true.topics)
        found.options["label-topic"] = _filters(label_topics, topics)
        ids = _ids([*levels, *beside], [*_levels(label_topics), *_on(apart, label_topics)], group)
        found.options["id"] = [ours for ours, _ in ids] or ["FIELD"]
        if any(ours != theirs for ours, theirs in ids):
            found.options["label-id"] = [theirs for _, theirs in ids]
        if not ids:
            found.notes.append("Fill in --id: no field seems to pair a label with its prediction.")
    found.notes += _try(found, survey, pred_topics)
    return found


def _on(fields: Iterable[Field], topics: set[str]) -> list[Field]:
    return [part for f in fields if (part := f.on(topics)).values]


def _named(fields: Iterable[Field], vocabulary: Sequence[str]) -> Field | None:
    """The field with the surest of these words in its name; of equals, the plainest named."""
    ranked = [
        (vocabulary.index(word), len(words(f.path)), -len(f.values), f)
        for f in fields
        for word in words(f.path)
        if word in vocabulary
    ]
    return min(ranked, key=lambda entry: entry[:3])[3] if ranked else None


def _measures(fields: Iterable[Field]) -> list[Field]:
    return [f for f in fields if f.kind != "time" and not _named([f], _ID)]


def _prediction(fields: list[Field]) -> Field:
    candidates = _measures(fields)
    unnamed = [f for f in candidates if not _truth([f])]
    pred = (
        _named([f for f in candidates if f.kind == "classes"], _PRED)
        or _named(candidates, _PRED)
        or next((f for f in unnamed if f.kind == "classes" or _is_score(f)), None)
        or next((f for f in unnamed if f.kind == "number"), None)
    )
    if pred is None:
        raise InputError("none of these fields looks like a prediction; try another --topic")
    return pred


def _truth(fields: list[Field]) -> Field | None:
    candidates = [f for f in _measures(fields) if f.kind != "classes"]
    sure = _named(candidates, _TRUE[:3])
    return sure or _named([f for f in candidates if not _named([f], _PRED)], _TRUE)


def _is_score(f: Field) -> bool:
    return _has_fractions(f) and all(0 <= number <= 1 for number in f.numbers)


def _has_fractions(f: Field) -> bool:
    return f.kind == "number" and not all(number.is_integer() for number in f.numbers)


def _repeats(f: Field) -> bool:
    return 1 < len(f.distinct) < len(f.values) and not _has_fractions(f)


def _labels(f: Field) -> Counter[Any]:
    labels = Labels(binary=True)
    counts: Counter[Any] = Counter()
    for value in f.values:
        with suppress(BadValue):
            counts.update(
                [labels[label] for label in class_scores(value)]
                if isinstance(value, dict | list)
                else [labels[value]]
            )
    return counts


def _task(true: Field | None, pred: Field) -> dict[str, str]:
    scored = _has_fractions(pred)
    truths = _labels(true) if true else Counter()
    classes = truths if scored else truths + _labels(pred)
    numeric = pred.kind == "number" and (true is None or true.kind == "number")
    if numeric and (
        (true and _has_fractions(true))
        or len(classes) > (2 if scored else _MAX_CLASSES)
        or (scored and not _is_score(pred) and not (classes and set(classes) <= {-1, 0, 1}))
    ):
        return {"task": "regression"}
    if len(classes) > 2:
        return {"task": "multiclass"}
    options = {"task": "binary"}
    if pred.kind != "classes" and not _is_score(pred):
        options["predictions"] = "score" if scored else "label"
    if not set(classes) <= {-1, 0, 1}:
        rarest = str((truths or classes).most_common()[-1][0])
        options["positive"] = rarest if rarest.isprintable() else "LABEL"
    return options


def _filters(topics: set[str], seen: set[str]) -> list[str]:
    """One filter for `topics`, with + where they differ, unless it would take in others too."""
    split = [topic.split("/") for topic in topics]
    if len(set(map(len, split))) == 1:
        levels = [level[0] if len(set(level)) == 1 else "+" for level in zip(*split, strict=True)]
        others = [topic.split("/") for topic in seen - topics]
        if not any(
            len(other) == len(levels)
            and all(level in ("+", part) for level, part in zip(levels, other, strict=True))
            for other in others
        ):
            return ["/".join(levels)]
    return sorted(topics)


def _levels(topics: set[str]) -> list[Field]:
    """The topic levels that vary, as fields."""
    columns = zip(*(topic.split("/") for topic in sorted(topics)), strict=False)
    fields = [Field(f"@topic.{i}", list(column)) for i, column in enumerate(columns)]
    return [f for f in fields if len(f.distinct) > 1]


def _id(fields: list[Field]) -> Field | None:
    """Of the fields named like an id, the one that repeats least."""
    named = [f for f in fields if _named([f], _ID)]
    return max(named, key=lambda f: len(f.distinct), default=None)


def _ids(ours: list[Field], theirs: list[Field], group: Field | None) -> list[tuple[str, str]]:
    """Paths that pair a prediction with its label: an id, or else a device and a time."""
    own, other = _id(ours), _id(theirs)
    if own and other and len(other.distinct) > 0.9 * len(other.values):
        return [(own.path, other.path)]
    own, other = (next((f for f in side if f.kind == "time"), None) for side in (ours, theirs))
    if not (own and other):
        return []
    devices = [(group.path, f.path) for f in theirs if group and f.distinct & group.distinct]
    return [*devices[:1], (own.path, other.path)]


def _try(found: Suggestion, survey: Survey, topics: set[str]) -> list[str]:
    """What `watch` would make of the predictions that were seen."""
    given = {name: value for name, value in found.options.items() if "topic" not in name}
    options = build(Options, given)
    fields = options.fields(options.values(), "pred" if "id" in given else None)
    messages = [message for message in survey.messages if message[0] in topics]
    samples = fields.read_messages([topic for topic, _ in messages], [body for _, body in messages])
    refused = [str(rejection) for rejection in samples.rejected]
    accepted = len(samples)
    if samples.true is not None:
        invalid = options.suite().update_valid(samples.true, samples.pred)
        refused += [error.reason for error in invalid]
        accepted -= len(invalid)
    notes = [f"This reads {accepted:,} predictions from the {len(messages):,} messages seen."]
    if refused:
        notes.append(f"It rejects {len(refused):,}; the first because {refused[0]}.")
    return notes
