"""Whole commands, start-up included: `filter` against a plain script, and how others scale.

python -m benchmarks.commands
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from benchmarks.throughput import MODEL
from streamhmm import HMM
from tests.brokers import Mosquitto
from tests.workers import WorkerProcess

STREAMHMM = [sys.executable, "-m", "streamhmm"]


def seconds(*command: object, runs: int = 3) -> float:
    def run() -> None:
        subprocess.run(list(map(str, command)), check=True, capture_output=True)

    return statistics.median(timeit.repeat(run, number=1, repeat=runs))


def series(folder: Path, rows: int) -> Path:
    ts = (np.datetime64("2020-01-01T00:00", "ms") + np.arange(rows) * 60_000).astype(
        "datetime64[ms]"
    )
    value = HMM.from_dict(MODEL).sample(rows, seed=0)[0].round(2)
    pl.DataFrame({"ts": ts, "value": value}).write_csv(path := folder / f"{rows}.csv")
    return path


def filter_against_a_script(folder: Path) -> None:
    (model := folder / "model.yaml").write_text(yaml.safe_dump(MODEL))
    source, outputs = series(folder, 1_000_000), (folder / "a.parquet", folder / "b.parquet")
    own = seconds(*STREAMHMM, "filter", source, "--model", model, "-o", outputs[0])
    theirs = seconds(
        sys.executable, Path(__file__).with_name("plain_script.py"), model, source, outputs[1]
    )
    tables = [
        pl.read_parquet(path).select(r"^(belief|forecast|p_value|log_like).*$") for path in outputs
    ]
    np.testing.assert_allclose(tables[0], tables[1][tables[0].columns], atol=1e-5)
    print(f"filter, a million rows: {own:.2f} s against {theirs:.2f} s, {theirs / own:.1f}x")
    lines = seconds(*STREAMHMM, "filter", source, "--model", model, "-o", folder / "a.jsonl")
    print(f"the same to JSON Lines: {lines:.2f} s")


def growth(folder: Path) -> None:
    (config := folder / "feed.yaml").write_text(
        "{storage: {history: 1000000}, feeds: [{topic: t}]}"
    )
    for rows, command in {
        20_000: ("fit", "--states", 4),
        3000: ("backtest", "--steps", 1),
        50_000: ("import", "--config", config, "--topic", "t"),
    }.items():
        if command[0] == "fit":  # so that its kernels are compiled
            seconds(*STREAMHMM, *command, series(folder, rows), runs=1)
        times = []
        for size in (rows, 10 * rows):
            fresh = ("--data-dir", folder / str(size)) if command[0] == "import" else ()
            times.append(seconds(*STREAMHMM, *command, series(folder, size), *fresh, runs=1))
        print(
            f"{command[0]}, {rows:,} rows: {times[0]:.1f} s; ten times as many: {times[1]:.1f} s",
            flush=True,
        )


def start_up(folder: Path) -> None:
    print(f"--help: {seconds(*STREAMHMM, '--help'):.2f} s")
    with Mosquitto() as broker:
        config = {"broker": {"url": broker.url}, "feeds": [{"topic": "t", "refit": False}]}
        for cache in ("cold", "warm"):
            started = time.perf_counter()
            with WorkerProcess(config, env={"NUMBA_CACHE_DIR": str(folder / "kernels")}):
                print(f"ready with a {cache} kernel cache: {time.perf_counter() - started:.1f} s")


def main() -> None:
    with tempfile.TemporaryDirectory(dir=os.curdir) as folder:
        for part in (start_up, filter_against_a_script, growth):
            part(Path(folder).resolve())


if __name__ == "__main__":
    main()
