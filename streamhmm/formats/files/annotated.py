"""InfluxDB's annotated CSV: several tables in one file, each under a header of its own."""

import re
from pathlib import Path

import polars as pl

ANNOTATED = re.compile(rb"(\xef\xbb\xbf)?\s*(#(datatype|group|default)[, ]|,?result,table,)")
_HEADER = re.compile(rb"^((?:#[^\n]*\n)+|(?=,?result,table,))", re.MULTILINE)
_BOUNDS = ("_start", "_stop")  # of the query


def read_annotated(path: Path) -> pl.DataFrame:
    """One table, in which each series' group key is its `stream`."""
    _, *parts = _HEADER.split(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    tables = [
        _table(*pair) for pair in zip(parts[::2], parts[1::2], strict=True) if pair[1].strip()
    ]
    if not tables:
        raise ValueError("the file has no data rows")
    table = pl.concat(tables, how="diagonal")
    if "stream" in table and "result" in table and table["result"].n_unique() > 1:
        table = table.with_columns(stream=pl.concat_str("stream", "result", separator="/"))
    return table.drop("", "result", "table", *_BOUNDS * ("_time" in table), strict=False)


def _table(annotations: bytes, text: bytes) -> pl.DataFrame:
    table = pl.read_csv(text.strip(), infer_schema=False)
    table = table.filter(pl.any_horizontal(pl.all().is_not_null()))
    lines = [line.split(",") for line in annotations.decode().splitlines()]
    said = {cells[0]: dict(zip(table.columns[1:], cells[1:], strict=False)) for cells in lines}
    defaults = said.get("#default", {}).items()
    table = table.with_columns(table[name].fill_null(cell) for name, cell in defaults if cell)
    if "#group" in said:
        key = [name for name, cell in said["#group"].items() if cell == "true"]
    else:
        key = table.columns if "_value" in table else []
    key = [name for name in key if name not in ("", "result", "table", "_time", "_value", *_BOUNDS)]
    if not key:
        return table
    key.sort(key=lambda name: (name != "_measurement", name == "_field", name))
    return table.with_columns(stream=pl.concat_str(key, separator="/", ignore_nulls=True))
