"""`streammetrics drop`."""

import sys
from typing import Annotated

from typer import Option

from ..decode.labels import read_id
from ..errors import InputError
from ..records.database import existing_folder
from ..text import counted, moment
from . import say
from .records import GroupName, Name, Since, StateRoot, Until, span


def command(
    name: Name = "default",
    state: StateRoot = None,
    group: GroupName = None,
    since: Since = None,
    until: Until = None,
    id: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Only this id; its parts are separated by commas."),
    ] = None,
    value: Annotated[
        float | None, Option(metavar="X", help="Only where the truth or the prediction is X.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Delete some of a monitor's records, and compute its figures again without them.

    It says what it would drop, and asks. The monitor may be running.
    """
    from ..decode.fields import combine
    from ..monitor import control, export
    from ..monitor.history import OVERALL
    from ..monitor.selection import RecordFilter
    from ..records.chunks import is_scored
    from ..records.frame import TIME

    if group is None and since is None and until is None and not id and value is None:
        raise InputError("say what to drop: --since, --until, --group, --id or --value")
    folder = existing_folder(state, name)
    with control.reading(folder) as archive:
        (start, end), fields = span(since, until, archive.settings), len(archive.settings.id)
        ids = [
            [[read_id(part)] for part in text.split(",", max(fields - 1, 0))] for text in id or ()
        ]
        selection = RecordFilter(
            since=start,
            until=end,
            group=group,
            value=value,
            ids=tuple(combine("id", i)[0] for i in ids),
        )
        found = [
            (len(r), is_scored(r).sum(), r[TIME].min(), r[TIME].max())
            for r in export.selected(archive, selection)
        ]
        sealed = [
            row
            for row in archive.history.rows(group or OVERALL, "", start, end)
            if row.epoch is not None
        ]
        whole = sum(
            row.n for row in sealed if selection.is_span and start <= row.start and row.end <= end
        )
        if not found:
            export.check_group(group, export.group_names(archive))
    if found:
        counts, labelled, firsts, lasts = zip(*found, strict=True)
        say(
            f"This drops {counted(sum(counts), 'record')} of {name} ({sum(labelled):,} labelled), "
            f"from {moment(int(min(firsts)))} to {moment(int(max(lasts)))} UTC."
        )
    if whole:
        say(f"It drops the history of {counted(whole, 'sample')} whose records have expired.")
    if sum(row.n for row in sealed) > whole:
        say("Where records have expired, only whole periods can be dropped; the rest stays.")
    if not (found or whole):
        raise InputError(f"{name} has no such records")
    if not (yes or _confirmed()):
        raise InputError("nothing was dropped; answer y, or pass --yes")
    with control.Control(folder) as monitor:
        dropped = monitor.request("drop", selection=selection)
        monitor.request("settle")
    say(f"Dropped {counted(dropped, 'record')}.")


def _confirmed() -> bool:
    print("Drop them for good? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
