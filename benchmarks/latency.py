"""The time from publishing an observation to receiving its result, at 1,000 messages a second.

python -m benchmarks.latency
"""

import asyncio
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.throughput import (
    Case,
    Contender,
    plain_loop,
    running,
    simulate,
    wait_until_online,
    worker,
    workplace,
)
from streamhmm.engine.learning.schedule import FIRST_FIT
from streamhmm.transport.mqtt import connect
from streamhmm.transport.protocol import Message
from streamhmm.transport.settings import BrokerSettings
from tests.brokers import Listener, publish

RATE = 1000
CASE = Case("latency", streams=100, messages=100)


async def delays(url: str, backlog: list[tuple[str, str]]) -> np.ndarray:
    """In milliseconds. Results come in the order of their observations."""
    sent, received, broker = [], [], BrokerSettings(url=url)
    async with connect(broker) as sender, connect(broker) as receiver:
        await receiver.subscribe_to(["streamhmm/state/#"])
        while await receiver.receive(0.5):  # retained results
            pass

        async def send() -> None:
            started = time.perf_counter()
            for n, (topic, payload) in enumerate(backlog):
                await asyncio.sleep(started + n / RATE - time.perf_counter())
                sent.append(time.perf_counter())
                sender.send([Message(topic, payload.encode(), 1)])

        async with asyncio.timeout(120), asyncio.TaskGroup() as group:
            group.create_task(send())
            while len(received) < len(backlog):
                count = len((await receiver.receive(1)).deliveries)
                received += [time.perf_counter()] * count
    return 1000 * (np.array(received) - sent)[RATE:]  # the first second is start-up


def measure(contender: Contender, case: Case, already_due: int = 0) -> np.ndarray:
    """`already_due` streams are first sent just enough to fall due for a fit, all at once."""
    with (
        workplace(case, Path()) as (broker, model, log),
        Listener(broker.url, "streamhmm/status/#") as status,
        running(contender(broker, model, case), log),
    ):
        wait_until_online(status)
        if already_due:
            history = simulate(Case("due", already_due, per_message=FIRST_FIT, messages=1))
            with Listener(broker.url, f"streamhmm/state/{history[-1][0]}") as last:
                publish(broker.url, history)
                last.wait_for(FIRST_FIT)
        return asyncio.run(delays(broker.url, simulate(case)))


def fsync_delays() -> np.ndarray:
    with tempfile.TemporaryFile(dir=".", buffering=0) as file:

        def once() -> float:
            time.sleep(1 / RATE)
            started = time.perf_counter()
            file.write(bytes(4096))
            os.fsync(file.fileno())
            return 1000 * (time.perf_counter() - started)

        return np.array([once() for _ in range(1000)])


def main() -> None:
    busy = partial(worker, storage={"checkpoint_every": 2000})
    for name, run in {
        "fsync alone": fsync_delays,
        "plain loop": lambda: measure(plain_loop, CASE),
        "worker": lambda: measure(worker, CASE),
        "with refits and checkpoints": lambda: measure(busy, CASE._replace(learns=True)),
        "with 10,000 streams due": lambda: measure(worker, CASE._replace(learns=True), 10_000),
    }.items():
        middle, tail = np.quantile(run(), [0.5, 0.99])
        print(f"{name:28} median {middle:5.2f} ms, p99 {tail:5.2f} ms", flush=True)


if __name__ == "__main__":
    main()
