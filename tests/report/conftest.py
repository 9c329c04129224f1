import pytest
from playwright.sync_api import expect, sync_playwright

from tests.report.browsers import Screen, launch, visit

expect.set_options(timeout=30_000)


# Not for the session: playwright keeps an event loop running, which would break `asyncio.run`.
@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="module")
def _tab(chromium):
    screen = Screen()
    with visit(chromium, screen.URL, screen.attach, timezone_id="America/New_York"):
        yield screen


@pytest.fixture
def screen(_tab):
    yield _tab
    _tab.refusal = 401  # which ends the polling of monitors that are now closed
