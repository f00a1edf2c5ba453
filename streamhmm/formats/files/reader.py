"""Read a series from a file, however it was saved."""

import csv
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import fastexcel
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamhmm.formats.files.cells import CellError, Kind, refuse
from streamhmm.formats.files.columns import Column, Roles, assign_roles, list_columns, listed
from streamhmm.formats.files.rows import Rows
from streamhmm.formats.files.selection import Selection
from streamhmm.formats.files.sources import Source, open_source
from streamhmm.formats.files.streams import find_streams
from streamhmm.formats.files.times import Times, parse_times
from streamhmm.formats.files.values import (
    TRUTH,
    DecimalMark,
    find_decimal_mark,
    holds_numbers,
    parse_numbers,
    parse_symbols,
)
from streamhmm.formats.files.zones import check_zone, to_utc

__all__ = ["Selection", "Table", "read_table"]

_UNREADABLE = (pl.exceptions.PolarsError, fastexcel.FastExcelError, csv.Error, UnicodeDecodeError)


@dataclass(frozen=True)
class Table:
    """Rows in time order, or in the file's order where there are no times."""

    row: NDArray[np.int64]  # the input's data row, from 1
    ts: NDArray[np.int64] | None  # microseconds since the epoch, UTC
    streams: pl.DataFrame  # text as written; no columns for a single stream
    values: pl.DataFrame  # Float64 columns, or one String column of symbols; null is missing
    extras: pl.DataFrame  # Float64
    labels: pl.Series | None
    notes: list[str]  # what was worked out, for standard error


def read_table(path: Path | str, selection: Selection) -> Table:
    """Read a file, or standard input for "-". A user's mistake is a ValueError or an OSError."""
    if selection.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal is . or , and not {selection.decimal!r}")
    check_zone(selection.timezone)
    name = "standard input" if str(path) == "-" else str(path)
    with TemporaryDirectory(prefix="streamhmm-") as scratch:
        file = _rereadable(path, Path(scratch))
        try:
            return _read(open_source(file, selection, Path(scratch)), selection)
        except _UNREADABLE as error:
            raise ValueError(f"{name}: {_damage(file, error)}") from error
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error


def _rereadable(path: Path | str, scratch: Path) -> Path:
    """A pipe can be read only once, so it is copied to disk."""
    if str(path) != "-" and Path(path).is_file():
        return Path(path).absolute()
    with (scratch / "input").open("wb") as copy:
        if str(path) == "-":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with Path(path).open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return scratch / "input"


def _damage(file: Path, error: Exception) -> str:
    """The libraries name no line, so look for the usual causes."""
    with file.open("rb") as lines:
        is_text = not lines.peek().startswith((b"PAR1", b"PK\x03\x04"))
        for number, line in enumerate(lines if is_text else (), 1):
            try:
                if line.decode().count('"') % 2 and not isinstance(error, UnicodeDecodeError):
                    return f'line {number} has a quote (") that is not closed'
            except UnicodeDecodeError:
                return f"line {number} is not UTF-8 text; save the file as CSV UTF-8 or xlsx"
    return f"the file is damaged or not a table ({str(error).splitlines()[0]})"


def _read(source: Source, selection: Selection) -> Table:
    notes = list(source.notes)
    columns = list_columns(source)
    roles = assign_roles(columns, selection, notes)
    rows = Rows(source, roles.used, notes)
    try:
        ts = None
        if roles.time:
            times = parse_times(rows.time(roles.time), selection.day_first)
            notes.extend([times.note] if times.note else [])
            roles = _with_streams(roles, rows, times, selection, notes)
            ts = _put_in_order(rows, times, roles.streams, selection, notes)
        elif selection.since is not None:
            raise ValueError("--since needs a column of times; name it with --time")

        for column in roles.streams:
            refuse(rows.text(column), rows.text(column).fill_null("") == "", "names no stream")
        if not roles.streams and not selection.stream:
            _note_possible_streams(roles.unused, notes)
        heads = (cell for column in columns for cell in column.head if isinstance(cell, str))
        decimal = find_decimal_mark(selection.decimal, map(str.strip, heads), source.separator)
        extras = {c.name: parse_numbers(rows.cells(c), decimal, TRUTH) for c in roles.extras}
        labels = [parse_symbols(rows.text(c)).alias(c.name) for c in roles.labels]
        return Table(
            row=rows.numbers.to_numpy(writable=True),
            ts=None if ts is None else ts.to_numpy(writable=True),
            streams=pl.DataFrame({column.name: rows.text(column) for column in roles.streams}),
            values=_values(rows, roles.values, selection, decimal),
            extras=pl.DataFrame(extras),
            labels=labels[0] if labels else None,
            notes=notes,
        )
    except CellError as error:
        raise ValueError(
            f"row {rows.numbers[error.index]}, column {error.column}: {error}"
        ) from error


def _values(
    rows: Rows, columns: list[Column], selection: Selection, decimal: DecimalMark
) -> pl.DataFrame:
    if selection.symbols is not None and len(columns) > 1:
        raise ValueError(f"symbols come from one column; choose with --value: {listed(columns)}")
    first = columns[0]
    if selection.symbols is not None or (
        len(columns) == 1 and not holds_numbers(rows.cells(first))
    ):
        return pl.DataFrame({first.name: parse_symbols(rows.text(first), selection.symbols or ())})
    return pl.DataFrame({c.name: parse_numbers(rows.cells(c), decimal) for c in columns})


def _with_streams(
    roles: Roles, rows: Rows, times: Times, selection: Selection, notes: list[str]
) -> Roles:
    if list(selection.stream) == [""] or not roles.unused:
        return roles
    moments = pl.DataFrame({"time": times.micros, "stream": rows.fingerprint(roles.streams)})
    candidates, certain = find_streams(moments.hash_rows(), roles.unused, rows.cells)
    if not candidates:
        return roles
    if roles.streams:
        notes.append(f"times repeat within a stream, in rows that differ in {listed(candidates)}")
        return roles
    if not certain:
        raise ValueError(
            "times repeat, so the file seems to hold several streams; name their column with "
            f"--stream: {listed(candidates)} (or --stream '' for a single stream)"
        )
    notes.append(f"streams: column {listed(candidates)}, as times repeat")
    return replace(roles, streams=candidates)


def _note_possible_streams(unused: list[Column], notes: list[str]) -> None:
    """Streams that share no times look just like a column of states, so only say so."""
    for column in unused:
        names = len(set(column.sample)) if column.kind == Kind.TEXT else 0
        if 1 < names <= len(column.sample) / 2 and column.name != "state":
            notes.append(f"read as one stream; give --stream if {column.name!r} names several")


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
