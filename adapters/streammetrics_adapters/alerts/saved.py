"""What the supervisor stores, and the migration of what release 0.1.0 stored."""

# ruff: noqa: RUF012 (msgspec copies mutable defaults)

import math
from typing import Any

import msgspec
import numpy as np

import streammetrics as sm
from streammetrics.monitoring.noise import Noise

from ..records.frame import PRED
from ..signals.baseline import Baseline, Group, Observations
from ..signals.baselines import StoredBaselines
from ..signals.changes import StoredLosses
from ..signals.jobs import finish
from ..signals.reference import Reference
from ..signals.signals import StoredSignals
from ..signals.storage import NamedValues, Versioned, decode
from ..signals.view import Point
from .incidents import Incidents, Message, RuleIncidents
from .live import LivePredictions
from .options import AlertOptions
from .rejections import RejectionPane
from .silence import Sender, StoredSenders
from .statuses import AlertStatus
from .view import Event, Mute


class SavedAlerts(Versioned):
    """Saved at each change, so that a restart neither repeats an alert nor forgets to end it."""

    elapsed: float = 0.0
    statuses: list[AlertStatus] = []
    event_count: int = 0
    unpaged: list[Event] = []
    incidents: dict[str, RuleIncidents] = {}
    waiting: dict[str, list[Message]] = {}
    """The messages that each channel has yet to deliver."""
    mutes: list[Mute] = []
    page_url: str | None = None
    """For the messages that a start makes before the page is served."""


class Snapshot(Versioned):
    """What was learned from the stream. It is saved every few seconds."""

    elapsed: float = 0.0
    signals: StoredSignals | None = None
    senders: dict[str, StoredSenders] = {}
    rejections: list[RejectionPane] = []
    window: str = ""
    noise: dict[str, Noise] = {}
    live: LivePredictions = msgspec.field(default_factory=LivePredictions)


class _AlertsV1(Versioned):
    firing: list[AlertStatus]
    events: list[Event]
    undelivered: list[Message]


class _PredictionsV1(msgspec.Struct):
    size: int
    drifts: list[tuple[Group, bytes, bytes]]
    trail: list[Point]


class _SnapshotV1(Versioned):
    predictions: _PredictionsV1
    losses: StoredLosses
    senders: dict[str, list[tuple[Group, Sender]]]
    rejections: bytes


def _is_first_version(name: str, data: bytes | None) -> bool:
    header = decode(name, data, Versioned)
    return header is not None and header.version == 1


def load_alerts(storage: NamedValues) -> SavedAlerts:
    data = storage.saved("alerts")
    if not _is_first_version("alerts", data):
        return decode("alerts", data, SavedAlerts) or SavedAlerts()
    old = decode("alerts", data, _AlertsV1) or _AlertsV1([], [], [])
    incidents = Incidents((), {})
    for status in old.firing:
        incidents.adopt(status.rule, [status.group])
    return SavedAlerts(
        statuses=old.firing,
        event_count=len(old.events),
        unpaged=old.events[::-1],
        incidents=incidents.rules,
        waiting={"webhook": old.undelivered},
    )


def load_snapshot(
    data: bytes | None, storage: NamedValues, options: AlertOptions, now: float
) -> Snapshot:
    if not _is_first_version("snapshot of alerts", data):
        return decode("snapshot of alerts", data, Snapshot) or Snapshot()
    if (old := decode("snapshot of alerts", data, _SnapshotV1)) is None:
        return Snapshot()
    reference = Reference(count=old.predictions.size, span=0.0)
    _migrate_references(old.predictions, reference, storage, options)
    rejections: Any = sm.from_bytes(old.rejections)
    rejected = round(rejections.get() * rejections.n) if rejections.n else 0
    return Snapshot(
        signals=StoredSignals(old.predictions.trail, old.losses, options.drift_reference()),
        senders={
            rule: StoredSenders(
                [name for name, _ in senders],
                np.array([(0, math.inf, s.unsteady) for _, s in senders], "<f4").tobytes(),
            )
            for rule, senders in old.senders.items()
        },
        rejections=[RejectionPane(0.0, rejected, rejections.n)],
        live=LivePredictions(math.inf, -math.inf, now),
    )


def _migrate_references(
    old: _PredictionsV1, reference: Reference, storage: NamedValues, options: AlertOptions
) -> None:
    """That release kept no records, so its references cannot be made again from any."""
    classes = options.description().output == "classes"
    values = {group: _values_in(sm.from_bytes(data)) for group, data, _ in old.drifts}
    whole: dict[Group, Any] = {None: values.pop(None, np.empty(0))}
    for name, by, parts in [("reference", [], whole), ("reference.groups", options.by, values)]:
        if parts and not storage.saved(name):
            baseline = Baseline(reference, options.max_groups + 1 if by else 0, classes)
            column = np.concatenate(list(parts.values()))
            groups = np.repeat(np.array(list(parts), object), list(map(len, parts.values())))
            long_ago = np.zeros(len(column))
            baseline.add(Observations(column, long_ago, long_ago, groups if by else None))
            columns, output = {PRED: finish(baseline.dump())}, options.description().output
            storage.put(name, StoredBaselines(reference, by, columns, output))


def _values_in(reference: Any) -> Any:
    if isinstance(reference, sm.ConfusionMatrix):
        matrix = reference.get()
        labels = list(matrix)
        return np.repeat(np.array(labels, object), [round(matrix[c][c]) for c in labels])
    _, highs, _, weights = reference.score_bins()
    return np.repeat(highs, np.diff(np.round(weights.cumsum()), prepend=0).astype(np.intp))
