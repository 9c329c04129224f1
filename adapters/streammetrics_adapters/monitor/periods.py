"""Reading the history: stored rows and unfiled samples, combined into periods."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from streammetrics.windows.calendar import Periods

from ..breakdown import UNDEFINED, measure
from ..coverage import Correction
from ..records.frame import TIME, Frame, concatenate
from .archive import Archive
from .filing import unfiled_samples
from .history import OVERALL, Figures, PeriodRow
from .status import Period

_MONTH = 32 * 86400
_MOST_UNFILED = 1_500_000
"""Readers look at no more unfiled samples than this. Older ones show once they are filed."""


@dataclass(slots=True)
class Span:
    """One period of one group, and where its samples are."""

    start: float
    end: float
    rows: list[PeriodRow] = field(default_factory=list)
    unfiled: list[Frame] = field(default_factory=list)


def spans(
    archive: Archive,
    now: float,
    name: str = OVERALL,
    model: str = "",
    *,
    since: float = -math.inf,
    until: float = math.inf,
    step: float | str | None = None,
    groups: int = 0,
    unfiled: Frame | None = None,
) -> list[Span]:
    """The periods that hold samples, oldest first; none is shorter than `step`.

    A caller that asks for many groups may read all `unfiled` samples once.
    """
    calendar = Periods(step, archive.settings.timezone) if step else None
    if calendar and math.isfinite(since):
        since = calendar.start(calendar.number(since))
    if calendar and math.isfinite(until):
        until = calendar.start(calendar.number(math.nextafter(until, -math.inf)) + 1)
    parts = [
        Span(row.start, row.end, [row]) for row in archive.history.rows(name, model, since, until)
    ]
    found = (
        unfiled_samples(archive, since - _MONTH, until + _MONTH) if unfiled is None else [unfiled]
    )
    samples = _of(archive, name, model, found)
    if len(samples):
        edges, codes = archive.history.periods_of(samples[TIME], now, groups if name else 0)
        order, ends = codes.argsort(kind="stable"), np.bincount(codes).cumsum()
        for (start, end), rows in zip(edges, np.split(order, ends[:-1]), strict=True):
            if end > since and start < until:
                parts.append(Span(start, end, unfiled=[samples.take(rows)]))
    return _combined(parts, calendar)


def figures(
    archive: Archive,
    span: Span,
    encoded: Sequence[bytes],
    model: str,
    correction: Correction | None,
) -> Figures | None:
    """A period's figures, given its rows as they are stored. This does not use the database."""
    whole, scorer = archive.history.merged(span.rows, encoded), archive.scorer
    if span.unfiled:
        samples = concatenate(span.unfiled)
        fresh = Figures(scorer.suite(samples, model or None))
        if correction is not None:
            fresh = Figures(
                fresh.labelled,
                scorer.suite(samples, model or None, correction),
                correction.undefined,
            )
        whole = fresh if whole is None else fresh.merged(whole)
    return whole


def _of(archive: Archive, name: str, model: str, unfiled: Iterable[Frame]) -> Frame:
    """The unfiled samples of one group, or of one challenger."""
    scorer, parts, seen = archive.scorer, [], 0
    for samples in unfiled:
        if seen > _MOST_UNFILED:
            break
        seen += len(samples)
        if name != OVERALL:
            samples = samples.take(scorer.in_group(samples, name))
        parts.append(samples.take(scorer.is_sample(samples, model)) if model else samples)
    return concatenate(parts[::-1])


def _combined(parts: list[Span], calendar: Periods | None) -> list[Span]:
    """Widen the parts to the calendar's periods, and merge those that overlap."""
    for part in parts:
        if calendar and part.end - part.start <= 1.1 * calendar.length:
            number = calendar.number((part.start + part.end) / 2)
            part.start, part.end = calendar.start(number), calendar.start(number + 1)
    combined: list[Span] = []
    for part in sorted(parts, key=lambda part: part.start):
        if combined and part.start < (last := combined[-1]).end:
            last.end = max(last.end, part.end)
            last.rows += part.rows
            last.unfiled += part.unfiled
        else:
            combined.append(part)
    return combined


def period(
    archive: Archive,
    span: Span,
    figures: Figures,
    keys: Sequence[str] | None,
    intervals: bool = True,
) -> Period:
    """What is shown of a period: the corrected values, if it has any."""
    suite = figures.labelled if figures.corrected is None else figures.corrected
    known = None if keys is None else [key for key in keys if key in suite.members]
    if known is None:
        values, ends = dict(suite.get()), dict(suite.interval()) if intervals else {}
    else:
        values, ends = measure(suite, known)
    # A period from other options may lack keys that today's suite has.
    for key in (*figures.undefined, *(key for key in keys or () if key not in values)):
        if keys is None or key in keys:
            values[key], ends[key] = math.nan, UNDEFINED
    outdated = any(row.epoch not in (None, archive.meta.epoch) for row in span.rows)
    return Period(span.start, span.end, values, ends, True, figures.corrected is not None, outdated)


def mature_before(archive: Archive, as_of: float | None) -> float:
    """Periods that end by this time hold no prediction that is newer than the window."""
    settings, end = archive.settings, -math.inf if as_of is None else as_of
    if not archive.apart or settings.default_label is not None:
        return end if archive.apart else math.inf
    since = math.nextafter(end, math.inf)
    pending = archive.store.overlapping(since, math.inf)
    cut = archive.read([chunk for chunk in pending if chunk.first < since], since, math.inf, [TIME])
    later = (chunk.first for chunk in pending if chunk.first >= since)
    return float(min(cut[TIME].min(initial=math.inf), min(later, default=math.inf)))


def extent(archive: Archive, now: float) -> tuple[float, float] | None:
    """From the start of the first period to the end of the last."""
    found = spans(archive, now)
    return (found[0].start, found[-1].end) if found else None
