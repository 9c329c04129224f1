"""Finished metrics as JSON and CSV, and judged by rules."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

import streammetrics as sm
from streammetrics.monitoring.rules import Rule

from ..breakdown import Breakdown, Span, readings
from ..text import is_date
from .spreadsheet import write_csv

_EPOCH = datetime.fromtimestamp(0, UTC)
_PLACES = ("model", "group", "start", "end")


def as_json(parts: Mapping[str, Breakdown]) -> str:
    """One model is its suite's dict, plus any "groups" and "windows". Several go by name."""
    models = {}
    for name, part in parts.items():
        models[name] = figures = _figures(part.whole)
        if part.groups:
            figures["groups"] = {key: _figures(group) for key, group in _groups(part)}
        if part.windows:
            figures["windows"] = [_ends(span) | _figures(m) for span, m in part.windows.items()]
    document = models.popitem()[1] if len(models) == 1 else models
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


def as_csv(parts: Mapping[str, Breakdown]) -> str:
    """For each model, a row for the whole, one for each group and one for each window."""
    rows = []
    for name, part in parts.items():
        cells: list[tuple[dict[str, Any], sm.Metric]] = [({}, part.whole)]
        cells += [({"group": key}, group) for key, group in _groups(part)]
        cells += [(_ends(span), window) for span, window in part.windows.items()]
        rows += [{"model": name} | where | _figures(metric) for where, metric in cells]
    present = dict.fromkeys(key for row in rows for key in row)
    header = list({key: None for key in _PLACES if key in present} | present)
    file = io.StringIO()
    write_csv([header, *([row.get(key) for key in header] for row in rows)], file)
    return file.getvalue()


def failures(parts: Mapping[str, Breakdown], rules: Sequence[Rule]) -> Iterator[str]:
    """The rules that a model breaks. An undefined figure breaks them: it shows nothing good."""
    for name, part in parts.items():
        figures, of = _figures(part.whole), f" of {name!r}" if len(parts) > 1 else ""
        for rule in rules:
            if math.isnan(value := figures[rule.key]):
                yield f"{rule}: {rule.key}{of} is undefined"
            elif rule.breached(value):
                yield f"{rule}: {rule.key}{of} is {value:.12g}"


def _figures(metric: sm.Metric) -> dict[str, Any]:
    if isinstance(metric, sm.Suite):
        return dict(metric.get())
    return {"n": metric.n} | {key: part.get() for key, part in readings(metric).items()}


def _groups(part: Breakdown) -> list[tuple[str, sm.Metric]]:
    """By name. The parts of a key are joined by " / ", and quoted if they hold a slash."""

    def name(key: Any) -> str:
        if not isinstance(key, tuple):
            return str(key)
        return " / ".join(repr(p) if set(str(p)) & set("/'\"") else str(p) for p in key)

    return sorted(((name(key), group) for key, group in part.groups.items()), key=lambda p: p[0])


def _ends(span: Span) -> dict[str, Any]:
    if not all(map(is_date, span)):
        return {"start": span[0], "end": span[1]}
    start, end = (f"{(_EPOCH + timedelta(seconds=t)).isoformat()[:-6]}Z" for t in span)
    return {"start": start, "end": end}
