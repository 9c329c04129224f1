"""What there is to show, as plain text and numbers. `static/page.js` and the terminal draw it."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct


class Cell(Struct, array_like=True):
    text: str
    value: float | str
    """What the column is sorted by."""
    note: str = ""
    state: str = ""


class Table(Struct):
    columns: list[str]
    rows: list[list[Cell]]


class Tile(Struct):
    label: str
    value: str
    notes: Sequence[str] = ()


class Notice(Struct):
    state: str
    text: str
    since: float | None = None
    link: dict[str, str] = {}
    """The controls that a click sets, to show what the notice is about."""


class Card(Struct):
    """One model at a glance."""

    title: str
    state: str
    notes: Sequence[str]
    tiles: Sequence[Tile]
    notices: Sequence[Notice] = ()


class Control(Struct):
    """A choice, which the page keeps in its address under `name`."""

    title: str
    name: str
    options: list[tuple[str, str]]
    value: str


class _Scoped(Struct, kw_only=True):
    scope: str = ""
    """Which model, group and samples are shown."""


class Panel(_Scoped, tag_field="kind", tag=str.lower):
    title: str
    note: str
    width: int
    """In sixths of the page."""


class Chart(Panel):
    figure: dict[str, Any]


class Listing(Panel):
    table: Table
    link: str = ""
    """The control that a click on a row's first cell sets."""


class Facts(Panel):
    tiles: list[Tile]


class Feed(Panel):
    notices: list[Notice]


class Cut(Struct):
    threshold: float
    text: str
    rates: dict[str, float]
    values: list[str]


class Slider(Panel):
    labels: list[str]
    cuts: list[Cut]
    threshold: float
    """Where the slider starts."""


class Page(Struct):
    title: str
    cards: Sequence[Card]
    panels: Sequence[Panel]
    controls: Sequence[Control] = ()
