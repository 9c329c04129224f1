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
from rich.live import Live
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

import streammetrics as sm

from . import text
from .breakdown import Breakdown, headline
from .page import api, cards, tables
from .page.content import Card, Cell, Table
from .report import listings

if TYPE_CHECKING:
    from .service.view import Watched

REPORT_ROWS = 30
LIVE_ROWS = 3
SHARE = 0.05
"""Of one core, the most that the display takes from the stream."""

_STYLES = {"ok": "green", "live": "green", "firing": "bold red", "offline": "bold red"}


def print_report(models: Mapping[str, sm.Metric], *, notes: Sequence[str] = ()) -> None:
    """Print the metrics side by side, and each model's confusion, groups and windows."""
    parts = {name: Breakdown(metric) for name, metric in models.items()}
    wholes = {name: part.whole for name, part in parts.items()}
    shown = [_grid(tables.side_by_side(wholes), "With 95% intervals", rows=None)]
    for name, whole in wholes.items():
        of = f" of {text.name(name)}" if len(wholes) > 1 else ""
        if isinstance(whole, sm.Binary | sm.Multiclass | sm.ConfusionMatrix) and whole.n:
            confusion = whole.get() if isinstance(whole, sm.ConfusionMatrix) else whole.confusion()
            if len(confusion) <= 10:
                shown.append(_grid(tables.confusion(confusion), f"Confusion{of}"))
        if isinstance(whole, sm.Multiclass) and whole.n:
            shown.append(_grid(tables.classes(whole), f"Classes{of}. Worst first."))
    shown += [_grid(p.table, ". ".join(filter(None, [p.title, p.note]))) for p in listings(parts)]
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # a file has no edge to wrap at
    for i, part in enumerate([*shown, *(Text(text.printable(note)) for note in notes)]):
        if 0 < i <= len(shown):
            console.line()
        console.print(part)


@contextlib.contextmanager
def display(monitors: Sequence["Watched"], url: str | None = None) -> Iterator[None]:
    """Show monitors from a thread, as a live table or, when piped, as JSON lines."""
    if not sys.stdout.isatty():
        with _repeating(_json_lines(monitors), 1.0):
            yield
        return
    console = Console()
    with (
        Live(console=console, auto_refresh=False, redirect_stderr=sys.stderr.isatty()) as live,
        _repeating(lambda: live.update(_screen(monitors, url, console), refresh=True), 0.25),
    ):
        yield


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
            # Unbuffered, since a thread stuck in a buffer's lock would abort the interpreter's exit.
            with contextlib.suppress(BrokenPipeError):  # as after `| head`; monitoring goes on
                while line:
                    line = line[os.write(sys.stdout.fileno(), line) :]

    return show


def _screen(monitors: Sequence["Watched"], url: str | None, console: Console) -> RenderableType:
    """Each monitor's card and, where the height allows, its worst groups and its rejections."""
    head = [Text.assemble(("Dashboard ", "dim"), (url, "underline"))] if url else []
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
        if groups := {group.name: group for group in monitor.groups()}:
            key = headline(view.window)[0]
            table = tables.groups(groups, view.window, key, cards.group_states(view))
            more.append(_grid(table, rows=LIVE_ROWS))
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


def _grid(table: Table, title: str = "", rows: int | None = REPORT_ROWS) -> RenderableType:
    """Numbers are never cut: in a narrow terminal, the last columns are left out instead."""
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    shown = table.rows[:rows]
    columns: list[list[Text]] = []
    for i, heading in enumerate(table.columns):
        cells: list[Cell] = [row[i] for row in shown]
        grid.add_column(Text(heading), justify="right" if i else "left", overflow="fold")
        columns.append([Text.assemble(c.text, c.state and " ", _state(c.state)) for c in cells])
        if any(cell.note for cell in cells):
            grid.add_column(overflow="fold")
            columns.append([Text(cell.note, "dim") for cell in cells])
    for row in zip(*columns, strict=True):
        grid.add_row(*row)
    above = [Text(title, "bold")] if title else []
    left = len(table.rows) - len(shown)
    return Group(*above, grid, *([Text(f"and {left:,} more", "dim")] if left else []))


def _state(state: str) -> Text:
    return Text(state, _STYLES.get(state, "yellow"))
