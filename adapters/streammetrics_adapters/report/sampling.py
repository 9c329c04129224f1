"""The records behind the live page's segments and residuals, which are too costly to read often."""

import math
import threading
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import streammetrics as sm

from ..breakdown import Span
from ..budget import CpuBudget
from ..monitor.status import View, Watched
from ..records.frame import TIME
from .causes import Diagnosis

SAMPLES = 20_000
"""The newest so many of a window are searched."""

_FEWEST_BEFORE = 200
_SHARE = 0.02
_REMEMBERED = 4


@dataclass
class _CachedDiagnosis:
    diagnosis: Diagnosis
    version: object
    budget: CpuBudget


_entries: WeakKeyDictionary[Watched, dict[object, _CachedDiagnosis]] = WeakKeyDictionary()
_lock = threading.Lock()


def window_span(monitor: Watched, view: View) -> tuple[float | None, float | None]:
    """The times of the window's predictions. A window of samples has no set start."""
    until = view.as_of and math.nextafter(view.as_of, math.inf)  # the window includes its end
    if monitor.settings.window_size:
        return None, until
    return (until or view.time) - sm.seconds(monitor.settings.window), until


def diagnosis(monitor: Watched, view: View, group: str | None, zoom: Span | None) -> Diagnosis:
    """Of the window, or of the time that is zoomed to. It is renewed as its cost allows."""
    version = view.total.n, view.window.n, view.messages.received
    with _lock:
        entries = _entries.setdefault(monitor, {})
        entry = entries.pop((group, zoom), None)
        if entry is None or (entry.version != version and not entry.budget.wait()):
            budget = CpuBudget(_SHARE, burst=0.1) if entry is None else entry.budget
            with budget.spending():
                entry = _CachedDiagnosis(_diagnose(monitor, view, group, zoom), version, budget)
        entries[group, zoom] = entry
        if len(entries) > _REMEMBERED:
            del entries[next(iter(entries))]
        return entry.diagnosis


def _diagnose(monitor: Watched, view: View, group: str | None, zoom: Span | None) -> Diagnosis:
    since, until = zoom or window_span(monitor, view)
    limit = SAMPLES if zoom else min(monitor.settings.window_size or SAMPLES, SAMPLES)
    samples = monitor.samples(group=group, since=since, until=until, limit=limit)
    reference, before = view.alerting.reference, None
    if len(samples) and reference.since is not None and reference.until is not None:
        end = min(reference.until, float(samples[TIME].min()))
        before = monitor.samples(group=group, since=reference.since, until=end, limit=SAMPLES)
    enough = before is not None and len(before) >= _FEWEST_BEFORE
    task, champion = monitor.settings.description(), next(iter(view.models), "")
    return Diagnosis(samples, task, before if enough else None, champion)
