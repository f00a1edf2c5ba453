"""The dashboard and a report, in a real browser."""

import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.brokers import publish
from tests.commands import streamhmm
from tests.web.sites import CROWD, LEVELS, MARKUP, TANK, TOKEN, Site
from tests.workers import command


def picture(page):
    """Of the state chart."""
    return page.locator("canvas").last.evaluate("canvas => canvas.toDataURL()")


def test_a_live_update_arrives_and_its_stream_opens_by_keyboard(site, page):
    page.goto(site.url)
    expect(page.locator(".streams tbody tr").first).to_contain_text("outlier")
    page.keyboard.press("/")
    page.keyboard.type("live")
    expect(page.get_by_text("No stream matches")).to_be_visible()
    site.send("tank/live", 10.25)
    expect(page.locator(".streams")).to_contain_text("10.25")
    page.get_by_label("Order").press("Tab")
    site.send("tank/live", 10.75)
    expect(page.locator(".streams")).to_contain_text("10.75")  # and the link keeps the focus
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("tank/live")
    site.send("tank/live", 19.5)
    expect(page.locator(".tile .big").nth(1)).to_have_text("19.5")
    page.locator(".chart").first.press("ArrowLeft")
    expect(page.locator(".readout")).to_contain_text("read 19.5")


def test_links_keep_the_page_and_the_view(site, page):
    page.goto(f"{site.url}#search=crowd")
    page.get_by_text("Next →").click()
    expect(page.locator(".pages")).to_contain_text(f"51 to {CROWD} of {CROWD}")
    page.goto(f"{site.url}#stream=weather/office&view=path")
    expect(page.get_by_label("Best path")).to_be_checked()
    before = picture(page)
    page.get_by_text("Smoothed").click()
    expect(page.get_by_text("with hindsight")).to_be_visible()
    assert "view=smoothed" in page.url
    assert picture(page) != before


def test_markup_stays_text(site, page):
    publish(site.broker.url, [("tank/bad", "{" + MARKUP)])
    page.goto(f"{site.url}#search=img")
    page.get_by_role("link", name="could not be used").click()
    expect(page.locator("code")).to_have_text("{" + MARKUP)
    page.go_back()
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(f"new/{MARKUP}")
    expect(page.get_by_text("There is none yet")).to_be_visible()
    assert page.locator("img").count() == 0


def test_every_view_fits_a_phone_in_the_dark(site, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for stream in ("", "pair", "tank/steady", "tank/crowd-00"):
        page.goto(f"{site.url}#stream={stream}")
        expect(page.locator("h1")).to_contain_text(stream or "What state")
        expect(page.locator(".tile").first).to_be_visible()
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_label("Switch to the light theme").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def forgive_refused_requests(page):
    page.goto("about:blank")
    page.complaints[:] = [line for line in page.complaints if "Failed to load" not in line]


def test_the_page_asks_for_the_token(site, page):
    page.add_init_script("if (location.host) sessionStorage.token = ''")
    page.goto(site.url)
    for token, outcome in [("wrong", "not the token"), (TOKEN, "tank/burst")]:
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome).first).to_be_visible()
    forgive_refused_requests(page)


def test_an_empty_worker_gets_a_first_observation_and_is_lost_and_found(broker, page):
    with Site(broker) as site:
        page.goto(site.url)
        command(*shlex.split(page.locator("pre").inner_text())[1:])
        expect(page.locator(".streams")).to_contain_text("tank/test")
        site.kill()
        expect(page.get_by_role("status")).to_have_text("Disconnected")
        site.start()
        expect(page.get_by_role("status")).to_have_text("Live")
        forgive_refused_requests(page)


def test_a_report_needs_nothing_but_itself(page, tmp_path):
    hostile = f"</script>{MARKUP}"
    rows = [f"{name},{x}" for name in ("first", hostile) for x in [*LEVELS[:150], 500]]
    (tmp_path / "tanks.csv").write_text("\n".join(["tank,level", *rows]))
    TANK.save(tmp_path / "tank.yaml")
    report, requested = tmp_path / "report.html", []
    flags = ["--stream", "tank", "--model", tmp_path / "tank.yaml", "-o", report]
    assert streamhmm("report", tmp_path / "tanks.csv", *flags).status == 0
    page.on("request", lambda request: requested.append(request.url))
    page.goto(report.as_uri())
    page.get_by_label("Stream", exact=True).select_option("first")
    page.go_back()  # to the other, which is first in order
    expect(page.locator("h1")).to_contain_text(MARKUP)
    expect(page.locator(".firing")).to_contain_text("500")
    expect(page.get_by_text("Autocorrelation of errors")).to_be_visible()
    assert (page.locator("canvas").count(), page.locator("img").count()) == (2, 0)
    assert requested == [report.as_uri()]
    data = json.loads(re.search(r'id="report">(.*?)</script>', report.read_text())[1])
    per_reading = TANK.log_likelihood([*LEVELS[:150], 500]) / 151
    assert data["streams"][0]["diagnostics"]["log_likelihood"] == pytest.approx(
        per_reading, rel=0.01
    )


def test_a_report_will_not_overwrite_data(tmp_path):
    assert ".html" in streamhmm("report", tmp_path / "a.csv", "-o", tmp_path / "a.csv").err
