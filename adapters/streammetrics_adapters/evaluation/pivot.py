"""`--model`: rows that each hold one model's prediction become rows that hold them all."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..decode.arrow import Array, python_values
from ..decode.samples import objects
from ..decode.scoring import Field, take
from ..errors import InputError, brief
from .batch import RowBatch, by_row
from .ids import locate
from .keys import Keys
from .ledger import Ledger

MAX_MODELS = 20


def pivoted(batches: Sequence[RowBatch], ledger: Ledger) -> RowBatch:
    """The ids that every model predicted. All but the predictions come from the first model."""
    kept = [batch.predicted for batch in batches]

    def joined(columns: Sequence[Any]) -> Any:
        return _concatenated([take(part, rows) for part, rows in zip(columns, kept, strict=True)])

    first = batches[0]
    ids = joined([batch.ids for batch in batches])
    names = joined([batch.fields["model"].values for batch in batches])
    rows = _shared_rows(ids, names, first.fields["model"].name)
    champion = next(iter(rows.values()))
    ledger.leave_out(len(ids) - len(champion) * len(rows), "whose id not every model predicted")

    def field(parts: Sequence[Field], rows: Array) -> Field:
        values, empty = joined([p.values for p in parts]), joined([p.empty for p in parts])
        return Field(parts[0].name, take(values, rows), empty[rows], [])

    def written(name: str) -> list[Any]:
        parts = [objects(python_values(batch.written[name])) for batch in batches]
        return list(joined(parts)[champion])

    predictions = [part for batch in batches for part in batch.predictions.values()]
    roles = [role for role in first.fields if role != "model"]
    return RowBatch(
        {role: field([batch.fields[role] for batch in batches], champion) for role in roles},
        {name: field(predictions, own) for name, own in rows.items()},
        np.ones(len(champion), bool),
        {name: joined([batch.by[name] for batch in batches])[champion] for name in first.by},
        {name: written(name) for name in first.written},
        first.decimal,
    )


def _shared_rows(ids: Array, names: Keys, field: str) -> dict[str, Array]:
    """For each model in the order of their first rows, its row of each id that all have."""
    codes, starts = np.unique(names.codes, return_index=True)
    if len(codes) > MAX_MODELS:
        raise InputError(f"{field!r} names {len(codes):,} models, and --model takes {MAX_MODELS}")
    own = {names.categories[c]: np.flatnonzero(names.codes == c) for c in codes[starts.argsort()]}
    champion = next(iter(own.values()))
    places = {}
    for name, rows in own.items():
        rows = rows[ids[rows].argsort()]
        places[name] = rows[locate(ids[rows], ids[champion])]
    shared = reduce(np.logical_and, (ids[rows] == ids[champion] for rows in places.values()))
    if not shared.any():
        raise InputError(
            f"no id was predicted by all of {brief(list(own))}; "
            f"for models that see different rows, pass --by {field} instead of --model"
        )
    return {name: rows[shared] for name, rows in places.items()}


def _concatenated(parts: list[Any]) -> Any:
    if isinstance(parts[0], Keys):
        return Keys.concatenated(parts)
    if all(isinstance(part, Mapping) and part.keys() == parts[0].keys() for part in parts):
        return {label: np.concatenate([part[label] for part in parts]) for label in parts[0]}
    return np.concatenate(list(map(by_row, parts)))
