"""What a monitor passes to its alerts: news of each batch, and the figures that rules judge."""

import math
from collections.abc import Sequence
from functools import partial

from ..alerts import Subject, Supervisor
from ..records.frame import ID, Frame
from .intake import Entry
from .reader import MonitorReader

_EXAMPLE_IDS = 3
_RECORDS_SEARCHED = 50_000


def announce(supervisor: Supervisor, entries: Sequence[Entry], predictions: Frame) -> None:
    """Tell the alerts of entries that were counted, unless they were imported."""
    if entries[0].imported:
        return
    supervisor.heard(
        topics={topic for entry in entries for topic in entry.topics},
        labels=sum(entry.labels.accepted + entry.labels.rejected for entry in entries),
        accepted=sum(entry.size for entry in entries),
        rejected=sum(entry.predictions.rejected + entry.labels.rejected for entry in entries),
    )
    supervisor.predicted(predictions)


def subject(monitor: MonitorReader, importing: bool) -> Subject:
    """The figures for one check of the rules. Those of an unfinished import are not judged."""
    recent = monitor.state.recent
    windows, coverage = recent.windows, recent.coverage
    return Subject(
        total=monitor.state.filer.total,
        window=windows.overall,
        groups=windows.groups.get(None, {}),
        as_of=windows.as_of,
        undefined=windows.correction.undefined if windows.correction else (),
        ready=recent.is_settled and not importing,
        coverage=coverage.overall,
        group_coverage=coverage.groups.get,
        contests=windows.pairs,
        mistakes=partial(_mistakes, monitor),
    )


def _mistakes(monitor: MonitorReader, group: str | None) -> list[str]:
    """The ids of a few of the window's mistakes, for a notification to quote."""
    if not monitor.settings.id:
        return []
    until = math.nextafter(monitor.state.recent.windows.end, math.inf)
    since = until - min(monitor.settings.window_seconds, 1e10)
    found = monitor.samples(
        group=group,
        since=since,
        until=until,
        wrong=True,
        limit=_EXAMPLE_IDS,
        reach=_RECORDS_SEARCHED,
    )
    return found[ID].tolist() if ID in found else []
