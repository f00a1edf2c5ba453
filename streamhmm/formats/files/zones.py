"""Wall-clock times to UTC, through daylight saving's repeated and skipped hours."""

from typing import Literal

import polars as pl

from streamhmm.formats.files.times import Times

_QUARTER_HOUR = 900_000_000  # clocks change on one
_DAY = 96 * _QUARTER_HOUR


def check_zone(zone: str) -> None:
    try:
        if zone and _in_utc(pl.Series([0]), zone, "earliest").len():
            return
    except pl.exceptions.PolarsError:
        pass
    raise ValueError(f"--timezone {zone!r} is not a time zone like Europe/Berlin")


def to_utc(times: Times, zone: str, streams: pl.Series | None, notes: list[str]) -> pl.Series:
    """Times must come oldest first, as their order tells the two passes of an hour apart."""
    if zone == "UTC" or not times.local.any():
        return times.micros
    wall = times.micros.set(~times.local, None)
    first, second = _in_utc(wall, zone, "earliest"), _in_utc(wall, zone, "latest")

    repeated = (first != second).arg_true()
    if len(repeated):
        hour = pl.DataFrame({"wall": wall.gather(repeated)}).with_columns(
            stream=0 if streams is None else streams.gather(repeated), day=pl.col("wall") // _DAY
        )
        step = pl.col("wall").diff().fill_null(1)
        # Hourly readings never step back: they show the same time twice.
        set_back = (step < 0) | ((step == 0) & (pl.len() == 2))
        again = repeated.filter(hour.select(set_back.cum_max().over("stream", "day")).to_series())
        first = first.scatter(again, second.gather(again))

    # A skipped time becomes the moment of the change: an hour either way would reorder rows.
    skipped = (first.is_null() & times.local).arg_true()
    if len(skipped):
        notes.append(f"{len(skipped)} time(s) do not exist in {zone}; read as when clocks changed")
        later = wall.gather(skipped) // _QUARTER_HOUR * _QUARTER_HOUR
        while (moments := _in_utc(later, zone, "earliest")).has_nulls():
            later += moments.is_null().cast(pl.Int64) * _QUARTER_HOUR
        first = first.scatter(skipped, moments)
    return first.fill_null(times.micros)


def _in_utc(wall: pl.Series, zone: str, ambiguous: Literal["earliest", "latest"]) -> pl.Series:
    naive = wall.cast(pl.Datetime("us"))
    return naive.dt.replace_time_zone(zone, ambiguous=ambiguous, non_existent="null").dt.epoch("us")
