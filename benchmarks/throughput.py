"""Messages per second of the worker and of the plain loop, on the shipped Mosquitto configuration.

    python -m benchmarks.throughput

Each contender subscribes and stops, a backlog is queued on its session, and it is timed while it
works that off, so the publisher takes none of its CPU. The clock follows the results of one
stream in the thousand, which costs the broker and this process next to nothing. Afterwards every
stream's retained result must show the right `seq`. Both contenders must reach the same beliefs.
"""

import argparse
import json
import os
import platform
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import yaml

from streamhmm.engine.learning.schedule import FIRST_FIT
from tests.brokers import Listener, Mosquitto, Received, free_port, publish
from tests.workers import wait_until

FILTER = "sensors/+"
MEANS = [10.0, 20.0, 30.0, 40.0]
SD = 3.0
STAY = 0.97
MODEL = {
    "format": 1,
    "states": ["idle", "low", "high", "peak"],
    "prior": [0.25] * 4,
    "transition": [[STAY if i == j else 0.01 for j in range(4)] for i in range(4)],
    "emission": {"family": "gaussian", "means": MEANS, "sds": [SD] * 4},
}

Command = list[str]


class Case(NamedTuple):
    name: str
    streams: int = 1000
    per_message: int = 1  # observations
    messages: int = 100  # for each stream
    broker: tuple[str, ...] = ()  # lines that override the shipped configuration
    learns: bool = False
    results: str = "each"


USUAL = Case("a given model")
CASES = (
    USUAL,
    Case("an in-flight window of 20", broker=("max_inflight_messages 20",), messages=50),
    Case("no model, refits running", learns=True, messages=400),
    Case("100 observations a message", per_message=100, messages=40, results="latest"),
    Case("100,000 streams", streams=100_000, messages=6),
)
Contender = Callable[[Mosquitto, Path, Case], Command]


class Run(NamedTuple):
    rate: float  # observations per second
    cpu: float  # the contender's microseconds per observation
    broker_cpu: float
    memory: int
    beliefs: np.ndarray  # each stream's last


def plain_loop(broker: Mosquitto, model: Path, _: Case) -> Command:
    script = Path(__file__).with_name("plain_loop.py")
    return [sys.executable, str(script), str(model), f"--port={broker.port}", f"--topic={FILTER}"]


def worker(broker: Mosquitto, model: Path, case: Case, **settings: object) -> Command:
    given = {} if case.learns else {"model": model.name, "refit": False}
    settings |= {
        "broker": {"url": broker.url},
        "data_dir": "data",
        "http": f"127.0.0.1:{free_port()}",
        "output": {"results": case.results},
        "feeds": [{"topic": FILTER, **given}],
    }
    config = model.with_name("streamhmm.yaml")
    config.write_text(yaml.safe_dump(settings))
    return [sys.executable, "-m", "streamhmm", "run", str(config)]


def simulate(case: Case) -> list[tuple[str, str]]:
    """Every stream's messages, drawn from the model and interleaved."""
    random, shape = np.random.default_rng(0), (case.messages * case.per_message, case.streams)
    jumps = random.integers(1, 4, shape) * (random.random(shape) > STAY)
    states = (random.integers(4, size=case.streams) + jumps.cumsum(axis=0)) % 4
    values = random.normal(np.take(MEANS, states), SD).reshape(case.messages, -1, case.streams)
    wrapping = "[{}]" if case.per_message > 1 else "{}"
    return [
        (f"sensors/{stream}", wrapping.format(",".join(f'{{"value": {x:.2f}}}' for x in own)))
        for row in values
        for stream, own in enumerate(row.T.tolist())
    ]


@contextmanager
def running(command: Command, log: Path) -> Iterator[psutil.Popen]:
    with log.open("a") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
    try:
        yield process
    except TimeoutError as error:
        error.add_note(log.read_text())
        raise
    finally:
        process.terminate()
        process.wait()


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


@contextmanager
def workplace(case: Case, scratch: Path) -> Iterator[tuple[Mosquitto, Path, Path]]:
    """A broker, the model's file and a log."""
    with Mosquitto(*case.broker) as broker, tempfile.TemporaryDirectory(dir=scratch) as folder:
        model = Path(folder, "model.yaml").resolve()
        model.write_text(yaml.safe_dump(MODEL))
        yield broker, model, Path(folder, "log")


def wait_until_online(status: Listener) -> None:
    status.wait_for(lambda seen: any(message.payload == b"online" for message in seen))


def fitted(data_dir: Path) -> int:
    with closing(sqlite3.connect(data_dir / "journal.db")) as journal:
        return int(journal.execute("SELECT count(DISTINCT owner) FROM refits").fetchone()[0])


def measure(contender: Contender, case: Case, backlog: list[tuple[str, str]], scratch: Path) -> Run:
    def seq(message: Received) -> int:
        return int(json.loads(message.payload)["seq"])

    last = case.messages * case.per_message
    with workplace(case, scratch) as (broker, model, log):
        command = contender(broker, model, case)
        with Listener(broker.url, "streamhmm/status/#") as status, running(command, log):
            wait_until_online(status)
            if case.learns:  # untimed, or most streams would only be warming up
                publish(broker.url, backlog[: (learnt := FIRST_FIT * case.streams)])
                backlog = backlog[learnt:]
                wait_until(lambda: fitted(model.with_name("data")) == case.streams, timeout=600)
        publish(broker.url, backlog)

        last_stream = f"streamhmm/state/{backlog[-1][0]}"
        with Listener(broker.url, last_stream, qos=0) as clock, running(command, log) as process:
            # Start-up is not throughput, so the first tenth is not timed.
            first = clock.wait_for(lambda seen: seen and seq(seen[-1]) >= last // 10, 600)[-1]
            watched = process, psutil.Process(broker.process.pid)
            before = np.array([cpu_seconds(one) for one in watched])
            end = clock.wait_for(lambda seen: seq(seen[-1]) == last, timeout=600)[-1]
            cpu = [cpu_seconds(one) for one in watched] - before
            memory = process.memory_info().rss
        timed = (last - seq(first)) * case.streams
        beliefs = np.empty(0) if case.learns else final_beliefs(broker, case.streams, last)
        return Run(timed / (end.time - first.time), *(cpu / timed * 1e6), memory, beliefs)


def final_beliefs(broker: Mosquitto, streams: int, last: int) -> np.ndarray:
    with Listener(broker.url, "streamhmm/state/#", qos=0) as retained:
        messages = sorted(retained.wait_for(streams))
    results = [json.loads(message.payload) for message in messages]
    if wrong := sum(result["seq"] != last for result in results):
        sys.exit(f"{wrong} streams did not end at seq {last}: messages were lost or repeated")
    return np.array([list(result["belief"].values()) for result in results])


def median(contender: Contender, case: Case, runs: int, scratch: Path) -> Run:
    backlog = simulate(case)
    return sorted(
        (measure(contender, case, backlog, scratch) for _ in range(runs)), key=lambda run: run.rate
    )[runs // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), help="from 0")
    parser.add_argument(
        "--scratch",
        type=Path,
        default=Path(),
        help="where the journal goes; not /tmp by default, where fsync is often free",
    )
    arguments = parser.parse_args()
    print(f"QoS 1 in and 0 out; {os.cpu_count()} cores, Python {platform.python_version()}")
    baselines: dict[tuple[str, ...], Run] = {}
    for case in (CASES[i] for i in arguments.cases):
        plain = USUAL._replace(broker=case.broker, messages=30)
        if case.broker not in baselines:
            baselines[case.broker] = base = median(
                plain_loop, plain, arguments.runs, arguments.scratch
            )
            check = measure(worker, plain, simulate(plain), arguments.scratch)
            np.testing.assert_allclose(check.beliefs, base.beliefs, atol=1e-5)
            print(f"{'plain loop':28} {base.rate:11,.0f}/s {base.cpu:6.1f} µs each")
        run = median(worker, case, arguments.runs, arguments.scratch)
        ratio = run.rate / baselines[case.broker].rate
        costs = (
            f"{run.cpu:6.1f} µs each, broker {run.broker_cpu:4.1f} µs, {run.memory / 1e6:4.0f} MB"
        )
        print(f"{case.name:28} {run.rate:11,.0f}/s {costs}  {ratio:.1f}x", flush=True)


if __name__ == "__main__":
    main()
