"""The page and the report in Chromium."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import streammetrics as sm
from streammetrics_adapters.report import html_report
from streammetrics_adapters.server.app import serve
from tests.monitor.fed import MARKUP, SHOWN, Fed, column, scored

expect.set_options(timeout=60_000)
pytestmark = pytest.mark.xdist_group("browser")


# Not for the session: playwright keeps an event loop running, which would break `asyncio.run`.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextlib.contextmanager
def visit(browser, url, **device):
    """A page that must raise no error and ask for nothing outside `url`."""
    with browser.new_context(**{"viewport": {"width": 1280, "height": 2400}} | device) as context:
        page, errors, asked = context.new_page(), [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        yield page
        assert errors == []
        assert [each for each in asked if not each.startswith((url, "data:"))] == []


def panel(page, title):
    return page.locator(".panel", has=page.get_by_role("heading", name=title, exact=True))


def tile(within, label):
    return within.locator(f".tiles > div:has(> small:text-is('{label}')) > b")


def test_a_shift_on_call(browser):
    records = scored(1500) + scored(100, "east", noise=2) + scored(400, "west", noise=30)
    with Fed(by="site", time="t", alert="f1 < 0.8") as monitor, contextlib.ExitStack() as server:
        url = server.enter_context(serve([monitor], "0"))
        with visit(browser, url) as page:
            card = page.locator(".card")
            expect(card).to_contain_text("Waiting for predictions on models, with 'p' and 'y'.")
            expect(tile(card, "F1")).to_have_text("–")

            monitor.send(records)
            expect(card).to_contain_text("2,000 samples in the last 1h")
            expect(page).to_have_title("Firing · streammetrics")
            rows = panel(page, "Groups").locator("td button")
            expect(rows).to_have_text(["west", "east", "north"])
            panel(page, "Groups").get_by_role("button", name="Samples").click()
            expect(rows).to_have_text(["east", "west", "north"])

            slider = panel(page, "Try a threshold")
            slider.get_by_role("slider").fill("10")
            threshold = float(slider.locator("label b").inner_text())
            alarms = [r for r in records if r["p"] >= threshold and not r["y"]]
            expect(tile(slider, "False positives")).to_have_text(f"{len(alarms):,}")
            dot = panel(page, "ROC").locator(".chart").evaluate("chart => chart.data.at(-1).x[0]")
            assert dot == pytest.approx(len(alarms) / column(records, "y").count(0))

            monitor.send([{"y": 0, "p": 1, "site": "north", "t": records[0]["t"]}])
            expect(card).to_contain_text("2,001 samples")
            expect(rows).to_have_text(["east", "west", "north"])  # the reader's order stays

            card.get_by_role("button", name="for west").click()
            expect(panel(page, "All metrics")).to_contain_text("400 samples")
            page.go_back()
            expect(panel(page, "All metrics")).to_contain_text("2,001 samples")

            server.close()
            expect(page.get_by_role("status")).to_contain_text("No answer since")


def test_on_a_dark_phone_behind_a_token_users_text_stays_text(browser):
    phone = {"viewport": {"width": 360, "height": 2400}, "is_mobile": True, "color_scheme": "dark"}
    login = {"http_credentials": {"username": "anyone", "password": "secret"}}
    with Fed(task="multiclass", by="site") as monitor, serve([monitor], "0", "secret") as url:
        good = [{"y": "<b>$a$</b>", "p": "cat", "site": site} for site in (MARKUP, "long" * 40)]
        monitor.send([*good, MARKUP.encode()])
        with visit(browser, url, **phone, **login) as page:
            expect(panel(page, "Confusion").locator(".ytick").first).to_have_text("<b>$a$</b>")
            expect(panel(page, "Rejected messages")).to_contain_text('<b id="bold">')
            panel(page, "Groups").get_by_role("button", name=SHOWN).click()
            expect(panel(page, "All metrics")).to_contain_text(SHOWN)
            assert page.locator("#bold").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            expect(page.locator("body")).to_have_css("background-color", "rgb(13, 16, 21)")


def test_the_report_needs_no_other_file_and_keeps_text_as_text(browser, tmp_path):
    models = {}
    for name, noise in [(MARKUP, 1), ("challenger", 3)]:
        records = scored(200, noise=noise)
        models[name] = sm.Tumbling(sm.GroupBy(sm.Binary()), period="1m")
        y, p, t = (column(records, field) for field in "ypt")
        models[name].update_many(y, p, t=t, key=[MARKUP, *map(str, range(199))])
    path = tmp_path / "report.html"
    path.write_text(html_report(models, title=MARKUP, notes=[MARKUP]), encoding="utf-8")
    with visit(browser, path.as_uri()) as page:
        expect(page).to_have_title(f"{SHOWN} · streammetrics")
        expect(panel(page, "ROC").locator(".legendtext")).to_contain_text([SHOWN, "challenger"])
        expect(panel(page, "F1 over time").locator(".legendtext").first).to_have_text(SHOWN)
        groups = panel(page, "Groups").first
        expect(groups.locator("tbody tr")).to_have_count(100)
        groups.get_by_role("button", name="Show more").click()
        expect(groups.locator("tbody tr")).to_have_count(200)
        groups.get_by_role("searchbox").fill("BOLD")
        expect(groups.locator("td:first-child")).to_have_text([SHOWN])
        assert page.locator("#bold").count() == 0
