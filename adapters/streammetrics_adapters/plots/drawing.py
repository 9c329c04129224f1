"""What all figures share. They are plotly's JSON, which the page draws without plotly's classes.

Colours are translucent or mid-toned, so that one figure suits a light and a dark ground.
"""

import html
from collections.abc import Sequence
from typing import Any

from ..text import printable

Figure = dict[str, Any]
Trace = dict[str, Any]

COLOURS = ("#3b82f6", "#f08c1a", "#10a98a", "#a56bf0", "#e6569b", "#84a80d", "#1fb2d6", "#a1795a")
GREY, RED = "#8892a0", "#e5484d"
ZERO_LINE = {"zeroline": True, "zerolinecolor": "rgba(136,146,160,0.6)", "zerolinewidth": 1}


def escaped(text: str) -> str:
    """A user's text for plotly, which reads HTML in it and, in notebooks, TeX between dollars."""
    return html.escape(printable(text), quote=False).replace("$", "&#36;")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def faded(shade: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*bytes.fromhex(shade[1:]), opacity)


def line(x: Sequence[Any], y: Sequence[Any], name: str, shade: str, **style: Any) -> Trace:
    stroke = {"color": shade, "width": 2, **style}
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x,
        "y": y,
        "name": escaped(name),
        "line": stroke,
    }


def axis(title: str, **settings: Any) -> dict[str, Any]:
    grid = {
        "gridcolor": faded(GREY, 0.18),
        "zeroline": False,
        "ticklabelstandoff": 3,
        "automargin": True,
    }
    return {"title": {"text": title, "standoff": 8, "font": {"size": 12}}, **grid, **settings}


def message(words: str) -> Figure:
    """A sentence in place of a figure, whose axes would have nothing to go by."""
    note = {"text": words, "showarrow": False, "xref": "paper", "yref": "paper"}
    return framed([], {"visible": False}, {"visible": False}, annotations=[note])


def framed(traces: list[Trace], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "tracegroupgap": 0}
    frame = {"margin": {"l": 8, "r": 8, "t": 8, "b": 8}, "legend": legend, "showlegend": True}
    return {"data": traces, "layout": {"xaxis": x, "yaxis": y, **frame, **layout}}
