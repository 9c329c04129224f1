"""A report on finished metrics: one HTML file that needs nothing else to be read."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

import msgspec

import streammetrics as sm

from .. import text
from ..breakdown import Breakdown, headline, readings, scores
from ..plots.timeline import Timeline
from . import panels, tables
from .content import Card, Chart, Listing, Notice, Page, Panel

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


def html_report(
    models: Mapping[str, sm.Metric], *, title: str = "", notes: Sequence[str] = ()
) -> str:
    """The dashboard's figures for metrics, suites, windows or groups, with plotly.js inside."""
    parts = {name: Breakdown(metric) for name, metric in models.items()}
    wholes = {name: part.whole for name, part in parts.items()}
    cards = [
        Card(
            text.name(name),
            "",
            [text.counted(whole.n, "sample")],
            tables.tiles(whole, headline(whole)),
        )
        for name, whole in wholes.items()
    ]
    cards[-1].notices = [Notice("note", text.printable(note)) for note in notes]
    first, *others = wholes
    shown = [*_timelines(parts), *panels.curves(wholes, first)]
    if others:
        for name in others:
            shown += panels.classes(wholes[name], text.name(name))
        shown.append(Listing("All metrics", "Side by side.", 4, tables.side_by_side(wholes)))
    elif isinstance(wholes[first], sm.Suite):
        shown.append(panels.every_metric(wholes[first]))
    shown += panels.listings(parts)
    return _document(Page(text.printable(title), cards, shown))


def _timelines(parts: Mapping[str, Breakdown]) -> Iterator[Panel]:
    first = next(iter(parts.values()))
    keys = headline(first.whole) if first.windows else []
    for key in keys[:1] + [key for key in keys[1:] if key in ("bias", "roc_auc")]:
        timeline = Timeline()
        for i, (name, part) in enumerate(parts.items()):
            if key in readings(part.whole):
                periods = {span: scores(window, [key]) for span, window in part.windows.items()}
                timeline.measured(name, periods, key, i)
        note = "The band is the 95% interval."
        yield Chart(f"{text.heading(key)} over time", note, 3, timeline.figure())


def _document(page: Page) -> str:
    static = files(__package__) / "static"
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    # In JSON, "<" can be written so that no text of a user's ends the script element.
    data = msgspec.json.encode(page).decode().replace("<", "\\u003c")
    inlined = {
        '<link rel="stylesheet" href="page.css">': (
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            f"<style>{(static / 'page.css').read_text('utf-8')}</style>"
        ),
        '<script src="plotly.min.js"></script>': f"<script>{plotly}</script>",
        '<script src="page.js"></script>': (
            f'<script id="content" type="application/json">{data}</script>'
            f"<script>{(static / 'page.js').read_text('utf-8')}</script>"
        ),
    }
    lines = (static / "index.html").read_text("utf-8").splitlines()
    return "\n".join(inlined.get(line, line) for line in lines)
