"""Overload, limits and hostile input."""

import json
import sys

import numpy as np
import pytest

from streamhmm.transport.inbox import SHED_MESSAGES
from tests.brokers import Listener, Mosquitto, publish
from tests.service.feeds import WARDS, assert_filtered, retained
from tests.workers import api, records, wait_for_seq


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_backlog_stays_out_of_memory(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS).start()
    idle = worker.peak_memory
    worker.stop()
    publish(mosquitto.url, [("ward/a", "4" + " " * 250_000)] * 800)
    worker.start().wait_for_metric("observations_total", 800)
    assert worker.peak_memory - idle < 80 << 20  # of 200 MB


@pytest.mark.usefixtures("needs_mosquitto")
def test_what_is_shed_at_qos_0_is_counted_and_logged(new_worker):
    with Mosquitto() as broker:
        worker, flood = new_worker(broker, WARDS, output={"qos": 1}).start(), SHED_MESSAGES + 9000
        with worker.paused():
            # So many results that the worker must read on, past the flood, for their confirmation.
            many = json.dumps([{"value": 4}] * 6000)
            publish(broker.url, [("ward/a", many)] * 2 + [("ward/a", "{")] * flood, qos=0)
        worker.wait_until(
            lambda: worker.metric("messages_total") + worker.metric("shed_total") == flood + 2
        )
        assert worker.metric("shed_total") > 0
        assert worker.log.count("Overloaded") >= 1


def test_input_past_a_limit_is_refused_by_the_limits_name(mosquitto, new_worker):
    limits = {"payload_bytes": 2000, "nesting": 4, "observations_per_message": 10, "symbols": 2}
    limits |= {"symbol_length": 20, "name_length": 30, "streams": 2}
    worker = new_worker(mosquitto, WARDS, {"topic": "door"}, limits=limits).start()
    past = {
        "payload_bytes": ("ward/a", "4" + " " * 2000),
        "nesting": ("ward/a", '{"value": 4, "more": [[[[[1]]]]]}'),
        "observations_per_message": ("ward/a", json.dumps([{"value": 4}] * 11)),
        "symbols": ("door", "ajar"),
        "symbol_length": ("door", "x" * 21),
        "name_length": ("ward/" + "x" * 30, 4),
        "streams": ("ward/b", 4),
    }
    with Listener(mosquitto.url, "streamhmm/rejected") as rejected:
        publish(mosquitto.url, [("ward/a", 4), ("door", "open"), ("door", "shut")])
        for count, (limit, message) in enumerate(past.items(), 1):
            publish(mosquitto.url, [message])
            assert f"limits.{limit})" in records(rejected.wait_for(count))[-1]["reason"]
    assert (worker.metric("observations_total"), worker.metric("streams")) == (3, 2)


def test_a_flood_of_bad_messages_floods_nothing_and_leaves_nothing(mosquitto, new_worker):
    worker, flood = new_worker(mosquitto, WARDS).start(), 10_000
    with Listener(mosquitto.url, "streamhmm/rejected") as rejected:
        bad = [(f"ward/{n}", f"word{n}") for n in range(flood)]
        publish(mosquitto.url, [*bad, ("ward/a", 4), ("ward/a", "{another kind")])
        reports = rejected.wait_for(lambda seen: seen and b"another kind" in seen[-1].payload)
    assert len(reports) < flood / 20 and len(worker.log.splitlines()) < 30
    assert (worker.metric("rejections_total"), worker.metric("streams")) == (flood + 1, 1)


FAULTS = """
from streamhmm.formats import payloads, records

def read(self, name, payload, *rest, read=payloads.PayloadReader.read):
    return 1 / 0 if payload == b"13" else read(self, name, payload, *rest)

def shown(values, *rest, shown=records.shown):
    return 1 / 0 if values[0] == 17 else shown(values, *rest)

payloads.PayloadReader.read, records.shown = read, shown
"""


def test_a_bug_in_reading_or_writing_one_message_costs_only_that(mosquitto, new_worker):
    worker = new_worker(mosquitto, WARDS)
    worker.program = [sys.executable, "-c", f"{FAULTS}\nimport streamhmm.__main__"]
    worker.start()
    with Listener(mosquitto.url, "streamhmm/state/#") as results:
        with worker.paused():
            publish(mosquitto.url, [("ward/a", count) for count in (4, 13, 17, 5)])
        assert [result["value"] for result in records(results.wait_for(2))] == [4, 5]
    worker.wait_for_metric("rejections_total", reason="internal_error")
    assert worker.log.count("please report this") == 2
    assert_filtered(retained(mosquitto, 1)["ward/a"], [4, 17, 5])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("qos", [0, 1])
def test_a_backlog_of_long_arrays_stays_out_of_memory_even_across_a_kill(
    qos, mosquitto, new_worker
):
    worker = new_worker(mosquitto, WARDS, output={"qos": qos}).start()
    idle, most = worker.peak_memory, 140 << 20  # with the results that wait for a checkpoint
    worker.stop()
    publish(mosquitto.url, [("ward/a", json.dumps([4] * 10_000, separators=(",", ":")))] * 15)
    worker.start().wait_for_metric("observations_total", 50_000)
    assert worker.peak_memory - idle < most
    worker.kill()
    assert wait_for_seq(worker.start(), "ward/a", 150_000)
    assert worker.peak_memory - idle < most


def test_a_slow_message_is_worked_off_without_losing_the_broker(mosquitto, new_worker):
    feed = {"topic": "tank", "refit": False, "forecast": {"steps": 24}}
    feed["learn"] = {"family": "regression"}  # which is simulated
    worker = new_worker(mosquitto, feed, login={"keepalive": 2}).start()
    walk = np.random.default_rng(0).normal(size=500).cumsum().tolist()
    publish(mosquitto.url, [("tank", json.dumps(walk[:100]))])
    worker.wait_for_metric("refits_total")
    assert api(worker, "model?stream=tank")["model"]["family"] == "regression"
    publish(mosquitto.url, [("tank", json.dumps(walk[100:]))])
    counts = set()
    worker.wait_until(lambda: counts.add(worker.metric("observations_total")) or 500 in counts)
    assert len(counts) > 5  # it answered along the way
    assert worker.log.count("Subscribed") == 1
