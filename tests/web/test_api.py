import json
import socket

import numpy as np
import pytest

from streamhmm.engine.alerts.book import Alert
from streamhmm.service.config.config import load_config
from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.durability import alert_log
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.storage.store import Store
from tests.web.sites import CROWD, LEVELS, TANK, TOKEN


def names(page):
    return [stream["stream"] for stream in page["streams"]]


def table(columns):
    return np.array(list(columns.values()), dtype=float).T


def test_streams_come_in_pages_with_alerting_ones_first(site):
    assert names(site.api("streams", search="tank", limit=2)) == ["tank/burst", "tank/crowd-00"]
    page = site.api("streams", search="CROWD tank", offset=CROWD - 1, recent=5)
    assert (page["total"], names(page)) == (CROWD, [f"tank/crowd-{CROWD - 1}"])
    assert page["streams"][0]["recent"] == [10]
    assert site.api("streams")["streams"][0]["open_alerts"][0]["kind"] == "outlier"


def test_a_streams_past_and_future_are_what_the_library_gives(site):
    page, shown = site.api("stream", stream="tank/steady", limit=100, steps=5), slice(-100, None)
    history, states = page["history"], page["states"]
    assert history["value"] == LEVELS[shown]
    assert table(history["belief"]) == pytest.approx(TANK.filter(LEVELS)[shown])
    assert table(states["smoothed"]) == pytest.approx(TANK.smooth(LEVELS)[shown])
    assert states["path"] == [TANK.states[k] for k in TANK.decode(LEVELS)[shown]]
    for back in (100, 1):  # a band is from before its observation
        band = TANK.forecast(LEVELS[:-back]).quantiles(0.95)[0]
        assert history["expected"]["quantiles"]["0.95"][-back] == pytest.approx(band)
    assert [step["mean"] for step in page["forecast"]] == pytest.approx(
        TANK.forecast(LEVELS, 5).mean
    )
    assert page["latest"]["coverage"] == pytest.approx(
        np.mean(np.array(site.api("history", stream="tank/steady")["history"]["p_value"]) >= 0.1)
    )
    assert page["latest"]["skill"] is not None
    state = page["model"]["states"][0]
    assert (state["level"], state["spread"], state["duration"]) == pytest.approx((10, 1, 10))
    assert [refit["outcome"] for refit in page["refits"]] == ["given"]
    assert site.api("models", search="steady")["models"][0]["model"] == page["model"]


def test_episodes_are_the_stays_on_the_likeliest_path(site):
    page = site.api("stream", stream="tank/steady", limit=100)
    stays, totals = page["episodes"]["stays"], page["episodes"]["states"]
    path = [stay["state"] for stay in reversed(stays) for _ in range(stay["readings"])]
    assert path == page["states"]["path"]
    assert sum(state["share"] for state in totals.values()) == pytest.approx(1)
    days = sum(stay["seconds"] for stay in stays) / 86_400
    cycles = sum(state["cycles_a_day"] for state in totals.values())
    assert cycles * days == pytest.approx(len(stays) - 1, rel=1e-3)


def test_symbols_vectors_and_streams_without_a_model(site):
    weather = site.api("history", stream="weather/office")["history"]
    assert weather["value"] == ["umbrella", "none", None, "umbrella"]
    assert weather["expected"]["probabilities"]["umbrella"][:2] == [None, pytest.approx(0.585)]
    assert site.api("history", stream="pair")["history"]["value"] == {"a": [0.1, 3], "b": [5, None]}
    site.send("new/young", 1, 2)
    young = site.api("stream", stream="new/young")
    assert (young["model"], young["forecast"], young["history"]["value"]) == (None, [], [1, 2])


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/api/stream", 400, "name a stream"),
        ("/api/stream?stream=nobody", 404, "nobody"),
        ("/api/streams?limit=100000", 400, "from 1 to 200"),
        ("/api/forecast?stream=pair&steps=soon", 400, "steps"),
        ("/api/alerts?status=asleep", 400, "firing or resolved"),
        ("/static/../server.py", 404, "Not Found"),
    ],
)
def test_a_mistake_is_named(site, path, status, cause):
    with site.request(path) as response:
        assert response.status == status
        assert cause in json.load(response)["error"]


def test_it_is_read_only_and_answers_only_to_local_names(site):
    assert site.status("/api/streams", "POST") == 405
    for host, status in [
        ("localhost:1", 200),
        ("[::1]", 200),
        ("127.0.0.1.example", 403),
        ("[", 403),
    ]:
        assert site.status("/api/streams", Host=host) == status
    with site.request("/") as response:
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_events_bring_results_and_alerts(site):
    with site.request("/api/events?stream=tank/watched") as response:
        site.send("tank/watched", 10, 900)
        seen = {}
        while "alert" not in seen:
            kind, data, _ = (response.readline().decode().partition(": ")[2] for _ in range(3))
            seen[kind.strip()] = json.loads(data)
    assert (seen["result"]["value"], seen["alert"]["stream"]) == (900, "tank/watched")
    assert seen["worker"]["unready"] is None
    site.send("tank/watched", LEVELS[:100])
    [alert] = site.api("alerts", stream="tank/watched", status="resolved")["alerts"]
    assert alert["id"] == seen["alert"]["id"]
    assert alert["ended"]["seq"] > alert["seq"] == 2


def test_clients_that_never_read_hold_up_nothing(site):
    site.send("tank/long", LEVELS * 30)
    headers = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    request = f"GET /api/stream?stream=tank/long&limit=20000 HTTP/1.1\r\n{headers}\r\n"
    with socket.create_connection(("127.0.0.1", site.port)) as stuck:
        stuck.sendall(request.encode() * 20)
        site.send("tank/long", 10)
        assert site.api("stream", stream="tank/long", limit=1)["history"]["seq"] == [9001]


def test_a_token_guards_all_data(site):
    for path in ("/api/streams", "/api/events", "/metrics"):
        assert [site.status(path, Authorization=given) for given in ("", "Bearer no")] == [401] * 2
        assert site.status(path) == 200
    for path in ("/healthz", "/readyz", "/", "/static/app.js"):
        assert site.status(path, Authorization="") == 200
    assert TOKEN not in site.log


def test_past_alerts_are_recovered_from_the_journal_and_from_a_checkpoint(site, tmp_path):
    site.send("tank/mended", [10, 500, *LEVELS[:100]])
    with Store(site.data_dir) as store:
        store.back_up(tmp_path)
    for _ in range(2):
        with Store(tmp_path, own=True) as store:
            durable = DurableEngine(store, OutputSettings())
            kept = durable.alert_log.of("tank/mended")
            assert [alert.status for alert in kept] == ["firing", "resolved"]
            durable.begin_checkpoint(keep=100)()


def test_serving_beyond_loopback_must_be_chosen():
    for settings in ({"http_token": "sesame"}, {"http_open": True}):
        load_config(None, {"http": "0.0.0.0:9464", **settings}).check_exposure()
    for settings in ({}, {"http_token": ""}):
        with pytest.raises(ValueError, match=r"http_token.*http_open"):
            load_config(None, {"http": "0.0.0.0:9464", **settings}).check_exposure()


def test_the_alert_log_is_bounded_and_a_noisy_stream_spares_the_rest():
    def alerts(streams):
        return [
            Alert(str(n), name, "outlier", "firing", n, n, "") for n, name in enumerate(streams)
        ]

    log = alert_log.AlertLog()
    log.note(alerts(["quiet", *["noisy"] * alert_log.MOST]))
    assert (len(log.of("quiet")), len(log.of("noisy"))) == (1, alert_log.MOST_PER_STREAM)
    log.note(alerts(map(str, range(alert_log.MOST))))
    assert (len(log.all()), log.of("quiet")) == (alert_log.MOST, [])
    assert len(log.since(0)) == alert_log.MOST_UNREAD
