"""A monitor's history as a table, read from its last snapshot, whether it is running or not."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import streammetrics as sm

from ..errors import InputError, brief, nearest
from ..records.store import STATE, check_format
from .history import OVERALL, combined, merged, stored_names, stored_parts, stored_pieces

Row = dict[str, Any]


@contextmanager
def opened(folder: Path) -> Iterator[sqlite3.Connection]:
    """The state in `folder`, for reading only, and as it is now for the whole block."""
    path = folder / STATE
    if not path.is_file():
        names = sorted(found.parent.name for found in folder.parent.glob(f"*/{STATE}"))
        hint = nearest(folder.name, names) if names else "pass the --state that it was run with"
        raise InputError(f"there is no monitor {brief(folder.name)} in {folder.parent}; {hint}")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            db.execute("BEGIN")
            check_format(db, path)
            yield db
    except (sqlite3.Error, sm.DecodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def rows(
    db: sqlite3.Connection, group: str | None, since: float | None, step: float | None
) -> Iterator[Row]:
    """One for each period: of `group`, or else overall and then of each group."""
    names = stored_names(db)
    if group is not None and group not in names:
        groups = [name for name in names if name != OVERALL]
        hint = nearest(group, groups) if groups else "this monitor has none"
        raise InputError(f"there is no group {brief(group)}; {hint}")
    for name in names if group is None else [group]:
        for span in combined(stored_parts(db, name), since, step):
            start, end = (datetime.fromtimestamp(time, UTC) for time in (span.start, span.end))
            suite = merged(stored_pieces(db, span))
            yield {"group": name or None, "start": start, "end": end, **suite.get()}


def write_parquet(first: Row, rest: Iterator[Row], path: Path) -> None:
    """What is undefined is null."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.Table.from_pylist([first | {"group": ""}]).schema
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        chunk = [first, *islice(rest, 10_000)]
        while chunk:
            columns = [
                pa.array([row[c.name] for row in chunk], c.type, from_pandas=True) for c in schema
            ]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))
            chunk = list(islice(rest, 10_000))
