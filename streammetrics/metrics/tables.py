"""Tables for a terminal and for a notebook. Labels come from users, and stay text in both."""

import html
from collections.abc import Sequence
from dataclasses import dataclass


def figure(value: float) -> str:
    """Four digits or more, and a dash for what is undefined."""
    if value != value:
        return "–"
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    plain = 0.01 <= abs(value) < 10 or value == 0
    return f"{value:.4f}" if plain else f"{value:#.4g}".removesuffix(".")


def amount(weight: float) -> str:
    """A count, which weights can make fractional."""
    return f"{weight:,.0f}" if weight % 1 == 0 and weight < 1e15 else figure(weight)


def span(interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{figure(low)} to {figure(high)}" if low == low else ""


@dataclass(frozen=True)
class Table:
    """The first row is the header, and the first column names the rows."""

    rows: Sequence[Sequence[object]]
    title: str = ""
    notes: Sequence[str] = ()

    def text(self) -> str:
        cells = [[_printable(cell) for cell in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
            for name, *rest in cells
        ]
        return "\n".join(filter(None, [self.title, *lines, *self.notes]))

    def html(self) -> str:
        def cells(tag: str, row: Sequence[object]) -> str:
            return "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in row)

        header, *rows = self.rows
        body = "".join(f"<tr>{cells('th', row[:1])}{cells('td', row[1:])}</tr>" for row in rows)
        table = f"{cells('caption', [self.title])}<thead><tr>{cells('th', header)}</tr></thead>"
        return f"<table>{table}<tbody>{body}</tbody></table>{cells('p', self.notes)}"


def _printable(cell: object) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(cell))
