"""Memory, recovery and each HTTP route of a worker, and again with ten times the streams.

    python -m benchmarks.scale

Each stream gets its readings, a checkpoint is taken, and a few more readings wait in the journal.
"""

import json
import os
import statistics
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import yaml

from benchmarks.throughput import MODEL, fitted
from streamhmm.engine.warm_up import warm_up_everything
from tests.brokers import Mosquitto, publish
from tests.workers import WorkerProcess

ONE = "?stream=sensors/7"
ROUTES = (
    *("/healthz", "/readyz", "/metrics", "/", "/api/worker", "/api/alerts", "/api/models"),
    *("/api/streams", "/api/streams?search=77&recent=50"),
    *(f"/api/{part}{ONE}" for part in ("stream", "history", "states", "forecast", "model")),
    f"/api/refits{ONE}",
)
LONG = [f"/api/{part}{ONE}&limit={n}" for part in ("history", "states") for n in (2000, 20_000)]


def feed(worker: WorkerProcess, url: str, streams: range, readings: int) -> None:
    goal = worker.metric("observations_total") + len(streams) * readings
    values = np.random.default_rng(0).normal(20, 3, (len(streams), readings)).round(2).tolist()
    payloads = (json.dumps([{"value": value} for value in own]) for own in values)
    publish(url, zip((f"sensors/{n}" for n in streams), payloads, strict=True))
    worker.wait_for_metric("observations_total", goal)


def milliseconds(worker: WorkerProcess, route: str) -> float:
    assert worker.get(route)[0] == 200, route
    return 1e3 * statistics.median(timeit.repeat(partial(worker.get, route), number=1, repeat=9))


def measure(streams: int, readings: int, model: Path | None) -> dict[str, float]:
    with Mosquitto() as broker:
        given = {"model": model, "refit": False} if model else {}
        config = {
            "broker": {"url": broker.url},
            "feeds": [{"topic": "sensors/+", **given}],
            "storage": {"checkpoint_every": streams * readings},
            "output": {"results": "latest"},
        }
        with WorkerProcess(config, parent=os.curdir) as worker:
            feed(worker, broker.url, range(streams), readings)
            worker.wait_for_metric("checkpoint_seconds_count")
            if not model:
                worker.wait_until(lambda: fitted(worker.data_dir) == streams, timeout=900)
            feed(worker, broker.url, range(streams), 2)
            found = {"resident, MB": psutil.Process(worker.process.pid).memory_info().rss / 1e6}
            found |= {f"{route}, ms": milliseconds(worker, route) for route in ROUTES}
            if model:
                for _ in range(20):
                    feed(worker, broker.url, range(7, 8), 1000)
                found |= {f"{route}, ms": milliseconds(worker, route) for route in LONG}
            worker.kill()
            started = time.perf_counter()
            worker.start()
            return found | {"ready after a kill, s": time.perf_counter() - started}


def compare(title: str, streams: int, readings: int, model: Path | None) -> None:
    small, large = (measure(count, readings, model) for count in (streams, 10 * streams))
    print(f"{title:56}{streams:10,}{10 * streams:10,} streams")
    for name in small:
        print(f"{name:56}{small[name]:10.1f}{large[name]:10.1f}")
    each = (large["resident, MB"] - small["resident, MB"]) * 1e3 / (9 * streams)
    print(f"Each further stream takes {each:.1f} kB\n", flush=True)


def main() -> None:
    warm_up_everything()
    with tempfile.TemporaryDirectory() as folder:
        (model := Path(folder, "model.yaml")).write_text(yaml.safe_dump(MODEL))
        compare("A shared model", 10_000, 5, model)
    compare("Learned models", 500, 100, None)


if __name__ == "__main__":
    main()
