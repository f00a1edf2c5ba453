"""Read a series from a file, however it was saved."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import fastexcel
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamhmm.formats.files.cells import CellError, Kind, refuse
from streamhmm.formats.files.columns import Column, Roles, assign_roles, list_columns, listed
from streamhmm.formats.files.mixed import numbers_by_stream, rows_of_words
from streamhmm.formats.files.rows import Rows
from streamhmm.formats.files.selection import Selection
from streamhmm.formats.files.sources import Source, open_source
from streamhmm.formats.files.streams import find_interleaved, find_streams, is_describing
from streamhmm.formats.files.times import Times, parse_times
from streamhmm.formats.files.unpacking import PARQUET, WORKBOOK, on_disk, unpacked
from streamhmm.formats.files.values import (
    TRUTH,
    DecimalMark,
    find_decimal_mark,
    parse_numbers,
    parse_symbols,
)
from streamhmm.formats.files.wide import lengthened
from streamhmm.formats.files.zones import check_zone, to_utc

__all__ = ["Selection", "Table", "read_table"]

_UNREADABLE = (pl.exceptions.PolarsError, fastexcel.FastExcelError, csv.Error, UnicodeDecodeError)


@dataclass(frozen=True)
class Table:
    """Rows in time order, or in the file's order where there are no times."""

    row: NDArray[np.int64]  # the input's data row, from 1
    ts: NDArray[np.int64] | None  # microseconds since the epoch, UTC
    streams: pl.DataFrame  # text as written; no columns for a single stream
    values: (
        pl.DataFrame
    )  # Float64 columns, or one String column if any stream has words; null is missing
    extras: pl.DataFrame  # Float64
    labels: pl.Series | None
    notes: list[str]  # what was worked out, for standard error


def read_table(path: Path | str, selection: Selection, copy: Path | None = None) -> Table:
    """Read a file, standard input for "-", or a `copy` of what came from there.

    A user's mistake is a ValueError or an OSError.
    """
    if selection.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal is . or , and not {selection.decimal!r}")
    check_zone(selection.timezone)
    name = "standard input" if str(path) == "-" else str(path)
    with TemporaryDirectory(prefix="streamhmm-") as scratch:
        file = copy or on_disk(path, Path(scratch))
        try:
            file = unpacked(file, selection.encoding, Path(scratch))
            return _read(*lengthened(open_source(file, selection, Path(scratch)), selection))
        except _UNREADABLE as error:
            raise ValueError(f"{name}: {_damage(file, error)}") from error
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error


def _damage(file: Path, error: Exception) -> str:
    """The libraries name no line, so look for the usual causes."""
    with file.open("rb") as lines:
        is_text = not lines.peek().startswith((PARQUET, *WORKBOOK))
        for number, line in enumerate(lines if is_text else (), 1):
            try:
                text = line.decode()
            except UnicodeDecodeError:
                text = "\0"
            if "\0" in text:
                return (
                    f"line {number} is not UTF-8 text; name the file's encoding, "
                    "as in --encoding windows-1252 or --encoding utf-16"
                )
            if text.count('"') % 2 and not isinstance(error, UnicodeDecodeError):
                return f'line {number} has a quote (") that is not closed'
    return f"the file is damaged or not a table ({str(error).splitlines()[0]})"


def _read(source: Source, selection: Selection) -> Table:
    notes = list(source.notes)
    columns = list_columns(source)
    roles = assign_roles(columns, selection, notes)
    # Words have to be checked for streams' names, and a few cost less now than in a second pass.
    words = [c for c in roles.unused if "" not in selection.stream and c.kind == Kind.TEXT]
    rows = Rows(source, roles.used + words[:3], notes)
    try:
        ts = None
        if roles.time:
            times = parse_times(rows.time(roles.time), selection.day_first)
            notes.extend([times.note] if times.note else [])
            roles = _with_streams(roles, rows, times.micros, selection, notes)
            ts = _put_in_order(rows, times, roles.streams, selection, notes)
        elif selection.since is not None:
            raise ValueError("--since needs a column of times; name it with --time")
        else:
            roles = _with_streams(roles, rows, None, selection, notes)

        streams = pl.DataFrame({column.name: rows.text(column) for column in roles.streams})
        for column, names in zip(roles.streams, streams, strict=True):
            refuse(names.alias(repr(column.name)), names.fill_null("") == "", "names no stream")
        heads = (cell for column in columns for cell in column.head if isinstance(cell, str))
        decimal = find_decimal_mark(selection.decimal, map(str.strip, heads), source.separator)
        extras = {c.name: parse_numbers(rows.cells(c), decimal, TRUTH) for c in roles.extras}
        labels = [parse_symbols(rows.text(c)).alias(c.name) for c in roles.labels]
        return Table(
            row=rows.numbers.to_numpy(writable=True),
            ts=None if ts is None else ts.to_numpy(writable=True),
            streams=streams,
            values=_values(rows, roles.values, streams, selection, decimal),
            extras=pl.DataFrame(extras),
            labels=labels[0] if labels else None,
            notes=list(dict.fromkeys(notes)),
        )
    except CellError as error:
        raise ValueError(
            f"row {rows.numbers[error.index]}, column {error.column}: {error}"
        ) from error


def _values(
    rows: Rows,
    columns: list[Column],
    streams: pl.DataFrame,
    selection: Selection,
    decimal: DecimalMark,
) -> pl.DataFrame:
    if selection.symbols is not None and len(columns) > 1:
        raise ValueError(f"symbols come from one column; choose with --value: {listed(columns)}")
    if len(columns) > 1:
        return pl.DataFrame(
            {c.name: numbers_by_stream(rows.cells(c), streams, decimal) for c in columns}
        )
    (column,) = columns
    cells = rows.cells(column)
    if selection.symbols is not None or (wordy := rows_of_words(cells, streams)).all():
        values = parse_symbols(rows.text(column), selection.symbols or ())
    elif wordy.any():
        numbers = numbers_by_stream(cells.set(wordy, None), streams, decimal).cast(pl.String)
        values = parse_symbols(rows.text(column)).zip_with(wordy, numbers)
    else:
        values = numbers_by_stream(cells, streams, decimal)
    return pl.DataFrame({column.name: values})


def _with_streams(
    roles: Roles, rows: Rows, times: pl.Series | None, selection: Selection, notes: list[str]
) -> Roles:
    """Separate series are never merged: their column is found, or the file is refused."""
    unused = [c for c in roles.unused if not (roles.streams and is_describing(c))]
    if "" in selection.stream or not unused:
        return roles
    known = rows.fingerprint(roles.streams)
    candidates: list[Column] = []
    if times is not None:
        moments = pl.DataFrame({"time": times, "stream": known}).hash_rows()
        candidates, certain = find_streams(moments, unused, rows.cells)
    reason = "times repeat" if candidates else "rows have different names"
    if not candidates:
        candidates, certain = find_interleaved(times, known, unused, rows.cells, notes)
    if not candidates:
        return roles
    if roles.streams:
        raise ValueError(
            f"rows with the same {listed(roles.streams)} seem to hold several streams; give "
            f"--stream for that and again for {listed(candidates)} (or add --stream '' if not)"
        )
    if not certain:
        raise ValueError(
            f"{reason}, so the file seems to hold several streams; name their column with "
            f"--stream: {listed(candidates)} (or --stream '' for a single stream)"
        )
    notes.append(f"streams: column {listed(candidates)}, as {reason}")
    return replace(roles, streams=candidates)


def _put_in_order(
    rows: Rows, times: Times, streams: list[Column], selection: Selection, notes: list[str]
) -> pl.Series:
    """Sort the rows and drop those before --since. Returns their times in UTC."""
    steps = times.micros.diff()
    if (steps < 0).sum() > 2 * (steps > 0).sum():
        notes.append("newest rows come first; read in reverse")
        rows.take(pl.int_range(len(steps) - 1, -1, -1, eager=True))
        times = replace(times, micros=times.micros.reverse(), local=times.local.reverse())
    names = rows.fingerprint(streams) if selection.timezone != "UTC" else None
    ts = to_utc(times, selection.timezone, names, notes)
    if not ts.is_sorted():
        order = pl.Series(np.argsort(ts.to_numpy(), kind="stable"))
        rows.take(order)
        ts = ts.gather(order)
    if selection.since is not None:
        day_first = selection.day_first if times.day_first is None else times.day_first
        try:
            since = parse_times(pl.Series([selection.since]), day_first)
        except CellError as error:
            raise ValueError(f"--since: {error}") from error
        kept = (ts >= to_utc(since, selection.timezone, None, []).item()).arg_true()
        if kept.is_empty():
            raise ValueError(f"every row is before --since {selection.since}")
        rows.take(kept)
        ts = ts.gather(kept)
    return ts
