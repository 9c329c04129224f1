"""From messages to samples: which are predictions, which are labels, and which are refused."""

import enum
import functools
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import streammetrics as sm

from ..errors import as_flags
from ..mqtt.topics import covers
from ..payloads import Fields, Rejection, Samples
from .settings import Settings

_COLUMNS = ("true", "pred", "weight", "time", "key", "id")
_QUOTED = re.compile(r"(y_true|y_pred|w|key)(?:'s \w+)? *=? *(.*?) ((?:is|holds|has|would) .*)")


class Kind(enum.Flag):
    PREDICTION = enum.auto()
    LABEL = enum.auto()


class Refusal(NamedTuple):
    reason: str
    topic: str
    example: str


@dataclass(slots=True)
class Arrivals:
    """What a batch held. A sample's `position` is its message's place in `topics`."""

    topics: Sequence[str]
    prediction_topics: Sequence[str]
    label_count: int = 0
    predictions: Samples | None = None
    """With their truth, unless labels come apart."""
    labels: Samples | None = None
    refusals: list[Refusal] = field(default_factory=list)


class Intake:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._suite = settings, settings.suite()
        values = settings.values()
        self.default_label = settings.default(values)
        self._predictions = settings.fields(values, "pred" if settings.label_topic else None)
        self._labels = settings.fields(values, "true")
        self._kind = functools.lru_cache(maxsize=10_000)(self._kind_of)

    def read(self, topics: Sequence[str], payloads: Sequence[bytes]) -> Arrivals:
        kinds = {topic: self._kind(topic) for topic in set(topics)}
        if not all(kinds.values()):
            wanted = [i for i, topic in enumerate(topics) if kinds[topic]]
            topics, payloads = [topics[i] for i in wanted], [payloads[i] for i in wanted]

        def part(kind: Kind, fields: Fields) -> tuple[Sequence[str], Samples]:
            among = {topic for topic in kinds if kind in kinds[topic]}
            if len(among) == len(kinds):
                return topics, fields.read_messages(topics, payloads)
            places = [i for i, topic in enumerate(topics) if topic in among]
            own = [topics[i] for i in places]
            samples = fields.read_messages(own, [payloads[i] for i in places])
            samples.position = [places[i] for i in samples.position]
            samples.rejected = [r._replace(position=places[r.position]) for r in samples.rejected]
            return own, samples

        prediction_topics, predictions = part(Kind.PREDICTION, self._predictions)
        if len(self._settings.by) > 1:
            predictions.key = list(map(" / ".join, predictions.key))
        arrivals = Arrivals(topics, prediction_topics, predictions=predictions)
        rejected = predictions.rejected
        if self._settings.id:
            # A bad half is refused now, or it would take the place of a good one that follows.
            predictions = self._checked(predictions, predictions.pred, self._suite.check_pred)
            if predictions.weight:
                predictions = self._checked(predictions, predictions.weight, _check_weight)
            labels: Any = predictions
            if self._settings.label_topic:
                label_topics, labels = part(Kind.LABEL, self._labels)
                arrivals.label_count = len(label_topics)
            labels = self._checked(labels, labels.true, self._suite.check_true)
            if self._settings.label_topic:
                both = {topic for topic in kinds if kinds[topic] == ~Kind(0)}
                rejected = _of_both(topics, both, predictions, labels)
            else:
                predictions, labels, rejected = labels, None, labels.rejected
            arrivals.predictions, arrivals.labels = predictions, labels
        arrivals.refusals = [
            Refusal(as_flags(r.reason), topics[r.position], r.value or _start(payloads[r.position]))
            for r in rejected
        ]
        return arrivals

    def explain(self, error: sm.InvalidSample) -> tuple[str, str]:
        """An engine's refusal as a reason that names the user's field, and the value apart."""
        if not (parts := _QUOTED.fullmatch(error.reason)):
            return as_flags(error.reason), ""
        settings = self._settings
        names = {"y_true": settings.true, "y_pred": settings.pred[0], "w": settings.weight}
        return as_flags(f"{names.get(parts[1], parts[1])!r} {parts[3]}"), parts[2]

    def _checked(self, samples: Samples, column: Any, check: Callable[[Any], None]) -> Samples:
        refused = set()
        for i, value in enumerate(column):
            try:
                check(value)
            except sm.InvalidSample as error:
                refused.add(i)
                samples.rejected.append(Rejection(samples.position[i], *self.explain(error)))
        return without(samples, refused)

    def _kind_of(self, topic: str) -> Kind:
        """Of a prediction topic and a label topic that both match, the narrower decides."""
        settings = self._settings
        if topic in settings.outgoing():
            return Kind(0)
        matches = {text: Kind(0) for text in settings.topic + settings.label_topic}
        for kind, filters in (
            (Kind.PREDICTION, settings.topic),
            (Kind.LABEL, settings.label_topic),
        ):
            for text in filters:
                matches[text] |= kind
        found = [text for text in matches if covers(text, topic)]
        kind = Kind(0)
        for text in found:
            if not any(covers(text, other) and not covers(other, text) for other in found):
                kind |= matches[text]
        return kind


def without(samples: Samples, indices: Collection[int | None]) -> Samples:
    if not indices:
        return samples
    kept = sorted(set(range(len(samples))).difference(indices))
    columns = {name: getattr(samples, name) for name in ("position", *_COLUMNS)}
    taken: dict[str, Any] = {n: c and [c[i] for i in kept] for n, c in columns.items()}
    return Samples(rejected=samples.rejected, **taken)


def _of_both(
    topics: Sequence[str], both: set[str], predictions: Samples, labels: Samples
) -> list[Rejection]:
    """The rejections of either half. On a topic that carries both, lacking one is no fault."""
    rejected = predictions.rejected + labels.rejected
    if not both:
        return rejected
    kept = [r for r in rejected if topics[r.position] not in both]
    used = {*predictions.position, *labels.position}
    worst = {r.position: r for r in sorted(rejected, key=lambda r: not r.empty)}
    return kept + [r for i, r in worst.items() if topics[i] in both and not (r.empty and i in used)]


def _check_weight(weight: float) -> None:
    if not 0 <= weight < 1e100:
        sm.MAE().update(0, 0, weight)  # the engine words the refusal


def _start(payload: bytes) -> str:
    return payload[:200].decode(errors="replace")
