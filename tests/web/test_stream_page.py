"""A stream's page: its period, its dates, and what it draws."""

import re
from datetime import date, timedelta
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from streamhmm.engine.step.clock import LONGEST_GAP
from streamhmm.web.thinning import LONGEST_HOLD, outline
from tests.brokers import MOSQUITTO, PATIENCE, Embedded, Mosquitto
from tests.web.sites import LEVELS, PINNED, TANK, TANKS, Site

START = 1_700_000_000
FEEDS = (
    TANKS | {"interval": "1m"},
    TANKS | {"topic": "held", "interval": "1m", "hold": True},
    TANKS
    | {
        "topic": "beds",
        "interval": "1d",
        "timezone": "Europe/Berlin",
        "forecast": {"steps": 7, "above": 18},
        "alerts": {"silence": "off", "rules": [{"name": "full", "above": "beds", "within": 3}]},
    },
    {"topic": "pair", "model": "pair.yaml", **PINNED},
    {"topic": "new/+", "alerts": {"silence": "off"}},
)


def minutes(values, first=0):
    return [{"ts": START + 60 * (first + i), "value": x} for i, x in enumerate(values)]


@pytest.fixture(scope="module")
def site():
    with Mosquitto() if MOSQUITTO else Embedded() as broker, Site(broker, FEEDS) as worker:
        worker.send("tank/long", minutes([*LEVELS, 500, *LEVELS * 9]))
        days = [str(date(2026, 3, 1) + timedelta(days=n)) for n in range(30)]
        beds = zip(days, LEVELS, strict=False)
        worker.send("beds", [{"ts": day, "value": x, "beds": 18} for day, x in beds])
        yield worker


@pytest.fixture
def visit(site, browser):
    """Opens an address in a browser with the given settings, which must raise no error."""
    pages, errors = [], []

    def open_page(address, **settings):
        pages.append(page := browser.new_page(locale="en-GB", **settings))
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.goto(f"{site.url}#{address}")
        expect(page.locator("canvas").first).to_be_visible()
        return page

    yield open_page
    for page in pages:
        page.close()
    assert errors == []


def period(page):
    """In the address: its start and its length, in seconds."""
    given = dict(parse_qsl(urlsplit(page.evaluate("() => location.href")).fragment))
    start, end = (np.datetime64(given[key][:-1], "s").astype(int) for key in ("from", "to"))
    return start, end - start


def test_thinning_keeps_peaks_ends_and_gaps():
    values = np.random.default_rng(0).normal(size=(100_000, 2))
    values[12_345, 0], values[54_321, 1], values[:5000] = 9, -9, np.nan
    times = np.arange(len(values))
    kept = outline(times, values, times == 70_000, 500)
    assert len(kept) <= 500
    assert {0, 12_345, 54_321, 69_999, 70_000, 99_999} <= set(kept.tolist())


def test_a_long_period_is_thinned_and_keeps_its_time_in_each_state(site):
    page = site.api("stream", stream="tank/long", thin=1, limit=100)
    history, high = page["history"], TANK.states[1]
    assert (history["readings"], max(history["value"])) == (3001, 500)
    assert len(history["seq"]) <= 100
    assert page["states"]["seq"] == history["seq"]
    lengths = np.diff(history["seq"], append=3002)
    share = np.average(page["states"]["mean_path"][high], weights=lengths)
    assert share == pytest.approx(page["episodes"]["states"][high]["share"], abs=0.001)
    assert site.api("history", stream="tank/long", last=600, thin=1)["history"]["readings"] == 11


def test_a_gap_is_in_no_state_and_has_no_stale_range_after_it(site):
    site.send("tank/gap", minutes([10] * 5) + minutes([10] * 5, first=244))
    page = site.api("stream", stream="tank/gap")
    assert page["history"]["after_gap"] == [i == 5 for i in range(10)]
    assert [x is None for x in page["history"]["expected"]["mean"][4:7]] == [False, True, False]
    assert page["episodes"]["stays"][0]["seconds"] == 8 * 60


def test_a_held_state_is_drawn_for_as_long_as_it_was_held(site, visit):
    assert LONGEST_HOLD == LONGEST_GAP
    changes = [(60 * hour + at, x) for hour in range(6) for at, x in ((0, 20), (9, 10))]
    site.send("held", [{"ts": START + 60 * at, "value": x} for at, x in changes])
    page = visit("stream=held&view=path&from=2023-11-14T22:13:20Z&to=2023-11-15T03:13:20Z")
    colours = page.locator("canvas").last.evaluate("""canvas => {
      const { data } = canvas.getContext("2d").getImageData(0, 40, canvas.width, 1);
      const pixels = Array.from({ length: canvas.width }, (_, i) => data.slice(4 * i, 4 * i + 4));
      return pixels.filter((pixel) => pixel[3] > 200).map((pixel) => pixel[0] >> 4);
    }""")
    assert colours.count(colours[5]) / len(colours) == pytest.approx(9 / 60, abs=0.02)


@pytest.mark.parametrize("zone", ["America/New_York", "Pacific/Auckland"])
def test_dates_are_the_feeds_wherever_the_browser_is(visit, zone):
    page = visit("stream=beds&from=2026-03-10&to=2026-03-29", timezone_id=zone)
    expect(page.get_by_text("20 readings. Dates are in Europe/Berlin")).to_be_visible()
    expect(page.get_by_label("From", exact=True)).to_have_value("2026-03-10")
    page.locator(".chart").first.press("ArrowLeft")
    expect(page.locator(".readout")).to_contain_text("29 Mar 2026")
    expect(page.locator(".ahead tbody tr").first).to_contain_text("Tue 31 Mar 2026")
    expect(page.locator(".tile", has_text="Chance above 18 (full)")).to_contain_text("by 2 Apr")
    with page.expect_download() as download:
        page.get_by_label("Download the readings").click()
    rows = download.value.path().read_text().splitlines()
    assert (len(rows), "2026-03-10" in rows[1]) == (21, True)


def test_a_rules_chance_is_that_of_the_forecast(site):
    last = site.api("forecast", stream="beds", steps=7)["forecast"][-1]
    assert last["p_rules"]["full"] == pytest.approx(last["p_above"], abs=0.08)


def test_the_period_survives_reload_and_back(visit):
    page = visit("stream=tank/long&at=2023-11-15T03:13:20Z")
    expect(page.locator(".tile .big").nth(1)).to_have_text("500")
    page.locator(".chart").first.press("+")
    zoomed = period(page)
    page.locator(".chart").first.press("PageDown")
    assert period(page) == pytest.approx((zoomed[0] + zoomed[1] / 2, zoomed[1]), abs=1)
    page.go_back()
    page.reload()
    assert period(page) == zoomed
    expect(page.get_by_text(re.compile(r"^10[01] readings"))).to_be_visible()
    box = page.locator(".u-over").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50, steps=2)
    page.mouse.up()
    assert period(page)[1] == pytest.approx(zoomed[1] / 4, rel=0.05)
    page.get_by_text("All", exact=True).click()
    expect(page.get_by_text("3,001 readings, thinned")).to_be_visible()
    page.goto(page.url.split("#")[0] + "#stream=tank/long&from=2001-01-01&to=2001-01-02")
    expect(page.get_by_text("No readings are kept from this period")).to_be_visible()


def test_fingers_read_pan_and_zoom(visit):
    address = "stream=tank/long&from=2023-11-15T10:00:00Z&to=2023-11-15T12:00:00Z"
    page = visit(address, has_touch=True, viewport={"width": 390, "height": 1400})
    start, length = period(page)
    box = page.locator(".u-over").first.bounding_box()
    session, y = page.context.new_cdp_session(page), box["y"] + 80

    def touch(*moments):
        for i, xs in enumerate([*moments, ()]):
            kind = "touchEnd" if not xs else "touchMove" if i else "touchStart"
            points = [{"x": x, "y": y, "id": n} for n, x in enumerate(xs)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    page.touchscreen.tap(200, y)
    expect(page.locator(".readout")).to_be_in_viewport(ratio=1)
    touch([150], [200], [250])
    assert period(page) == pytest.approx((start - length * 100 / box["width"], length), abs=2)
    touch([180, 230], [170, 240], [155, 255])
    assert period(page)[1] == pytest.approx(length / 2, abs=2)
    assert page.evaluate("() => document.documentElement.scrollWidth") == 390


def test_a_period_is_excluded_and_taken_back_and_a_stream_is_reset(site, visit):
    site.send("tank/spoilt", minutes(LEVELS))
    page = visit("stream=tank/spoilt&from=2023-11-14T23:00:00Z&to=2023-11-14T23:30:00Z")
    page.get_by_role("button", name="Exclude").click()
    expect(page.get_by_text("Excluded: ")).to_be_visible()
    [excluded] = site.api("history", stream="tank/spoilt")["history"]["excluded"]
    assert excluded == {"from": "2023-11-14T23:00:00Z", "to": "2023-11-14T23:30:00Z"}
    page.get_by_text("Take back").click()
    expect(page.get_by_text("Excluded: ")).to_be_hidden()
    page.get_by_text("Reset…").click()
    page.get_by_text("Yes, reset").click()
    site.wait_until(lambda: len(site.api("actions")["actions"]) == 3)


def test_words_tell_things_apart(site, visit):
    site.send("pair", {"a": 0.1, "b": 5}, {"a": 3, "b": None})
    page = visit("stream=pair&feature=b")
    expect(page.locator(".tile .big").nth(1)).to_have_text("–")
    assert page.evaluate("""async () => {
      const { fromTo } = await import("./static/format.js");
      const { laneLabels } = await import("./static/lanes.js");
      const symbols = ["machine_state_running", "machine_state_fault"];
      return [fromTo(1013.0123, 1013.3987), ...laneLabels(symbols, 12)];
    }""") == ["1,013.01 to 1,013.4", "…running", "…fault"]
