"""The parts of the API that take parameters: history, past alerts and samples."""

import io
from collections.abc import Callable, Mapping
from typing import Any

from starlette.exceptions import HTTPException

import streammetrics as sm

from ..decode import BadValue, read_time
from ..errors import InputError, brief, nearest
from ..monitor import export
from ..monitor.status import Watched
from ..report.spreadsheet import write_csv
from ..signals import segments

MAX_ROWS = 100_000

Query = Mapping[str, str]


def history(monitor: Watched, query: Query) -> object:
    given = _read(query, group=str, since=read_time, until=read_time, step=_step, model=str)
    models = monitor.view().models if "model" in given else ()
    if "model" in given and given["model"] not in models:
        hint = nearest(given["model"], models) if models else "it has only one"
        raise HTTPException(404, f"{monitor.name} has no model {brief(given['model'])}; {hint}")
    if not (periods := monitor.history(**given)):
        _check_group(monitor, given.get("group"))
    return periods


def alerts(monitor: Watched, query: Query) -> object:
    given = _read(query, since=read_time, limit=_count)
    return monitor.supervisor.log(**given) if monitor.supervisor else []


def samples(monitor: Watched, query: Query) -> bytes:
    """As CSV: the newest labelled samples or, with `wrong` or `segment`, the worst mistakes."""
    given = _read(
        query, group=str, since=read_time, until=read_time, wrong=_flag, segment=str, limit=_count
    )
    segment, limit = given.pop("segment", None), given.pop("limit", MAX_ROWS)
    if given.pop("wrong", False) or segment:
        mistakes = monitor.samples(**given, wrong=True, limit=MAX_ROWS)
        try:
            task = monitor.settings.description()
            found = segments.worst([mistakes] if len(mistakes) else [], task, segment, limit)
        except InputError as error:
            raise HTTPException(400, str(error)) from None
    else:
        found = monitor.samples(**given, limit=limit)
    if not len(found):
        _check_group(monitor, given.get("group"))
    columns, text = export.columns(monitor.scorer, found), io.StringIO()
    write_csv([list(columns), *zip(*columns.values(), strict=True)], text)
    return text.getvalue().encode()


def _read(query: Query, **readers: Callable[[str], Any]) -> dict[str, Any]:
    given = {}
    for key, value in query.items():
        if key not in readers:
            raise HTTPException(400, f"unknown parameter {brief(key)}; {nearest(key, readers)}")
        try:
            given[key] = readers[key](value)
        except (BadValue, ValueError) as error:
            raise HTTPException(400, f"{key}={brief(value)}: {error}") from None
    return given


def _check_group(monitor: Watched, group: str | None) -> None:
    if group and monitor.group(group) is None and monitor.group(group, total=True) is None:
        names = [each.name for each in monitor.groups(())]
        hint = nearest(group, names) if names else "it has no groups"
        raise HTTPException(404, f"{monitor.name} has no group {brief(group)}; {hint}")


def _step(text: str) -> float | str:
    return text if text == "1mo" else sm.seconds(text)


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MAX_ROWS):
        raise ValueError(f"give a whole number from 1 to {MAX_ROWS:,}")
    return int(text)


def _flag(text: str) -> bool:
    if text.lower() not in ("", "true", "1", "false", "0"):
        raise ValueError("give true or false")
    return text.lower() not in ("false", "0")
