"""Wide tables, with a column for each stream or for each date, as a row for each reading."""

from dataclasses import replace

import polars as pl

from streamhmm.formats.files.cells import Kind, dates_among
from streamhmm.formats.files.columns import Column, assign_roles, list_columns, listed
from streamhmm.formats.files.rows import Rows
from streamhmm.formats.files.selection import Selection
from streamhmm.formats.files.sources import ROW, Source

COLUMN = "column"  # the streams' names, where those were the columns'


def lengthened(source: Source, selection: Selection) -> tuple[Source, Selection]:
    """Any other table is left as it is."""
    dates = dates_among(source.names or [])
    chosen = {name.casefold() for name in selection.value}
    is_chosen = any(name.casefold() in chosen for name in source.names or ())
    if dates and not is_chosen and selection.time in (None, "ts"):
        return _by_date(source, selection, dates)
    return _by_stream(source, selection) if selection.wide else (source, selection)


def _by_date(
    source: Source, selection: Selection, dates: dict[int, str]
) -> tuple[Source, Selection]:
    columns, notes = list_columns(source), list(source.notes)
    rows = Rows(source, columns, notes)
    kept = [column for index, column in enumerate(columns) if index not in dates]
    # A row with no readings is a heading or a footnote.
    filled = pl.any_horizontal(rows.text(columns[index]).fill_null("") != "" for index in dates)
    rows.take(pl.select(filled).to_series().arg_true())
    if rows.numbers.is_empty():
        raise ValueError("the columns for the dates are empty")
    streams = selection.stream
    if not streams and kept:
        full = [c for c in kept if (rows.text(c).fill_null("") != "").all()]
        words = [column for column in full if column.kind == Kind.TEXT]
        naming = [c for c in words or full if rows.text(c).is_unique().all()][:1] or words
        streams = [column.name for column in naming]
        notes.append(f"a column for each date; streams: column {listed(naming) or 'none'}")
    if len(rows.numbers) > 1 and not streams:
        raise ValueError("a column for each date needs one that names the rows; give --stream")
    long = _stacked(rows, kept, {columns[index]: date for index, date in dates.items()})
    names = [*(column.name for column in kept), "ts", "value"]
    return (
        replace(source, cells=long.lazy(), names=names, width=len(names), notes=notes, tidy=True),
        replace(selection, value=["value"], time="ts", stream=streams),
    )


def _by_stream(source: Source, selection: Selection) -> tuple[Source, Selection]:
    columns, notes = list_columns(source), list(source.notes)
    selection = replace(selection, stream=[name for name in selection.stream if name != COLUMN])
    roles = assign_roles(columns, selection, notes)
    spread = {column.key for column in roles.values}
    kept = [c for c in columns if c.key not in spread and c.name not in ("value", COLUMN)]
    long = _stacked(Rows(source, columns, notes), kept, {c: c.name for c in roles.values})
    # Series that were joined by time leave a gap wherever only another had a reading.
    if roles.time:
        long = long.filter(~pl.nth(len(kept) + 1).fill_null("").is_in(["", "undefined"]))
    names = [*(column.name for column in kept), COLUMN, "value"]
    streams = [*(selection.stream or (column.name for column in roles.streams)), COLUMN]
    time = roles.time[0].name if roles.time else None
    return (
        replace(source, cells=long.lazy(), names=names, width=len(names), notes=notes, tidy=True),
        replace(selection, value=["value"], time=time, stream=streams, wide=False),
    )


def _stacked(rows: Rows, kept: list[Column], spread: dict[Column, str]) -> pl.DataFrame:
    """The kept columns, what each spread one stands for, its cell, and the row in the file."""
    index = {str(place): rows.cells(column) for place, column in enumerate(kept)}
    cells = {f"cell {column.key}": rows.text(column) for column in spread}
    label, value = str(len(kept)), str(len(kept) + 1)
    long = pl.DataFrame(index | cells | {ROW: rows.numbers}).unpivot(
        list(cells), index=[*index, ROW], variable_name=label, value_name=value
    )
    meanings = pl.col(label).replace(list(cells), list(spread.values()))
    return long.select(*index, meanings, value, ROW).sort(ROW, maintain_order=True)
