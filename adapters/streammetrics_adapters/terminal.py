"""The terminal: a report on finished metrics, and the live display of running monitors.

Every string reaches rich as `Text`, in which it reads no markup.
"""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec
from rich import box
from rich.console import Console, Group, RenderableType
from rich.file_proxy import FileProxy
from rich.live import Live
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

import streammetrics as sm

from . import text
from .breakdown import Breakdown, confusion_of, headline
from .page import api, cards, panels, tables
from .page.content import Card, Cell, Table

if TYPE_CHECKING:
    from .service.view import Watched

REPORT_ROWS = 30
LIVE_ROWS = 3
CLASSES = 10
SHARE = 0.05
"""Of one core, the most that the display takes from the stream."""

_INTERVAL = Text("95% interval", "dim")
_STYLES = {"ok": "green", "live": "green", "firing": "bold red", "offline": "bold red"}


def print_report(models: Mapping[str, sm.Metric], *, notes: Sequence[str] = ()) -> None:
    """Print the metrics side by side, and each model's confusion, groups and windows."""
    parts = {name: Breakdown(metric) for name, metric in models.items()}
    wholes = {name: part.whole for name, part in parts.items()}
    console = Console()
    rows = REPORT_ROWS if console.is_terminal else None
    if not console.is_terminal:
        console.width = 10_000  # a file has no edge to wrap at
    shown = [_grid(tables.side_by_side(wholes), console.width)]

    def add(title: str, whose: str, note: str, table: Table) -> None:
        heading = Text.assemble((f"{title} of {whose}" if whose else title, "bold"), "  ")
        heading.append(note, "dim").rstrip()
        shown.extend([Text(), heading, _grid(table, console.width, rows)])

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


@contextlib.contextmanager
def display(monitors: Sequence["Watched"], url: str | None = None) -> Iterator[None]:
    """Show monitors from a thread, as a live table or, when piped, as JSON lines."""
    if not sys.stdout.isatty():
        with _repeating(_json_lines(monitors), 1.0):
            yield
        return
    console = Console()
    live = Live(console=console, auto_refresh=False, redirect_stderr=False)
    log = _Log(console, sys.stderr)

    def show() -> None:
        screen = _screen(monitors, url, console)
        with log.turn:
            live.update(screen, refresh=True)

    errors = log if sys.stderr.isatty() else sys.stderr
    with contextlib.redirect_stderr(errors), live, _repeating(show, 0.25):
        yield


class _Log(FileProxy):
    """Standard error, above the table. Rich garbles a line that comes as the table is redrawn."""

    turn = threading.RLock()

    def write(self, text: str) -> int:
        with self.turn:
            return super().write(text)


@contextlib.contextmanager
def _repeating(show: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call `show` now, every `seconds` or as seldom as its cost asks, and once at the end."""
    stop = threading.Event()

    def repeat() -> None:
        while True:
            last, start = stop.is_set(), time.thread_time()
            show()
            if last:
                return
            stop.wait(max(seconds, (time.thread_time() - start) / SHARE))

    thread = threading.Thread(target=repeat, name="display", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(5)  # a pipe that nobody reads must not hold up the exit


def _json_lines(monitors: Sequence["Watched"]) -> Callable[[], None]:
    """What prints a line for each monitor that has changed since its last."""
    printed: dict[str, object] = {}

    def show() -> None:
        for view in (monitor.view() for monitor in monitors):
            news = view.messages, view.window.n, view.connection, cards.state(view)
            if printed.get(view.name) == news:
                continue
            printed[view.name] = news
            line = msgspec.json.encode(api.summary(view)) + b"\n"
            # Unbuffered: a thread stuck in a buffer's lock would abort the interpreter's exit.
            with contextlib.suppress(BrokenPipeError):  # as after `| head`; monitoring goes on
                while line:
                    line = line[os.write(sys.stdout.fileno(), line) :]

    return show


def _screen(monitors: Sequence["Watched"], url: str | None, console: Console) -> RenderableType:
    """Each monitor's card and, where the height allows, its worst groups and its rejections."""
    head = [Text.assemble(("The page: ", "dim"), (url, "underline"))] if url else []
    brief: list[RenderableType] = [*head]
    full: list[RenderableType] = [*head]
    for monitor in monitors:
        view = monitor.view()
        card = _card(cards.card(view, monitor.settings))
        health = [f"{tile.label.lower()} {tile.value}" for tile in cards.health(view)[1:]]
        more: list[RenderableType] = [Text(", ".join(health), "dim")]
        for reason in view.rejections[:LIVE_ROWS]:
            line = f"{reason.count:,} rejected: {reason.reason}: {reason.example}"
            more.append(Text(text.printable(line), "yellow", no_wrap=True, overflow="ellipsis"))
        if groups := [(group.name, group) for group in monitor.groups()]:
            keys, states = headline(view.window), cards.group_states(view)
            table = tables.groups(groups, view.window, keys, states)
            more += [Text(), _grid(table, console.width - 2, LIVE_ROWS)]
        brief += [Text(), card]
        full += [Text(), card, Padding(Group(*more), (0, 0, 0, 2), expand=False)]
    fits = len(console.render_lines(Group(*full), pad=False)) < console.height
    return Group(*(full if fits else brief))


def _card(card: Card) -> RenderableType:
    title = Text.assemble((card.title, "bold"), "  ", _state(card.state), "  ")
    title.append("; ".join(card.notes), "dim")
    grid = Grid.grid(padding=(0, 2))
    for tile in card.tiles:
        grid.add_row(
            Text(tile.label), Text(tile.value, "bold"), *(Text(n, "dim") for n in tile.notes)
        )
    notices = [Text.assemble(_state(notice.state), " ", notice.text) for notice in card.notices]
    return Group(title, Padding(Group(grid, *notices), (0, 0, 0, 2), expand=False))


def _grid(table: Table, width: int, rows: int | None = None) -> RenderableType:
    """Numbers are never cut. Where `width` is short the intervals go, and then the last columns."""
    shown = table.rows[:rows]
    columns: list[tuple[Text, list[Text]]] = []
    for i, heading in enumerate(table.columns):
        cells: list[Cell] = [row[i] for row in shown]
        texts = [Text.assemble(c.text, c.state and " ", _state(c.state)) for c in cells]
        columns.append((Text(heading), texts))
        if any(cell.note for cell in cells):
            columns.append((_INTERVAL, [Text(cell.note, "dim") for cell in cells]))

    def needed() -> int:
        names, *others = (max(t.cell_len for t in (head, *texts)) + 2 for head, texts in columns)
        return min(names, width // 3) + sum(others)

    remarks = (
        [f"{len(table.rows) - len(shown):,} more rows"] if len(table.rows) > len(shown) else []
    )
    if needed() > width:
        remarks.append("a wider terminal shows more columns")
        columns = [column for column in columns if column[0] is not _INTERVAL]
    while needed() > width and len(columns) > 2:
        columns.pop()
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, (head, _) in enumerate(columns):
        left = i == 0 or head is _INTERVAL
        grid.add_column(head, justify="left" if left else "right", no_wrap=i > 0, overflow="fold")
    for row in zip(*(texts for _, texts in columns), strict=True):
        grid.add_row(*row)
    return Group(grid, Text(f"({'; '.join(remarks)})", "dim")) if remarks else grid


def _state(state: str) -> Text:
    return Text(state, _STYLES.get(state, "yellow"))
