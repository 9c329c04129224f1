"""Tables as lines. Rich's own would cut numbers short, and take seconds over 10,000 rows."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment, Segments
from rich.style import Style

from ..report.content import Listing
from ..text import short_names

DIM, BOLD = Style(dim=True), Style(bold=True)
STATES = {
    state: Style.parse(style)
    for style, states in {
        "green": ["ok", "live", "best", "better"],
        "yellow": ["suspect", "waiting", "note", "unknown", "rebuilding", "corrected", "muted"],
        "bold red": ["firing", "offline", "failing", "worse"],
    }.items()
    for state in states
}
_INTERVAL = "95% interval"


class _Column(NamedTuple):
    cells: Sequence[Segment]
    """The heading, and then a cell for each row."""
    width: int
    is_figure: bool = False


def grid(table: Listing, width: int, rows: int | None = None) -> Segments:
    """Where `width` is short, long names are cut, the intervals go, and then the last columns."""
    columns, remarks = _columns(table, table.columns, rows), []
    if rows is not None and len(table.rows) > rows:
        remarks.append(f"{len(table.rows) - rows:,} more")

    def excess() -> int:
        return sum(column.width + 2 for column in columns) - 2 - width

    if excess() > 0:
        columns = _columns(table, short_names(table.columns, 18), rows)
    if excess() > 0:
        names = columns[0]
        columns[0] = names._replace(width=max(names.width - excess(), min(names.width, 28)))
    if excess() > 0:
        remarks.append("a wider terminal shows more columns")
        columns = [column for column in columns if column.cells[0].text != _INTERVAL]
    while excess() > 0 and len(columns) > 2:
        columns.pop()

    segments = []
    for row in range(len(columns[0].cells)):
        gap = 0  # spaces are written only before text, so that no line ends in them
        for cells, room, is_figure in columns:
            text, style, _ = cells[row]
            if cell_len(text) > room:
                text = f"{set_cell_size(text, room - 1)}…"
            spare = room - cell_len(text)
            if text:
                segments.append(Segment(" " * (gap + spare * is_figure) + text, style))
                gap = 2 + spare * (not is_figure)
            else:
                gap += room + 2
        segments.append(Segment.line())
    if remarks:
        segments += [Segment(f"({'; '.join(remarks)})", DIM), Segment.line()]
    return Segments(segments)


def _columns(table: Listing, headings: Sequence[str], rows: int | None) -> list[_Column]:
    def column(cells: list[Segment], is_figure: bool = False) -> _Column:
        return _Column(cells, max(cell_len(cell.text) for cell in cells), is_figure)

    columns = []
    for i, heading in enumerate(headings):
        cells = [row[i] for row in table.rows[:rows]]
        is_figure = not all(isinstance(cell.value, str) for cell in cells)
        texts = [Segment(heading, BOLD), *(Segment(cell.text) for cell in cells)]
        columns.append(column(texts, i > 0 and is_figure))
        if any(cell.state for cell in cells):
            columns.append(
                column([Segment(""), *(Segment(c.state, STATES.get(c.state)) for c in cells)])
            )
        if any(cell.note for cell in cells):
            columns.append(
                column([Segment(text, DIM) for text in (_INTERVAL, *(c.note for c in cells))])
            )
    return columns
