"""Messages per second of the worker and of the plain loop, on the shipped Mosquitto configuration.

    python -m benchmarks.throughput

Each contender subscribes and stops, a backlog is queued on its session, and it is timed while it
works that off, so the publisher takes none of its CPU. The clock follows the results of one
stream in the thousand, which costs the broker and this process next to nothing. Afterwards every
stream's retained result must show the right `seq` and the same belief for both contenders.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import yaml

from tests.brokers import Listener, Mosquitto, free_port, publish

STREAMS = 1000
WARM_UP_STEPS = 5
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
Contender = Callable[[Mosquitto, Path], Command]


class Run(NamedTuple):
    rate: float  # messages per second
    cpu: float  # the contender's microseconds per message
    beliefs: np.ndarray  # each stream's last


def plain_loop(broker: Mosquitto, model: Path) -> Command:
    script = Path(__file__).with_name("plain_loop.py")
    return [sys.executable, str(script), str(model), f"--port={broker.port}", f"--topic={FILTER}"]


def worker(broker: Mosquitto, model: Path) -> Command:
    settings = {
        "broker": {"url": broker.url},
        "data_dir": "data",
        "http": f"127.0.0.1:{free_port()}",
        "feeds": [{"topic": FILTER, "model": model.name, "refit": False}],
    }
    config = model.with_name("streamhmm.yaml")
    config.write_text(yaml.safe_dump(settings))
    return [str(Path(sys.executable).with_name("streamhmm")), "run", str(config)]


CONTENDERS = {"plain-loop": plain_loop, "worker": worker}


def simulate(steps: int) -> list[tuple[str, str]]:
    """`steps` observations of every stream, drawn from the model and interleaved."""
    random = np.random.default_rng(0)
    jumps = random.integers(1, 4, (steps, STREAMS)) * (random.random((steps, STREAMS)) > STAY)
    states = (random.integers(4, size=STREAMS) + jumps.cumsum(axis=0)) % 4
    values = random.normal(np.take(MEANS, states), SD)
    return [
        (f"sensors/{stream}", f'{{"value": {value:.2f}}}')
        for row in values
        for stream, value in enumerate(row)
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


def measure(contender: Contender, backlog: list[tuple[str, str]], scratch: Path) -> Run:
    steps = len(backlog) // STREAMS
    with Mosquitto() as broker, tempfile.TemporaryDirectory(dir=scratch) as folder:
        model, log = Path(folder, "model.yaml").resolve(), Path(folder, "log")
        model.write_text(yaml.safe_dump(MODEL))
        command = contender(broker, model)

        with Listener(broker.url, "streamhmm/status/#") as status, running(command, log):
            status.wait_for(lambda seen: any(message.payload == b"online" for message in seen))
        publish(broker.url, backlog)

        last_stream = f"streamhmm/state/{backlog[-1][0]}"
        with Listener(broker.url, last_stream, qos=0) as clock, running(command, log) as process:
            # Start-up is not throughput, so the first few steps are not timed.
            first = len(clock.wait_for(WARM_UP_STEPS))
            cpu_before = cpu_seconds(process)
            ticks = clock.wait_for(steps, timeout=600)
            cpu = cpu_seconds(process) - cpu_before

        timed = (steps - first) * STREAMS
        seconds = ticks[-1].time - ticks[first - 1].time
        return Run(timed / seconds, cpu / timed * 1e6, final_beliefs(broker, steps))


def final_beliefs(broker: Mosquitto, steps: int) -> np.ndarray:
    with Listener(broker.url, "streamhmm/state/#", qos=0) as retained:
        messages = sorted(retained.wait_for(STREAMS))
    results = [json.loads(message.payload) for message in messages]
    if wrong := sum(result["seq"] != steps for result in results):
        sys.exit(f"{wrong} streams did not end at seq {steps}: messages were lost or repeated")
    return np.array([list(result["belief"].values()) for result in results])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=100_000, help="in each backlog")
    parser.add_argument("--runs", type=int, default=3, help="of each contender, taking turns")
    parser.add_argument("--only", choices=CONTENDERS)
    parser.add_argument(
        "--scratch",
        type=Path,
        default=Path(),
        help="where the journal goes; not /tmp by default, where fsync is often free",
    )
    arguments = parser.parse_args()
    if not 20_000 <= arguments.messages <= 1_000_000 or arguments.runs < 1:
        parser.error("--messages must be from 20,000 to 1,000,000, and --runs at least 1")

    backlog = simulate(arguments.messages // STREAMS)
    print(
        f"{len(backlog):,} messages, {STREAMS:,} streams, QoS 1 in and 0 out; "
        f"{os.cpu_count()} cores, Python {platform.python_version()}"
    )
    names = [arguments.only] if arguments.only else list(CONTENDERS)
    runs: dict[str, list[Run]] = {name: [] for name in names}
    for _ in range(arguments.runs):
        for name in names:
            runs[name].append(run := measure(CONTENDERS[name], backlog, arguments.scratch))
            np.testing.assert_allclose(run.beliefs, runs[names[0]][0].beliefs, atol=1e-5)
            print(f"  {name:<10} {run.rate:9,.0f} messages/s", file=sys.stderr)

    rates = {name: statistics.median(run.rate for run in runs[name]) for name in names}
    for name, rate in rates.items():
        cpu = statistics.median(run.cpu for run in runs[name])
        print(f"{name:<10} median {rate:9,.0f} messages/s, {cpu:5.1f} µs of CPU each")
    if not arguments.only:
        print(f"ratio      {rates['worker'] / rates['plain-loop']:.1f}x")


if __name__ == "__main__":
    main()
