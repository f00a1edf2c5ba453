"""What differs from a single worker, on one server and with short leases."""

import asyncio
import json
import subprocess
import time
from datetime import datetime

import psutil
import pytest

from streamhmm.cluster.jetstream import checkpoints, leases
from streamhmm.transport.protocol import BrokerError
from tests.brokers import PATIENCE, Listener, publish
from tests.clusters import held
from tests.service.feeds import WARDS, WEATHER, assert_filtered
from tests.workers import STREAMHMM, api, command, newest, records, wait_for_seq, wait_until

QUICK = {"lease": "2s"}


def test_topics_of_any_shape_arrive_whole(new_cluster):
    feeds = [WARDS | {"topic": topic} for topic in ("deep/#", "/rooted/+", "one")]
    cluster = new_cluster(*feeds, WARDS | {"stream": "name"}, cluster={"partitions": 4}).create()
    worker = cluster.new_worker().start()
    topics = ["deep", "deep//x/", "deep/é", "/rooted/a", "one", "deep" + "/down" * 20]
    topics += [f"deep/a/b/c/{n}" for n in range(30)]
    with (
        Listener(cluster.url, "#", qos=0) as everything,
        Listener(cluster.url, "$streamhmm/in/+/ward/#") as readings,
    ):
        publish(cluster.url, [(topic, "7") for topic in topics])
        publish(cluster.url, [("ward/a", '{"name": "St. Mary > *", "value": 3}'), ("ward/b", "?")])
        names = [*topics, "ward/a/St%2E%20Mary%20%3E%20%2A"]
        wanted = {"streamhmm/rejected", *(f"streamhmm/state/{name}" for name in names)}
        seen = everything.wait_for(lambda seen: wanted <= {message.topic for message in seen})
        assert readings.wait_for(2)[1].payload == b"?"
    assert not [m for m in seen if m.topic.startswith(("$JS", "$KV", "$O", "$streamhmm/inbox"))]
    assert set(newest(worker)) == {*topics, "ward/a/St. Mary > *"}
    assert all(worker.metric("streams", partition=str(n)) >= 3 for n in range(4))
    assert api(worker, "stream?stream=one")["history"]["value"] == [7]
    assert len(api(worker, "streams?recent=5&search=deep/a")["streams"]) == 30
    assert api(worker, "worker")["rejections"][0]["topic"] == "ward/b"
    assert "this worker's partitions" in worker.get("/api/stream?stream=elsewhere")[1]


def test_a_backlog_keeps_its_times_and_what_overflows_is_counted(new_cluster):
    cluster = new_cluster(WARDS, cluster={"partitions": 1, "backlog": "20kB"}).create()
    publish(cluster.url, [("ward/a", str(n % 30)) for n in range(1000)], qos=0)
    cluster.wait_for(lambda row: row["lag"] == 1000)
    stored_by = time.time()
    [row] = map(json.loads, command("cluster", "status", cluster.file).splitlines())
    assert (row["owner"], row["lag"], row["full"]) == (None, 1000, "100%")

    worker = cluster.new_worker().start()
    cluster.wait_for(lambda row: row["lag"] == 0 and row["owner"])
    lost, result = int(worker.metric("lost_total")), newest(worker)["ward/a"]
    assert 0 < lost < 1000
    assert_filtered(result, [n % 30 for n in range(lost, 1000)])
    assert datetime.fromisoformat(result["ts"]).timestamp() < stored_by
    assert "raise cluster.backlog" in worker.log
    assert 'streamhmm_lag_messages{partition="0"} 0.0' in worker.get("/metrics")[1]
    cluster.wait_for(lambda row: row["full"] == "0%")


def test_a_takeover_repeats_only_the_newest_result_and_ends_unsaved_alerts(new_cluster):
    feed = WARDS | {"alerts": {"silence": "1s"}}
    cluster = new_cluster(feed, cluster=QUICK | {"partitions": 1, "upload_every": "1h"}).create()
    first, second = cluster.new_worker().start(), cluster.new_worker()
    publish(cluster.url, [("ward/a", "5")] * 20)
    [silence] = wait_until(cluster.kept)
    cluster.wait_for(lambda row: row["lag"] == 0 and row["unsaved"] >= 20)
    first.kill()
    with Listener(cluster.url, "streamhmm/state/#", qos=0) as results:
        wait_for_seq(second.launch(), "ward/a", 20)
        publish(cluster.url, [("ward/a", "6")])
        seen = results.wait_for(lambda seen: seen and records(seen)[-1]["seq"] == 21)
    assert {result["seq"] for result in records(seen)} == {20, 21}
    wait_until(lambda: [a["status"] for a in cluster.kept() if a["id"] == silence["id"]][1:])
    printed = map(json.loads, command("cluster", "alerts", cluster.file).splitlines())
    assert [a["status"] for a in printed if a["id"] == silence["id"]] == ["firing", "resolved"]


def test_through_mqtt_results_are_retained_and_alerts_wait_for_a_session(new_cluster):
    settings = {"publish_via": "mqtt"}
    output = {"qos": 1, "home_assistant": True}
    cluster = new_cluster(WARDS, cluster=settings, output=output).create()
    Listener(cluster.url, "streamhmm/alert/#", client_id="pager").close()
    worker = cluster.new_worker().start()
    publish(cluster.url, [("ward/a", "5"), ("ward/a", "900")])
    cluster.wait_for(lambda row: row["lag"] == 0)
    wait_until(lambda: len(cluster.kept("results")) == 2)
    worker.stop()
    with Listener(cluster.url, "streamhmm/alert/#", client_id="pager") as pager:
        assert records(pager.wait_for(1)) == cluster.kept()
    with Listener(cluster.url, "streamhmm/state/#") as late:
        assert_filtered(records(late.wait_for(1))[0], [5, 900])
    with Listener(cluster.url, "homeassistant/#") as discovery:
        assert records(discovery.wait_for(1))[0]["device"]["name"] == "ward/a"


def test_an_old_owner_can_neither_renew_nor_replace_a_checkpoint(new_cluster, tmp_path):
    async def contest(servers):
        async def claim(name):
            tenure = leases.Tenure(servers, 0, name, await leases.read_lease(servers, 0))
            await tenure.write(seconds=60)
            return tenure

        async def upload(tenure, content):
            (tmp_path / "up").write_bytes(content)
            await checkpoints.upload(servers, tenure, tmp_path / "up", 0)

        old = await claim("old")
        await upload(old, b"first")
        old.revision -= 1  # as when a write lands and its answer is lost
        await old.write()
        await upload(new := await claim("new"), b"second" * 100_000)
        with pytest.raises(BrokerError, match="another worker holds"):
            await upload(old, b"stale")
        with pytest.raises(BrokerError):
            old.check()
        assert (await leases.read_lease(servers, 0)).lease == new.lease
        await checkpoints.download(servers, new, tmp_path / "down")
        await upload(new, b"third")
        async with servers.jetstream() as jetstream:
            return (await jetstream.stream_info("OBJ_streamhmm-checkpoints-0")).state.messages

    assert new_cluster(WARDS).create().ask(contest) == 2  # one chunk and its description
    assert (tmp_path / "down").read_bytes() == b"second" * 100_000


def test_a_damaged_checkpoint_stops_only_its_own_partition(new_cluster, tmp_path):
    async def damage(servers):
        tenure = leases.Tenure(servers, 0, "vandal", await leases.read_lease(servers, 0))
        await tenure.write(seconds=60)
        (tmp_path / "junk").write_bytes(b"junk")
        await checkpoints.upload(servers, tenure, tmp_path / "junk", 0)
        await tenure.write(owner="")

    async def forget(servers):
        async with servers.bucket(leases.LEASES) as bucket:
            await bucket.delete("0")

    (cluster := new_cluster(WARDS, cluster=QUICK).create()).ask(damage)
    (worker := cluster.new_worker().launch()).wait_for_log("checkpoint of partition-0 is damaged")
    worker.wait_until(lambda: held(worker) == [1])
    worker.wait_for_metric("unowned_partitions")
    cluster.ask(forget)
    worker.wait_until(lambda: held(worker) == [0, 1])


def test_a_worker_outlasts_its_server_and_reseeds_one_that_lost_everything(new_cluster):
    cluster = new_cluster(WARDS, cluster=QUICK).create()
    worker, [server] = cluster.new_worker().start(), cluster.servers
    publish(cluster.url, [("ward/a", "5")] * 3)
    wait_for_seq(worker, "ward/a", 3)
    server.stop()
    worker.wait_until(lambda: not worker.ready)
    server.start()
    publish(cluster.url, [("ward/a", "6")])
    wait_for_seq(worker, "ward/a", 4)

    worker.stop()
    server.stop()
    (server.directory / "streamhmm-1-data").rename(server.directory / "lost")
    server.start()
    assert "run `streamhmm cluster init`" in worker.refusal()
    cluster.create()
    publish(cluster.url, [("ward/a", "7")] * 6)
    assert_filtered(wait_for_seq(worker.start(), "ward/a", 10), [5] * 3 + [6] + [7] * 6)


def test_a_stream_that_is_made_anew_is_read_from_its_start_however_long_it_is(new_cluster):
    cluster = new_cluster(WARDS, cluster={"partitions": 1}).create()
    worker = cluster.new_worker().start()
    publish(cluster.url, [("ward/a", "5")] * 2)
    wait_for_seq(worker, "ward/a", 2)
    worker.stop()
    cluster.call("delete_stream", "streamhmm-in-0")
    publish(cluster.create().url, [("ward/a", "7")] * 4)
    assert_filtered(wait_for_seq(worker.start(), "ward/a", 6), [5] * 2 + [7] * 4)


def test_a_partition_is_an_ordinary_store_for_commands_that_read(new_cluster):
    cluster = new_cluster(WEATHER, cluster={"partitions": 1}).create()
    worker = cluster.new_worker().start()
    publish(cluster.url, [("weather/a", "umbrella")])
    wait_for_seq(worker, "weather/a", 1)
    assert "umbrella" in command("export", "--data-dir", worker.data_dir / "partition-0")
    importing = [*STREAMHMM, "import", "-", "--config", cluster.file, "--topic", "weather/a"]
    assert (
        "use `streamhmm publish`"
        in subprocess.run(importing, capture_output=True, text=True).stderr
    )


def test_a_nats_publisher_is_told_that_its_reading_is_stored(new_cluster):
    async def send(servers):
        async with servers.jetstream() as jetstream:
            return await asyncio.gather(*(jetstream.publish("ward.a", b"5") for _ in range(2)))

    assert [receipt.seq for receipt in new_cluster(WARDS).create().ask(send)] == [1, 2]


def test_a_worker_whose_disk_is_full_leaves_its_partitions_to_another(new_cluster):
    cluster = new_cluster(WARDS, cluster=QUICK | {"partitions": 1}).create()
    first, second = cluster.new_worker().start(), cluster.new_worker()
    psutil.Process(first.process.pid).rlimit(psutil.RLIMIT_FSIZE, (4096, psutil.RLIM_INFINITY))
    publish(cluster.url, [("ward/a", "5")] * 3)
    assert first.process.wait(PATIENCE) == 1
    assert "journal.db" in first.log.splitlines()[-1] and "Traceback" not in first.log
    assert_filtered(wait_for_seq(second.launch(), "ward/a", 3), [5] * 3)


def test_a_hole_in_the_stream_is_asked_for_again_before_it_counts_as_lost(new_cluster):
    cluster = new_cluster(WARDS, cluster={"partitions": 1}).create()
    publish(cluster.url, [("ward/a", str(n)) for n in range(1, 6)], qos=0)
    cluster.wait_for(lambda row: row["lag"] == 5)
    cluster.call("delete_msg", "streamhmm-in-0", 3)
    worker = cluster.new_worker().launch()
    assert_filtered(wait_for_seq(worker, "ward/a", 4), [1, 2, 4, 5])
    assert "which another may have" in worker.log
    assert worker.metric("lost_total") == worker.metric("lost_total", reason="missing") == 1
