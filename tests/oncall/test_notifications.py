"""An alert reaches a person: once, grouped, and whatever is down meanwhile."""

import asyncio
import json
import time

import pytest

from streamhmm.engine.alerts.book import AlertBook
from streamhmm.service.config.config import load_config
from streamhmm.service.config.notify import Destination
from streamhmm.service.oncall.desk import Notice
from streamhmm.service.oncall.letters import letter
from streamhmm.service.oncall.senders import sender_for
from tests.brokers import publish
from tests.commands import streamhmm
from tests.destinations import Alertmanager, Mailbox, Webhook
from tests.oncall.feeds import ROOMS, beside, to
from tests.workers import api, wait_for_seq, wait_until

NOON = 1_800_014_400_000_000
MARKUP = "room/<b>x</b> @channel [here](http://example.org)"


def test_an_alert_and_its_end_reach_a_webhook_mail_and_alertmanager(mosquitto, new_worker, hook):
    with Mailbox() as mailbox, Alertmanager() as router:
        notify = [to(hook), to(mailbox, url=f"{mailbox.url}&format=html"), to(router)]
        worker = new_worker(mosquitto, ROOMS, notify=notify).start()
        publish(mosquitto.url, [(MARKUP, '{"ts": "2027-01-15T12:00:00Z", "value": 12}')])

        message = hook.wait_for(1)
        assert (message["title"], message["type"]) == (f"{MARKUP}: too warm (critical)", "failure")
        assert "the value is 12, which is above 8" in message["message"]
        assert f"http://127.0.0.1:{worker.port}/#stream=room/%3Cb%3E" in message["message"]
        assert message["message"].endswith("&at=2027-01-15T12:00:00Z")
        html = wait_until(lambda: mailbox.mails)[0].get_body(["html"]).get_content()
        assert "&lt;b&gt;x" in html
        assert "<b>" not in html
        [routed] = wait_until(router.alerts)
        assert (routed["labels"]["stream"], routed["labels"]["kind"]) == (MARKUP, "too warm")

        publish(mosquitto.url, [(MARKUP, '{"ts": "2027-01-15T12:01:00Z", "value": 4}')])
        assert hook.wait_for(2)["title"].endswith("too warm (resolved, recovered)")
        wait_until(lambda: not router.alerts())


def test_at_least_once_and_no_more_across_kills_and_a_destination_that_is_down(
    mosquitto, new_worker, hook
):
    with Webhook() as stalled, Webhook() as other:
        hook.status = 502
        stalled.open.clear()
        notify = [to(hook), to(stalled), to(other, streams="room/b")]
        worker = new_worker(mosquitto, ROOMS, notify=notify, log={"level": "debug"}).start()
        publish(mosquitto.url, [("room/a", 12), ("room/b", 12)])
        assert other.wait_for(1)["title"].startswith("room/b:")
        worker.wait_for_metric("notification_failures_total", 2, destination="json")
        shown = api(worker, "worker")
        assert shown["destinations"][0]["trouble"] == "it answered with status 502"
        assert shown["destinations"][0]["waiting"] == 2
        said = json.dumps(shown) + worker.get("/metrics")[1]

        worker.kill()
        hook.status = 200
        worker.start()
        assert hook.wait_for(1)["title"] == "2 streams under room/: too warm (critical)"
        worker.wait_until(lambda: not worker.metric("notices_waiting", destination="json"))
        worker.kill()
        worker.start()
        publish(mosquitto.url, [("room/b", 4)])
        assert "resolved" in hook.wait_for(2)["title"]
        assert "resolved" in other.wait_for(2)["title"]
    assert "Cannot notify json" in worker.log
    stored = b"".join(file.read_bytes() for file in worker.data_dir.iterdir())
    assert "hunter2" not in said + worker.log + str(stored)


def test_devices_that_fall_silent_in_turn_make_one_message(mosquitto, new_worker, hook):
    feed = {"topic": "site/#", "alerts": {"silence": "3s"}}
    new_worker(mosquitto, feed, notify=[to(hook, group_wait="200ms")]).start()
    for turn in range(4):
        publish(mosquitto.url, [(f"site/gateway/{turn}-{n}", 1) for n in range(50)])
        time.sleep(0.6)
    message = hook.wait_for(1)
    assert message["title"] == "200 streams under site/gateway/: silence (warning)"
    assert "And 190 more" in message["message"]


def test_a_muted_alert_is_recorded_and_notifies_only_if_it_outlasts_the_mute(
    mosquitto, new_worker, hook
):
    worker = new_worker(mosquitto, ROOMS, notify=[to(hook)]).start()
    beside(worker, "mute", "room/#", "--for", "1h", "--kind", "too warm")
    publish(mosquitto.url, [("room/brief", 12), ("room/brief", 4), ("room/lasting", 12)])
    wait_for_seq(worker, "room/lasting", 1)
    worker.kill()
    listed = beside(worker.start(), "alerts", "list").records
    assert {(a["stream"], a["muted"]) for a in listed} == {
        ("room/brief", False),
        ("room/lasting", True),
    }
    assert not hook.attempts

    beside(worker, "unmute", "room/#")
    assert hook.wait_for(1)["title"] == "room/lasting: too warm (critical)"
    beside(worker, "mute", "room/late", "--for", "1s")
    publish(mosquitto.url, [("room/late", 12)])
    assert hook.wait_for(2)["title"].startswith("room/late:")


def test_reminders_go_on_until_someone_acknowledges(mosquitto, new_worker, hook):
    worker = new_worker(mosquitto, ROOMS, notify=[to(hook, repeat="300ms")]).start()
    publish(mosquitto.url, [("room/a", 12)])
    hook.wait_for(2)
    beside(worker, "alerts", "ack", api(worker, "alerts")["alerts"][0]["id"])
    time.sleep(0.3)
    count = len(hook.messages)
    time.sleep(0.9)
    assert len(hook.messages) == count


def test_a_destination_added_later_hears_nothing_of_the_past(mosquitto, new_worker, hook):
    worker = new_worker(mosquitto, ROOMS).start()
    publish(mosquitto.url, [("room/old", 12)])
    wait_for_seq(worker, "room/old", 1)
    worker.config["notify"] = [to(hook)]
    worker.reload()
    publish(mosquitto.url, [("room/new", 12)])
    assert hook.wait_for(1)["title"].startswith("room/new:")


def test_times_are_in_the_feeds_zone_and_dates_stay_dates(mosquitto, new_worker, hook):
    new_worker(mosquitto, ROOMS | {"timezone": "Europe/Berlin"}, notify=[to(hook)]).start()
    publish(mosquitto.url, [("room/a", '{"ts": "2027-03-01", "value": 12}')])
    assert "critical, on 2027-03-01\n" in hook.wait_for(1)["message"]
    publish(mosquitto.url, [("room/b", '{"ts": "2027-03-01T09:00:00.25Z", "value": 12}')])
    assert "at 2027-03-01 10:00:00 CET" in (message := hook.wait_for(2)["message"])
    assert message.endswith("at=2027-03-01T09:00:00.250000Z")


def send(url, *alerts):
    notices = [Notice(NOON, alert) for alert in alerts]
    asyncio.run(sender_for(Destination(url=url)).send(notices, "http://localhost/"))


def test_a_chat_finds_no_mention_or_link_in_a_name(hook):
    alert = AlertBook([], []).fire(MARKUP + "\nforged", "outlier", 1, NOON, "It was '@all'.")
    send(f"mmost://{hook.address}/{'a' * 26}", alert)
    text = hook.messages[0]["text"]
    assert not any(markup in text for markup in ("@channel", "@all", "](", "<b>", "\nforged"))
    assert MARKUP in text.replace("\u200b", "")


def test_a_resolution_resolves_a_pagers_incident_and_opens_none(hook, monkeypatch):
    from apprise.plugins import pagerduty

    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://{hook.address}/")
    book = AlertBook([], [])
    send("pagerduty://key@key", alert := book.fire("a", "outlier", 1, NOON, "Odd."))
    send("pagerduty://key@key", book.resolve("a", "outlier", 2, NOON, "adopted"))
    events = [(event["event_action"], event["dedup_key"]) for event in hook.messages]
    assert events == [("trigger", alert.id), ("resolve", alert.id)]


@pytest.mark.parametrize("room", [160, 600, 2000])
def test_a_message_fits_its_destination_and_only_recovery_is_good_news(room):
    book = AlertBook([], [])
    alerts = [
        Notice(NOON, book.fire(f"a/{n}", "outlier", 1, NOON, "Odd. " * 30)) for n in range(30)
    ]
    assert len(letter(alerts, "http://localhost/", room).body) <= room
    assert (
        letter([Notice(NOON, book.resolve("a/0", "outlier", 2, NOON, "adopted"))], None).tone
        == "info"
    )
    assert letter([Notice(NOON, book.resolve("a/1", "outlier", 2, NOON))], None).tone == "success"


def test_notify_test_tries_each_destination(tmp_path, hook):
    (tmp_path / "url").write_text(f"\ufeff{hook.url}\r\n")
    with Webhook() as broken:
        broken.status = 404
        (config := tmp_path / "c.yaml").write_text(f"notify: [{{url_file: url}}, '{broken.url}']")
        outcome = streamhmm("notify", "test", config)
    assert outcome.out == "json: sent\njson 2: failed, as it answered with status 404\n"
    assert outcome.status == 1
    assert "Nothing is wrong" in hook.messages[0]["message"]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("[{url: 'nonsense://hunter2'}]", "Apprise cannot use this URL"),
        ("[{url: 'slack://hunter2'}]", "Apprise cannot use this URL"),
        ("[{url: hunter2}]", "expected one URL"),
        ("[{'json://hunter2': null}]", "put the URL in quotes"),
        ("[{url: 'alertmanager://a:hunter2'}]", "alertmanager://HOST:PORT"),
        ("[{url: 'json://hunter2', kinds: [outliers]}]", "no alert is of the kind 'outliers'"),
        ("[{url_file: nowhere}]", "cannot read url_file"),
    ],
)
def test_a_bad_destination_is_refused_without_quoting_it(tmp_path, written, cause):
    (config := tmp_path / "c.yaml").write_text(f"feeds: [{{topic: a}}]\nnotify: {written}")
    outcome = streamhmm("check", config)
    assert cause in outcome.err
    assert "hunter2" not in outcome.err


@pytest.mark.parametrize(
    ("name", "value", "kinds"),
    [
        ("NOTIFY", "json://a", ()),
        ("NOTIFY", '[{"url": "json://a"}]', ()),
        ("NOTIFY__0__URL", "json://a", ("silence",)),
    ],
)
def test_a_url_from_the_environment(tmp_path, monkeypatch, name, value, kinds):
    (config := tmp_path / "c.yaml").write_text("notify: [{kinds: silence}]")
    monkeypatch.setenv(f"STREAMHMM_{name}", value)
    [destination] = load_config(config).notify
    assert (destination.read_url(), destination.kinds) == ("json://a", kinds)
