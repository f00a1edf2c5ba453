"""Brokers that restart, forget, go silent and repeat themselves."""

import json
import time

from tests.brokers import Listener, publish
from tests.service.feeds import WARDS, assert_filtered, retained
from tests.workers import records


def reconnected(worker, times):
    worker.wait_until(lambda: worker.log.count("Subscribed") > times and worker.ready)


def test_a_broker_that_restarts_under_load_costs_no_observation(mosquitto, new_worker):
    worker, counts = new_worker(mosquitto, WARDS).start(), [i % 7 for i in range(6000)]
    for times, part in enumerate((counts[:3000], counts[3000:]), 1):
        publish(mosquitto.url, [("ward/a", count) for count in part])
        mosquitto.restart()
        reconnected(worker, times)
    worker.wait_for_metric("observations_total", len(counts))
    worker.stop()
    assert_filtered(retained(mosquitto, 1)["ward/a"], counts)


def test_a_silent_broker_is_noticed_and_left(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS, login={"keepalive": 1}).start()
    mosquitto.pause()
    worker.wait_for_log("does not answer")
    assert worker.get("/readyz") == (503, "not connected to the broker\n")
    mosquitto.resume()
    reconnected(worker, 1)
    publish(mosquitto.url, [("ward/a", 4)])
    assert_filtered(retained(mosquitto, 1)["ward/a"], [4])


def test_an_alert_and_a_result_that_a_dying_broker_missed_are_sent_again(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS).start()
    with worker.paused():
        publish(mosquitto.url, [("ward/a", json.dumps([{"value": 4}, {"value": 400}]))])
        mosquitto.pause()
    worker.wait_for_metric("alerts_total")
    mosquitto.kill()
    worker.stop()  # so the alert must be in its last checkpoint
    mosquitto.start()
    with Listener(mosquitto.url, "streamhmm/alert/#") as alerts:
        worker.start()
        assert records(alerts.wait_for(1))[0]["seq"] == 2
    assert_filtered(retained(mosquitto, 1)["ward/a"], [4, 400])
    assert "lost our session" in worker.log


def test_a_retained_message_counts_again_only_if_it_changed(mosquitto, new_worker):
    publish(mosquitto.url, [("ward/same", 4), ("ward/changed", 4)], qos=0, retain=True)
    worker = new_worker(mosquitto, WARDS).start()
    publish(mosquitto.url, [("ward/queued", 4), ("ward/queued", 4)], retain=True)
    worker.wait_for_metric("observations_total", 4)
    worker.kill()
    publish(mosquitto.url, [("ward/changed", 9)], qos=0, retain=True)
    publish(mosquitto.url, [("ward/queued", 9)], retain=True)
    worker.start().wait_for_metric("messages_total", 4)
    worker.stop()
    results = retained(mosquitto, 3)
    assert_filtered(results["ward/same"], [4])
    assert_filtered(results["ward/changed"], [4, 9])
    assert_filtered(results["ward/queued"], [4, 4, 9])


def test_a_publishers_retry_is_known_by_its_timestamp(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS, storage={"checkpoint_every": 2}).start()
    messages = [("ward/a", json.dumps({"ts": 1_700_000_000 + n, "value": n})) for n in range(9)]
    publish(mosquitto.url, messages[:6])
    worker.wait_for_metric("checkpoint_seconds_count")
    publish(mosquitto.url, messages)
    worker.wait_for_metric("messages_total", 15)
    assert worker.metric("skipped_total", reason="repeat") == 6
    worker.stop()
    assert_filtered(retained(mosquitto, 1)["ward/a"], list(range(9)))


def test_a_stream_expires_when_idle_but_not_while_the_broker_is_away(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS, storage={"expire_after": "2s"}).start()
    with Listener(mosquitto.url, "streamhmm/state/#", client_id="reader") as results:
        publish(mosquitto.url, [("ward/a", 4)])
        results.wait_for(1)
        mosquitto.stop()
        worker.wait_until(lambda: not worker.ready)
        held = worker.metric("streams")
        time.sleep(3)
        assert worker.metric("streams") == held
        mosquitto.start()
        results.wait_for(lambda seen: seen[-1].payload == b"")  # the retained result is erased
        assert worker.metric("streams") == 0
        reconnected(worker, 1)
        publish(mosquitto.url, [("ward/a", 9)])
        assert_filtered(records(results.wait_for(lambda seen: seen[-1].payload)[-1:])[0], [9])
