"""The counts and notices in a monitor's `View`, worked out from its state."""

import math
from collections.abc import Iterator

from ..records.chunks import Status
from .state import MonitorState
from .status import Labelling, Messages, Notice, Storage

_DISK_TOLERANCE = 1.2


def messages(state: MonitorState) -> Messages:
    health, counts = state.health, state.status_counts()
    return Messages(
        received=health.received,
        rejected=health.rejected,
        duplicate=health.duplicate,
        pending=counts[Status.WAITING] + counts[Status.EARLY],
        expired=counts[Status.EXPIRED] + counts[Status.UNMATCHED],
        conflicting=health.conflicting,
        redelivered=health.redelivered,
        uncertain=health.uncertain,
        wrong_clock=health.wrong_clock,
    )


def labelling(state: MonitorState) -> Labelling | None:
    """None where each prediction brings its label."""
    if not state.archive.apart:
        return None
    counts, delays = state.status_counts(), state.health.delays
    predictions = sum(counts[: Status.EARLY])
    labelled = counts[Status.LABELLED] + counts[Status.REFUSED]
    return Labelling(
        predictions=predictions,
        labelled=labelled,
        defaulted=counts[Status.DEFAULTED],
        waiting_predictions=counts[Status.WAITING],
        waiting_labels=counts[Status.EARLY],
        coverage=labelled / predictions if predictions else math.nan,
        median_delay=delays.quantile(0.5),
        p95_delay=delays.quantile(0.95),
    )


def storage(state: MonitorState, disk_bytes: int) -> Storage:
    records = int(state.store.counts[: Status.EARLY].sum())
    return Storage(records, disk_bytes, state.archive.oldest_time(), state.meta.removed)


def standing_notices(state: MonitorState, disk_bytes: int) -> Iterator[Notice]:
    """The notices that follow from the records, and that last as long as their cause does."""
    settings, counts = state.settings, state.status_counts()
    waiting = counts[Status.WAITING]
    only_sent_labels = waiting and counts[Status.LABELLED] and not counts[Status.DEFAULTED]
    if settings.default_label is not None and only_sent_labels:
        yield Notice(
            f"No wait of {settings.wait} is over yet. Until then the window is empty, and the "
            "total rests only on the labels that were sent.",
            state.started,
        )
    if waiting and waiting == sum(counts) and settings.topic and not settings.always_apart:
        yield Notice(
            f"The predictions have no {settings.true!r}, so they wait for labels by POST or by "
            "import. If they should have their labels, check --true.",
            state.started,
        )
    if disk_bytes > _DISK_TOLERANCE * settings.max_disk_bytes and not state.retention.can_free():
        yield Notice(
            f"History and waiting halves alone take more than --max-disk {settings.max_disk}.",
            state.started,
        )
