"""Paths that lead into a column of a table: into its lists and maps, or JSON in its text."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from ...decode import BadValue, Path
from ...decode.arrow import python_values
from ...decode.arrow_types import pc
from ...decode.paths import ABSENT, is_index
from ...decode.selection import Selection
from .rows import MissingColumn, Rows, Wanted, match, missing, require


class Routes:
    """Which columns of a table to read, and the way from them to the wanted fields."""

    def __init__(self, wanted: Wanted, header: Sequence[str]) -> None:
        self._wanted, self._header = wanted, header
        self.columns = match(wanted.names, header)
        """The place in the header of each column to read."""
        self._direct = list(self.columns)
        self._inner: dict[str, tuple[str, str]] = {}
        """For each path into a column: that column, and the rest of the path."""
        for name in missing(wanted.names, self.columns):
            for end in reversed([i for i, character in enumerate(name) if character in ".["]):
                if name[:end].endswith(".data") and f"{name[: end - 4]}shape" in header:
                    continue  # a flat tensor is read together with its shape
                if end and "*" not in name and (outer := match([name[:end]], header)):
                    self.columns |= outer
                    self._inner[name] = name[:end], name[end:]
                    break
        require(wanted, [*self._direct, *self._inner], header)
        self._unseen = set(self._inner) - set(wanted.optional)

    def follow(self, rows: Rows) -> Rows:
        """The wanted fields of a batch that has the `columns`."""
        if not self._inner:
            return rows
        routes = {name: (name, "") for name in self._direct} | self._inner
        columns = {name: _by_index(rows.columns[top], rest) for name, (top, rest) in routes.items()}
        if not any(column is None for column in columns.values()):
            return Rows(columns, rows.places, rows.broken, rows.unit, rows.separator)

        # Anything else is read as a message would be, from a record with a key for each column.
        keys = {top: f"c{i}" for i, top in enumerate(self.columns)}
        cells = zip(*(python_values(rows.columns[top]) for top in keys), strict=True)
        records = [dict(zip(keys.values(), row, strict=True)) for row in cells]
        paths = {name: Path(keys[top] + rest) for name, (top, rest) in routes.items()}
        rows = pick(paths, self._wanted, records, rows.places, {}, rows)
        for name in sorted(self._unseen) if len(rows.places) else ():
            if all(value is ABSENT for value in rows.columns[name]):
                raise MissingColumn(name, self._header)
        self._unseen.clear()
        return rows


def pick(
    paths: dict[str, Path],
    wanted: Wanted,
    records: list[Any],
    places: Sequence[int],
    refused: dict[int, BadValue],
    like: Rows | None = None,
) -> Rows:
    """The samples in decoded records, of which each may hold several. It adds to `refused`."""
    paired = [path.text for name, path in paths.items() if name in wanted.paired]
    position, _, columns = Selection(list(paths.values()), paired=paired).pick(records, (), refused)
    like = like or Rows({}, ())
    return Rows(
        dict(zip(paths, columns, strict=True)),
        places if type(position) is range else list(map(places.__getitem__, position)),
        like.broken | {places[i]: f"it {error}" for i, error in refused.items()},
        like.unit,
        like.separator,
    )


def _by_index(column: Any, path: str) -> Any:
    """The column that `path` leads to, if Arrow can follow it in every row; or else None."""
    if "[]" in path:
        return None
    for step in Path(path).steps:
        if pa.types.is_struct(column.type) and column.type.get_field_index(step) >= 0:
            column = column.flatten()[column.type.get_field_index(step)]
        elif pa.types.is_list(column.type) and is_index(step) and int(step) >= 0:
            try:
                column = pc.list_element(column, int(step))
            except pa.ArrowInvalid:  # some list is too short
                return None
        else:
            return None
    return column
