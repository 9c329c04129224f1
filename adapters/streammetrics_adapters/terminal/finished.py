"""The printed report on finished metrics."""

from collections.abc import Mapping, Sequence

from rich.console import Console, Group, RenderableType
from rich.text import Text

from ..breakdown import Contest
from ..records.frame import Frame
from ..report.finished import Models, Report
from .grid import grid

ROWS = 30
"""Of each table, at a terminal. A pipe gets them all."""


def print_report(
    models: Models,
    *,
    notes: Sequence[str] = (),
    method: Mapping[str, str] = {},
    contests: Sequence[Contest] = (),
    samples: Frame | None = None,
) -> None:
    """Print the metrics side by side, and then the confusion, classes, groups and windows."""
    report, console = Report(models, notes, method, contests, samples), Console()
    rows = ROWS if console.is_terminal else None
    if not console.is_terminal:
        console.width = 10_000  # a file has no edge to wrap at
    shown: list[RenderableType] = [grid(report.metrics(), console.width)]
    for listing in report.listings():
        title = f"{listing.title} of {listing.scope}" if listing.scope else listing.title
        heading = Text.assemble((title, "bold"), "  ")
        heading.append(f"{listing.note} {listing.order}".strip(), "dim").rstrip()
        shown += [Text(), heading, grid(listing, console.width, rows) if listing.rows else Group()]
    console.print(Group(*shown))
    facts = [f"{fact.label}: {fact.value}" for fact in report.method]
    for lines in ([verdict.text for verdict in report.verdicts()], facts, report.notes):
        if lines:
            console.print(Text("\n".join(["", *lines])), soft_wrap=True)
