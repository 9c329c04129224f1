"""Running monitors, as a live table or as JSON lines."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec
from rich.console import Console, Group, RenderableType
from rich.file_proxy import FileProxy
from rich.live import Live
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from .. import text
from ..breakdown import headline, ideal
from ..budget import CpuBudget
from ..monitor import api
from ..report import cards, stream, tables
from ..report.content import Card, Listing
from .grid import STATES, grid

if TYPE_CHECKING:
    from ..monitor.status import View, Watched

LIVE_ROWS = 3
SHARE = 0.05
"""Of one core, the most that the display takes from the stream."""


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
    stop, budget = threading.Event(), CpuBudget(SHARE)

    def repeat() -> None:
        while True:
            last = stop.is_set()
            with budget.spending():
                show()
            if last:
                return
            stop.wait(max(seconds, budget.wait()))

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
            news = view.messages, view.window.n, view.connection, api.state(view)
            if printed.get(view.name) == news:
                continue
            printed[view.name] = news
            line = msgspec.json.encode(api.summary(view)) + b"\n"
            # Unbuffered: a thread stuck in a buffer's lock would abort the interpreter's exit.
            # Monitoring goes on after `| head` has left, or on a full disk.
            with contextlib.suppress(OSError):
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
        health = [f"{tile.label.lower()} {tile.value}" for tile in stream.health(view)[1:]]
        more: list[RenderableType] = [Text(", ".join(health), "dim")]
        for reason in view.rejections[:LIVE_ROWS]:
            line = f"{reason.count:,} rejected: {reason.reason}: {reason.example}"
            more.append(Text(text.printable(line), "yellow", no_wrap=True, overflow="ellipsis"))
        if (groups := _groups(monitor, view)).rows:
            more += [Text(), grid(groups, console.width - 2, LIVE_ROWS)]
        brief += [Text(), card]
        full += [Text(), card, Padding(Group(*more), (0, 0, 0, 2), expand=False)]
    fits = len(console.render_lines(Group(*full), pad=False)) < console.height - 1
    # The cursor rests on an empty line, where an echoed ^C cannot wrap and shift the table.
    return Group(*(full if fits else brief), Text())


def _groups(monitor: "Watched", view: "View") -> Listing:
    keys, states = headline(view.shown), cards.group_states(view)
    groups = {group.name: group for group in monitor.groups(keys) if group.field is None}
    aim = ideal(view.shown, keys[0])
    return tables.groups({"": groups}, keys, aim, lambda g: tables.words(g, states.get(g, "")))


def _card(card: Card) -> RenderableType:
    title = Text.assemble((card.title, "bold"), "  ", _state(card.state), "  ")
    first, *others = card.notes
    end = "" if card.until is None else f" up to {text.moment(int(card.until), None)}"
    title.append("; ".join([first + end, *others]), "dim")
    tiles = Grid.grid(padding=(0, 2))
    for tile in card.tiles:
        tiles.add_row(
            Text(tile.label), Text(tile.value, "bold"), *(Text(n, "dim") for n in tile.notes)
        )
    notices = [Text.assemble(_state(notice.state), " ", notice.text) for notice in card.notices]
    return Group(title, Padding(Group(tiles, *notices), (0, 0, 0, 2), expand=False))


def _state(state: str) -> Text:
    return Text(state, STATES.get(state, ""))
