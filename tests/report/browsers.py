"""Chromium, and ways to point at parts of the page."""

import contextlib
import shutil
from importlib.resources import files
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec
import pytest

from streammetrics_adapters.report.dashboard import Dashboard

DESKTOP = {"width": 1280, "height": 2400}
PHONE = {"width": 390, "height": 844}

_CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def launch(playwright):
    """The system's own Chromium, kept from reaching out to the network."""
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    return playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)


@contextlib.contextmanager
def visit(browser, url, prepare=lambda page: None, **device):
    """A page that must raise no error and ask for nothing outside `url`."""
    with browser.new_context(**{"viewport": DESKTOP} | device) as context:
        page, errors, asked = context.new_page(), [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        page.on("request", lambda request: asked.append(request.url))
        prepare(page)
        page.goto(url)
        yield page
        assert errors == []
        assert [each for each in asked if not each.startswith((url, "data:"))] == []


class Screen:
    """One tab that shows any monitors in turn, which spares each test the loading of plotly.

    The test answers its requests, so no server's pacing comes between.
    """

    URL = "http://127.0.0.1:1/quality/"

    def __init__(self):
        self.page, self.monitors, self.refusal = None, [], 503

    def attach(self, page):
        self.page = page
        page.route("**/*", self._answer)

    def show(self, *monitors, viewport=DESKTOP, **query):
        """Start afresh, as after a reload."""
        self.monitors, self.refusal = monitors, None
        self.page.set_viewport_size(viewport)
        self.page.evaluate(
            """query => {
                latest = null;
                history.replaceState(null, "", `?${query}`);
                draw({ title: "", cards: [], controls: [], panels: [] });
                scrollTo(0, 0);
            }""",
            urlencode(query),
        )
        self.refresh()
        return self.page

    def refresh(self):
        """Do what the page does every second, and wait until it has drawn the answer."""
        self.page.evaluate("poll(true)")

    def _answer(self, route):
        url = urlsplit(route.request.url)
        name = url.path.removeprefix("/quality/") or "index.html"
        if name == "plotly.min.js":
            route.fulfill(path=files("plotly") / "package_data" / name)
        elif name != "page.json":
            route.fulfill(path=files("streammetrics_adapters.report") / "static" / name)
        elif self.refusal:
            route.fulfill(status=self.refusal)
        else:
            page = Dashboard(self.monitors, dict(parse_qsl(url.query))).page()
            route.fulfill(body=msgspec.json.encode(page), content_type="application/json")


class Altered:
    """A monitor whose view has some fields changed, for states that take long to come about."""

    def __init__(self, monitor, **fields):
        self._monitor, self.fields = monitor, fields

    def __getattr__(self, name):
        return getattr(self._monitor, name)

    def view(self):
        return msgspec.structs.replace(self._monitor.view(), **self.fields)


def panel(page, title):
    return page.get_by_role("article", name=title, exact=True)


def tile(within, label):
    return within.locator(f".tiles > div:has(> small:text-is('{label}')) > b")


def traces(page, title):
    """The lines of a chart as plotly has them, by name."""
    data = panel(page, title).locator(".chart.js-plotly-plot").evaluate("chart => chart.data")
    return {trace["name"]: trace for trace in data if trace.get("name")}


def in_view(locator):
    box, size = locator.bounding_box(), locator.page.viewport_size
    inside_x = box["x"] >= 0 and box["x"] + box["width"] <= size["width"]
    return inside_x and box["y"] >= 0 and box["y"] + box["height"] <= size["height"]
