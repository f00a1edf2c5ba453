"""Three servers and three workers under random faults, with readings arriving throughout.

    python -m benchmarks.soak_cluster

Each stream is sent 0, 1, 2 and so on, once and with no timestamp: half over MQTT at QoS 1, and half
over NATS. At the end, its history must hold, in order and once, each number that the servers
confirmed, and its belief must follow.
"""

import argparse
import asyncio
import random
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count, takewhile

import numpy as np

from streamhmm import HMM
from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.service.config.config import load_config
from streamhmm.transport.protocol import BrokerError
from tests.brokers import Device
from tests.clusters import Cluster
from tests.service.feeds import WARDS
from tests.workers import WorkerProcess, api, newest, wait_until

STREAMS = 40
VICTIMS = ("worker", "server")


def send_over_mqtt(device: Device, stream: str, confirmed: set[int], done: threading.Event) -> None:
    for number in takewhile(lambda _: not done.wait(0.1), count()):
        if device.send(stream, number):
            confirmed.add(number)


async def send_over_nats(
    cluster: Cluster, confirmed: dict[str, set[int]], done: threading.Event
) -> None:
    async def one(stream: str) -> None:
        for number in takewhile(lambda _: not done.is_set(), count()):
            await asyncio.sleep(0.1)
            with suppress(BrokerError):
                async with servers.jetstream() as jetstream:
                    await jetstream.publish(stream.replace("/", "."), b"%d" % number)
                confirmed[stream].add(number)

    async with Servers(load_config(cluster.file).cluster) as servers:
        await asyncio.gather(*map(one, confirmed))


def strike(cluster: Cluster, fault: str, dice: random.Random) -> None:
    worker, server = dice.choice(cluster.workers), dice.choice(cluster.servers)
    seconds = dice.uniform(0.5, 12)
    if fault == "pause a worker":
        with worker.paused():
            time.sleep(seconds)
    elif fault == "pause a server":
        server.pause()
        time.sleep(seconds)
        server.resume()
    else:
        victim = worker if fault.endswith("worker") else server
        victim.kill() if fault.startswith("kill") else victim.stop()
        time.sleep(seconds)
        victim.start()
    if fault.endswith("server"):  # a second loss would leave no majority
        cluster.wait_for(lambda row: row["copies"] == 3)
    time.sleep(dice.uniform(2, 4))


def flaws(workers: list[WorkerProcess], confirmed: dict[str, set[int]]) -> list[str]:
    found = []
    for worker in workers:
        assert "Traceback" not in worker.log
        for name, result in newest(worker).items():
            values = api(worker, f"history?stream={name}&limit=20000")["history"]["value"]
            own = confirmed[name]
            if len(values) > len(set(values)):
                found.append(f"{name} has repeats")
            elif lacking := own - set(values):
                found.append(f"{name} lacks {sorted(lacking)}")
            # One that was given up on may still arrive, late, from a server that was paused.
            elif [value for value in values if value in own] != sorted(own):
                found.append(f"{name} is out of order")
            expected = HMM.load(WARDS["model"]).filter(values)[-1]
            np.testing.assert_allclose(list(result["belief"].values()), expected, atol=1e-9)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--of", nargs="+", choices=VICTIMS, default=VICTIMS)
    arguments = parser.parse_args()
    dice, done = random.Random(arguments.seed), threading.Event()
    by_mqtt, by_nats = (
        {f"ward/{way}-{n}": set() for n in range(STREAMS // 2)} for way in ("mqtt", "nats")
    )
    kinds = [f"{how} a {what}" for how in ("kill", "pause", "stop") for what in arguments.of]
    faults = dice.choices(kinds, k=arguments.faults)
    with Cluster([WARDS], servers=3, cluster={"partitions": 6, "upload_every": "3s"}) as cluster:
        cluster.create()
        workers = [cluster.new_worker().start() for _ in range(3)]
        jobs = [(send_over_mqtt, Device(cluster.servers), *one, done) for one in by_mqtt.items()]
        jobs.append((asyncio.run, send_over_nats(cluster, by_nats, done)))
        senders = [threading.Thread(target=job, args=given, daemon=True) for job, *given in jobs]
        for sender in senders:
            sender.start()
        try:
            for fault in faults:
                print(time.strftime("%X"), fault, flush=True)
                strike(cluster, fault, dice)
                assert all(worker.process.poll() is None for worker in workers)
            done.set()
            for sender in senders:
                sender.join()
            cluster.wait_for(lambda row: row["owner"] and not row["lag"])
            wait_until(lambda: len(newest(*workers)) == STREAMS)
            assert not (found := flaws(workers, by_mqtt | by_nats)), found
        except BaseException:
            print(*(one.log for one in (*workers, *cluster.servers)), sep="\n")
            raise
    mqtt, nats = (sum(map(len, way.values())) for way in (by_mqtt, by_nats))
    print(f"{mqtt:,} readings over MQTT and {nats:,} over NATS were each applied once")
    print(dict(Counter(faults)))


if __name__ == "__main__":
    main()
