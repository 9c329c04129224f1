"""Parquet, Feather and ORC. Only the wanted columns are read, a part at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa

from .nested import Routes
from .rows import Rows, Wanted
from .threads import read_ahead

Route = tuple[str, ...]

_LARGE_GROUP = 1 << 26
"""Only a row group of more bytes is read through a buffer, which pyarrow 18 can fail to resize."""


def read_parquet(file: Any, wanted: Wanted) -> Iterator[Rows]:
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(file, coerce_int96_timestamp_unit="us")
    # Spark and Hive write instants in UTC as INT96, a type that cannot name its zone.
    instants = {column.path for column in parquet.schema if column.physical_type == "INT96"}
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    largest = max((group.total_byte_size for group in groups), default=0)
    leaves = {column.path for column in parquet.schema}

    def batches(columns: dict[str, Route], size: int) -> Iterable[Any]:
        paths = {name: ".".join(route) for name, route in columns.items()}
        reader = pq.ParquetFile(
            file,
            metadata=parquet.metadata,
            read_dictionary=list({paths.get(name) for name in wanted.categories} & leaves),
            buffer_size=1 << 20 if largest > _LARGE_GROUP else 0,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
        )
        names = sorted(set(paths.values()))
        size = min(size, max(wanted.cells // _values_per_row(parquet.metadata, names), 64))
        return reader.iter_batches(size, columns=names, use_threads=len(names) > 4)  # type: ignore[no-any-return]

    return read_ahead(_rows(parquet.schema_arrow, batches, wanted, instants))


def _values_per_row(metadata: Any, columns: list[str]) -> int:
    """A column of lists may have a thousand, which would make a batch too large."""
    if not metadata.num_row_groups:
        return 1
    group, starts = metadata.row_group(0), tuple(f"{name}." for name in columns)
    chunks = map(group.column, range(group.num_columns))
    values = sum(each.num_values for each in chunks if f"{each.path_in_schema}.".startswith(starts))
    return max(int(values // max(group.num_rows, 1)), 1)


def read_feather(file: Any, wanted: Wanted) -> Iterator[Rows]:
    schema = pa.ipc.open_file(file).schema

    def batches(columns: dict[str, Route], size: int) -> Iterable[Any]:
        used = sorted({schema.get_field_index(route[0]) for route in columns.values()})
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=used))
        return map(reader.get_batch, range(reader.num_record_batches))

    return read_ahead(_rows(schema, batches, wanted))


def read_arrow_stream(file: Any, wanted: Wanted) -> Iterator[Rows]:
    reader = pa.ipc.open_stream(file)
    return read_ahead(_rows(reader.schema, lambda columns, size: reader, wanted))


def read_orc(file: Any, wanted: Wanted) -> Iterator[Rows]:
    import pyarrow.orc

    reader = pyarrow.orc.ORCFile(file)

    def batches(columns: dict[str, Route], size: int) -> Iterable[Any]:
        used = sorted({route[0] for route in columns.values()})
        return (reader.read_stripe(i, used) for i in range(reader.nstripes))

    return read_ahead(_rows(reader.schema, batches, wanted))


def _rows(
    schema: Any,
    batches: Callable[[dict[str, Route], int], Iterable[Any]],
    wanted: Wanted,
    instants: Iterable[str] = (),
) -> Iterator[Rows]:
    fields = list(_routes(schema))
    routes = Routes(wanted, [".".join(route) for route in fields])
    columns = {name: fields[i] for name, i in routes.columns.items()}
    size, start = max(wanted.cells // len(columns), 1024), 1
    for whole in batches(columns, size):
        for offset in range(0, len(whole), size):
            batch = whole.slice(offset, size)
            picked = {name: _column(batch, route) for name, route in columns.items()}
            for name in [name for name, route in columns.items() if ".".join(route) in instants]:
                picked[name] = picked[name].view(pa.timestamp("us", "UTC"))
            yield routes.follow(Rows(picked, range(start, start + len(batch)), unit="row"))
            start += len(batch)


def _column(batch: Any, route: Route) -> Any:
    column = batch[route[0]]
    for name in route[1:]:
        column = column.flatten()[column.type.get_field_index(name)]
    return column


def _routes(fields: Any, parent: Route = ()) -> Iterator[Route]:
    """The way to each column, and to each field within a struct."""
    for field in fields:
        yield (*parent, field.name)
        if pa.types.is_struct(field.type):
            yield from _routes(field.type, (*parent, field.name))
