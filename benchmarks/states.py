"""Whether the states that `streamhmm filter` learns, with no model, mean what a person would.

python -m benchmarks.states DATA_FOLDER
"""

import argparse
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.accuracy import filtered

SETTLING = timedelta(days=3)
DEVICES = ["fridge-1", "fridge-2", "fridge-3", "freezer", "television"]
CLEARLY_OFF, RUNNING = 10, 30  # watts


def results(table: pl.DataFrame) -> pl.DataFrame:
    """The table, with what is said of each row."""
    said = filtered(table).select("state", left=pl.col("forecast.stay_seconds").cast(pl.Float64))
    return table.hstack(said)


def icu(folder: Path, column: str) -> pl.DataFrame:
    table = pl.read_csv(folder / "icu_germany.csv", null_values="NA", infer_schema_length=None)
    table = table.select(
        stream="bundesland_name", ts=pl.col("datum").str.to_datetime(), value=column
    )
    return table.filter(pl.col("ts") >= datetime(2020, 6, 1)).sort("stream", "ts")


def wave_states(folder: Path) -> list[str]:
    """Saxony's, on each day of its record wave of COVID patients."""
    saxony = icu(folder, "faelle_covid_aktuell").filter(stream="Sachsen")
    said = results(saxony.filter(pl.col("ts") < datetime(2021, 1, 1)))
    wave = pl.col("ts").dt.date().is_between(date(2020, 10, 23), date(2020, 12, 4))
    return said.filter(wave)["state"].to_list()


def normal_shares(beds: pl.DataFrame) -> pl.Series:
    """Of each series' last year."""
    share = (pl.col("state").tail(365) == "normal").mean()
    return results(beds).group_by("stream").agg(share)["state"]


def high_by_day_and_night(folder: Path) -> tuple[float, float]:
    taxi = pl.read_csv(folder / "nab/realKnownCause/nyc_taxi.csv", try_parse_dates=True)
    said = results(taxi.select(stream=pl.lit("taxi"), ts="timestamp", value="value"))
    high, hour = pl.col("state") == "high", pl.col("ts").dt.hour()
    return said.select(
        day=high.filter(hour.is_between(8, 19)).mean(), night=high.filter(hour < 6).mean()
    ).row(0)


def appliance(folder: Path, name: str, days: int = 14) -> pl.DataFrame:
    """Its results once it has settled."""
    table = pl.read_csv(folder / f"appliances/{name}.csv", n_rows=days * 1440)
    said = results(table.select(stream=pl.lit(name), ts=pl.from_epoch("ts"), value="value"))
    return said.with_columns(settled=pl.col("ts") >= pl.col("ts").min() + SETTLING)


def off_agreement(said: pl.DataFrame) -> tuple[str, float]:
    """The commonest name while it is off, and the share of clear readings that it gets right."""
    off, on = pl.col("value") < CLEARLY_OFF, pl.col("value") > RUNNING
    clear = said.filter("settled", off | on)
    name = clear.filter(off)["state"].mode()[0]
    return name, clear.select(((pl.col("state") == name) == off).mean()).item()


def stay_errors(said: pl.DataFrame) -> tuple[float, float]:
    """The median error in minutes of `stay_seconds`, and of a memoryless estimate.

    That is the median of a geometric stay with the state's true mean length.
    """
    running, run = pl.col("value") > RUNNING, pl.col("run")
    minutes = (pl.col("ts").shift(-1) - pl.col("ts")).dt.total_seconds() / 60
    stays = said.with_columns(running=running, run=running.rle_id(), minutes=minutes)
    stays = stays.filter(run < run.max()).with_columns(
        truth=pl.col("minutes").cum_sum(reverse=True).over("run"),
        mean=(pl.col("minutes").sum() / run.n_unique()).over("running"),
    )
    ours = (pl.col("left") / 60 - pl.col("truth")).abs().fill_null(np.inf)
    memoryless = (np.log(2) * pl.col("mean") - pl.col("truth")).abs()
    return stays.filter("settled").select(ours.median(), memoryless.median()).row(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    wave = wave_states(folder)
    print(f"Saxony's wave: high on {wave.count('high')} of {len(wave)} days")
    shares = normal_shares(icu(folder, "intensivbetten_belegt"))
    print(f"ICU beds: normal on {shares.min():.0%} to {shares.max():.0%} of the last year")
    print("Taxis: high {:.0%} by day and {:.0%} by night".format(*high_by_day_and_night(folder)))
    for name in DEVICES:
        said = appliance(folder, name)
        line = "{}: `{}` is right on {:.1%}".format(name, *off_agreement(said))
        if name.startswith("fridge"):
            line += "; stays are off by {:.1f} min, memoryless {:.1f}".format(*stay_errors(said))
        print(line)


if __name__ == "__main__":
    main()
