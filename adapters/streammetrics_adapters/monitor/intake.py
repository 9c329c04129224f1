"""From messages to samples: which are predictions, which are labels, and which are refused."""

import enum
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import streammetrics as sm

from ..decode import Fields, Samples
from ..errors import as_flags
from ..join.halves import placed, rejections, screened
from ..mqtt.topics import covers
from .settings import Settings

_LONGEST_NAME = 900  # history puts a period before it, and the engine takes 1,000 characters
_QUOTED = re.compile(r"(y_true|y_pred|weight)(?:'s \w+)? *=? *(.*?) ((?:is|holds|has|would) .*)")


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
            return own, placed(fields.read_messages(own, [payloads[i] for i in places]), places)

        prediction_topics, predictions = part(Kind.PREDICTION, self._predictions)
        if len(self._settings.by) > 1:
            predictions.key = list(map(" / ".join, predictions.key))
        if max(map(len, predictions.key or ()), default=0) > _LONGEST_NAME:
            predictions.key = [name[:_LONGEST_NAME] for name in predictions.key]
        arrivals = Arrivals(topics, prediction_topics, predictions=predictions)
        rejected = predictions.rejected
        if self._settings.id:
            arrivals.predictions = predictions = screened(predictions, self._suite, self.explain)
        if self._settings.label_topic:
            label_topics, labels = part(Kind.LABEL, self._labels)
            arrivals.labels = labels = screened(labels, self._suite, self.explain)
            arrivals.label_count = len(label_topics)
            both = {topic for topic in kinds if kinds[topic] == Kind.PREDICTION | Kind.LABEL}
            either = {i for i, topic in enumerate(topics) if topic in both} if both else ()
            rejected = rejections(predictions, labels, either)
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
        names = {"y_true": settings.true, "y_pred": settings.pred[0], "weight": settings.weight}
        return as_flags(f"{names[parts[1]]!r} {parts[3]}"), parts[2]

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


def _start(payload: bytes) -> str:
    return payload[:200].decode(errors="replace")
