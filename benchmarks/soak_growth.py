"""Disk, memory and recovery time of one worker over many millions of observations.

    python -m benchmarks.soak_growth

Retention and checkpoints are the defaults. Beside 200 streams on a pinned model there are four
that learn their own, a stream of new names that expire, and unusable messages on ever new topics.
The worker runs throughout, so recovery is timed on a backup, and once at the end by a real kill.
"""

import argparse
import json
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from streamhmm.engine.warm_up import warm_up
from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.storage.store import Store
from tests.brokers import Mosquitto, publish
from tests.service.feeds import WARDS
from tests.workers import WorkerProcess

STREAMS = [*(f"ward/{n}" for n in range(200)), *(f"tank/{n}" for n in range(4))]
PER_MESSAGE = 20
ROUND = 20  # messages for each stream between looks at the worker
REPORTS = 10


def traffic(number: int) -> list[tuple[str, str]]:
    """One round's messages."""
    counts = np.random.default_rng(number).poisson(11, (ROUND, len(STREAMS), PER_MESSAGE)).tolist()
    return [
        *(
            (stream, json.dumps([{"value": value} for value in values]))
            for step in counts
            for stream, values in zip(STREAMS, step, strict=True)
        ),
        *((f"ward/passing-{number}-{n}", "4") for n in range(50)),
        *((f"ward/junk-{number}-{n}", "junk") for n in range(50)),
    ]


def recovery(worker: WorkerProcess) -> tuple[int, float]:
    """The observations that a start would replay now, and the seconds to load and replay."""
    with tempfile.TemporaryDirectory(dir=worker.directory) as copy:
        with Store(worker.data_dir) as store:
            store.back_up(Path(copy))
        started = time.perf_counter()
        with Store(Path(copy), own=True) as store:
            history = DurableEngine(store, OutputSettings()).engine.history
            return history.logs[-1].size, time.perf_counter() - started


def report(worker: WorkerProcess, observations: int) -> None:
    disk = sum(file.stat().st_size for file in worker.data_dir.iterdir())
    memory = psutil.Process(worker.process.pid).memory_info().rss
    refits = sum(child.memory_info().rss for child in worker.children)
    replayed, seconds = recovery(worker)
    print(
        f"| {observations / 1e6:.1f} | {worker.metric('streams'):,.0f} | {disk / 1e6:.0f} "
        f"| {memory / 1e6:.0f} | {refits / 1e6:.0f} | {replayed:,} | {seconds:.2f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--observations", type=int, default=16_000_000)
    parser.add_argument("--results", choices=["each", "latest"], default="each")
    parser.add_argument("--scratch", type=Path, default=Path(), help="where the store goes")
    arguments = parser.parse_args()

    warm_up()
    print("| Million observations | Streams | Disk, MB | Worker, MB | Refit process, MB ", end="")
    print("| To replay | Recovery, s |\n" + "|---:" * 7 + "|")
    with Mosquitto() as broker:
        config = {
            "broker": {"url": broker.url},
            "feeds": [WARDS, {"topic": "tank/+"}],
            "output": {"results": arguments.results},
            "storage": {"expire_after": "20s"},
        }
        with WorkerProcess(config, parent=arguments.scratch) as worker:
            sent, reports = 0, 0
            for number in count():
                publish(broker.url, traffic(number))
                sent += ROUND * len(STREAMS) * PER_MESSAGE + 50
                worker.wait_for_metric("observations_total", sent)
                if sent * REPORTS >= arguments.observations * (reports + 1):
                    report(worker, sent)
                    if (reports := reports + 1) == REPORTS:
                        break
            assert worker.metric("observations_total") == sent
            refits, peak = worker.metric("refits_total"), worker.peak_memory
            print(f"{refits:.0f} refits; the worker's memory peaked at {peak / 1e6:.0f} MB")
            worker.kill()
            started = time.perf_counter()
            worker.start()
            print(f"Ready {time.perf_counter() - started:.1f} s after a kill")


if __name__ == "__main__":
    main()
