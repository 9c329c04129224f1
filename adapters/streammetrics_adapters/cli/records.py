"""What the commands that work with a monitor's records have in common."""

import math
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

from typer import Argument, Option

from ..decode import BadValue, read_time
from ..errors import InputError, brief

if TYPE_CHECKING:
    from ..monitor.settings import Settings

Name = Annotated[str, Argument(metavar="NAME", help="The monitor.")]
StateRoot = Annotated[str | None, Option(metavar="DIR", help="The --state that it was run with.")]
GroupName = Annotated[str | None, Option(metavar="NAME", help="Only this group.")]
Since = Annotated[str | None, Option(metavar="TIME", help="From this time on, such as 2025-03-01.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Up to this time, and not including it.")]
TableFile = Annotated[
    Path | None,
    Option(
        "--output", "-o", metavar="FILE", help="A .csv or .parquet; without it, CSV is printed."
    ),
]


def span(since: str | None, until: str | None, settings: "Settings") -> tuple[float, float]:
    """The two times in seconds. One that names no zone is in the monitor's."""

    def seconds(flag: str, text: str | None, default: float) -> float:
        try:
            return default if text is None else read_time(text, None, ZoneInfo(settings.timezone))
        except BadValue:
            raise InputError(
                f"{flag} {brief(text)} is not a time such as 2025-03-01T12:00"
            ) from None

    start, end = seconds("--since", since, -math.inf), seconds("--until", until, math.inf)
    if start >= end:
        raise InputError(
            "--until must be later than --since; for one day, give the next as --until"
        )
    return start, end


def check_table_file(output: Path | None) -> None:
    if output and output.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--output {output} must end in .csv or .parquet")


def write_table(parts: Iterator[dict[str, list[Any]]], output: Path | None) -> int:
    """Write the parts of one table, if there are any, and return its number of rows."""
    from ..report.spreadsheet import write_csv

    if (first := next(parts, None)) is None:
        return 0
    if output and output.suffix.lower() == ".parquet":
        return _write_parquet(chain([first], parts), output)
    count = 0
    with (
        output.open("w", encoding="utf-8", newline="")
        if output
        else nullcontext(sys.stdout) as file
    ):
        write_csv([list(first)], file)
        for part in chain([first], parts):
            write_csv(rows := list(zip(*part.values(), strict=True)), file)
            count += len(rows)
    return count


def _write_parquet(parts: Iterator[dict[str, list[Any]]], path: Path) -> int:
    """What is undefined is null. A column that is empty at first, or of mixed types, is text."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def array(values: list[Any], kind: Any = None) -> Any:
        if kind is None and (types := set(map(type, values)) - {type(None)}) and str not in types:
            return pa.array(values, pa.float64() if float in types else None, from_pandas=True)
        if kind is None or kind == pa.string():
            return pa.array(
                [None if value is None else str(value) for value in values], pa.string()
            )
        return pa.array([None if type(v) is str else v for v in values], kind, from_pandas=True)

    table = pa.table({name: array(values) for name, values in next(parts).items()})
    count, schema = len(table), table.schema
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        writer.write_table(table)
        for part in parts:
            writer.write_table(
                table := pa.table([array(part[c.name], c.type) for c in schema], schema=schema)
            )
            count += len(table)
    return count
