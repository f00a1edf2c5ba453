"""A file's table to readings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from streamhmm.base.times import NO_TIME
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Readings
from streamhmm.engine.settings import Limits
from streamhmm.formats.files.reader import Table
from streamhmm.formats.values import Unusable, ValueReader
from streamhmm.hmm.arrays import LARGEST
from streamhmm.hmm.kernels.compiling import Floats, Ints


def distinct_streams(table: Table) -> tuple[list[tuple[str, ...]], Ints]:
    """The stream columns' distinct values, and each row's position among them."""
    if not table.streams.width:
        return [()], np.zeros(len(table.row), dtype=np.int64)
    distinct = table.streams.unique(maintain_order=True)
    numbered = distinct.with_row_index("position of the stream")
    joined = table.streams.join(
        numbered, on=distinct.columns, how="left", nulls_equal=True, maintain_order="left"
    )
    return distinct.rows(), joined[:, -1].to_numpy().astype(np.int64)


def of_streams(table: Table, names: list[str]) -> Table:
    """The rows whose one stream column has one of these names."""
    kept = table.streams.to_series().is_in(names)
    return replace(
        table,
        row=table.row[kept.to_numpy()],
        ts=None if table.ts is None else table.ts[kept.to_numpy()],
        streams=table.streams.filter(kept),
        values=table.values.filter(kept),
        extras=table.extras.filter(kept) if table.extras.width else table.extras,
        labels=None if table.labels is None else table.labels.filter(kept),
    )


def table_readings(
    table: Table, names: Sequence[str], source: Ints, feed: Feed, limits: Limits
) -> Readings:
    symbols: dict[float, str] = {}
    column = table.values.to_series()
    if column.dtype == pl.String:
        values = _symbol_keys(column, table, ValueReader(feed, limits.symbol_length), symbols)
    else:
        values = table.values.to_numpy()
        for row in table.row[(np.abs(values) > LARGEST).any(axis=1)]:
            raise ValueError(f"row {row}: the value is larger than {LARGEST:g}")
    extras = [table.extras.to_numpy()] if table.extras.width else []
    absent = np.full(
        (len(source), len(feed.columns) - table.values.width - table.extras.width), np.nan
    )
    values = np.require(np.column_stack([values, *extras, absent]), np.float64, ["C", "W"])
    ts = np.full(len(source), NO_TIME) if table.ts is None else table.ts
    return Readings(names, [0] * len(names), source, ts, values, symbols)


def _symbol_keys(
    column: pl.Series, table: Table, reader: ValueReader, symbols: dict[float, str]
) -> Floats:
    keys = {}
    for word in column.drop_nulls().unique(maintain_order=True):
        try:
            # In a column of words, None is one more word.
            keys[word] = reader.read("none" if word == "None" else word, symbols)
        except Unusable as error:
            raise ValueError(
                f"row {table.row[column.index_of(word)]}, column {column.name}: {error}"
            ) from None
    return column.replace_strict(keys, return_dtype=pl.Float64).to_numpy()
