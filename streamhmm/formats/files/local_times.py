"""Times as a table shows them: in a feed's zone, and as dates where that is all they are."""

import polars as pl
import polars.selectors as cs


def in_zone(table: pl.LazyFrame, zone: str) -> pl.LazyFrame:
    """A column whose times all begin a day there becomes one of dates, if `ts` does too."""
    table = table.with_columns(cs.datetime().dt.convert_time_zone(zone))
    if not (names := cs.expand_selector(table, cs.datetime())):
        return table
    dated = table.select(begins_a_day(pl.col(name)).all() for name in names).collect()
    found = dated.row(0, named=True)
    dates = [name for name in names if found[name] and found.get("ts", True)]
    return table.with_columns(pl.col(name).dt.date() for name in dates)


def begins_a_day(times: pl.Expr) -> pl.Expr:
    """That is not always at midnight: some zones skip it when their clocks go forward."""
    return times.dt.date() != (times - pl.duration(microseconds=1)).dt.date()
