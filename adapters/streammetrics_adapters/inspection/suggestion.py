"""The `watch` options that fit a survey, tried on its messages before they are offered."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..decode import screen
from ..errors import InputError, as_flags, brief
from ..mqtt.topics import covers
from ..options import Options, build
from ..text import counted
from . import roles
from .survey import SeenField, Survey


@dataclass
class Suggestion:
    """Options for `watch`, and what a reader should know before trusting them."""

    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def flags(self) -> list[tuple[str, str]]:
        return [
            (f"--{name}", value)
            for name, given in self.options.items()
            for value in (given if isinstance(given, list) else [given])
        ]


@dataclass
class Side:
    """Some topics, with the fields that came on them and the levels in which they differ."""

    topics: set[str]
    fields: list[SeenField]
    levels: list[SeenField]

    @classmethod
    def of(cls, fields: Iterable[SeenField], topics: Iterable[str]) -> "Side":
        kept = set(topics)
        columns = zip(*(topic.split("/") for topic in sorted(kept)), strict=False)
        levels = [SeenField(f"@topic.{i}", list(column)) for i, column in enumerate(columns)]
        parts = [f.on(kept) for f in fields]
        return cls(kept, [f for f in parts if f.values], [f for f in levels if len(f.distinct) > 1])


def suggest(survey: Survey) -> Suggestion:
    """Raises InputError if nothing looks like a prediction."""
    # A name with control characters cannot be shown in a command that still works when pasted.
    fields = [f for f in survey.fields.values() if f.path.isprintable()]
    seen = Side.of(fields, filter(str.isprintable, survey.topics))
    # A forecast and a reading may have the same fields, and differ only in their topics' names.
    unnamed = {topic for topic in seen.topics if not roles.names_truth(topic)}
    try:
        pred = roles.prediction(Side.of(fields, unnamed).fields)
    except InputError:
        pred = roles.prediction(seen.fields)
    ours, found = Side.of(fields, pred.topics), Suggestion()
    true, theirs = _truth(pred, ours, Side.of(fields, seen.topics - ours.topics))
    if theirs and (models := _models(ours, theirs)):
        ours = Side.of(fields, models[0])
        found.notes.append(
            f"{len(models)} models seem to predict the same ids. This watches one; "
            "a monitors.toml can watch them all."
        )
    beside = [f for f in ours.fields if f.path != pred.path]
    if named := roles.predicted_class(pred, beside, true):
        pred, true = named, None if true is named else true

    options = found.options
    options["topic"] = _filters(ours.topics, seen.topics)
    options |= roles.task(true, pred) | {"true": true.path if true else "FIELD", "pred": pred.path}
    if group := roles.group(beside) or next(iter(ours.levels), None):
        options["by"] = group.path
    if true is None:
        options |= {
            "label-topic": "TOPIC",
            "id": [(roles.identifier(beside) or SeenField("FIELD")).path],
        }
        found.notes.append("No truth was seen. Fill in the words in capitals once labels flow.")
    elif theirs:
        ids = _ids(ours, theirs, group)
        options["label-topic"] = _filters(theirs.topics, seen.topics)
        options["id"] = [own for own, _ in ids] or ["FIELD"]
        if any(own != other for own, other in ids):
            options["label-id"] = [other for _, other in ids]
        if not ids:
            found.notes.append("Fill in --id: no field seems to pair a label with its prediction.")
    if times := [f for f in beside if f.kind == "time"]:
        options["time"] = min(times, key=lambda f: f.latest).path
    if "classes" in options:
        found.notes.append("Check that --classes is in the order of the model's scores.")
    if "positive" in options:
        found.notes.append(f"Check that {brief(options['positive'])} is the positive class.")
    if options.get("predictions") == "score" and "threshold" not in options:
        found.notes.append("Add --threshold, the score from which a prediction is positive.")
    found.notes += _try(options, survey, ours.topics)
    return found


def _truth(pred: SeenField, ours: Side, rest: Side) -> tuple[SeenField | None, Side | None]:
    """The truth's field and, if it comes apart from the predictions, the side that it is on."""
    beside = [f for f in ours.fields if f.path != pred.path]
    if true := roles.truth(beside, surely=True):
        return true, None
    # A "label" beside a score is often the predicted one, so a truth that can be joined wins.
    keys = [roles.identifier(rest.fields), *(f for f in rest.fields if f.kind == "time")]
    sides = (Side.of(rest.fields, key.topics) for key in filter(None, keys))
    for side in (side for side in sides if _ids(ours, side, None)):
        if true := roles.truth(side.fields) or roles.lone_value(side.fields):
            return true, Side.of(side.fields, true.topics)
    if true := roles.truth(beside):
        return true, None
    true = roles.truth(rest.fields)
    return true, Side.of(rest.fields, true.topics) if true else None


def _ids(ours: Side, theirs: Side, group: SeenField | None) -> list[tuple[str, str]]:
    """Paths that pair a prediction with its label: an id or a time, and if need be a device."""
    own, other = roles.identifier(ours.fields), roles.identifier(theirs.fields)
    if not (own and other):
        other = next((f for f in theirs.fields if f.kind == "time"), None)
        times = [f for f in ours.fields if f.kind == "time"]
        # Of a forecast's times, the one that it is for is the later.
        own = max(times, key=lambda f: f.latest, default=None)
    if not (own and other):
        return []
    shared = [f for f in theirs.levels + theirs.fields if group and f.distinct & group.distinct]
    if group and shared and (own.kind == "time" or len(own.distinct) < len(own.values)):
        return [(group.path, shared[0].path), (own.path, other.path)]
    return [(own.path, other.path)]


def _models(ours: Side, theirs: Side) -> list[set[str]]:
    """The topics of each model, if ids repeat across a topic level that labels do not have."""
    id = roles.identifier(ours.fields)
    for level in ours.levels if id else ():
        if any(f.distinct & level.distinct for f in theirs.levels + theirs.fields):
            continue
        split: dict[str, set[str]] = {}
        for topic, value in zip(sorted(ours.topics), level.values, strict=True):
            split.setdefault(value, set()).add(topic)
        first, second, *_ = split.values()
        if id and id.on(first).distinct & id.on(second).distinct:
            return list(split.values())
    return []


def _filters(topics: set[str], seen: set[str]) -> list[str]:
    """One filter for each depth, with + where the topics differ, unless it takes in others."""
    filters = []
    for depth in sorted({topic.count("/") for topic in topics}):
        alike = sorted(topic for topic in topics if topic.count("/") == depth)
        levels = zip(*(topic.split("/") for topic in alike), strict=True)
        wide = "/".join(level[0] if len(set(level)) == 1 else "+" for level in levels)
        filters += alike if any(covers(wide, other) for other in seen - topics) else [wide]
    return filters


def _try(given: dict[str, Any], survey: Survey, topics: set[str]) -> list[str]:
    """What `watch` would make of the predictions that were seen."""
    apart = "label-topic" in given
    left_out = {
        "topic",
        "label-topic",
        "label-id",
        *(["id"] if given.get("id") == ["FIELD"] else []),
    }
    options = build(Options, {name: given[name] for name in given.keys() - left_out})
    messages = [message for message in survey.messages if message[0] in topics]
    fields = options.fields(options.values(), "pred" if apart else None)
    samples = fields.read_messages([topic for topic, _ in messages], [body for _, body in messages])
    samples = screen(samples, options.suite(), fields)
    refused = [as_flags(str(rejection)) for rejection in samples.rejected]
    read = counted(len(samples), "prediction")
    note = f"Tried on {counted(len(messages), 'message')}, this reads {read}"
    return [f"{note}, and rejects {len(refused):,}: {refused[0]}" if refused else f"{note}."]
