"""Results as tables, a column at a time. A record's nested keys are structs, or joined by dots."""

import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from streamhmm.base.times import NO_TIME
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.engine.results import Results
from streamhmm.engine.state.rows import STATUSES
from streamhmm.formats.records import (
    SCORES,
    WHOLE_DIGITS,
    Record,
    result_record,
    result_records,
    shown,
)
from streamhmm.hmm.kernels.compiling import Floats, Ints

_WHOLE_READING = re.compile(rb'("value":-?\d{1,%d})\.0(?=[,}])' % WHOLE_DIGITS)


def flat(record: Record, prefix: str = "") -> Record:
    columns: Record = {}
    for key, value in record.items():
        if isinstance(value, list):
            value = {str(step): item for step, item in enumerate(value, 1)}
        columns |= (
            flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return columns


def record_frame(records: list[Record]) -> pl.DataFrame:
    frame = pl.DataFrame(
        [flat(record) for record in records], infer_schema_length=None, strict=False
    )
    # A record that is still warming up has these nulls where the others have several columns.
    return frame.drop("belief", "forecast", strict=False).fill_nan(None)


def nested_frame(columns: Record) -> pl.DataFrame:
    """From columns, and dicts of them."""
    return pl.DataFrame(
        {k: nested_frame(c).to_struct() if isinstance(c, dict) else c for k, c in columns.items()},
        nan_to_null=True,
    )


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    structs = [name for name, kind in frame.schema.items() if kind == pl.Struct]
    return flattened(frame.unnest(structs, separator=".")) if structs else frame


def time_column(ts: Ints) -> pl.Series:
    return pl.Series(ts).replace(NO_TIME, None).cast(pl.Datetime("us", "UTC"))


def value_column(values: Floats, feed: Feed, symbolic: bool, symbols: Mapping[float, str]) -> Any:
    """Numbers, symbols, or for a vector a column by feature."""
    if feed.features:
        return dict(zip(feed.features, values.T, strict=False))
    if not symbolic and not (values[:, 0] >= SYMBOL_FLOOR).any():
        return values[:, 0]
    distinct, index = np.unique(values[:, 0], return_inverse=True)
    words = [shown([value], feed, True, symbols) for value in distinct.tolist()]
    return pl.Series([w if isinstance(w, str) else None for w in words], dtype=pl.String).gather(
        index
    )


def result_frame(results: Results) -> pl.DataFrame:
    """Nested, and quick, if the rows share one model. Otherwise `record_frame` of the records."""
    rows = results.rows
    model = results.models.get(int(rows["model"][0]))
    if model is None or results.ahead or (rows["model"] != rows["model"][0]).any():
        return record_frame(result_records(results))
    feed = results.feeds[rows["feed"][0]]
    numbers: Any = list(np.ascontiguousarray(results.numbers.T))
    observation = (
        pl.Series(results.names).gather(rows["stream"]),
        rows["seq"],
        time_column(rows["ts"]),
        value_column(results.values, feed, bool(model.symbols), results.symbols),
        pl.Series(STATUSES).gather(rows["status"]),
    )
    stay = (
        pl.Series(model.states).gather(rows["state"]),
        time_column(rows["since"]),
        rows["stay_seconds"],
    )
    scores = tuple(rows[name] for name in SCORES)
    return nested_frame(result_record(observation, stay, scores, numbers, feed, model))


def json_lines(frame: pl.DataFrame) -> bytes:
    """With times and readings spelled as in a worker's records."""
    times = pl.col(pl.Datetime("us", "UTC")).dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")
    frame = frame.with_columns(times.str.replace(".000000", "", literal=True))
    frame.write_ndjson(buffer := io.BytesIO())
    lines = buffer.getvalue()
    if frame.schema.get("value") == pl.Float64 and (frame["value"] % 1 == 0).any():
        return b"".join(_WHOLE_READING.split(lines))
    return lines
