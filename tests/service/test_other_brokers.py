"""Brokers differ in how they number packets, when they send again, and what they refuse."""

import json
import time

import pytest

from tests.brokers import Listener, Mosquitto, publish
from tests.clusters import NATS as OLD_NATS
from tests.other_brokers import Nats, RabbitMQ, Scripted
from tests.service.feeds import WARDS, history, retained
from tests.service.kills import stamped_and_bare
from tests.workers import newest, records, wait_for_seq

SWITCH = {"topic": "switch"}
BROKERS = {
    "mosquitto": Mosquitto,
    "rabbitmq": RabbitMQ,
    "nats": lambda: Nats(ack_wait="1s"),
    "debian's nats": lambda: Nats(ack_wait="1s", program=OLD_NATS),
}


@pytest.mark.usefixtures("needs_mosquitto")
@pytest.mark.parametrize("name", BROKERS)
def test_kills_lose_nothing_and_with_a_timestamp_double_nothing(name, new_worker):
    with BROKERS[name]() as broker:
        worker = new_worker(broker, SWITCH).start()
        for seq, word in enumerate(["ON", "OFF", "ON", "OFF"], 1):
            publish(broker.url, [("switch", word)])
            wait_for_seq(worker, "switch", seq)
        with worker.paused():
            publish(broker.url, [("switch", "ON")])
            worker.kill()
        assert wait_for_seq(worker.start(), "switch", 5)["value"] == "ON"
        worker.kill()

        repeats = stamped_and_bare(broker, kills=3, count=1500, seed=0)
    assert repeats == 0 or name != "mosquitto"


@pytest.mark.parametrize("name", ["nats", "debian's nats"])
def test_what_is_sent_again_on_a_live_connection_counts_once(name, new_worker):
    with BROKERS[name]() as broker:
        worker = new_worker(broker, WARDS).start()
        with worker.paused():
            publish(broker.url, [("ward/a", 4)] * 10)
            time.sleep(2.5)
        worker.wait_for_metric("messages_total", 20)
        worker.stop()
    assert history(worker.data_dir, "ward/a") == [4] * 10


def test_what_nats_sends_again_behind_newer_readings_does_not_turn_the_clock_back(new_worker):
    readings = [("ward/a", json.dumps({"ts": 1.7e9 + n, "value": n})) for n in range(10)]
    with Nats(ack_wait="4s") as broker:
        worker = new_worker(broker, WARDS).start()
        with worker.paused():
            publish(broker.url, readings[:8])
            time.sleep(0.2)
            worker.kill()
        publish(broker.url, readings[8:])
        worker.start().wait_for_metric("observations_total", 10)
        assert newest(worker)["ward/a"]["value"] == 9


def test_a_broker_that_gives_each_message_the_lowest_free_id(new_worker):
    with Scripted() as broker:
        worker = new_worker(broker, WARDS).start()
        for seq in range(1, 4):
            broker.deliver(1, "ward/a", "4")
            wait_for_seq(worker, "ward/a", seq)
            worker.restart() if seq == 1 else worker.kill() or worker.start()
        broker.deliver(1, "ward/a", "4", duplicate=True)  # it was in flight at the kill
        broker.deliver(1, "ward/a", "4", duplicate=True)  # and our answer to it was slow
        worker.stop()
    assert history(worker.data_dir, "ward/a") == [4] * 4


def test_a_crash_just_after_a_lost_session_loses_nothing(new_worker):
    """It leaves what a broker that counts from 1 again, in a session that seems to last, does."""
    with Scripted() as broker:
        worker = new_worker(broker, WARDS).start()
        for flagged in (False, True):
            for packet_id in (1, 2, 3):
                broker.deliver(packet_id, "ward/a", "4", duplicate=flagged)
            worker.restart()
        assert newest(worker)["ward/a"]["seq"] == 6


def test_long_subscriptions_are_split_and_a_grant_of_qos_0_is_warned_of(new_worker):
    topics = [f"device/{n}" for n in range(100)]
    with Scripted(granted=0, most_filters=8) as broker:
        worker = new_worker(broker, *({"topic": topic} for topic in topics)).start()
    assert broker.filters == topics
    assert "Only QoS 0 is granted for device/99" in worker.log


@pytest.mark.parametrize("qos", [0, 1])
def test_a_topic_that_the_broker_refuses_costs_only_itself(qos, new_worker):
    def reading(name, value=4):
        return "ward/all", json.dumps({"id": name, "value": value})

    with Nats() as broker:
        worker = new_worker(broker, WARDS | {"stream": "id"}, output={"qos": qos}).start()
        publish(broker.url, [reading("1"), reading("ward 2", 400), reading("3")])
        for seq in (2, 3):
            worker.wait_for_metric("refused_topics", 2 if seq == 2 else 1)
            worker.wait_until(lambda: worker.ready)
            with Listener(broker.url, "streamhmm/state/ward/all/3") as results:
                publish(broker.url, [reading("ward 2"), reading("3")])
                results.wait_for(lambda seen, seq=seq: seq in [r["seq"] for r in records(seen)])
            assert newest(worker)["ward/all/ward 2"]["seq"] == seq
            worker.stop()
            worker.launch()
    named = [line.split("'")[1] for line in worker.log.splitlines() if "hangs up on" in line]
    assert set(named) == {f"streamhmm/{kind}/ward/all/ward 2" for kind in ("state", "alert")}


@pytest.mark.usefixtures("needs_mosquitto")
@pytest.mark.parametrize("retain", [True, False])
def test_a_broker_that_forbids_retaining(retain, new_worker):
    with Mosquitto("retain_available false") as broker:
        worker = new_worker(broker, WARDS, output={"retain": retain}).start()
        with Listener(broker.url, "streamhmm/state/#") as results:
            publish(broker.url, [("ward/a", 4)])
            assert records(results.wait_for(1))[0]["seq"] == 1
    assert ("set `output.retain: false`" in worker.log) == retain


def test_with_retain_off_home_assistant_is_told_everything_when_it_starts(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS, output={"retain": False, "home_assistant": True}).start()
    publish(mosquitto.url, [("ward/a", 4)])
    wait_for_seq(worker, "ward/a", 1)
    time.sleep(0.1)
    with Listener(mosquitto.url, "#") as heard:
        publish(mosquitto.url, [("homeassistant/status", "online")])
        birth, *answers = heard.wait_for(5)
    assert birth.topic == "homeassistant/status"
    assert sorted(m.topic.split("/")[1] for m in answers) == [
        "device",
        "problem",
        "state",
        "status",
    ]


@pytest.mark.parametrize(("qos", "before_start"), [(1, False), (1, True), (0, True)])
def test_a_retained_message_is_not_applied_again_after_an_ordinary_one(
    qos, before_start, mosquitto, new_worker
):
    worker = new_worker(mosquitto, WARDS)
    if not before_start:
        worker.start()
    publish(mosquitto.url, [("ward/a", 4)], qos=qos, retain=True)
    wait_for_seq(worker.start() if before_start else worker, "ward/a", 1)
    publish(mosquitto.url, [("ward/a", 9)])
    wait_for_seq(worker, "ward/a", 2)
    worker.restart().wait_for_metric("messages_total")
    assert retained(mosquitto, 1)["ward/a"]["seq"] == 2
    assert worker.metric("skipped_total", reason="redelivered") == 1


def test_a_retained_message_that_changed_while_the_session_was_lost_is_news(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS).start()
    publish(mosquitto.url, [("ward/a", 4)], retain=True)
    wait_for_seq(worker, "ward/a", 1)
    worker.stop()
    mosquitto.restart(keep_sessions=False)
    publish(mosquitto.url, [("ward/a", 9)], retain=True)
    assert wait_for_seq(worker.start(), "ward/a", 2)["value"] == 9
