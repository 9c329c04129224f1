"""What the live page shows in a browser, as streams misbehave and readers click."""

import itertools
import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from streammetrics_adapters.monitor.status import Notice
from tests.monitor.fed import Fed, scored
from tests.report.browsers import PHONE, Altered, in_view, panel, tile, traces

pytestmark = pytest.mark.xdist_group("browser")

DAY = 86400


def at(times, site="north", wrong=lambda i, t: i % 10 == 0):
    """A binary model's records at those times, with one in ten wrong unless told otherwise."""
    return [
        {"y": i // 10 % 2, "p": 0.9 if (i // 10 % 2) != wrong(i, t) else 0.1, "t": t, "site": site}
        for i, t in enumerate(map(float, times))
    ]


def ticks(page, title):
    labels = panel(page, title).locator(".xtick")
    expect(labels.first).to_be_visible()
    return labels.all_text_contents()


def test_the_header_and_the_card_show_that_a_stream_has_stopped(screen):
    with Fed() as monitor:
        altered = Altered(monitor.send(scored(100)))
        page = screen.show(altered)
        header, card = page.get_by_role("status"), page.locator(".card")
        expect(header).to_have_text("● live")

        altered.fields = {"last_message": time.time() - 600}
        screen.refresh()
        expect(header).to_have_text("● no message for 10 min")
        expect(card).to_contain_text("last message 10 min ago")

        altered.fields = {"notices": (Notice("Most messages are rejected.", 1e9, fault=True),)}
        screen.refresh()
        expect(header).to_have_text("● not working")
        expect(card.locator(".notice")).to_contain_text("failingMost messages are rejected.")

        altered.fields = {}
        monitor.report("connecting", "mqtt://localhost:1883", "connection refused")
        screen.refresh()
        expect(header).to_have_text("● not connected")
        expect(card).to_contain_text(re.compile(r"last message \d+ s ago"))
        expect(card.locator(".tiles")).to_have_css("opacity", "0.45")


def test_an_outage_is_a_gap_in_the_line_and_in_its_band(screen):
    now = time.time() // 30 * 30  # the chart's periods are that long
    times = np.r_[np.arange(now - 300, now - 177, 0.1), np.arange(now - 100, now - 1, 0.1)]
    with Fed(time="t") as monitor:
        page = screen.show(monitor.send(at(times)))
        chart = panel(page, "F1 over time")
        expect(chart.locator(".js-line").first).to_be_attached()
        band, line = chart.locator(".chart").evaluate("chart => chart.data")[:2]
    gap = line["x"].index(None)
    assert [line["x"][i] / 1000 - now for i in (gap - 1, gap + 1)] == [-180, -120]
    assert band["x"].count(None) == 2


def test_two_swapped_classes_among_thirty_are_named(screen):
    names = [f"vehicles/road/commercial/kind-{i:02}-with-a-long-name" for i in range(30)]
    records = [{"y": name, "p": name} for name in names[:28] for _ in range(20)]
    records += [{"y": a, "p": b} for a, b in itertools.permutations(names[28:]) for _ in range(9)]
    with Fed(task="multiclass") as monitor:
        page = screen.show(monitor.send(records))
        rows = panel(page, "Commonest mistakes").locator("tbody tr")
        expect(rows.first.locator("td")).to_have_text([*names[28:], "9", "100.0%"])
        labels = panel(page, "Confusion").locator(".ytick")
        expect(labels).to_have_count(10)
        assert len(set(labels.all_text_contents())) == 10
        assert [text[:3] for text in labels.all_text_contents()[-2:]] == ["…28", "…29"]
        boxes = sorted((label.bounding_box() for label in labels.all()), key=lambda box: box["y"])
    assert all(a["y"] + a["height"] <= b["y"] for a, b in itertools.pairwise(boxes))


def test_a_fall_on_one_of_sixty_days_shows_on_its_day_and_a_zoom_brings_hours(screen):
    today = time.time() // DAY * DAY
    bad, times = today - 20 * DAY, np.arange(today - 60 * DAY, today, DAY / 40)
    fallen = at(times, "east", lambda i, t: i % (2 if bad <= t < bad + DAY else 10) == 0)
    with Fed(time="t", by="site") as monitor:
        page = screen.show(monitor.send(at(times) + fallen), group="east")
        chart = panel(page, "F1 over time")
        expect(chart).to_contain_text("Each point is 1 d.")
        line = traces(page, "F1 over time")["east"]
        assert len(line["x"]) == 60
        assert line["x"][np.argmin(line["y"])] == time.strftime("%Y-%m-%d", time.gmtime(bad))

        box = chart.locator(".nsewdrag").first.bounding_box()
        page.mouse.move(box["x"] + 0.62 * box["width"], box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.72 * box["width"], box["y"] + 50, steps=3)
        page.mouse.up()
        expect(chart).to_contain_text(re.compile(r"Each point is \d+ h\."))
        chart.get_by_role("button", name="Zoom out").click()
        expect(chart).to_contain_text("Each point is 1 d.")

        page.locator("[name=history]").select_option("Week")
        expect(chart.get_by_role("button", name="Show all 60 d")).to_be_visible()


def test_axes_stay_readable_with_a_sample_of_1970_with_one_point_and_with_none(screen):
    now, clock = time.time(), re.compile(r"\d\d:\d\d(:\d\d)?([A-Z]\w\w \d+, 20\d\d)?")
    with Fed(time="t") as monitor:
        page = screen.show(monitor.send([{"y": 0, "p": 0.1, "t": now}]))
        expect(panel(page, "F1 over time")).to_contain_text("There is no value to draw")
        expect(panel(page, "F1 over time").locator(".xtick")).to_have_count(0)

        page = screen.show(monitor.send([{"y": 1, "p": 0.9, "t": now}]))
        assert all(map(clock.fullmatch, ticks(page, "F1 over time")))

        monitor.send([{"y": 1, "p": 0.9, "t": f"{year}-06-02T00:00:00Z"} for year in (1970, 2004)])
        monitor.send(scored(300))
        page = screen.show(monitor, history="36500d")
        assert all(map(clock.fullmatch, ticks(page, "F1 over time")))
        expect(panel(page, "F1 over time")).to_contain_text(
            re.compile("Some samples are dated (1970|2004)")
        )


def test_the_threshold_stays_where_it_was_put_and_so_does_the_monitor(screen):
    with Fed(name="a") as a, Fed(name="b", topic="b", alert="f1 < 0.8") as b:
        records = scored(300)
        page = screen.show(a.send(records), b)
        slider = panel(page, "Try a threshold")
        slider.get_by_role("slider").fill("0.8")
        a.send(more := scored(300, seed=1))
        b.send(scored(2000, noise=30), "b")
        screen.refresh()
        expect(page).to_have_title("Firing · streammetrics")
        expect(page.locator("[name=monitor]")).to_have_value("a")
        expect(slider.get_by_role("spinbutton")).to_have_value("0.8")
        expect(slider.get_by_role("slider")).to_have_value("0.8")

        slider.get_by_role("spinbutton").fill("0.123")
        screen.refresh()
        alarms = [r for r in records + more if r["p"] >= 0.123 and not r["y"]]
        expect(tile(slider, "False positives")).to_have_text(str(len(alarms)))


def test_focus_and_selection_survive_updates_that_reorder_the_rows(screen):
    with Fed(by="site", alert="f1 < 0.8 per group") as monitor:
        monitor.send(scored(300) + scored(300, "east", noise=1.5) + scored(300, "west", noise=30))
        page = screen.show(monitor)
        rows = panel(page, "Groups").locator("td button")
        expect(rows).to_have_text(["west", "east", "north"])

        page.locator(".card").get_by_role("button", name="for west").focus()
        monitor.send(scored(50, "west", noise=30, seed=1))
        screen.refresh()
        expect(page.locator(":focus")).to_contain_text("for west")

        rows.nth(2).focus()
        value = tile(page.locator(".card"), "F1")
        value.evaluate("node => getSelection().selectAllChildren(node)")
        selected = value.inner_text()
        monitor.send(scored(200, noise=5, seed=2))
        screen.refresh()
        expect(rows).to_have_text(["west", "north", "east"])
        assert page.evaluate("String(getSelection())") == selected
        page.keyboard.press("Enter")
        expect(page.locator(".card h2")).to_contain_text("north")


def test_a_real_weak_spot_outranks_small_groups_and_the_caption_follows_the_order(screen):
    now = [time.time()]
    small = [r for i in range(3) for r in at(now * 16, f"small-{i}", lambda i, t: i % 2 == 0)[6:14]]
    weak = at(now * 2000, "weak", lambda i, t: i % 10 < 3)
    with Fed(by="site") as monitor:
        page = screen.show(monitor.send(small + weak + at(now * 2000)))
        groups = panel(page, "Groups")
        expect(groups.locator("td button").first).to_have_text("weak")
        expect(groups).to_contain_text("Worst first")
        for _ in range(2):
            groups.get_by_role("button", name="F1").click()
        expect(groups.locator("td button").first).to_have_text("north")
        expect(groups).to_contain_text("Sorted by F1, descending.")
        expect(groups).not_to_contain_text("Worst first")
        page.locator("[name=metric]").select_option("Accuracy")
        expect(groups).to_contain_text("Worst first, by the better end of the Accuracy interval.")
        expect(groups.locator("td button").first).to_have_text("weak")


def test_names_show_as_sent_a_filter_finds_them_and_it_stays_with_its_monitor(screen):
    odd = ["lab 👩\u200d🔬", "🩷", "東京\u3000工場", "Le\u00a0Havre"]
    with Fed(name="a", by="site") as a, Fed(name="b", by="site") as b:
        a.send(r for site in [*odd, *map(str, range(30))] for r in scored(2, site))
        page = screen.show(a, b.send(scored(10)))
        groups = panel(page, "Groups")
        for typed, name in zip([*odd, "le havre"], [*odd, odd[-1]], strict=True):
            groups.get_by_role("searchbox").fill(typed)
            assert groups.locator("td button").all_text_contents() == [name]
        page.locator("[name=monitor]").select_option("b")
        expect(groups.locator("td button")).to_have_text(["north"])


def test_a_group_opens_with_its_own_values_in_view_on_a_phone(screen):
    long = "a-very-long-name-" * 11
    with Fed(name="m" * 60, by="site", window=400) as monitor:
        monitor.send(scored(300, "east") + scored(200, long, noise=30) + scored(200, "east"))
        monitor.send([b"x" * 500, {"p": "y" * 500, "y": 1}])
        page = screen.show(monitor, viewport=PHONE)
        card, groups = page.locator(".card"), panel(page, "Groups")
        assert in_view(card.locator(".tiles"))
        for cell in (
            groups.locator("td").nth(2),
            panel(page, "Rejected messages").locator("td").nth(1),
        ):
            cell.evaluate("node => scrollBy(0, node.getBoundingClientRect().top - 300)")
            assert in_view(cell)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

        f1 = groups.locator("tr", has_text="east").locator("td").nth(2).inner_text()
        groups.get_by_role("button", name="east").click()
        expect(tile(card, "F1")).to_have_text(f1)
        assert in_view(card.locator(".tiles"))

        page.locator("[name=samples]").select_option("All time")
        expect(card).to_contain_text("500 samples in all")

        page = screen.show(monitor, group="eats")
        expect(card).to_contain_text("has no group 'eats'; did you mean 'east'?")
        expect(tile(card, "F1")).to_have_text("–")
        expect(panel(page, "All metrics")).to_have_count(0)


def test_a_hidden_tab_learns_of_an_alert_and_a_changed_token_asks_for_a_sign_in(screen):
    with Fed(alert="f1 < 0.8") as monitor:
        page = screen.show(monitor.send(scored(100)))
        page.evaluate(
            "Object.defineProperty(document, 'hidden', {value: true, configurable: true})"
        )
        screen.refresh()
        monitor.send(scored(2000, noise=30))
        expect(page).to_have_title("Firing · streammetrics")
        page.evaluate("delete document.hidden")

        screen.refusal = 401
        screen.refresh()
        expect(page.get_by_role("status").get_by_role("link")).to_have_text("Sign in again")
