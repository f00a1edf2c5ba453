"""One worker's throughput on JetStream, the time to take over, and what losing a server costs.

    python -m benchmarks.cluster

Three servers run on loopback, and share the cores with the workers. The streams and the model are
those of `benchmarks.throughput`, whose worker on Mosquitto is run beside them.
"""

import os
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import yaml
from paho.mqtt import client as paho

from benchmarks import throughput
from benchmarks.throughput import FILTER, MODEL, USUAL, cpu_seconds, simulate
from streamhmm import HMM
from streamhmm.cluster.jetstream import listener
from tests.brokers import Listener, publish
from tests.clusters import Cluster, held
from tests.workers import api, records, wait_until

PARTITIONS = 4
RUNS = 3


def new_cluster(model: Path, results: str = "each", **own: object) -> Cluster:
    feed = {"topic": FILTER, "model": model, "refit": False}
    own = {"partitions": PARTITIONS, "backlog": "500MB", **own}
    return Cluster([feed], servers=3, cluster=own, parent=os.curdir, output={"results": results})


def observations(worker) -> int:
    return (api(worker, "worker") or {}).get("observations", 0)


def store(cluster: Cluster, messages: list[tuple[str, str]]) -> None:
    """At QoS 0, and no faster than the streams can take them."""

    async def stored(servers) -> int:
        async with servers.jetstream() as jetstream:
            streams = await jetstream.streams_info()
        return sum(one.state.last_seq for one in streams if "-in-" in one.config.name)

    for start in range(0, len(messages), 20_000):
        publish(cluster.url, messages[start : start + 20_000], qos=0)
        sent = min(start + 20_000, len(messages))
        wait_until(lambda sent=sent: cluster.ask(stored) == sent)


def store_acknowledged(cluster: Cluster, messages: list[tuple[str, str]]) -> None:
    """At QoS 1, to the server that leads the listener's stream, which takes them fastest."""
    leader = cluster.call("stream_info", listener.STREAM).cluster.leader
    publish(cluster.servers[int(leader[-1]) - 1].url, messages)


def rate(model: Path, case: throughput.Case, publish_via: str, qos: int) -> tuple[float, ...]:
    """Observations a second, and the microseconds of each in the worker and in the servers."""
    backlog = simulate(case)
    total = len(backlog) * case.per_message
    with new_cluster(model, case.results, publish_via=publish_via) as cluster:
        cluster.create()
        (store_acknowledged if qos else store)(cluster, backlog)
        clock = cluster.enter_context(Listener(cluster.url, f"streamhmm/state/{backlog[-1][0]}", 0))
        worker = cluster.new_worker().launch()
        watched = [psutil.Process(one.process.pid) for one in (worker, *cluster.servers)]

        def look(goal: int) -> np.ndarray:
            if goal == total:  # the results must have got through the servers too
                last = total // case.streams
                clock.wait_for(lambda seen: seen and records(seen[-1:])[0]["seq"] == last, 600)
            count = worker.wait_until(lambda: (n := observations(worker)) >= goal and n, 600)
            return np.array([count, time.perf_counter(), *map(cpu_seconds, watched)])

        first = look(total // 10)  # start-up is not throughput
        count, seconds, own, *servers = look(total) - first
        [checked] = api(worker, "streams?limit=1")["streams"]
        values = [
            one["value"]
            for t, p in backlog
            if t == checked["stream"]
            for one in yaml.safe_load(f"[{p.strip('[]')}]")
        ]
        expected = HMM.from_dict(MODEL).filter(values)[-1]
        np.testing.assert_allclose(list(checked["belief"].values()), expected, atol=1e-9)
        return count / seconds, own / count * 1e6, sum(servers) / count * 1e6


def takeover(model: Path, case: throughput.Case) -> tuple[float, float]:
    """Seconds from killing the owner of a cluster's only partition until a standby has caught up
    with its last checkpoint and what followed; and that checkpoint's megabytes."""
    backlog = simulate(case)
    with new_cluster(model, partitions=1) as cluster:
        cluster.create()
        workers = [cluster.new_worker().start() for _ in range(2)]
        time.sleep(3)  # for them to settle which has it
        owner, standby = sorted(workers, key=held, reverse=True)
        store(cluster, backlog[: -case.streams])
        wait_until(lambda: cluster.status()[0]["unsaved"] < 100_000, timeout=300)
        publish(cluster.url, backlog[-case.streams :], qos=0)
        wait_until(lambda: observations(owner) == len(backlog))
        owner.kill()
        killed = time.perf_counter()
        wait_until(lambda: observations(standby) == len(backlog) and held(standby))
        took = time.perf_counter() - killed
        return took, cluster.call("stream_info", "OBJ_streamhmm-checkpoints-0").state.bytes / 1e6


def server_loss(model: Path, seconds: int = 20) -> tuple[int, int]:
    """The readings that were acknowledged to a device around a kill, and how many were stored."""
    with new_cluster(model) as cluster:
        cluster.create()
        device, acknowledged = paho.Client(paho.CallbackAPIVersion.VERSION2), []
        device.on_publish = lambda *_: acknowledged.append(1)
        publish(cluster.url, [("nothing", "")])
        device.connect("127.0.0.1", cluster.servers[0].port)
        device.loop_start()
        threading.Timer(2, cluster.servers[2].kill).start()
        for n in range(20 * seconds):
            device.publish(f"sensors/{n}", "20", qos=1)
            time.sleep(0.05)
        with suppress(TimeoutError):
            wait_until(lambda: len(acknowledged) == 20 * seconds)
        device.loop_stop()
        worker = cluster.new_worker().start()
        cluster.wait_for(lambda row: row["owner"] and not row["lag"])
        return len(acknowledged), api(worker, "worker")["streams"]


def main() -> None:
    alone = throughput.median(throughput.worker, USUAL, RUNS, Path()).rate
    print(f"{'one worker on Mosquitto':34} {alone:11,.0f}/s")
    with tempfile.TemporaryDirectory() as folder:
        (model := Path(folder, "model.yaml")).write_text(yaml.safe_dump(MODEL))
        for case, *how in (
            (USUAL._replace(messages=300), "nats", 0),
            (USUAL._replace(name="sent at QoS 1", messages=100), "nats", 1),
            (throughput.CASES[3], "nats", 0),
            (USUAL._replace(name="publish_via: mqtt", messages=30), "mqtt", 0),
        ):
            speed, own, servers = sorted(rate(model, case, *how) for _ in range(RUNS))[RUNS // 2]
            costs = f"{own:6.1f} µs each, servers {servers:5.1f} µs"
            print(f"{case.name:34} {speed:11,.0f}/s {costs}  {speed / alone:.2f}x", flush=True)
        for case in USUAL, throughput.CASES[4]._replace(messages=10):
            seconds, megabytes = sorted(takeover(model, case) for _ in range(RUNS))[RUNS // 2]
            print(f"Takeover of {case.streams:,} streams, {megabytes:.0f} MB: {seconds:.1f} s")
        for acknowledged, kept in (server_loss(model) for _ in range(RUNS)):
            print(f"Around the loss of a server: {acknowledged} acknowledged, {kept} stored")


if __name__ == "__main__":
    main()
