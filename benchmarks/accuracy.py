"""Forecast accuracy of `streamhmm filter` with no model, beside statsforecast and hmmlearn.

    python -m benchmarks.accuracy DATA_FOLDER

One step ahead and strictly causal; the first 40% of a series is history. The loss is the mean
pinball loss at five levels, divided for each series by the naive forecast's; then the geometric
mean.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

from streamhmm import HMM
from streamhmm.base.holidays import holiday_days

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
HISTORY = 0.4
PEER_REFITS = 8
NOT_SCORED = ["US", "Massachusetts", "Minnesota", "West Virginia"]
TRUTH = {
    "states": ["low", "normal", "high"],
    "transition": [[0.95, 0.04, 0.01], [0.03, 0.94, 0.03], [0.02, 0.06, 0.92]],
}


@dataclass
class DataSet:
    name: str
    table: pl.DataFrame  # stream, ts, value
    period: int
    horizon: int = 1

    @property
    def series(self) -> list[np.ndarray]:
        return [own["value"].to_numpy() for own in self.table.partition_by("stream")]


# A forecaster gives, for each series, the quantiles issued after each row for `horizon` rows later.
Forecaster = Callable[[DataSet], list[np.ndarray]]


def data_sets(folder: Path) -> Iterator[DataSet]:
    def read(name: str, stream: str, ts: str, value: str) -> pl.DataFrame:
        table = pl.read_csv(folder / name, columns=[stream, ts, value], null_values="NA")
        columns = {
            "stream": stream,
            "ts": pl.col(ts).str.to_datetime(),
            "value": pl.col(value) * 1.0,
        }
        return table.select(**columns).sort("stream", "ts")

    icu = read("icu_germany.csv", "bundesland_name", "datum", "intensivbetten_belegt")
    icu = icu.filter(pl.col("ts") >= datetime(2020, 6, 1))
    flu = read("flu_admissions_us.csv", "location_name", "date", "value")
    yield DataSet("German ICU beds", icu, 7)
    yield DataSet("US flu admissions", flu.filter(~pl.col("stream").is_in(NOT_SCORED)), 1)
    yield DataSet("Simulated hourly arrivals", hourly_arrivals(), 24)
    yield DataSet("German ICU beds, 7 days ahead", icu, 7, horizon=7)


def hourly_arrivals(hours: int = 8760) -> pl.DataFrame:
    """Poisson counts with daily and weekly cycles and a wandering level, at three sizes."""
    rng, t = np.random.default_rng(0), np.arange(hours)
    day = 0.6 * np.sin(2 * np.pi * (t - 8) / 24) + 0.2 * np.sin(4 * np.pi * t / 24)
    week = 0.15 * (t // 24 % 7 == 0) - 0.2 * (t // 24 % 7 >= 5)
    start = datetime(2024, 1, 1)
    ts = pl.datetime_range(start, start + timedelta(hours=hours - 1), "1h", eager=True)
    counts = {
        size: rng.poisson(size * np.exp(day + week + rng.normal(0, 0.004, hours).cumsum()))
        for size in (3, 15, 80)
    }
    return pl.concat(
        pl.DataFrame({"stream": str(n), "ts": ts, "value": y * 1.0}) for n, y in counts.items()
    )


def filtered(table: pl.DataFrame, *flags: str) -> pl.DataFrame:
    """Through the command that users run."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        table.write_parquet(source)
        command = [sys.executable, "-m", "streamhmm", "filter", source, "-o", target, *flags]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        return pl.read_parquet(target).sort("row")


def our_quantiles(results: pl.DataFrame, horizon: int = 1) -> np.ndarray:
    step = f"ahead.{horizon}." if horizon > 1 else ""
    return results.select(f"forecast.{step}quantiles.{level}" for level in LEVELS).to_numpy()


QUANTILES = "--quantiles", ",".join(map(str, LEVELS))


def ours(data: DataSet) -> list[np.ndarray]:
    results = filtered(data.table, *QUANTILES, "--steps", str(data.horizon))
    return [our_quantiles(own, data.horizon) for own in results.partition_by("stream")]


def naive(y: np.ndarray, horizon: int) -> np.ndarray:
    """The last value, plus the quantiles of the last 200 changes."""
    changes = np.r_[np.zeros(horizon), y[horizon:] - y[:-horizon]]
    return np.array(
        [
            y[t] + np.quantile(changes[max(t - 199, min(t, horizon)) : t + 1], LEVELS)
            for t in range(len(y))
        ]
    )


def refitting(forecast_block: Callable[[np.ndarray, range, DataSet], np.ndarray]) -> Forecaster:
    """A peer that is fitted at the start of each block of rows and then follows that block."""

    def forecaster(data: DataSet) -> list[np.ndarray]:
        answers = []
        for y in data.series:
            edges = np.linspace(
                int(HISTORY * len(y)) - data.horizon, len(y), PEER_REFITS + 1
            ).astype(int)
            blocks = [forecast_block(y, rows, data) for rows in map(range, edges, edges[1:])]
            answers.append(np.vstack([np.full((edges[0], len(LEVELS)), np.nan), *blocks]))
        return answers

    return forecaster


def auto_ets(y: np.ndarray, rows: range, data: DataSet, root: bool = False) -> np.ndarray:
    from statsforecast.models import AutoETS

    z = np.sqrt(y + 0.375) if root else y
    model = AutoETS(season_length=data.period).fit(z[: rows.start + 1])
    quantiles = []
    for t in rows:
        ahead = model.forward(z[: t + 1], data.horizon, level=[50, 90])
        quantiles.append([ahead[key][-1] for key in ("lo-90", "lo-50", "mean", "hi-50", "hi-90")])
    return np.maximum(np.maximum(quantiles, 0) ** 2 - 0.375 if root else quantiles, 0)


def hmmlearn(y: np.ndarray, rows: range, data: DataSet) -> np.ndarray:
    """It cannot filter or forecast, so its fitted parameters are run here."""
    from hmmlearn.hmm import GaussianHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)

    peer = GaussianHMM(6, n_iter=100, random_state=0, transmat_prior=1.01).fit(
        y[: rows.start + 1, None]
    )
    emission = {
        "family": "gaussian",
        "means": peer.means_.ravel(),
        "sds": peer.covars_.ravel() ** 0.5,
    }
    model = HMM.from_dict(
        {"states": list("abcdef"), "transition": peer.transmat_, "emission": emission}
    )
    live = model.online()
    for value in y[: rows.start]:
        live.step(value)
    quantiles = []
    for t in rows:
        live.step(y[t])
        quantiles.append(live.forecast(data.horizon).quantiles(LEVELS)[-1])
    return np.array(quantiles)


PEERS: dict[str, Forecaster] = {
    "AutoETS": refitting(auto_ets),
    "AutoETS on square roots": refitting(lambda *given: auto_ets(*given, root=True)),
    "hmmlearn, 6 states": refitting(hmmlearn),
}


def judge(y: np.ndarray, quantiles: np.ndarray, horizon: int = 1) -> tuple[float, float]:
    """The pinball loss and the coverage of the 90% interval."""
    first = int(HISTORY * len(y))
    errors = y[first:, None] - quantiles[first - horizon : -horizon]
    covered = (errors[:, 0] >= 0) & (errors[:, -1] <= 0)
    return np.nanmean(np.maximum(LEVELS * errors, (LEVELS - 1) * errors)), covered.mean()


def compare(data: DataSet, forecasters: dict[str, Forecaster]) -> None:
    baseline = np.array([judge(y, naive(y, data.horizon), data.horizon)[0] for y in data.series])
    print(f"{data.name}: {len(baseline)} series, naive loss {stats.gmean(baseline):.4f}")
    for name, forecaster in forecasters.items():
        pairs = zip(data.series, forecaster(data), strict=True)
        losses, coverages = np.transpose([judge(y, q, data.horizon) for y, q in pairs])
        print(
            f"  {name:26} {stats.gmean(losses / baseline):.3f}  covers {coverages.mean():.1%}",
            flush=True,
        )


def around_holidays(icu: DataSet) -> None:
    """On nationwide public holidays, and on the two days after."""
    days_off = np.array(holiday_days("DE"))
    near = np.concatenate([days_off + after for after in range(3)])
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "icu.yaml")).write_text("feeds: [{topic: icu, holidays: DE}]")
        flags = *QUANTILES, "--steps", str(icu.horizon)
        runs = [filtered(icu.table, *flags, *more) for more in ([], ["--config", str(config)])]
    for horizon in (1, icu.horizon):
        ratios = []
        for pair in zip(*(run.partition_by("stream") for run in runs), strict=True):
            y, days = pair[0]["value"].to_numpy(), pair[0]["ts"].dt.epoch("d").to_numpy()
            on_holidays = np.where(np.isin(days, near), y, np.nan)
            plain, told = (
                [judge(x, our_quantiles(own, horizon), horizon)[0] for x in (on_holidays, y)]
                for own in pair
            )
            ratios.append(np.divide(told, plain))
        around, overall = stats.gmean(ratios)
        print(
            f"With holidays, {horizon} days ahead: {around:.3f} around them, {overall:.3f} in all"
        )


def against_the_truth(rows: int = 5000) -> None:
    print("Simulated from a 3-state Gaussian HMM: loss against the true model's, state accuracy")
    for seed, scale in enumerate(10.0 ** np.arange(-6, 10, 3)):
        emission = {"means": scale * np.array([10, 13, 18]), "sds": scale * np.array([1, 0.8, 1.5])}
        truth = HMM.from_dict(TRUTH | {"emission": {"family": "gaussian", **emission}})
        y, states = truth.sample(rows, seed)
        with tempfile.TemporaryDirectory() as folder:
            truth.save(model := Path(folder, "truth.yaml"))
            runs = [
                filtered(pl.DataFrame({"value": y}), *QUANTILES, *flags)
                for flags in ([], ["--model", model])
            ]
        (loss, coverage), (best, _) = (judge(y, our_quantiles(run)) for run in runs)
        first, names = int(HISTORY * rows), np.array(truth.states)[states]
        right, ideal = ((run["state"].to_numpy() == names)[first:].mean() for run in runs)
        found = runs[0].tail(1).select(pl.col(r"^belief\..*$").is_not_null()).sum_horizontal()[0]
        print(
            f"  scale {scale:<6g} {loss / best:.3f}  covers {coverage:.1%}  "
            f"{found} states  {right:.1%} right against {ideal:.1%}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="with icu_germany.csv and flu_admissions_us.csv")
    parser.add_argument("--only", choices=["streamhmm", "peers"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    forecasters = {} if arguments.only == "peers" else {"streamhmm": ours}
    for data in data_sets(arguments.folder):
        compare(data, forecasters | ({} if arguments.only == "streamhmm" else PEERS))
    if forecasters:
        around_holidays(data)
        against_the_truth()


if __name__ == "__main__":
    main()
