"""How well the default alerts find faults, and how often they cry wolf.

    python -m benchmarks.alerts DATA_FOLDER --scorer nab_score.py --appliances appliance_score.py

The data folder holds nab/ (series and windows.json) and skab/. The scorer is a module with the
Numenta Anomaly Benchmark's standard profile, as `load(folder, windows)` and `score(files, scores)`.
The appliance scorer is a program that takes the folder appliances/ and the `streamhmm` command.
"""

import argparse
import multiprocessing
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from streamhmm import HMM
from tests.commands import streamhmm

LEVELS = ("low", "medium", "high")
FAULTS = ("spike", "shift", "noise", "stuck")
PATIENCE = 64


def filtered(source: Path | np.ndarray, sensitivity: str = "medium", *flags: str) -> pl.DataFrame:
    """Through `streamhmm filter`, with no model."""
    with tempfile.TemporaryDirectory() as folder:
        config, out = Path(folder, "feed.yaml"), Path(folder, "out.parquet")
        config.write_text(f"feeds: [{{topic: t, alerts: {{sensitivity: {sensitivity}}}}}]")
        if isinstance(source, np.ndarray):
            pl.DataFrame({"value": source}).write_parquet(source := Path(folder, "in.parquet"))
        outcome = streamhmm("filter", source, "--config", config, "-o", out, *flags)
        assert outcome.status == 0, outcome.err
        return pl.read_parquet(out, columns=["row", "alert", "anomaly_score"]).sort("row")


def by_row(results: pl.DataFrame, column: str, rows: int) -> np.ndarray:
    values = np.zeros(rows)
    values[results["row"].to_numpy() - 1] = results[column].cast(pl.Float64).fill_null(0)
    return values


def first_of_each_run(scores: np.ndarray, line: float) -> np.ndarray:
    """Where a score reaches the line and none of the 50 before it did."""
    hot, opens = np.flatnonzero(scores >= line), np.zeros(len(scores))
    opens[hot[np.diff(hot, prepend=-100) > 50]] = 1
    return opens


def numenta(pool: ProcessPoolExecutor, folder: Path, scorer: Path, levels: Iterable[str]) -> None:
    nab = runpy.run_path(str(scorer))
    files = nab["load"](folder, folder / "windows.json")
    for level in levels:
        runs = list(
            pool.map(partial(filtered, sensitivity=level), [folder / f.name for f in files])
        )

        def column(name: str, runs: list[pl.DataFrame] = runs) -> dict[str, np.ndarray]:
            return {
                f.name: by_row(r, name, len(f.values)) for f, r in zip(files, runs, strict=True)
            }

        result = nab["score"](files, column("alert"), 0.5)
        found = f"{result.detected} of {result.windows} windows, {result.false_alerts} false alerts"
        print(f"NAB, {level}: {result.score:.1f} ({found})", flush=True)
    scores = column("anomaly_score")
    best = max(
        (
            nab["score"](
                files, {n: first_of_each_run(s, line) for n, s in scores.items()}, 0.5
            ).score,
            line,
        )
        for line in np.arange(0.7, 1.6, 0.02)
    )
    print(f"NAB at the best threshold on anomaly_score: {best[0]:.1f} at {best[1]:.2f}")


def random_model(rng: np.random.Generator, counts: bool = False) -> HMM:
    """One to four states, from overlapping to far apart, and from restless to lasting."""
    k, stay = rng.integers(1, 5), rng.choice([0.9, 0.97, 0.99])
    means = np.cumsum(rng.choice([3, 6, 20]) * rng.uniform(0.8, 1.3, k))
    emission = {"family": "gaussian", "means": means, "sds": rng.uniform(0.5, 1.5, k)}
    return HMM.from_dict(
        {
            "states": list("abcd"[:k]),
            "transition": stay * np.eye(k) + (1 - stay) * rng.dirichlet(np.full(k, 3), k),
            "emission": {"family": "poisson", "rates": means**1.5} if counts else emission,
        }
    )


def false_alerts(seed: int, level: str) -> int:
    """In the 5,000 observations after the first 1,000."""
    x = random_model(np.random.default_rng([1, seed]), counts=seed % 4 == 0).sample(6000, seed)[0]
    return int(filtered(x, level)["alert"][1000:].sum())


def with_fault(fault: str, seed: int) -> tuple[np.ndarray, int]:
    rng = np.random.default_rng([2, seed])
    model, at = random_model(rng), int(rng.integers(1100, 2000))
    x, states = model.sample(at + PATIENCE, seed)
    means, sds = model.emission.means, model.emission.sds
    noise = (x - means[states]) / sds[states]
    if fault == "spike":  # after a bigger one
        x[at - 1000], x[at] = means[-1] + 20 * sds[-1], means[-1] + 8 * sds[-1]
    elif fault == "shift":
        x[at:] = means[-1] + (3 + noise[at:]) * sds[-1]
    elif fault == "noise":
        x[at:] = (means[states] + 3 * noise * sds[states])[at:]
    else:
        x[at:] = x[at]
    return x, at


def caught(seed: int, fault: str) -> bool:
    x, at = with_fault(fault, seed)
    return bool(filtered(x)["alert"][at : at + (1 if fault == "spike" else PATIENCE)].any())


def pump_rig(folder: Path) -> None:
    for path in sorted(folder.glob("*.csv")):
        table = pl.read_csv(path, separator=";")
        flags = [flag for sensor in table.columns[1:9] for flag in ("--value", sensor)]
        alerts = np.flatnonzero(by_row(filtered(path, "medium", *flags), "alert", len(table)))
        first, *_, last = np.flatnonzero(table["anomaly"])
        during = alerts[(alerts >= first) & (alerts <= last)] - first
        print(f"SKAB {path.name}: {np.sum(alerts < first)} before, and during it at rows {during}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scorer", type=Path)
    parser.add_argument("--appliances", type=Path)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--levels", nargs="+", default=LEVELS, choices=LEVELS)
    arguments = parser.parse_args()
    trials = range(arguments.trials)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        if arguments.scorer:
            numenta(pool, arguments.folder / "nab", arguments.scorer, arguments.levels)
        for level in arguments.levels:
            counts = list(pool.map(partial(false_alerts, level=level), trials[: len(trials) // 2]))
            print(f"Clean data, {level}: {2 * np.mean(counts):.2f} alerts per 10,000", flush=True)
        for fault in FAULTS:
            hits = list(pool.map(partial(caught, fault=fault), trials))
            print(f"Planted {fault}: caught in {sum(hits)} of {len(hits)}", flush=True)
    pump_rig(arguments.folder / "skab")
    if arguments.appliances:
        command = Path(sys.executable).with_name("streamhmm")
        scorer = [sys.executable, arguments.appliances, arguments.folder / "appliances", command]
        subprocess.run(scorer, check=True)


if __name__ == "__main__":
    main()
