"""Open a file of any format as a lazy grid of cells."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from streamhmm.formats.files.annotated import ANNOTATED, read_annotated
from streamhmm.formats.files.cells import CellError
from streamhmm.formats.files.expressions import evaluated, nested
from streamhmm.formats.files.formulas import unescape
from streamhmm.formats.files.layout import (
    Layout,
    find_layout,
    find_separator,
    split,
    with_row_names,
)
from streamhmm.formats.files.selection import Selection
from streamhmm.formats.files.unpacking import PARQUET, WORKBOOK, start_of
from streamhmm.formats.files.values import find_decimal_mark, holds_numbers, parse_numbers

SAMPLE_ROWS = 200
OVERFLOW = "overflow"  # the cell after a row's last column, which should be empty
ROW = "row"  # in a tidy source, the file's row that each came from

_SAYS_SEPARATOR = re.compile(r'"?sep=(.)"?[,;]*\s*')  # a first line, for Excel
# An object at the start of a line, or an array at the start of the file.
_JSON = re.compile(rb'(\A\xef\xbb\xbf|^)\s*\{\s*["}]|\A\s*\[\s*[-\d{"\]]', re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """Cells are in columns "0", "1" and so on: polars would take some real names for patterns."""

    cells: pl.LazyFrame
    names: list[str] | None  # None where there is no header
    width: int
    separator: str | None = None
    is_spreadsheet: bool = False  # laid out for people, so empty rows and totals are not data
    notes: list[str] = field(default_factory=list)
    tidy: bool = False  # made from another source, so it has only data rows


def open_source(path: Path, selection: Selection, scratch: Path) -> Source:
    """Go by content, as standard input has no extension."""
    start = start_of(path)
    if start.startswith(PARQUET):
        source = _records(pl.scan_parquet(path, glob=False))
    elif start.startswith(WORKBOOK):
        source = _workbook(path, selection)
    elif b"\0" in start:  # as UTF-16 has
        raise UnicodeDecodeError("utf-8", start, 0, 1, "a NUL byte")
    elif _JSON.search(start):
        return _json_lines(path, selection.expressions, scratch)
    elif ANNOTATED.match(start):
        source = _records(read_annotated(path).lazy())
    else:
        source = _delimited(path, selection)
    names = {name.casefold() for name in source.names or ()}
    wanted = [e for e in selection.expressions if e.casefold() not in names]
    return _with_expressions(source, wanted, selection.decimal) if wanted else source


def _with_expressions(source: Source, expressions: list[str], decimal: str | None) -> Source:
    table, names, notes = source.cells.collect(), source.names or [], list(source.notes)
    heads = (cell for row in table.head(SAMPLE_ROWS).rows() for cell in row if type(cell) is str)
    mark = find_decimal_mark(decimal, heads, source.separator)
    typed = {}
    for name, cells in zip(names, table, strict=False):
        if any(name.split(".")[0] in expression for expression in expressions):
            try:
                typed[name] = parse_numbers(cells, mark) if holds_numbers(cells) else cells
            except CellError as error:
                raise ValueError(f"row {error.index + 1}, column {name!r}: {error}") from None
    documents = map(nested, pl.DataFrame(typed).iter_rows(named=True))
    found = [cells for _, cells in evaluated(documents, expressions, notes)]
    table = table.with_columns(
        pl.Series(str(index), [cells.get(expression) for cells in found], strict=False)
        for index, expression in enumerate(expressions, source.width)
    )
    names = [*names, *expressions]
    return replace(source, cells=table.lazy(), names=names, width=len(names), notes=notes)


def _delimited(path: Path, selection: Selection) -> Source:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(islice(file, SAMPLE_ROWS))
    if said := lines and _SAYS_SEPARATOR.fullmatch(lines[0]):
        separator, lines[0] = said[1], lines[0][-1]
    else:
        separator = find_separator(lines, selection.decimal)
    rows, starts = split(lines, separator)
    layout = find_layout(rows, selection)
    layout = with_row_names(layout, rows, next(filter(str.strip, reversed(lines))), separator)
    cells = pl.scan_csv(
        path,
        has_header=False,
        separator=separator,
        eol_char="\r" if all(line.endswith("\r") for line in lines[:-1] or lines) else "\n",
        skip_lines=starts[layout.start],
        schema=dict.fromkeys([*map(str, range(layout.width)), OVERFLOW], pl.String),
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        glob=False,
    )
    names = layout.header and unescape(pl.Series(layout.header)).to_list()
    return Source(cells, names, layout.width, separator, True, _describe(layout, rows))


def _workbook(path: Path, selection: Selection) -> Source:
    book = fastexcel.read_excel(path.read_bytes())
    sheet = _choose_sheet(book, selection.sheet)
    texts = book.load_sheet(sheet, header_row=None, dtypes="string").to_polars()
    numbers = book.load_sheet(sheet, header_row=None, dtypes="float").to_polars()
    grid = pl.DataFrame(
        {str(i): _exact_text(*pair) for i, pair in enumerate(zip(texts, numbers, strict=True))}
    )
    rows = [[(cell or "").strip() for cell in row] for row in grid.head(SAMPLE_ROWS).rows()]
    layout = find_layout(rows, selection)
    cells = grid.slice(layout.start).lazy()
    notes = [f"sheet: {sheet!r}"] * (len(book.sheet_names) > 1) + _describe(layout, rows)
    return Source(cells, layout.header, layout.width, None, True, notes)


def _choose_sheet(book: fastexcel.ExcelReader, wanted: str | None) -> str:
    def holds(name: str, dtype: fastexcel.DType) -> bool:
        head = book.load_sheet(name, header_row=None, n_rows=SAMPLE_ROWS, dtypes=dtype).to_polars()
        return any(column.count() for column in head)

    sheets = book.sheet_names
    if wanted is not None:
        sheets = [name for name in sheets if name.lower() == wanted.lower()]
    elif len(sheets) > 1:
        # A sheet with no numbers or dates, beside one that has them, is a page of remarks.
        sheets = [name for name in sheets if holds(name, "float")] or [
            name for name in sheets if holds(name, "string")
        ]
    if len(sheets) != 1:
        raise ValueError(f"choose a sheet with --sheet: {', '.join(sheets or book.sheet_names)}")
    return sheets[0]


def _exact_text(text: pl.Series, number: pl.Series) -> pl.Series:
    """As text, a number is rounded to nine decimals and a time of day gains a date in 1899."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return number.cast(pl.String).zip_with(rounded, text.str.replace(r"^1899-12-3[01] ", ""))


def _describe(layout: Layout, rows: list[list[str]]) -> list[str]:
    notes = []
    if skipped := sum(map(any, rows[: layout.start])) - (layout.header is not None):
        notes.append(f"skipped {skipped} row(s) of titles or units above the data")
    if layout.header is None:
        first = ", ".join(rows[layout.start])
        notes.append(f"no header: the first row, {first!r}, is read as data")
    return notes


def _json_lines(path: Path, expressions: Sequence[str], scratch: Path) -> Source:
    with suppress(pl.exceptions.PolarsError):
        source = _parse_as_text(path, scratch / "direct.arrow")
        # A field that is an object in some rows and a word in others comes out as JSON text.
        unparsed = pl.any_horizontal(pl.all().str.starts_with('{"')).any()
        expressions = [e for e in expressions if e not in (source.names or ())]
        if not expressions and not source.cells.select(unparsed).collect(engine="streaming").item():
            return source
    # Python's parser is slower, but takes NaN and a byte-order mark, and names a broken line.
    flat = scratch / "flat.jsonl"
    notes: list[str] = []
    with path.open(encoding="utf-8-sig") as lines, flat.open("w") as copy:
        records = (_json_object(line, row) for row, line in enumerate(filter(str.strip, lines), 1))
        if expressions:
            records = (whole | found for whole, found in evaluated(records, expressions, notes))
        for record in records:
            print(json.dumps(dict(_flatten(record))), file=copy)
    return replace(_parse_as_text(flat, scratch / "flat.arrow"), notes=notes)


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, content in record.items():
        if isinstance(content, dict):
            yield from _flatten(content, f"{prefix}{name}.")
        else:
            yield prefix + name, content


def _json_object(line: str, row: int) -> dict[str, Any]:
    try:
        record = json.loads(line, parse_constant=str)
    except json.JSONDecodeError:
        record = None
    if not isinstance(record, dict):
        raise ValueError(f"row {row}: {line.strip()[:40]!r} is not one JSON object on one line")
    return record


def _parse_as_text(path: Path, parsed: Path) -> Source:
    """Read every field as text, so that numbers and words may mix as they do in CSV."""

    def as_text(fields: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: pl.Struct(as_text(dtype.to_schema())) if dtype == pl.Struct else pl.String
            for name, dtype in fields.items()
        }

    # An open file, because brackets in a path would be taken for a pattern.
    with path.open("rb") as file:
        schema = pl.scan_ndjson(file, infer_schema_length=None).collect_schema()
        if not schema:
            raise ValueError("the file has no columns")
        pl.scan_ndjson(file, schema=as_text(schema)).sink_ipc(parsed, compression="lz4")
    return _records(pl.scan_ipc(parsed, glob=False))


def _records(records: pl.LazyFrame) -> Source:
    fields = [
        leaf
        for index, (name, dtype) in enumerate(records.collect_schema().items())
        for leaf in _leaves(name, dtype, pl.nth(index))
    ]
    cells = records.select(cell.alias(str(index)) for index, (_, cell) in enumerate(fields))
    return Source(cells, [name for name, _ in fields], len(fields))


def _leaves(name: str, dtype: Any, cell: pl.Expr) -> Iterator[tuple[str, pl.Expr]]:
    """Nested fields as columns named a.b. Numbers and dates keep their type; the rest is text."""
    if dtype == pl.Struct:
        for index, inner in enumerate(dtype.fields):
            yield from _leaves(f"{name}.{inner.name}", inner.dtype, cell.struct[index])
    elif dtype.is_numeric() or dtype in (pl.Date, pl.Datetime):
        yield name, cell
    elif not dtype.is_nested() and dtype not in (pl.Binary, pl.Duration):
        yield name, cell.cast(pl.String)
