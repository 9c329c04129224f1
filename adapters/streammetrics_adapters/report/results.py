"""Finished metrics as JSON and CSV."""

import io
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

import streammetrics as sm

from ..breakdown import Breakdown, Contest, Span, readings
from ..text import group_name, is_date
from .spreadsheet import write_csv

_EPOCH = datetime.fromtimestamp(0, UTC)
_PLACES = ("model", "group", "start", "end")


def as_json(
    parts: Mapping[str, Breakdown],
    uncorrected: Mapping[str, Breakdown] | None = None,
    segments: Sequence[Any] | None = None,
    contests: Sequence[Contest] = (),
) -> str:
    """One model is its suite's dict, plus any "groups", "by_field" and "windows".

    Several go by name. Where `parts` are corrected for coverage, each dict has the figures of the
    labelled pairs as they are, and those of `parts` under "corrected". The `segments` are
    those of the first model.
    """
    models = {
        name: _document(uncorrected[name], part) if uncorrected else _document(part)
        for name, part in parts.items()
    }
    for contest in contests:
        models[contest.challenger] |= {"verdict": contest.verdict, "comparison": contest}
    if segments is not None:
        models[next(iter(parts))]["segments"] = segments
    document = models.popitem()[1] if len(models) == 1 else models
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


def _document(part: Breakdown, corrected: Breakdown | None = None) -> dict[str, Any]:
    def cell(kind: str, key: Any) -> dict[str, Any]:
        figures = _figures(getattr(part, kind)[key])
        return figures | (
            {"corrected": _figures(getattr(corrected, kind)[key])} if corrected else {}
        )

    document = _figures(part.whole)
    if corrected:
        document["corrected"] = _figures(corrected.whole)
    if part.groups:
        keys = sorted(part.groups, key=group_name)
        document["groups"] = {group_name(k): cell("groups", k) for k in keys}
    if part.alone:
        document["by_field"] = {k: cell("alone", k) for k in part.alone}
    if part.windows:
        document["windows"] = [_ends(k) | cell("windows", k) for k in part.windows]
    return document


def as_csv(parts: Mapping[str, Breakdown], contests: Sequence[Contest] = ()) -> str:
    """For each model, a row for the whole, one for each group and one for each window."""
    rows, verdicts = [], {each.challenger: each.verdict for each in contests}
    for name, part in parts.items():
        cells: list[tuple[dict[str, Any], sm.Metric]] = [({}, part.whole)]
        groups = {group_name(key): group for key, group in part.groups.items()}
        cells += [({"group": key}, groups[key]) for key in sorted(groups)]
        cells += [({"group": key}, group) for key, group in part.alone.items()]
        cells += [(_ends(span), window) for span, window in part.windows.items()]
        whole, *others = ({"model": name} | where | _figures(metric) for where, metric in cells)
        whole |= {"verdict": verdicts[name]} if name in verdicts else {}
        rows += [whole, *others]
    present = dict.fromkeys(key for row in rows for key in row)
    header = list({key: None for key in _PLACES if key in present} | present)
    file = io.StringIO()
    write_csv([header, *([row.get(key) for key in header] for row in rows)], file)
    return file.getvalue()


def _figures(metric: sm.Metric) -> dict[str, Any]:
    if isinstance(metric, sm.Suite):
        return dict(metric.get())
    return {"n": metric.n} | {key: part.get() for key, part in readings(metric).items()}


def _ends(span: Span) -> dict[str, Any]:
    if not all(map(is_date, span)):
        return {"start": span[0], "end": span[1]}
    start, end = (f"{(_EPOCH + timedelta(seconds=t)).isoformat()[:-6]}Z" for t in span)
    return {"start": start, "end": end}
