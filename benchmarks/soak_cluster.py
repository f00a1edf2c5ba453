"""Three servers and three workers under random faults, with readings arriving throughout.

    python -m benchmarks.soak_cluster

Each stream is sent 0, 1, 2 and so on over NATS, once and with no timestamp. At the end, its history
must hold, in order and once, each number that JetStream confirmed, and its belief must follow.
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
from streamhmm.service.config import load_config
from streamhmm.transport.jetstream.servers import Servers
from streamhmm.transport.protocol import BrokerError
from tests.clusters import Cluster
from tests.service.feeds import WARDS
from tests.workers import WorkerProcess, api, newest, wait_until

STREAMS = 40
VICTIMS = ("worker", "server")


async def send(cluster: Cluster, confirmed: list[set[int]], done: threading.Event) -> None:
    async def one(stream: int) -> None:
        for number in takewhile(lambda _: not done.is_set(), count()):
            await asyncio.sleep(0.1)
            with suppress(BrokerError):
                async with servers.jetstream() as jetstream:
                    await jetstream.publish(f"ward.{stream}", b"%d" % number)
                confirmed[stream].add(number)

    async with Servers(load_config(cluster.file).cluster) as servers:
        await asyncio.gather(*map(one, range(STREAMS)))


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
        worker.launch() if victim is worker else server.start()
    if fault.endswith("server"):  # a second loss would leave no majority
        cluster.wait_for(lambda row: row["copies"] == 3)
    time.sleep(dice.uniform(2, 4))


def check(workers: list[WorkerProcess], confirmed: list[set[int]]) -> None:
    for worker in workers:
        assert "Traceback" not in worker.log
        for name, result in newest(worker).items():
            values = api(worker, f"history?stream={name}&limit=20000")["history"]["value"]
            own = confirmed[int(name.removeprefix("ward/"))]
            assert len(values) == len(set(values)), f"{name} has repeats"
            assert own <= set(values), f"{name} lacks {sorted(own - set(values))}"
            # One that was given up on may still arrive, late, from a server that was paused.
            assert [value for value in values if value in own] == sorted(own)
            expected = HMM.load(WARDS["model"]).filter(values)[-1]
            np.testing.assert_allclose(list(result["belief"].values()), expected, atol=1e-9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--of", nargs="+", choices=VICTIMS, default=VICTIMS)
    arguments = parser.parse_args()
    dice, done, sent = (
        random.Random(arguments.seed),
        threading.Event(),
        [set() for _ in range(STREAMS)],
    )
    kinds = [f"{how} a {what}" for how in ("kill", "pause", "stop") for what in arguments.of]
    faults = dice.choices(kinds, k=arguments.faults)
    with Cluster([WARDS], servers=3, cluster={"partitions": 6, "upload_every": "3s"}) as cluster:
        cluster.create()
        workers = [cluster.new_worker().start() for _ in range(3)]
        (
            sender := threading.Thread(
                target=lambda: asyncio.run(send(cluster, sent, done)), daemon=True
            )
        ).start()
        try:
            for fault in faults:
                print(time.strftime("%X"), fault, flush=True)
                strike(cluster, fault, dice)
                assert all(worker.process.poll() is None for worker in workers)
            done.set()
            sender.join()
            cluster.wait_for(lambda row: row["owner"] and not row["lag"])
            wait_until(lambda: len(newest(*workers)) == STREAMS)
            check(workers, sent)
        except BaseException:
            print(*(one.log for one in (*workers, *cluster.servers)), sep="\n")
            raise
    print(f"{sum(map(len, sent)):,} readings were each applied once: {dict(Counter(faults))}")


if __name__ == "__main__":
    main()
