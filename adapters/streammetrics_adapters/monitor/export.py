"""A monitor's history and its records as tables."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np

from ..decode.fields import split_models
from ..errors import InputError, brief, nearest
from ..records.chunks import STATUS, Status, is_scored
from ..records.frame import (
    BY,
    FEATURE,
    ID,
    LABEL,
    TIME,
    WEIGHT,
    Frame,
    as_label,
    as_objects,
    concatenate,
    factorize,
)
from . import periods
from .archive import Archive
from .filing import unfiled_samples
from .history import OVERALL
from .scoring import Scorer
from .selection import RecordFilter

Columns = dict[str, list[Any]]
_PERIODS_AT_ONCE = 5000


def history(
    archive: Archive, group: str | None, since: float, until: float, step: str | None
) -> Iterator[Columns]:
    """A row for each period: of `group`, or else of the whole stream and then of each group."""
    meta, keys = archive.meta, ["n", *archive.settings.suite().members]
    now = meta.time or 0.0
    unfiled, names = concatenate(list(unfiled_samples(archive))[::-1]), group_names(archive)
    check_group(group, names)
    by_group = _by_group(archive.scorer, unfiled) | {OVERALL: unfiled}
    mature = periods.mature_before(archive, meta.as_of)
    rows: list[dict[str, Any]] = []
    for name in [OVERALL, *names] if group is None else [group]:
        found = periods.spans(
            archive,
            now,
            name,
            since=since,
            until=until,
            step=step,
            groups=len(names),
            unfiled=by_group.get(name, Frame({})),
        )
        for span in found:
            encoded = archive.history.encoded(span.rows)
            if figures := periods.figures(archive, span, encoded, "", meta.correction):
                period = periods.period(archive, span, figures, None, intervals=False)
                rows.append(
                    {"group": name or None, "start": _date(span.start), "end": _date(span.end)}
                    | {key: period.values.get(key, math.nan) for key in keys}
                    | {
                        "mature": span.end <= mature,
                        "corrected": period.corrected,
                        "outdated": period.outdated,
                    }
                )
        if len(rows) >= _PERIODS_AT_ONCE:
            yield {key: [row[key] for row in rows] for key in rows[0]}
            rows = []
    if rows:
        yield {key: [row[key] for row in rows] for key in rows[0]}


def _by_group(scorer: Scorer, samples: Frame) -> dict[str, Frame]:
    found: dict[str, Frame] = {}
    for _, column in scorer.groupings(samples) if len(samples) else ():
        names, codes = factorize(column)
        rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
        found.update(zip(names, map(samples.take, rows), strict=True))
    return found


def group_names(archive: Archive) -> list[str]:
    names = set(archive.history.names()) - {OVERALL}
    for samples in unfiled_samples(archive):
        for _, column in archive.scorer.groupings(samples):
            names.update(column.tolist())
    return sorted(names)


def check_group(group: str | None, names: list[str]) -> None:
    if group is not None and group not in names:
        hint = nearest(group, names) if names else "this monitor has none"
        raise InputError(f"there is no group {brief(group)}; {hint}")


def selected(
    archive: Archive, selection: RecordFilter, labelled: bool | None = None
) -> Iterator[Frame]:
    """The selected records as the scorer views them: those with a label, those without, or all."""
    for chunk in archive.store.overlapping(selection.since, selection.until):
        records = archive.store.read(chunk.number)
        rows = selection.rows(archive.scorer, records)
        if labelled is not None:
            rows &= is_scored(records) == labelled
        if rows.any():
            yield archive.scorer.view(records.take(rows))


def worst(scorer: Scorer, parts: Iterator[Frame], count: int) -> Frame:
    """The samples with the largest loss, the worst first."""
    kept = Frame({})
    for samples in parts:
        kept = concatenate([kept, samples.take(scorer.is_sample(samples))])
        kept = kept.take(np.argsort(-scorer.loss(kept), kind="stable")[:count])
    return kept


def columns(scorer: Scorer, records: Frame) -> Columns:
    """The records under the names of their fields, so that the table can be imported again."""
    settings, table = scorer.settings, Columns()

    def add(name: str, values: list[Any], otherwise: str) -> None:
        nested = any(isinstance(value, dict | list) for value in values)
        texts = [msgspec.json.encode(value).decode() for value in values] if nested else values
        table[otherwise if name in table else name] = texts

    ids = [_parts(id, len(settings.id)) for id in as_objects(records[ID]).tolist()]
    for i, field in enumerate(settings.label_id or settings.id):
        table[field] = [parts[i] for parts in ids]
    add(settings.time or "time", list(map(_date, records[TIME].tolist())), "prediction_time")
    for field in settings.by:
        table[field] = as_objects(records[BY + field]).tolist()
    labels = as_objects(records[LABEL]).tolist()
    values = settings.values()
    numeric = values.is_number("true")
    add(settings.true, labels if numeric else list(map(as_label, labels)), "label")
    if settings.default_label is not None:
        add("default_label", (records[STATUS] == Status.DEFAULTED).tolist(), "is_default_label")
    fields_of = split_models(values, settings.pred)
    for name, stored in scorer.models.items():
        predictions = as_objects(records[stored]).tolist()
        if len(fields := fields_of.get(name, ())) > 1:  # as for a field for each quantile
            for field, part in zip(fields, values.parts, strict=True):
                add(field, [each and each.get(part) for each in predictions], f"{field}_prediction")
        else:
            add(name, predictions, f"{name}_prediction")
    if settings.weight:
        add(settings.weight, np.nan_to_num(records[WEIGHT], nan=1.0).tolist(), "sample_weight")
    for field in settings.feature:
        table.setdefault(field, as_objects(records[FEATURE + field]).tolist())
    return table


def _parts(id: str | None, count: int) -> list[str | None]:
    """An id of several fields is stored as a JSON list."""
    parts = [id]
    with suppress(msgspec.DecodeError):
        parts = msgspec.json.decode(id, type=list[str | None]) if id and count > 1 else parts
    return parts + [None] * count


def _date(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
