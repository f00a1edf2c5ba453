"""What the MQTT listener acknowledges reaches its partition: once, in order, and with its time."""

import time
from datetime import datetime

import pytest

from streamhmm.cluster import layout
from streamhmm.cluster.jetstream import listener
from streamhmm.service.config.config import load_config
from streamhmm.transport.protocol import BrokerError
from tests.brokers import Listener, publish
from tests.service.feeds import WARDS, assert_filtered
from tests.workers import api, newest, wait_for_seq

ONE = {"partitions": 1, "lease": "2s", "upload_every": "1h"}
INPUT, BUNDLES = "streamhmm-in-0", "$streamhmm.relayed.0"


def send(cluster, numbers):
    publish(cluster.url, [("ward/a", str(number)) for number in numbers])


def history(worker, seq):
    wait_for_seq(worker, "ward/a", seq)
    return api(worker, "history?stream=ward/a&limit=20000")["history"]["value"]


def test_what_a_partitions_stream_missed_arrives_all_the_same(new_cluster):
    cluster = new_cluster(WARDS, cluster=ONE).create()
    config = cluster.call("stream_info", INPUT).config
    send(cluster, range(10))
    cluster.call("update_stream", config, subjects=[BUNDLES])  # as deaf as in an election
    send(cluster, range(10, 5000))
    cluster.call("update_stream", config)
    stored_by, worker = time.time(), cluster.new_worker().launch()
    assert history(worker, 5000) == list(range(5000))
    assert datetime.fromisoformat(newest(worker)["ward/a"]["ts"]).timestamp() < stored_by
    assert worker.metric("messages_total") == 5000
    cluster.wait_for(lambda row: row["lag"] == 0)


def test_a_bundle_that_is_stored_again_counts_once_even_after_a_checkpoint(new_cluster):
    cluster = new_cluster(WARDS, cluster=ONE).create()
    first, second = cluster.new_worker().start(), cluster.new_worker()
    send(cluster, range(6))
    wait_for_seq(first, "ward/a", 6)
    bundle = cluster.call("get_last_msg", INPUT, BUNDLES).data
    cluster.call("publish", BUNDLES, bundle)
    first.stop()
    cluster.call("publish", BUNDLES, bundle)
    send(cluster, [6])
    assert history(second.launch(), 7) == list(range(7))


def test_a_bundle_that_is_lost_is_relayed_again_in_its_place(new_cluster):
    cluster = new_cluster(WARDS, cluster=ONE).create()
    first, second, bundles = cluster.new_worker().start(), cluster.new_worker(), []
    for number in range(3):
        send(cluster, [number])
        wait_for_seq(first, "ward/a", number + 1)
        bundles.append(cluster.call("get_last_msg", INPUT, BUNDLES).seq)
    first.kill()
    cluster.call("delete_msg", INPUT, bundles[1])
    assert history(second.launch(), 3) == [0, 1, 2]


def test_what_the_listener_has_had_to_drop_is_counted(new_cluster):
    cluster = new_cluster(WARDS, cluster=ONE | {"backlog": "20kB"}).create()
    send(cluster, range(20))
    publish(cluster.url, [("other", "")] * 1000)
    send(cluster, range(20, 25))
    assert history(worker := cluster.new_worker().launch(), 5) == list(range(20, 25))
    assert worker.metric("lost_total") == worker.metric("lost_total", reason="listener_full") == 20
    assert "raise cluster.backlog" in worker.log


def test_relaying_carries_on_when_the_listeners_stream_is_made_anew(new_cluster):
    cluster = new_cluster(WARDS, cluster=ONE).create()
    worker = cluster.new_worker().start()
    send(cluster, [5] * 3)
    wait_for_seq(worker, "ward/a", 3)
    cluster.call("delete_stream", listener.STREAM)
    worker.wait_for_log("run `streamhmm cluster init`")
    send(cluster.create(), [7])
    assert_filtered(wait_for_seq(worker, "ward/a", 4), [5, 5, 5, 7])


def test_messages_around_the_largest_that_can_be_relayed_arrive_once(new_cluster):
    cluster = new_cluster(WARDS, cluster=ONE).create()
    sizes = [600_000, 600_000, *range(2**20 - 137, 2**20 - 131), 2**20 - 40]
    publish(cluster.url, [("ward/a", str(n).ljust(size)) for n, size in enumerate(sizes)])
    send(cluster, [len(sizes)])
    assert sorted(history(cluster.new_worker().launch(), 10)) == list(range(10))


def test_subscribers_that_came_before_the_cluster_lose_nothing(new_cluster):
    async def create(servers):
        with pytest.raises(BrokerError, match="1 messages wait for MQTT subscribers"):
            await layout.create(servers, load_config(cluster.file))

    cluster = new_cluster(WARDS, cluster=ONE)
    Listener(cluster.url, "valve/#", client_id="valve").close()
    publish(cluster.url, [("valve/a", "open")])
    cluster.ask(create)
    with Listener(cluster.url, "valve/#", client_id="valve") as valve:
        valve.wait_for(1)
        publish(cluster.create().url, [("valve/a", "shut")])
        assert [message.payload for message in valve.wait_for(2)] == [b"open", b"shut"]
    publish(cluster.url, [("valve/a", "ajar")])
    with Listener(cluster.url, "valve/#", client_id="valve") as valve:
        valve.wait_for(lambda seen: seen and seen[-1].payload == b"ajar")
