"""`streammetrics samples`."""

from itertools import chain
from typing import Annotated

from typer import Option

from ..errors import InputError
from ..records.database import existing_folder
from ..text import counted, moment
from . import say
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
    wrong: Annotated[bool, Option("--wrong", help="Only the mistakes.")] = False,
    worst: Annotated[
        int | None, Option(metavar="N", min=1, help="Only the N largest errors, the worst first.")
    ] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="The predictions that have no label instead.")
    ] = False,
    group: GroupName = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Export a monitor's labelled samples, with their ids. The monitor may be running.

    To correct labels, edit them in the file and pass it to import --labels.
    """
    from ..monitor import control, export
    from ..monitor.selection import RecordFilter
    from ..records.frame import Frame

    check_table_file(output)
    if unlabelled and (wrong or worst):
        raise InputError("--wrong and --worst need labels, so they cannot go with --unlabelled")
    with control.reading(existing_folder(state, name)) as archive:
        if (wrong or worst) and not archive.scorer.task.has_loss:
            raise InputError(f"{name} has no --threshold, so none of its scores is a mistake")
        start, end = span(since, until, archive.settings)
        selection = RecordFilter(since=start, until=end, group=group, wrong=wrong)
        parts = export.selected(archive, selection, labelled=not unlabelled)
        if (first := next(parts, None)) is None and not unlabelled:
            export.check_group(group, export.group_names(archive))
        parts = chain([first or Frame({})], parts)
        if worst:
            parts = iter([export.worst(archive.scorer, parts, worst)])
        count = write_table((export.columns(archive.scorer, part) for part in parts), output)
        say(counted(count, "prediction" if unlabelled else "mistake" if wrong else "sample"))
        if archive.meta.removed:
            oldest, expired = archive.oldest_arrival(), counted(archive.meta.removed, "record")
            when = f" that arrived before {moment(int(oldest))} UTC" if oldest else ""
            say(f"{expired}{when} have expired, by --retain or --max-disk")
