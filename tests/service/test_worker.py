"""The worker as its users see it, on whichever broker is at hand."""

import json

import pytest

from streamhmm import HMM
from tests.brokers import Listener, publish
from tests.service.feeds import WARDS, WEATHER, assert_filtered, retained, two_levels
from tests.workers import records


def test_an_observation_gives_a_retained_result_and_is_counted(broker, new_worker):
    worker = new_worker(broker, WEATHER).start()
    with Listener(broker.url, "streamhmm/state/#") as results:
        first = '{"ts": "2026-03-04T10:15:02Z", "value": "umbrella"}'
        publish(broker.url, [("weather/office", payload) for payload in (first, "none", "null")])
        one, two, three = records(results.wait_for(3))

    assert (one["stream"], one["ts"]) == ("weather/office", "2026-03-04T10:15:02Z")
    assert (one["value"], one["state"], one["alert"]) == ("umbrella", "rain", False)
    assert one["belief"] == pytest.approx({"rain": 0.75, "sun": 0.25})
    assert one["log_likelihood"] == pytest.approx(-0.733969)
    assert one["forecast"]["probabilities"] == pytest.approx({"umbrella": 0.585, "none": 0.415})
    assert [(r["seq"], r["status"]) for r in (one, two, three)] == [
        (1, "ok"),
        (2, "ok"),
        (3, "missing"),
    ]
    assert three["belief"] == pytest.approx(two["forecast"]["belief"])
    assert retained(broker, 1) == {"weather/office": three}

    assert worker.get("/healthz") == worker.get("/readyz") == (200, "ok\n")
    assert worker.metric("observations_total") == worker.metric("batch_size_sum") == 3
    assert worker.metric("streams") == worker.metric("connected") == 1
    assert worker.metric("processing_seconds_count") == worker.metric("batch_size_count") > 0


def test_an_outlier_opens_one_alert_which_later_resolves(broker, new_worker):
    worker = new_worker(broker, WARDS).start()
    with Listener(broker.url, "streamhmm/alert/#") as alerts:
        publish(broker.url, [("ward/a", count) for count in [4, 5, 300, 300, *[4] * 50]])
        messages = alerts.wait_for(lambda seen: seen and b"resolved" in seen[-1].payload)
    firing, resolved = [alert for alert in records(messages) if alert["kind"] == "outlier"]
    assert (messages[0].topic, messages[0].qos) == ("streamhmm/alert/ward/a", 1)
    assert (firing["status"], firing["seq"], firing["id"]) == ("firing", 3, resolved["id"])
    assert "300" in firing["message"]
    assert worker.metric("alerts_total", kind="outlier") == 1


def test_an_unusable_message_is_reported_and_disturbs_no_stream(broker, new_worker):
    worker = new_worker(broker, WARDS, log={"format": "json"}).start()
    bad = [b"{broken", b"\xff\xfe", b"many", b'{"beds": 3}']
    with Listener(broker.url, "streamhmm/rejected") as rejected:
        publish(broker.url, [("ward/a", payload) for payload in [b"4", *bad, b"5"]])
        reports = {report["payload"]: report for report in records(rejected.wait_for(4))}
    worker.wait_for_metric("observations_total", 2)
    assert {report["topic"] for report in reports.values()} == {"ward/a"}
    assert "not valid JSON" in reports["{broken"]["reason"]
    assert "value: beds" in reports['{"beds": 3}']["reason"]
    assert worker.metric("rejections_total") == 4
    assert worker.metric("rejections_total", reason="malformed") == 2

    worker.stop()
    assert_filtered(retained(broker, 1)["ward/a"], [4, 5])
    lines = [json.loads(line) for line in worker.log.splitlines()]
    assert any(line["level"] == "warning" and "ward/a" in line["message"] for line in lines)


def test_sigterm_drains_and_a_restart_carries_on(broker, new_worker):
    worker, counts = new_worker(broker, WARDS).start(), [i % 13 for i in range(300)]
    with (
        Listener(broker.url, "streamhmm/state/#") as results,
        Listener(broker.url, "streamhmm/status/#") as status,
    ):
        publish(broker.url, [("ward/a", count) for count in counts[:200]])
        worker.stop()
        assert [message.payload for message in status.wait_for(2)] == [b"online", b"offline"]
        worker.start()
        publish(broker.url, [("ward/a", count) for count in counts[200:]])
        seen = results.wait_for(lambda seen: seen and records(seen[-1:])[0]["seq"] == 300)
    beliefs = {result["seq"]: list(result["belief"].values()) for result in records(seen)}
    assert list(beliefs) == list(range(1, 301))
    for belief, expected in zip(
        beliefs.values(), HMM.load(WARDS["model"]).filter(counts), strict=True
    ):
        assert belief == pytest.approx(expected)


def test_it_waits_for_a_broker_and_returns_to_one_that_forgot_it(broker, new_worker):
    broker.stop()
    worker = new_worker(broker, WARDS).launch()
    for seq in (1, 2):
        worker.wait_until(lambda: "not connected" in worker.get("/readyz")[1])
        assert (worker.get("/healthz")[0], worker.metric("connected")) == (200, 0)
        broker.forget_sessions()
        broker.start()
        worker.wait_until(lambda: worker.ready)
        with Listener(broker.url, "streamhmm/state/#") as results:
            publish(broker.url, [("ward/a", 4)])
            # The second time, the worker has first put back the result that the broker lost.
            assert [r["seq"] for r in records(results.wait_for(seq))] == [1, 2][:seq]
        broker.stop()
    worker.stop()


def test_it_never_reads_its_own_output(broker, new_worker):
    worker = new_worker(broker, WARDS | {"topic": "#"}).start()
    publish(broker.url, [("a", 4), ("a", 300), ("a", "{broken")])
    worker.wait_for_metric("skipped_total", 5)  # its status, two results, an alert, a rejection
    publish(broker.url, [("a", 4)])
    worker.wait_for_metric("observations_total", 3)
    assert worker.metric("streams") == worker.metric("rejections_total") == 1


def test_the_environment_can_ask_for_only_the_latest_results(broker, new_worker):
    env = {"STREAMHMM_OUTPUT__RESULTS": "latest", "STREAMHMM_OUTPUT__PREFIX": "site/hmm"}
    new_worker(broker, WARDS, output={"results": "each"}, env=env).start()
    with Listener(broker.url, "site/hmm/state/#") as results:
        publish(broker.url, [("ward/a", json.dumps([{"value": n} for n in (4, 12, 25)]))])
        [result] = records(results.wait_for(1))
    assert_filtered(result, [4, 12, 25])


def test_a_stream_with_no_model_learns_one(broker, new_worker):
    worker = new_worker(broker, {"topic": "tank"}).start()
    with Listener(broker.url, "streamhmm/state/#") as results:
        readings = two_levels(210)
        publish(broker.url, [("tank", json.dumps([{"value": float(x)} for x in readings]))])
        worker.wait_for_metric("refits_total", outcome="accepted")
        publish(broker.url, [("tank", 10.2)])
        first, *_, last = records(results.wait_for(211))
    assert (first["status"], first["belief"], first["model"]) == ("warming_up", None, None)
    assert (last["status"], last["seq"]) == ("ok", 211)
    assert last["forecast"]["quantiles"]["0.5"] == pytest.approx(10, abs=2)
    assert worker.metric("refit_seconds_count") >= 1


def test_a_mistake_in_the_configuration_is_one_line(broker, new_worker):
    line = new_worker(broker, WARDS | {"intervall": "1h"}).refusal()
    assert "intervall" in line and "interval" in line.replace("intervall", "")
