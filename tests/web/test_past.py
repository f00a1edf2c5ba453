"""The past by time range, as it was published."""

import json

import pytest
from playwright.sync_api import expect

from tests.commands import streamhmm
from tests.web.sites import LEVELS, TANK

MINUTE_100 = "2023-11-14T23:53:20Z"  # of tank/steady


def test_readings_are_chosen_by_time(site):
    def seq(**span):
        return site.api("history", stream="tank/steady", limit=4, **span)["history"]["seq"]

    assert seq(at=MINUTE_100) == [99, 100, 101, 102]
    assert seq(to=MINUTE_100) == [98, 99, 100, 101]
    assert seq(**{"from": MINUTE_100}) == [101, 102, 103, 104]
    assert seq(**{"from": MINUTE_100, "to": MINUTE_100}) == [101]
    assert seq(at="2001-01-01") == [1, 2, 3, 4]
    assert seq(to="2023-11-15") == [297, 298, 299, 300]
    assert site.api("stream", stream="tank/steady", to="2001-01-01")["history"]["seq"] == []
    assert site.status("/api/history?stream=tank/steady&at=soon") == 400


def test_forecasts_come_with_what_happened(site):
    kept = site.api("forecasts", stream="tank/steady", to=MINUTE_100, limit=1)["forecasts"]
    assert (kept["origin"], kept["horizon"]) == ([MINUTE_100] * 2, [1, 2])
    assert kept["mean"] == pytest.approx(TANK.forecast(LEVELS[:101], 2).mean)
    assert kept["actual"] == LEVELS[101:103]
    assert site.api("forecasts", stream="pair")["forecasts"]["seq"] == []


def test_only_what_was_never_published_is_replayed(site, tmp_path):
    rows = [f"{1_700_000_000 + 60 * i},{x}" for i, x in enumerate(LEVELS[:3])]
    (file := tmp_path / "past.csv").write_text("\n".join(["ts,value", *rows]))
    flags = (
        "--config",
        site.directory / "streamhmm.yaml",
        "--data-dir",
        site.data_dir,
        "--topic",
        "tank/imported",
    )
    assert streamhmm("import", file, *flags).status == 0
    site.send("tank/imported", {"ts": 1_700_000_180, "value": LEVELS[3]})
    history = site.api("history", stream="tank/imported")["history"]
    assert history["published"] == [False, False, True, True]  # an import publishes its newest
    assert history["belief"][TANK.states[0]] == pytest.approx(TANK.filter(LEVELS[:4])[:, 0])
    assert history["expected"]["mean"][3] == pytest.approx(TANK.forecast(LEVELS[:3]).mean[0])


def test_an_alert_links_to_its_moment_and_back(site, page):
    values = [*LEVELS[:50], 500, *LEVELS]
    site.send(
        "tank/past", [{"ts": 1_700_000_000 + 60 * i, "value": x} for i, x in enumerate(values)]
    )
    page.goto(f"{site.url}#stream=tank/past")
    median = site.api("stream", stream="tank/past")["latest"]["forecast"]["quantiles"]["0.5"]
    expect(page.locator(".tile .big").nth(2)).to_have_text(f"{median:.4g}")
    page.locator('.entries a[href$="at=2023-11-14T23:03:20Z"]').first.click()
    expect(page.locator(".tile .big").nth(1)).to_have_text("500")
    expect(page.locator(".key").first).to_contain_text("as published")
    expect(page.get_by_text("Back to now")).to_be_in_viewport()
    page.get_by_text("Back to now").click()
    expect(page.get_by_text("Next expected")).to_be_visible()


def test_a_banner_tells_of_trouble(site, page):
    trouble = {"destinations": [{"name": "ntfy", "trouble": "refused"}], "reload_refused": "a typo"}
    answer = json.dumps(site.api("worker") | trouble)
    page.route("**/api/worker*", lambda route: route.fulfill(body=answer))
    page.goto(f"{site.url}#stream=pair")
    expect(page.get_by_role("alert")).to_contain_text("not reaching ntfy: refused")
    expect(page.get_by_role("alert")).to_contain_text("a typo")
