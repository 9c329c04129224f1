"""Reading a reference from a file, such as the training set with the model's predictions."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from ..decode import Role
from ..decode.arrow import python_values
from ..decode.features import read_features
from ..decode.fields import split_models
from ..decode.refusals import Empty
from ..errors import InputError, brief
from ..options import Options
from ..records.frame import FEATURE, GROUP, PRED, TIME, Frame, column
from ..sources.files.conventions import Conventions
from ..sources.files.inputs import Source
from ..sources.files.rows import Rows, Wanted
from ..text import group_name

_ROWS_PER_STEP = 2000


def read_reference(path: str, options: Options) -> Iterator[Frame]:
    """The file's predictions, features, groups and times. It may lack any of them."""
    source, values = Source(Path(path)), options.values()
    conventions = Conventions(source.name, values)
    # The champion has one field, or one for each quantile.
    preds = next(iter(split_models(values, options.pred).values()), [])
    times = [options.time] if options.time else []
    names = list(dict.fromkeys([*preds, *times, *options.by, *options.feature]))

    def read(role: Role, name: str, unit: str, places: Any, raw: list[Any]) -> list[Any]:
        found, failed = values.column(role, raw)
        found = list(found)
        for index, error in failed.items():
            if role == "pred" and not isinstance(error, Empty):
                place = f"{source.name}, {unit} {places[index]}"
                raise InputError(f"--reference {place}: {name!r} {error} (got {brief(raw[index])})")
            found[index] = None
        return found

    for rows in _rows(source, names, [*preds, *options.feature]):
        if len(rows.places):
            conventions.settle(rows, preds if values.is_number("pred") else [], times)
        for at in range(0, len(rows.places), _ROWS_PER_STEP):
            part = slice(at, at + _ROWS_PER_STEP)
            places = rows.places[part]
            raw = {name: python_values(found[part]) for name, found in rows.columns.items()}
            columns = {FEATURE + f: read_features(raw[f], values.decimal) for f in options.feature}
            if preds:
                parts = [raw[name] for name in preds]
                cells = list(map(list, zip(*parts, strict=True))) if len(parts) > 1 else parts[0]
                columns[PRED] = read("pred", options.pred[0], rows.unit, places, cells)
            if options.by:
                keys = zip(
                    *(read("key", by, rows.unit, places, raw[by]) for by in options.by), strict=True
                )
                columns[GROUP] = [None if None in key else group_name(key) for key in keys]
            # Rows without a time all count as one time of day, and so show no cycle.
            moments = (
                read("time", times[0], rows.unit, places, raw[times[0]])
                if times
                else [0] * len(places)
            )
            frame = Frame({name: column(found) for name, found in columns.items()})
            yield frame.having({TIME: np.nan_to_num(np.array(moments, np.float64))})


def _rows(source: Source, names: list[str], choices: list[str]) -> Iterator[Rows]:
    """A file must have one of the `choices`, since its header is found by a name in it."""
    errors = []
    for required in choices:
        batches = source.rows(Wanted(names, [name for name in names if name != required]))
        try:
            return chain(list(islice(batches, 1)), batches)
        except InputError as error:
            errors.append(error)
    raise InputError(f"--reference {errors[0]}")


def check_reference(path: str, options: Options, needed: Collection[str]) -> None:
    """Refuse a file that has no values for one of the `needed` columns, or for any."""
    names = dict.fromkeys([PRED], "".join(options.pred[:1]))
    names |= {FEATURE + feature: feature for feature in options.feature}
    found: set[str] = set()
    for frame in read_reference(path, options):
        found.update(name for name in names if frame.has(name).any())
        if found and found.issuperset(needed):
            return
    lacking = [brief(names[name]) for name in needed or names if name not in found]
    raise InputError(f"--reference {path} has no values for {', '.join(lacking)}")
