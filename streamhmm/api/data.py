"""Lists, arrays and data frames as the engine's readings, and its tables in the caller's terms.

pandas is no dependency: it is used only on what a caller has made with it.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from streamhmm.engine.feeds import Feed
from streamhmm.formats.files.cells import CellError
from streamhmm.formats.files.local_times import begins_a_day
from streamhmm.formats.files.reader import Table
from streamhmm.formats.files.times import parse_times
from streamhmm.formats.files.zones import to_utc
from streamhmm.hmm.series import as_numbers


@dataclass(frozen=True)
class Style:
    """How the caller wrote the data, so that an answer can be joined to it."""

    pandas: bool
    zone: str  # that the times are shown in
    naive: bool = False
    dates: bool = False
    pandas_zone: tzinfo | None = None  # it may be one that has no name

    def frame(self, table: pl.DataFrame) -> Any:
        """From a flat table with its times in UTC."""
        table = table.with_columns((cs.by_name("ts") & cs.by_dtype(pl.Null)).cast(pl.Datetime))
        times = cs.datetime().dt.convert_time_zone(self.zone)
        if self.dates and table.select(begins_a_day(times).all()).min_horizontal().all():
            times = times.dt.date()
        elif self.naive:
            times = times.dt.replace_time_zone(None)
        table = table.with_columns(times)
        return self._as_pandas(table) if self.pandas else table

    def _as_pandas(self, table: pl.DataFrame) -> Any:
        """Through numpy, since `to_pandas` needs pyarrow."""
        frame = sys.modules["pandas"].DataFrame({c.name: c.to_numpy() for c in table})
        for name in cs.expand_selector(table, cs.datetime(time_zone="*")):
            frame[name] = frame[name].dt.tz_localize("UTC")
            frame[name] = frame[name].dt.tz_convert(self.pandas_zone or self.zone)
        return frame if table["ts"].has_nulls() else frame.set_index("ts")


def read(x: Any, times: Any, value: str | None, feed: Feed) -> tuple[Table, Style]:
    """In time order, as a file's rows are."""
    columns = _columns(x, feed)
    if times is None:
        times = _times_in(x, columns)
    if isinstance(times, str):
        times = _pop(columns, times)
    inputs = [_pop(columns, name) for name in feed.inputs]
    limits = [columns.pop(name, None) for name in feed.limits]
    names = feed.features or (value or _only(columns),)
    readings = [_pop(columns, name) for name in names]
    if not (count := len(readings[0])):
        raise ValueError("there are no readings")
    values = _symbols(readings[0]) if feed.symbolic else _numbers(readings)
    extras = _numbers([*inputs, *([None] * count if c is None else c for c in limits)])

    pandas = _is_pandas(x) or _is_pandas(times)
    ts, style = None, Style(pandas, feed.settings.timezone)
    if times is not None:
        if len(times) != count:
            raise ValueError(f"times must hold one time for each of the {count} readings")
        ts, style = _instants(times, feed.settings.timezone, pandas)
    order = np.arange(count) if ts is None else np.argsort(ts, kind="stable")
    return Table(
        row=order + 1,
        ts=None if ts is None else ts[order],
        streams=pl.DataFrame(),
        values=values[order],
        extras=extras[order] if extras.width else extras,
        labels=None,
        notes=[],
    ), style


def _is_pandas(given: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(given, pandas.DataFrame | pandas.Series | pandas.Index)


def _columns(x: Any, feed: Feed) -> dict[str, Any]:
    """A table without names has the features, and then the inputs."""
    if hasattr(x, "columns") or isinstance(x, dict):
        return {str(name): x[name] for name in getattr(x, "columns", x)}
    if np.ndim(x) == 1 and len(feed.modelled) == 1:
        return {"value": x}
    if np.ndim(x) != 2 or np.shape(x)[1] != len(feed.modelled):
        raise ValueError(f"expected a row for each reading, with: {', '.join(feed.modelled)}")
    return dict(zip(feed.modelled, np.asarray(x).T, strict=True))


def _pop(columns: dict[str, Any], name: str) -> Any:
    """A feed's expression may quote the field that it names."""
    if (column := columns.pop(name, columns.pop(name.strip('"'), None))) is None:
        raise ValueError(f"the data has no column {name!r}")
    return column


def _only(columns: dict[str, Any]) -> str:
    if "value" in columns or not columns:
        return "value"
    if len(columns) > 1:
        raise ValueError(f"say which column has the readings, with value=: {', '.join(columns)}")
    return next(iter(columns))


def _times_in(x: Any, columns: dict[str, Any]) -> Any:
    """A pandas index of times, or the name of the column that has them; None if there are none."""
    if _is_pandas(x) and _holds_times(getattr(x, "index", None)):
        return x.index
    if "ts" in columns:
        return "ts"
    found = [name for name, column in columns.items() if _holds_times(column)]
    if len(found) > 1:
        raise ValueError(f"say which column has the times, with times=: {', '.join(found)}")
    return found[0] if found else None


def _holds_times(column: Any) -> bool:
    if isinstance(column, pl.Series):
        return column.dtype in (pl.Date, pl.Datetime)
    first = next(iter(column), None) if column is not None else None
    return isinstance(first, np.datetime64) or hasattr(first, "year")


def _numbers(columns: Sequence[Any]) -> pl.DataFrame:
    plain = (c.to_numpy(object, na_value=None) if _is_pandas(c) else c for c in columns)
    return pl.DataFrame({str(n): as_numbers(column)[:, 0] for n, column in enumerate(plain)})


def _symbols(column: Any) -> pl.DataFrame:
    cells = column.to_numpy(object, na_value=None) if _is_pandas(column) else column
    words = [None if cell is None else str(cell) for cell in cells]
    return pl.DataFrame({"value": words}, {"value": pl.String})


def _instants(times: Any, zone: str, pandas: bool) -> tuple[Any, Style]:
    """Microseconds in UTC. Times that name no zone are in the feed's, as they are for a worker."""
    own_zone = getattr(getattr(times, "dtype", None), "tz", None)
    if own_zone:
        utc = getattr(times, "dt", times).tz_convert(None)
        column = _time_column(utc).dt.replace_time_zone("UTC")
    else:
        column = _time_column(times)
    try:
        parsed = parse_times(column, None)
    except CellError as error:
        raise ValueError(f"time {error.index + 1}: {error}") from None
    naive = parsed.local.all()
    as_text = column.dtype == pl.String and naive and (column.str.len_chars() <= 10).all()
    shown = getattr(column.dtype, "time_zone", None) or zone
    style = Style(pandas, shown, naive, column.dtype == pl.Date or as_text, own_zone)
    return to_utc(parsed, zone, None, []).to_numpy(), style


def _time_column(times: Any) -> pl.Series:
    if isinstance(times, pl.Series):
        return times
    if _is_pandas(times) and str(times.dtype).startswith("period"):
        times = getattr(times, "dt", times).to_timestamp()
    given = np.asarray(times)
    if given.dtype.kind == "M" and given.dtype != "datetime64[D]":
        given = given.astype("datetime64[us]")
    try:
        return pl.Series(given.tolist() if given.dtype == object else given)
    except (TypeError, pl.exceptions.PolarsError):
        raise ValueError("times must all be of one kind, such as dates") from None
