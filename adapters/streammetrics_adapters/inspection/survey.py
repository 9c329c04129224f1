"""The fields that a sample of messages holds, under the paths that `watch` takes."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from ..decode import BadValue, ClassValues, decode, read_number, read_time
from ..decode.containers import single
from ..decode.paths import opened
from ..decode.predictions import is_entry_record, unbatched

MAX_FIELDS = 200
_MAX_ELEMENTS = 20
_MAX_BYTES = 4 << 20
_FEW = 20
_TIME_WORDS = {"time", "timestamp", "ts", "t", "date", "datetime", "at", "for", "hour"}
_CLASS_WORDS = {"probabilities", "probas", "proba", "probs", "scores", "classes", "top", "topk"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR_2000 = 946_684_800


@dataclass
class SeenField:
    """One path, with the values that it had and the topic of each."""

    path: str
    values: list[Any] = field(default_factory=list)
    topics: list[str] = field(default_factory=list)

    @cached_property
    def kind(self) -> str:
        """What most of the values are: number, time, boolean, text, classes or empty."""
        kinds = Counter(_kind(self.path, value) for value in self.values)
        return kinds.most_common(1)[0][0] if kinds else "empty"

    @cached_property
    def numbers(self) -> list[float]:
        numbers = []
        for value in self.values:
            with suppress(BadValue):
                numbers.append(read_number(value))
        return list(filter(math.isfinite, numbers))

    @cached_property
    def distinct(self) -> set[str]:
        return set(map(str, self.values))

    @property
    def latest(self) -> float:
        """Of a field of times, the latest."""
        return max(read_time(v) for v in self.values if _kind(self.path, v) == "time")

    def on(self, topics: set[str]) -> "SeenField":
        """The part of this field that came on `topics`."""
        kept = [i for i, topic in enumerate(self.topics) if topic in topics]
        return SeenField(self.path, [self.values[i] for i in kept], [self.topics[i] for i in kept])


class Survey:
    """Counts every message, and keeps a sample of bounded size in which quiet topics have room."""

    def __init__(self) -> None:
        self.received = 0
        self.unreadable: Counter[str] = Counter()
        self.messages: list[tuple[str, bytes]] = []
        self.topics: Counter[str] = Counter()
        """How many of the kept messages came on each topic."""
        self.fields: dict[str, SeenField] = {}
        self._bytes = 0

    def add(self, topic: str, payload: bytes) -> None:
        self.received += 1
        if self._bytes > (_MAX_BYTES if self.topics[topic] < _FEW else _MAX_BYTES // 8):
            return
        try:
            self._add(topic, opened(decode(payload)))
        except BadValue as error:
            self.unreadable[f"the message {error}"] += 1
        else:
            self.messages.append((topic, payload))
            self.topics[topic] += 1
            self._bytes += len(topic) + len(payload) + 50

    def _add(self, topic: str, value: Any) -> None:
        records = value[:_MAX_ELEMENTS] if _are_records("", value) else [value]
        for record in records:
            for path, leaf in islice(_leaves("", record), MAX_FIELDS * _MAX_ELEMENTS):
                if path not in self.fields and len(self.fields) < MAX_FIELDS:
                    self.fields[path] = SeenField(path)
                if path in self.fields and leaf is not None:
                    self.fields[path].values.append(leaf)
                    self.fields[path].topics.append(topic)


def words(path: str) -> list[str]:
    """The words of a path's last step: `result.topScore` has "top" and "score"."""
    name = path.replace("[]", "").rpartition(".")[2]
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def class_scores(value: Any) -> dict[Any, float]:
    """The probability of each class that `value` lists; empty if it is no such list."""
    with suppress(BadValue, TypeError):
        scores = ClassValues().prediction(value)
        if isinstance(scores, dict) and all(0 <= score <= 1 for score in scores.values()):
            return scores
    return {}


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    value = opened(value)
    if not isinstance(inner := single(value), dict | list):
        yield path or ".", inner
    elif _lists_classes(path, value):
        yield path or ".", value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{path}.{key}" if path else key, item)
    elif "[]" not in path:
        for item in value[:_MAX_ELEMENTS]:
            yield from _leaves(f"{path}[]", item)


def _are_records(path: str, value: Any) -> bool:
    return (
        isinstance(value, list)
        and all(isinstance(item, dict) for item in value)
        and not _lists_classes(path, value)
    )


def _lists_classes(path: str, value: dict[str, Any] | list[Any]) -> bool:
    """Top-k lists look like arrays of (truth, score) records, but name no class twice."""
    scores = class_scores(value) if len(value) <= 10_000 else {}
    if isinstance(value, dict) and is_entry_record(list(value)):  # labels beside their scores
        return len(scores) > 1 and bool(path)
    if isinstance(batched := unbatched(value), list):
        value = batched
    if not scores or len(scores) != len(value):
        return False
    total = sum(scores.values())
    if isinstance(value, list) and isinstance(value[0], dict | list):
        return total < 1.01 and not set(scores) <= {"0", "1"} and bool(path)
    named = bool(_CLASS_WORDS.intersection(words(path)))
    if isinstance(value, dict):
        return named or (bool(path) and len(scores) > 1 and abs(total - 1) < 1e-3)
    return abs(total - 1) < 0.01 and any(0 < score < 1 for score in scores.values())


def _kind(path: str, value: Any) -> str:
    if isinstance(value, dict | list):
        return "classes"
    if isinstance(value, bool):
        return "boolean"
    if _TIME_WORDS.intersection(words(path)) or _DATE.match(str(value)):
        with suppress(BadValue):
            if read_time(value) > _YEAR_2000:
                return "time"
    with suppress(BadValue):
        read_number(value)
        return "number"
    return "text"
