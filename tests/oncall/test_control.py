"""Orders by command and over HTTP, and reloading."""

import json
import signal
import threading
from datetime import datetime

import pytest

from streamhmm.engine.alerts.book import AlertBook
from streamhmm.service.control.periods import mute_of, period_of
from streamhmm.service.oncall.mutes import is_muted
from streamhmm.storage.requests import Mute
from tests.brokers import Listener, publish
from tests.commands import streamhmm
from tests.oncall.feeds import ROOMS, beside
from tests.service.feeds import WARDS, assert_filtered, history, two_levels
from tests.workers import api, newest, wait_for_seq


def retained_topics(broker):
    with Listener(broker.url, "#") as listener:
        publish(broker.url, [("end", 1)])
        seen = listener.wait_for(lambda seen: any(m.topic == "end" for m in seen))
    return sorted(m.topic for m in seen if m.topic != "end" and "/status/" not in m.topic)


def test_orders_survive_a_kill_and_are_on_record(mosquitto, new_worker):
    feeds = ROOMS, WARDS, {"topic": "tank"}
    worker = new_worker(mosquitto, *feeds, output={"home_assistant": True}).start()
    publish(mosquitto.url, [("room/a", 12), ("ward/gone", 4), ("ward/old", 4), ("ward/old", 12)])
    publish(mosquitto.url, [("tank", json.dumps([float(x) for x in two_levels(60)]))])
    worker.wait_until(lambda: newest(worker).get("tank", {}).get("model"))
    [alert] = beside(worker, "alerts", "list", "--firing").records

    beside(worker, "alerts", "ack", alert["id"])
    assert worker.post("alerts/mark", {"id": alert["id"], "as": "fault"})[0] == 200
    beside(worker, "streams", "rename", "ward/old", "ward/new")
    beside(worker, "streams", "rename", "room/a", "room/b")
    beside(worker, "streams", "reset", "tank")
    beside(worker, "streams", "exclude", "room/+", "--from", "2099-01-01", "--to", "2099-01-02")
    worker.kill()
    beside(worker, "streams", "delete", "ward/gone")
    publish(mosquitto.url, [("ward/new", 11), ("tank", 500)])
    assert_filtered(wait_for_seq(worker.start(), "ward/new", 3), [4, 12, 11])

    assert wait_for_seq(worker, "tank", 61)["status"] == "warming_up"
    assert len(history(worker.data_dir, "tank")) == 61
    assert history(worker.data_dir, "ward/new") == [4, 12, 11]
    [alert] = api(worker, "alerts?status=firing")["alerts"]
    assert (alert["stream"], alert["mark"], bool(alert["acknowledged"])) == (
        "room/b",
        "fault",
        True,
    )
    listed = beside(worker, "streams", "list").records
    assert [one["stream"] for one in listed] == ["room/b", "tank", "ward/new"]
    assert listed[0]["excluded"] == "2099-01-01T00:00:00Z/2099-01-02T23:59:59Z"
    assert len(retained_topics(mosquitto)) == 3 * len(listed)  # a state, a problem and a device
    actions = beside(worker.restart(), "actions").records
    assert [one["origin"].split()[0] for one in actions] == ["the", "HTTP", *["the"] * 5]
    assert "Reset tank, asked by the command line of" in worker.log

    for arguments, cause in [
        (("alerts", "ack", "nope"), "no alert with the id 'nope'"),
        (("alerts", "mark", alert["id"], "normal"), "one of your own rules"),
        (("streams", "rename", "ward/new", "elsewhere"), "no message could reach it"),
        (("streams", "rename", "ward/new", "room/b"), "already"),
        (("streams", "delete", "ward/+"), "no stream called"),
        (
            ("streams", "exclude", "tank", "--from", "2027-02-02", "--to", "2027-01-01"),
            "ends before",
        ),
        (("mute", "room/#"), "say how long"),
        (("mute", "room/#", "--for", "soon"), "expected a duration"),
        (("unmute", "room/#"), "there is no mute"),
    ]:
        assert cause in streamhmm(*arguments, "--data-dir", worker.data_dir).err


def test_who_may_write(mosquitto, new_worker):
    def status(**headers):
        return worker.post("mute", {"filter": "#", "for": "1h"}, **headers)[0]

    def reload(**settings):
        worker.config |= settings
        worker.reload()

    worker = new_worker(mosquitto, ROOMS).start()
    own = f"http://127.0.0.1:{worker.port}"
    assert status() == status(Origin=own) == 200
    assert status(Origin="http://example.org") == status(Origin="null") == 403
    assert status(Origin="http://127.0.0.1:1") == status(**{"Sec-Fetch-Site": "same-site"}) == 403
    assert status(Host="example.org") == status(**{"X-Forwarded-For": "192.0.2.1"}) == 403
    assert worker.get("/api/mute")[0] == 405
    assert worker.post("streams/reset", {"stream": "nope"})[0] == 404
    assert worker.post("streams/reset", {"steam": "nope"})[0] == 400
    assert worker.post("mute", "[")[0] == 400
    reload(http_open=True)
    assert status() == 403
    reload(http_token="write", http_read_token="read")
    assert [status(Authorization=f"Bearer {t}") for t in ("", "read", "write")] == [401, 403, 200]
    assert status(Authorization="Bearer write", Origin="http://example.org") == 403


def test_a_reload_loses_nothing_even_at_qos_0_and_a_bad_file_is_refused(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS, ROOMS, output={"home_assistant": True}).start()
    publish(mosquitto.url, [("room/a", 4)])
    wait_for_seq(worker, "room/a", 1)
    sent, done = [], threading.Event()

    def keep_sending():
        while not done.is_set():
            sent.extend(values := [4, 12, 11, 3])
            publish(mosquitto.url, [("ward/a", value) for value in values], qos=0)

    (sender := threading.Thread(target=keep_sending)).start()
    try:
        worker.config["feeds"] = [{"topic": "tank/+"}, WARDS]
        worker.reload()
        worker.wait_for_log("tank/+")
        worker.config["feeds"] = [{"topic": "ward/+", "model": "nowhere.yaml"}]
        worker.write_config()
        worker.process.send_signal(signal.SIGHUP)
        worker.wait_for_log("Refused the new configuration")
    finally:
        done.set()
        sender.join()
    publish(mosquitto.url, [("tank/a", 1), ("room/a", 4)])
    wait_for_seq(worker, "tank/a", 1)
    assert_filtered(wait_for_seq(worker, "ward/a", len(sent)), sent)
    assert "nowhere.yaml" in api(worker, "worker")["reload_refused"]
    assert len(retained_topics(mosquitto)) == 3 * len(newest(worker)) == 6


def microseconds(text):
    return int(datetime.fromisoformat(text).timestamp()) * 10**6


@pytest.mark.parametrize(
    ("moment", "muted"),
    [
        ("2027-01-08T21:59+01:00", False),  # a Friday
        ("2027-01-08T22:00+01:00", True),
        ("2027-01-09T05:59+01:00", True),
        ("2027-01-09T22:00+01:00", False),
        ("2027-01-08T05:00+01:00", False),
        ("2027-07-09T22:00+02:00", True),
    ],
)
def test_a_mute_on_a_schedule(moment, muted):
    asked = Mute("a/#", between=("22:00", "6:00"), days=("Friday",), timezone="Europe/Berlin")
    alert = AlertBook([], []).fire("a/b", "outlier", 1, 0, "")
    assert is_muted([mute_of(asked, [], 0)], alert, microseconds(moment)) == muted


def test_a_period_of_dates_is_whole_days_in_the_feeds_zone():
    start, end = period_of("2027-03-27", "2027-03-28", "Europe/Berlin")
    assert (start, end + 1) == tuple(
        map(microseconds, ["2027-03-27T00+01:00", "2027-03-29T00+02:00"])
    )
