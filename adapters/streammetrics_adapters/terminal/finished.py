"""The printed report on finished metrics."""

from collections.abc import Mapping, Sequence

from rich.console import Console, Group, RenderableType
from rich.text import Text

import streammetrics as sm

from .. import text
from ..breakdown import Breakdown, confusion_of
from ..report import panels, tables
from ..report.content import Table
from .grid import grid

ROWS = 30
"""Of each table, at a terminal. A pipe gets them all."""
CLASSES = 10


def print_report(models: Mapping[str, sm.Metric], *, notes: Sequence[str] = ()) -> None:
    """Print the metrics side by side, and each model's confusion, groups and windows."""
    parts = {name: Breakdown(metric) for name, metric in models.items()}
    wholes = {name: part.whole for name, part in parts.items()}
    console = Console()
    rows = ROWS if console.is_terminal else None
    if not console.is_terminal:
        console.width = 10_000  # a file has no edge to wrap at
    shown: list[RenderableType] = [grid(tables.side_by_side(wholes), console.width)]

    def add(title: str, whose: str, note: str, table: Table) -> None:
        heading = Text.assemble((f"{title} of {whose}" if whose else title, "bold"), "  ")
        heading.append(note, "dim").rstrip()
        shown.extend([Text(), heading, grid(table, console.width, rows)])

    for name, whole in wholes.items():
        whose = text.name(name) if len(wholes) > 1 else ""
        if whole.n and (confusion := confusion_of(whole)) and len(confusion) <= CLASSES:
            add("Confusion", whose, "", tables.confusion(confusion))
        if whole.n and isinstance(whole, sm.Multiclass):
            add("Classes", whose, "Worst first, by F1.", tables.classes(whole))
    for panel in panels.listings(parts):
        add(panel.title, panel.scope, panel.note, panel.table)
    console.print(Group(*shown))
    if notes:
        console.print(Text("\n".join(["", *map(text.printable, notes)])), soft_wrap=True)
