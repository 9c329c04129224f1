"""`streammetrics history`."""

import sys
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import streammetrics as sm

from ..decode import BadValue, read_time
from ..errors import InputError, brief
from ..monitor import export
from ..records.store import saved_time, state_folder
from ..report.spreadsheet import write_csv
from ..text import moment
from . import say


def command(
    name: Annotated[str, Argument(metavar="NAME", help="The monitor.")] = "default",
    state: Annotated[
        str | None, Option(metavar="DIR", help="The --state that it was run with.")
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv or .parquet; without it, CSV is printed.")
    ] = None,
    group: Annotated[str | None, Option(metavar="NAME", help="Only this group.")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Such as 2025-03-01.")] = None,
    step: Annotated[
        str | None, Option(metavar="SPAN", help="Merge periods shorter than this, such as 1d.")
    ] = None,
) -> None:
    """Export a monitor's metrics by period of prediction time. The monitor may be running.

    The rows with no group are of the whole stream.
    """
    if output and output.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--output {output} must end in .csv or .parquet")
    try:
        start = None if since is None else read_time(since)
        seconds = None if step is None else sm.seconds(step, "--step")
    except BadValue:
        raise InputError(f"--since {brief(since)} is not a time such as 2025-03-01T12:00") from None
    except ValueError as error:
        raise InputError(str(error)) from None
    with export.opened(state_folder(state, name)) as db:
        saved = f"{moment(round(saved_time(db)))} UTC"
        rows = export.rows(db, group, start, seconds)
        if (first := next(rows, None)) is None:
            raise InputError(f"{name} had no such history when it last saved, at {saved}")
        if output and output.suffix.lower() == ".parquet":
            export.write_parquet(first, rows, output)
        else:
            opened = output and output.open("w", encoding="utf-8", newline="")
            with opened or nullcontext(sys.stdout) as file:
                cells = (list(row.values()) for row in chain([first], rows))
                write_csv(chain([list(first)], cells), file)
    say(f"{name}'s history, as it was saved at {saved}")
