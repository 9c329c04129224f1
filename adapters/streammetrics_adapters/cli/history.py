"""`streammetrics history`."""

from typing import Annotated

from typer import Option

from streammetrics.windows.calendar import Periods

from ..errors import InputError
from ..records.database import existing_folder
from .records import (
    GroupName,
    Name,
    Since,
    StateRoot,
    TableFile,
    Until,
    check_table_file,
    span,
    write_table,
)


def command(
    name: Name = "default",
    state: StateRoot = None,
    output: TableFile = None,
    group: GroupName = None,
    since: Since = None,
    until: Until = None,
    step: Annotated[
        str | None, Option(metavar="SPAN", help="Merge shorter periods, as in 1d, 1w or 1mo.")
    ] = None,
) -> None:
    """Export a monitor's metrics by period of prediction time. The monitor may be running.

    The rows with no group are of the whole stream.
    """
    from ..monitor import control, export

    check_table_file(output)
    try:
        Periods(step or 1)
    except ValueError as error:
        raise InputError(str(error).replace("period", "--step", 1)) from None
    with control.reading(existing_folder(state, name)) as archive:
        rows = export.history(archive, group, *span(since, until, archive.settings), step)
        if not write_table(rows, output):
            raise InputError(f"{name} has no such history")
