"""A report on finished metrics: one HTML file that needs nothing else to be read."""

import re
from collections.abc import Mapping, Sequence
from importlib.resources import files

import msgspec

from ..breakdown import Contest
from ..records.frame import Frame
from .content import Page
from .finished import Models, Report
from .panels import Points

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
_FILE = re.compile(
    r'<link rel="stylesheet" href="(?P<style>.+)">|<script src="(?P<script>.+)"></script>'
)


def html_report(
    models: Models,
    *,
    title: str = "",
    notes: Sequence[str] = (),
    method: Mapping[str, str] = {},
    contests: Sequence[Contest] = (),
    samples: Frame | None = None,
    points: Points | None = None,
) -> str:
    """The dashboard's figures for metrics, suites, windows or groups, with plotly.js inside.

    `method` says how the metrics were made, as in {"Weights": "amount"}. `points` has arrays of
    some truths and predictions by model, for a plot of the errors against the predictions.
    """
    return _document(Report(models, notes, method, contests, samples).page(title, points or {}))


def _document(page: Page) -> str:
    """`index.html`, with the content and with each file that it names put inside it."""
    static = files(__package__) / "static"
    # In JSON, "<" can be written so that no text of a user's ends the script element.
    data = msgspec.json.encode(page).decode().replace("<", "\\u003c")

    def inlined(tag: re.Match[str]) -> str:
        if style := tag["style"]:
            return (
                f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
                f"<style>{(static / style).read_text('utf-8')}</style>"
                f'<script id="content" type="application/json">{data}</script>'
            )
        folder = files("plotly") / "package_data" if tag["script"] == "plotly.min.js" else static
        return f"<script>{(folder / tag['script']).read_text('utf-8')}</script>"

    return _FILE.sub(inlined, (static / "index.html").read_text("utf-8"))
