"""The page from a real server, in Chromium and Firefox, and the report."""

import contextlib
import csv
import socket
import threading
import time

import numpy as np
import pytest
import uvicorn
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

import streammetrics as sm
from streammetrics_adapters.records.frame import Frame
from streammetrics_adapters.report import html_report
from streammetrics_adapters.server.app import application, serve
from tests.brokers import wait_for
from tests.monitor.fed import MARKUP, SHOWN, Fed, column, scored
from tests.report import firefox
from tests.report.browsers import in_view, panel, tile, traces, visit

pytestmark = pytest.mark.xdist_group("browser")


def report(browser, folder, models, **options):
    path = folder / "report.html"
    path.write_text(html_report(models, **options), encoding="utf-8")
    return visit(browser, path.as_uri())


@contextlib.contextmanager
def hosted(app):
    """The address of a user's own server."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(params=["chromium", "firefox"])
def open_tab(request, tmp_path):
    if request.param == "firefox":
        return lambda url: firefox.visit(url, tmp_path)
    return lambda url: visit(request.getfixturevalue("chromium"), url)


def test_a_shift_on_call(open_tab):
    def texts(selector):
        return tab.evaluate(f"[...document.querySelectorAll({selector!r})].map(n => n.textContent)")

    def see(selector, words):
        wait_for(lambda: words in "|".join(texts(selector)))

    records = scored(1500) + scored(100, "east", noise=2) + scored(400, "west", noise=30)
    groups, every = '[aria-label="Groups"]', '[aria-label="All metrics"]'
    with Fed(by="site", time="t", alert="f1 < 0.8") as monitor, contextlib.ExitStack() as server:
        url = server.enter_context(serve([monitor], "0"))
        with open_tab(url) as tab:
            see(".card", "Waiting for predictions on models, with 'p' and 'y'.")
            assert set(texts(".card b")) == {"–"}

            monitor.send(records)
            see(".card", "2,000 samples in the last 1h")
            see("title", "Firing · streammetrics")
            see(f"{groups} td button", "west|east|north")
            see('[aria-label="ROC"] .legendtext', "default (AUC 0.")
            tab.click(f"{groups} th:nth-child(2) button")
            see(f"{groups} td button", "east|west|north")

            tab.click("[type=range]")
            threshold = float(tab.evaluate("document.querySelector('[type=number]').value"))
            alarms = [r for r in records if r["p"] >= threshold and not r["y"]]
            see(".slider .tiles div", f"|False positives{len(alarms):,}|")
            dot = tab.evaluate("document.querySelector('[aria-label=ROC] .chart').data.at(-1).x[0]")
            assert dot == pytest.approx(len(alarms) / column(records, "y").count(0))

            monitor.send([{"y": 0, "p": 1, "site": "north", "t": records[0]["t"]}])
            see(".card", "2,001 samples")
            assert texts(f"{groups} td button") == ["east", "west", "north"]  # the reader's order

            tab.click(".card .notice button")
            see(every, "400 samples")
            tab.evaluate("history.back()")
            see(every, "2,001 samples")

            server.close()
            see("[role=status]", "No answer since")


def test_on_a_dark_phone_behind_a_token_users_text_stays_text(chromium):
    phone = {"viewport": {"width": 360, "height": 2400}, "is_mobile": True, "color_scheme": "dark"}
    login = {"http_credentials": {"username": "anyone", "password": "secret"}}
    with Fed(task="multiclass", by="site") as monitor, serve([monitor], "0", "secret") as url:
        good = [{"y": "<b>$a$</b>", "p": "cat", "site": site} for site in (MARKUP, "long" * 40)]
        monitor.send([*good, MARKUP.encode()])
        with visit(chromium, url, **phone, **login) as page:
            expect(panel(page, "Confusion").locator(".ytick").first).to_have_text("<b>$a$</b>")
            expect(panel(page, "Rejected messages")).to_contain_text('<b id="bold">')
            panel(page, "Groups").get_by_role("button", name=SHOWN).click()
            expect(panel(page, "All metrics")).to_contain_text(SHOWN)
            assert page.locator("#bold").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            expect(page.locator("body")).to_have_css("background-color", "rgb(13, 16, 21)")


def test_the_report_needs_no_other_file_and_keeps_text_as_text(chromium, tmp_path):
    models = {}
    for name, noise in [(MARKUP, 1), ("challenger", 3)]:
        records = scored(200, noise=noise)
        models[name] = sm.Tumbling(sm.GroupBy(sm.Binary()), period="1m")
        y, p, t = (column(records, field) for field in "ypt")
        models[name].update_many(y, p, t=t, key=[MARKUP, *map(str, range(199))])
    with report(chromium, tmp_path, models, title=MARKUP, notes=[MARKUP]) as page:
        expect(page).to_have_title(f"{SHOWN} · streammetrics")
        expect(panel(page, "ROC").locator(".legendtext")).to_contain_text(
            [SHOWN[:12], "challenger"]
        )
        expect(panel(page, "F1 over time").locator(".legendtext").first).to_contain_text(SHOWN[:12])
        groups = panel(page, "Groups")
        expect(groups.locator("tbody tr")).to_have_count(100)
        groups.get_by_role("button", name="Show more").click()
        expect(groups.locator("tbody tr")).to_have_count(200)
        groups.get_by_role("searchbox").fill("BOLD")
        expect(groups.locator("td:first-child")).to_have_text([SHOWN])
        assert page.locator("#bold").count() == 0


def test_a_weighted_report_of_two_models_says_how_it_was_made_and_prints(chromium, tmp_path):
    models = {}
    for version, noise in [("2027-01-03", 3), ("2027-02-14", 1)]:
        records, name = scored(600, noise=noise), f"{'gradient_boosted_trees_' * 4}{version}"
        y, p, t = (column(records, field) for field in "ypt")
        models[name] = sm.Tumbling(sm.GroupBy(sm.Binary()), period="1m")
        models[name].update_many(y, p, [250.0] * 600, t=t, key=["a", "b", "c"] * 200)
    method = {"Weights": "amount", "Threshold": "0.5", "Left out": "12 rows without a label"}
    with report(chromium, tmp_path, models, method=method) as page:
        expect(tile(panel(page, "How this report was made"), "Weights")).to_have_text("amount")
        expect(tile(page.locator(".slider"), "True negatives, weighted")).to_be_visible()
        expect(panel(page, "Confusion").first).to_contain_text("Counts are sums of weights.")
        for title, row in [("All metrics", "log_loss"), ("Groups", "b")]:
            expect(panel(page, title)).to_have_count(1)
            cells = panel(page, title).locator(f"tr:has(span:text-is('{row}')) td")
            expect(cells.last).to_have_class("best")
            cells.last.evaluate("node => scrollBy(0, node.getBoundingClientRect().top - 300)")
            assert in_view(cells.last)

        page.evaluate(
            """addEventListener("beforeprint", () => {
                const box = (node) => node.getBoundingClientRect();
                window.charts = [...document.querySelectorAll(".chart")].map((chart) =>
                    [box(chart.querySelector("svg")).width, box(chart).width]);
                window.paper = box(document.querySelector("main")).width;
            })"""
        )
        page.pdf(format="A4")
        assert page.evaluate("paper") <= (210 - 2 * 12) / 25.4 * 96
        assert all(abs(drawn - room) <= 1 for drawn, room in page.evaluate("charts"))


def test_a_regression_report_plots_errors_and_leads_to_a_segments_samples(chromium, tmp_path):
    random = np.random.default_rng(0)
    heat, y = random.uniform(0, 10, 2000), random.normal(size=2000)
    p, suite = y + random.normal(size=2000) * np.where(heat > 8, 5, 0.5), sm.Regression()
    suite.update_many(y, p)
    ids = np.array([f"=part-{i}" for i in range(2000)], object)
    samples = Frame({"id": ids, "label": y, "pred": p, "feature:heat": heat})
    with report(chromium, tmp_path, {"m": suite}, samples=samples, points={"m": (y, p)}) as page:
        mean = traces(page, "Errors against predictions")["m, mean error"]
        assert mean["y"] == pytest.approx((p - y)[p.argsort()].reshape(10, -1).mean(axis=1))
        expect(panel(page, "Worst samples")).to_have_count(0)
        panel(page, "Segments").get_by_role("button", name="heat").first.click()
        worst = ids[np.abs(p - y).argmax()]
        expect(panel(page, "Worst samples").locator("td").first).to_have_text(worst)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download these").click()
        heading, first, *_ = download.value.path().read_text().splitlines()
    assert heading == "Id,Truth,Prediction,Loss,heat"
    assert first.startswith(f"'{worst},")


def test_under_a_prefix_an_alerts_link_leads_to_the_stuck_sensor_and_its_samples(chromium):
    random, now = np.random.default_rng(0), time.time()

    def parts(age, stuck):
        good = zip(scored(1200), random.normal(60, 10, 1200).round(1).tolist(), strict=True)
        for i, (record, heat) in enumerate(good):
            fault = {"heat": 68.0, "p": 1 - record["p"]} if stuck and i % 4 == 0 else {}
            yield record | {"id": f"{age}-{i}", "t": now - age - i / 100, "heat": heat} | fault

    options = {"id": "id", "time": "t", "feature": "heat", "window": "10m", "reference": "1200"}
    with Fed(**options, alert="drift(heat) > 0.1") as monitor:
        monitor.send(parts(1800, stuck=False)).send(parts(0, stuck=True))
        wait_for(lambda: monitor.send([]).view().alerting.state == "firing")
        host = Starlette(routes=[Mount("/ml/quality", application([monitor]))])
        with hosted(host) as url, visit(chromium, f"{url}/ml/quality") as page:
            page.locator(".card").get_by_role("button", name="drift(heat)").click()
            expect(panel(page, "Features").locator("tbody tr")).to_contain_text(["firing"])
            assert max(filter(None, traces(page, "Feature over time")["drift"]["y"])) > 0.1
            panel(page, "Segments").get_by_role("button", name="heat = 68").click()
            expect(panel(page, "Worst samples").locator("td").first).to_contain_text("0-")
            with page.expect_download() as download:
                page.get_by_role("link", name="Download all").click()
            rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert len(rows) > 250
    assert {float(row["heat"]) for row in rows} == {68}
