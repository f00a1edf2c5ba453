"""What users get with no model, in CPU time: against river, and what each extra costs."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.learning.jobs import Task, run_here
from streamhmm.formats.records import encode, result_records
from tests.engines import Bench, stamped

PERIOD, HOUR = 24, 3600
RIVER = f"""
import sys
import polars as pl
from river import anomaly, time_series

model, scorer, rows = time_series.SNARIMAX(3, 1, 1, {PERIOD}, 1, 0, 0), anomaly.GaussianScorer(), []
for n, y in enumerate(pl.read_parquet(sys.argv[1])["value"]):
    expected = model.forecast(1)[0] if n > {2 * PERIOD} else y
    rows.append((expected, scorer.score_one(None, y - expected)))
    scorer.learn_one(None, y - expected)
    model.learn_one(y)
pl.DataFrame(rows, ["forecast", "score"], orient="row").write_parquet(sys.argv[2])
"""
EXTRAS = {
    "steps: 24": {"forecast": {"steps": 24}},
    "a rule with within: 7": {"alerts": {"rules": [{"name": "r", "above": 30, "within": 7}]}},
    "a state rule": {"alerts": {"rules": [{"name": "r", "state": "high"}]}},
    "forecast.above": {"forecast": {"above": 30}},
}


def seasonal(rows: int, seed: int = 0) -> np.ndarray:
    turns = 2 * np.pi * np.arange(rows) / PERIOD
    return (
        20
        + 5 * np.sin(turns)
        + 2 * np.sin(turns / 7)
        + np.random.default_rng(seed).normal(size=rows)
    )


def cpu_seconds(*command: object) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *map(str, command)], check=True, stderr=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def against_river(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        ts = pl.from_epoch(pl.Series(1_000_000_800 + HOUR * np.arange(rows)))
        pl.DataFrame({"ts": ts, "value": seasonal(rows)}).write_parquet(source)
        ours = cpu_seconds("-m", "streamhmm", "filter", source, "-o", target)
        theirs = cpu_seconds("-c", RIVER, source, target)
    print(f"filter, {rows:,} rows: {ours:.1f} s, and river {theirs:.1f} s: {theirs / ours:.2f}x")


def refits() -> None:
    (bench := Bench()).send(stamped(seasonal(12_000).tolist(), HOUR))
    seconds = []
    for _ in range(5):
        bench.engine.tables.streams["fitted"] = 10_000  # so that 2,000 are new each time
        began = time.process_time()
        run_here(bench.engine, Task(0, 0), 0)
        seconds.append(time.process_time() - began)
    print(f"A routine refit of 8,000 readings: {1000 * min(seconds):.0f} ms")
    began = time.process_time()
    Bench().deliver([(f"s{n}", seasonal(30, n)) for n in range(200)])
    print(f"A new stream's first model: {5 * (time.process_time() - began):.1f} ms")


def observation_seconds(feed: dict) -> float:
    """To filter one on a learned stream, and write its result as JSON."""
    values, size = seasonal(3000), 400
    (bench := Bench(feed)).send(payloads := stamped(values[:1000].tolist(), HOUR))
    seconds = []
    for first in range(1000, len(values), size):
        batch = Observations.empty(1, size)
        batch.ts = (payloads[0]["ts"] + HOUR * np.arange(first, first + size)) * 10**6
        batch.values[:, 0] = values[first : first + size]
        began = time.process_time()
        for record in result_records(bench.engine.step(batch, 0)):
            encode(record)
        seconds.append((time.process_time() - began) / size)
    return min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--without-river", action="store_true")
    arguments = parser.parse_args()
    threadpool_limits(1)  # as in the refit process
    refits()
    plain = observation_seconds({})
    print(f"An observation: {1e6 * plain:.1f} µs")
    for name, feed in EXTRAS.items():
        print(f"  with {name}: {observation_seconds(feed) / plain:.1f}x", flush=True)
    if not arguments.without_river:
        against_river(arguments.rows)


if __name__ == "__main__":
    main()
