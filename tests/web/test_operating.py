"""An operator's work in a real browser, and what the page says when things go wrong."""

import csv
import subprocess
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.brokers import MOSQUITTO, Mosquitto, publish
from tests.clusters import NATS, Cluster
from tests.commands import streamhmm
from tests.programs import lacking
from tests.web.sites import CROWD, TANK, Site
from tests.web.stalls import StallingProxy
from tests.web.test_pages import forgive_refused_requests
from tests.workers import newest


def test_the_page_admits_a_stall_and_catches_up_after_it(site, page):
    with StallingProxy(site.port) as proxy:
        page.clock.install()
        page.goto(f"{proxy.url}#search=stalled")
        expect(page.get_by_text("No stream matches")).to_be_visible()
        proxy.stalled = True
        page.evaluate("location.hash = 'search=stall'")  # so that a query is caught in it
        site.wait_until(lambda: b"GET /api/streams" in proxy.swallowed or b"200" in proxy.swallowed)
        page.clock.fast_forward(6000)
        expect(page.get_by_role("status")).to_have_text("Disconnected")
        proxy.stalled = False
        site.send("tank/stalled", 10, 900)
        expect(page.locator(".streams")).to_contain_text("outlier", timeout=10_000)
        expect(page.get_by_role("status")).to_have_text("Live")
        forgive_refused_requests(page)


def test_an_alert_is_seen_to_and_opens_at_its_moment(site, page):
    site.send("tank/leaky", {"ts": 1_600_000_000, "value": 700})
    page.goto(f"{site.url}#list=alerts&search=leaky")
    entry = page.locator("li", has_text="outlier")
    entry.get_by_role("button", name="Acknowledge").click()
    expect(entry).to_contain_text("acknowledged")
    entry.get_by_role("button", name="Mute…").click()
    page.get_by_role("button", name="Mute", exact=True).click()
    expect(entry).to_contain_text("muted")
    page.get_by_label("Unmute tank/leaky").click()
    expect(entry).not_to_contain_text("muted")
    entry.get_by_role("button", name="Mark…").click()
    page.get_by_label("A fault").check()
    page.get_by_role("button", name="Mark", exact=True).click()
    expect(entry).to_contain_text("marked as fault")
    entry.get_by_role("link").click()
    assert page.url.endswith("#stream=tank/leaky&at=2020-09-13T12:26:40Z")


def test_the_overview_keeps_its_place(site, page):
    page.goto(f"{site.url}#search=crowd")
    page.get_by_text("Next →").click()
    expect(page.get_by_role("heading", name=f"Streams {CROWD}")).to_be_in_viewport()
    page.get_by_role("link", name="tank/crowd-55").click()
    page.get_by_text("All streams").click()
    expect(page.locator(".pages")).to_contain_text(f"51 to {CROWD}")
    page.get_by_label("Order").select_option("heard")
    focused = page.get_by_role("link", name="tank/crowd-30")
    focused.focus()
    site.send("tank/crowd-20", 10)
    expect(page.locator(".streams tbody tr").first).to_contain_text("crowd-20")
    expect(focused).to_be_focused()
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("status")).to_have_text("Paused")
    page.get_by_label("Order").select_option("name")
    expect(page.get_by_role("status")).to_have_text("Live")


def test_a_download_holds_what_is_shown_and_no_formulas(site, page):
    site.send("new/sheet", '=SUM(1,"2")')
    page.goto(f"{site.url}#search=new/sheet")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["stream"], row["value"]) == ("new/sheet", '\'=SUM(1,"2")')


def test_a_lost_broker_and_a_refused_password_are_named(page, tmp_path):
    if not MOSQUITTO:
        lacking("Mosquitto")
    with Mosquitto() as broker, Site(broker) as site:
        site.send("tank/a", 10)
        page.goto(site.url)
        expect(page.get_by_text("all is as expected")).to_be_visible()
        passwords = tmp_path / "passwords"
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "ann", "new"], check=True)
        broker.lines += ["allow_anonymous false", f"password_file {passwords}"]
        broker.restart()
        expect(page.locator(".banners")).to_contain_text("check the username and password")
        expect(page.get_by_role("status")).to_have_text("Not receiving")
        expect(page.get_by_text("no readings are coming in")).to_be_visible()
        forgive_refused_requests(page)


def test_a_clusters_worker_shows_its_share_to_one_who_may_only_read(page):
    if not NATS:
        lacking("nats-server")
    feed = {"topic": "bay/+", "alerts": {"rules": [{"name": "high", "above": 5}]}}
    with Cluster([feed], http_open=True) as cluster:
        with ThreadPoolExecutor() as thread:  # Playwright has this one's event loop
            thread.submit(cluster.create).result()
        worker = cluster.new_worker().start()
        publish(cluster.url, [(f"bay/{n}", str(n)) for n in range(8)])
        worker.wait_until(lambda: len(newest(worker)) == 8)
        page.goto(f"http://127.0.0.1:{worker.port}/#sort=-name")
        expect(page.locator(".share")).to_contain_text("2 of the cluster's 2 partitions")
        expect(page.locator(".whole-row")).to_have_text([f"bay/{7 - n}" for n in range(8)])
        page.get_by_role("link", name="Alerts").click()
        expect(page.locator(".entries li")).to_have_count(2)
        expect(page.locator(".lede")).to_contain_text("changes need an http_token")
        expect(page.locator(".actions")).to_have_count(0)
        forgive_refused_requests(page)


def test_a_report_says_what_it_leaves_out(page, tmp_path, monkeypatch):
    monkeypatch.setattr("streamhmm.cli.actions.report.MOST_STREAMS", 3)
    rows = [f"t{n},{x}" for n in (10, 9, 8, 7) for x in (10, 11, 500 if n == 7 else 10)]
    (tmp_path / "tanks.csv").write_text("\n".join(["tank,level", *rows]))
    TANK.save(model := tmp_path / "tank.yaml")
    flags = ["--stream", "tank", "--model", model, "-o", report := tmp_path / "report.html"]
    assert streamhmm("report", tmp_path / "tanks.csv", *flags).status == 0
    page.goto(report.as_uri())
    expect(page.locator(".share")).to_contain_text("holds 3 of the file's 4 streams")
    picker = page.get_by_label("Stream", exact=True)
    names = picker.locator("option").all_inner_texts()
    assert names[0] == "t7"  # it has an alert
    assert names == sorted(names, key=lambda name: int(name[1:]))
    picker.select_option(names[1])
    expect(page.locator("h1")).to_have_text(names[1])
    page.go_back()
    expect(page.locator("h1")).to_have_text("t7")
    [missing] = {"t8", "t9", "t10"} - set(names)
    page.goto(f"{report.as_uri()}#stream={missing}")
    expect(page.get_by_text("left out of the report")).to_be_visible()
