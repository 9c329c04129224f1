"""Pairing predictions with labels by id, one half at a time and in either order.

The rules are a monitor's. The first prediction of an id and group stands, and the latest label
counts, for every group that predicted the id.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import msgspec

import streammetrics as sm

from ..records.keys import stem_and_time
from ..records.pairing import CROWDED, MAX_GROUPS_AN_ID, Conflict
from .scored import Key, ScoredPairs
from .spill import SpillingDict, SpillingQueue

# The states of a prediction. They are plain integers, because an enum's members are slow to get.
_WAITING, _EXPIRED, _DEFAULTED, _LABELLED = range(4)
_ONLY_SLOT = (0.0, None)  # shared by all ids that have no time and no group


class JoinCounts(msgspec.Struct):
    """What became of the halves so far."""

    predictions: int = 0
    """All but the duplicates. Each is labelled, defaulted, expired or waiting."""
    labelled: int = 0
    defaulted: int = 0
    waiting_predictions: int = 0
    waiting_labels: int = 0
    expired: int = 0
    duplicate: int = 0
    conflicting: int = 0
    """The duplicates that were labels, and corrected an earlier one."""

    @property
    def pending(self) -> int:
        return self.waiting_predictions + self.waiting_labels


class _Prediction(msgspec.Struct, array_like=True, gc=False):
    value: Any
    weight: float
    time: float | None
    arrival: float
    state: int = _WAITING
    label: Any = None
    label_time: float = 0.0
    position: int | None = None
    """Its place among the scored pairs."""


class _Label(msgspec.Struct, array_like=True, gc=False):
    value: Any
    arrival: float
    waiting: bool = True


class _IdEntry(msgspec.Struct, array_like=True, gc=False):
    """All that is known of one id or, where ids match within a time, of one span of that length.

    Its halves go by the time in their ids, which is 0 where ids must be equal.
    """

    since: float
    """The entry is forgotten one wait after this."""
    predictions: dict[tuple[float, Key], _Prediction]
    labels: dict[float, _Label]


class Matcher:
    """The caller supplies the time. After `wait` a half expires, or gets `default_label`.

    Ids that differ only in a time match if it differs by at most `within` seconds.
    """

    def __init__(self, pairs: ScoredPairs, wait: float, within: float, default_label: Any) -> None:
        self._pairs, self._wait, self._within, self._default = pairs, wait, within, default_label
        self._entries = SpillingDict(_IdEntry)
        self._arrivals = SpillingQueue(tuple[float, str])
        self.counts = JoinCounts()
        self.conflicts: deque[Conflict] = deque(maxlen=100)
        self.refused: list[sm.InvalidSample] = []
        """Why halves or pairs were not counted. The caller empties it."""

    def add_prediction(
        self, now: float, id: str, value: Any, weight: float, time: float | None, key: Any
    ) -> None:
        name, at, entry, near = self._locate(now, id)
        slot = (at, key) if self._within or key is not None else _ONLY_SLOT
        counts, earlier = self.counts, entry.predictions.get(slot)
        if earlier is not None and earlier.state != _EXPIRED:
            counts.duplicate += 1
            return
        crowded = earlier is None and len(entry.predictions) >= MAX_GROUPS_AN_ID
        if crowded and sum(own == at for own, _ in entry.predictions) >= MAX_GROUPS_AN_ID:
            self.refused.append(sm.InvalidSample(CROWDED))
            return
        prediction = entry.predictions[slot] = _Prediction(value, weight, time, now)
        counts.predictions += 1
        counts.waiting_predictions += 1
        self._begin_wait(now, name, entry)
        if self._within and (labels := [item for each in near for item in each.labels.items()]):
            label_time, label = min(labels, key=lambda item: (abs(item[0] - at), item[0]))
            self._offer(now, prediction, at, key, label, label_time)
        elif entry.labels:
            self._offer(now, prediction, at, key, entry.labels[at], at)

    def add_label(self, now: float, id: str, value: Any) -> None:
        name, at, entry, near = self._locate(now, id)
        if (label := entry.labels.get(at)) is None:
            label = entry.labels[at] = _Label(value, now)
            self.counts.waiting_labels += 1
        else:
            self.counts.duplicate += 1
            if label.value == value:
                return
            self.counts.conflicting += 1
            self.conflicts.append(Conflict(id, label.value, value))
            label.value, label.arrival = value, now
        for each in near:
            for (own, key), prediction in each.predictions.items():
                self._offer(now, prediction, own, key, label, at)
        if label.waiting or not entry.predictions:
            self._begin_wait(now, name, entry)

    def trim(self) -> None:
        """Keep memory bounded. Call this every few hundred halves."""
        self._entries.trim()

    def expire(self, now: float) -> None:
        """End the waits that are over."""
        cutoff = now - self._wait
        while (oldest := self._arrivals.peek()) is not None and oldest[0] <= cutoff:
            self._arrivals.pop()
            self._entries.trim()
            if (entry := self._entries.get(name := oldest[1])) is not None:
                self._end_waits(now, cutoff, name, entry)
                if entry.since <= cutoff:
                    self._entries.delete(name)
        self._pairs.settle(now - 3 * self._wait)

    def _end_waits(self, now: float, cutoff: float, name: str, entry: _IdEntry) -> None:
        counts = self.counts
        for (_, key), prediction in entry.predictions.items():
            if prediction.state == _WAITING and prediction.arrival <= cutoff:
                counts.waiting_predictions -= 1
                if self._default is None:
                    prediction.state, counts.expired = _EXPIRED, counts.expired + 1
                else:
                    prediction.state, counts.defaulted = _DEFAULTED, counts.defaulted + 1
                    self._score(now, prediction, key, self._default)
                self._begin_wait(now, name, entry)  # it is remembered, so that a late label counts
        for label in entry.labels.values():
            if label.waiting and label.arrival <= cutoff:
                label.waiting = False
                counts.waiting_labels -= 1
                counts.expired += 1
        if entry.since <= cutoff < max((half.arrival for half in entry.labels.values()), default=0):
            self._begin_wait(now, name, entry)  # its label may yet be corrected

    def _locate(self, now: float, id: str) -> tuple[str, float, _IdEntry, Sequence[_IdEntry]]:
        """The name of an id's entry, the time in the id, the entry, and all that may match it."""
        entries = self._entries
        if not self._within:
            if (entry := entries.recent.get(id) or entries.get(id)) is None:
                entry = entries.recent[id] = _IdEntry(now, {}, {})
            return id, 0.0, entry, (entry,)
        stem, at = stem_and_time(id)
        span = math.floor(at / self._within)
        name = f"{stem} {span}"
        if entries.get(name) is None:
            entries.recent[name] = _IdEntry(now, {}, {})
        near = filter(None, (entries.get(f"{stem} {span + step}") for step in (-1, 0, 1)))
        return name, at, entries.recent[name], list(near)

    def _begin_wait(self, now: float, name: str, entry: _IdEntry) -> None:
        entry.since = now
        self._arrivals.push((now, name))

    def _offer(
        self, now: float, prediction: _Prediction, at: float, key: Any, label: _Label, time: float
    ) -> None:
        """Give a prediction a label, unless its own is nearer. Of two as near, the earlier wins."""
        counts, state, gap = self.counts, prediction.state, abs(time - at)
        if state == _LABELLED:
            if (gap, time) > (abs(prediction.label_time - at), prediction.label_time):
                return
        elif gap > self._within:
            return
        else:
            counts.labelled += 1
            counts.waiting_predictions -= state == _WAITING
            counts.expired -= state == _EXPIRED
            counts.defaulted -= state == _DEFAULTED
        if label.waiting:
            label.waiting = False
            counts.waiting_labels -= 1
        prediction.state, prediction.label_time = _LABELLED, time
        self._score(now, prediction, key, label.value)

    def _score(self, now: float, prediction: _Prediction, key: Any, label: Any) -> None:
        if prediction.position is None:
            try:
                prediction.position = self._pairs.add(
                    label, prediction.value, prediction.weight, prediction.time, key, now
                )
            except sm.InvalidSample as error:
                self.refused.append(error)
        elif label != prediction.label:
            self._pairs.corrections[prediction.position] = label
        prediction.label = label
