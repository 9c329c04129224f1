"""Parquet. Only the wanted columns are read, and a large row group a part at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .rows import Rows, match

_CELLS = 1 << 18


def read_parquet(file: Any, names: Sequence[str]) -> Iterator[Rows]:
    parquet = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
    routes = list(_routes(parquet.schema_arrow))
    header = [".".join(route) for route in routes]
    wanted = {name: routes[i] for name, i in match(names, header).items()}
    columns = sorted({".".join(route) for route in wanted.values()})
    start = 1
    for batch in parquet.iter_batches(max(_CELLS // len(columns), 1024), columns=columns):
        picked = {
            name: pc.struct_field(batch[top], list(inner)) if inner else batch[top]
            for name, (top, *inner) in wanted.items()
        }
        yield Rows(picked, range(start, start + len(batch)), unit="row")
        start += len(batch)


def _routes(fields: Any, parent: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The way to each column, and to each field within a struct."""
    for field in fields:
        yield (*parent, field.name)
        if pa.types.is_struct(field.type):
            yield from _routes(field.type, (*parent, field.name))
