"""What there is to show, as plain text and numbers. The page's scripts and the terminal draw it."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

Link = dict[str, str]
"""The choices that a click makes, by their names in the page's address. "" undoes a choice."""


class Cell(Struct, array_like=True, omit_defaults=True):
    text: str
    value: float | str
    """What the column is sorted by."""
    note: str = ""
    """The 95% interval."""
    state: str = ""
    """An alert's state, a verdict, or `best` for the best value of a row."""
    link: Link | None = None


class Tile(Struct):
    label: str
    value: str
    notes: Sequence[str] = ()


class Callout(Struct):
    """A sentence that needs attention, with a word for its kind."""

    state: str
    text: str
    since: float | None = None
    link: Link | None = None


class Card(Struct):
    """One monitor, group or model at a glance."""

    title: str
    state: str
    notes: Sequence[str]
    tiles: Sequence[Tile]
    notices: Sequence[Callout] = ()
    until: float | None = None
    """Where the window ends, if not now. It completes the first note."""
    stale: bool = False
    """Whether the values are not current."""
    chosen: bool = False
    """Whether the panels are about this card."""


class Dropdown(Struct):
    """A choice, which the page keeps in its address under `name`."""

    title: str
    name: str
    options: list[tuple[str, str]]
    value: str
    resets: Sequence[str] = ()
    """The choices that a change of this one undoes."""


class _Optional(Struct, kw_only=True):
    scope: str = ""
    """Which model, group and samples are shown."""
    until: float | None = None
    """Where the window ends, if not now. It completes `scope`."""
    links: Sequence[tuple[str, Link | str]] = ()
    """Each link's words, and its choices or else the address of a download."""
    anchor: str = ""
    """The choice that brings this panel into view when it is made."""
    only_with: Link = {}
    """In a report, which has no server to ask: the choices without which this panel is hidden."""


class Panel(_Optional, tag_field="kind", tag=str.lower):
    title: str
    note: str
    width: int
    """In sixths of the page."""


class Chart(Panel):
    figure: dict[str, Any]
    zooms: bool = False
    """Whether a zoom chooses the times `since` and `until`, which brings finer periods."""


class Listing(Panel):
    """A table."""

    columns: list[str]
    rows: list[list[Cell]]
    order: str = ""
    """How the rows are ordered, until the reader sorts them otherwise."""


class Facts(Panel):
    tiles: Sequence[Tile]
    prose: bool = False
    """Whether the values are words, and not numbers."""


class Log(Panel):
    notices: list[Callout]


class Slider(Panel):
    """The true and false positives at each of many thresholds, of which the first is the lowest."""

    thresholds: list[float]
    tp: list[float]
    fp: list[float]
    positives: float
    negatives: float
    limits: tuple[float, float, float]
    """The slider's lowest value, highest value and step."""
    threshold: float
    """Where the slider starts."""
    weighted: bool


class Page(Struct):
    title: str
    cards: Sequence[Card]
    panels: Sequence[Panel] = ()
    controls: Sequence[Dropdown] = ()
    status: Callout | None = None
    """Whether the streams are live, for the header."""
    monitor: str = ""
    """The monitor that the panels are about."""
    alarm: str = ""
    """The state that the tab's title shows, if a monitor needs attention."""
    refresh: float = 1.0
    """The seconds after which the page asks again."""
