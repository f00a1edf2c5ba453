"""Write a table as CSV, TSV, Parquet or xlsx."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import polars.selectors as cs
import xlsxwriter

from streamhmm.formats.files.formulas import escape
from streamhmm.formats.files.local_times import in_zone
from streamhmm.formats.files.overlap import overlapped

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".parquet", ".xlsx"})

_XLSX_ROWS = 1_048_575  # below the header
_XLSX_COLUMNS = 16_384


def write_table(frames: Iterable[pl.DataFrame], path: Path, zone: str = "UTC") -> None:
    """Write flat frames one below the other, with null in the columns that a frame lacks."""
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise ValueError(f"{path}: a table's name ends in {', '.join(sorted(TABLE_SUFFIXES))}")
    with replacing(path) as draft, TemporaryDirectory(prefix="streamhmm-") as scratch:
        table = _gathered(_within_a_sheet(frames, path) if suffix == ".xlsx" else frames, scratch)
        table = in_zone(table, zone)
        iso_8601 = "%Y-%m-%dT%H:%M:%S%.f" + ("Z" if zone == "UTC" else "%:z")
        if suffix == ".parquet":
            table.sink_parquet(draft, compression_level=1)  # twice as fast, and 3% larger
        elif suffix == ".xlsx":
            _write_workbook(_for_spreadsheets(table).collect(), draft, iso_8601)
        else:
            separator = "\t" if suffix == ".tsv" else ","
            _write_delimited(_for_spreadsheets(table), draft, separator, iso_8601)


def _gathered(frames: Iterable[pl.DataFrame], scratch: str) -> pl.LazyFrame:
    """The header depends on the last frame too, so frames wait on disk, not in memory."""

    def put_aside(numbered: tuple[int, pl.DataFrame]) -> pl.LazyFrame:
        numbered[1].write_ipc(part := Path(scratch, str(numbered[0])), compression="lz4")
        return pl.scan_ipc(part, glob=False)

    scans = list(overlapped(put_aside, enumerate(frames)))
    return pl.concat(scans or [pl.LazyFrame()], how="diagonal_relaxed")


def _within_a_sheet(frames: Iterable[pl.DataFrame], path: Path) -> Iterator[pl.DataFrame]:
    height = 0
    for frame in frames:
        height += frame.height
        if height > _XLSX_ROWS or frame.width > _XLSX_COLUMNS:
            raise ValueError(
                f"{path}: xlsx holds at most {_XLSX_ROWS:,} rows and {_XLSX_COLUMNS:,} "
                "columns; write .csv or .parquet"
            )
        yield frame


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which replaces `path` only if the block succeeds."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory")
    if path.exists() and not path.is_file():
        yield path  # a pipe or a device is written to, never replaced
        return
    target = path.resolve()
    try:
        # Beside the target, because a rename is atomic only within one file system.
        folder = TemporaryDirectory(prefix=".streamhmm-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    with folder:
        draft = Path(folder.name, path.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _for_spreadsheets(table: pl.LazyFrame) -> pl.LazyFrame:
    return table.with_columns(
        (cs.categorical() | cs.enum()).cast(pl.String),
        cs.float().fill_nan(None),
    )


def _missing_cell(width: int) -> str:
    """In a single column an empty cell would be an empty row, which readers skip."""
    return "NA" if width == 1 else ""


def _write_delimited(table: pl.LazyFrame, path: Path, separator: str, time_format: str) -> None:
    schema = table.collect_schema()
    names = pl.select(escape(pl.lit(pl.Series(schema.names(), dtype=pl.String)))).to_series()
    table.select(
        (escape(pl.nth(index)) if dtype == pl.String else pl.nth(index)).alias(names[index])
        for index, dtype in enumerate(schema.dtypes())
    ).sink_csv(
        path,
        separator=separator,
        datetime_format=time_format,
        null_value=_missing_cell(len(schema)),
    )


def _write_workbook(table: pl.DataFrame, path: Path, time_format: str) -> None:
    # A spreadsheet's dates stop at milliseconds, so finer times are kept as text.
    table = pl.DataFrame(
        column.dt.to_string(time_format)
        if column.dtype == pl.Datetime and (column.dt.nanosecond() % 1_000_000 != 0).any()
        else column
        for column in table
    ).with_columns(cs.datetime().dt.replace_time_zone(None))  # nor have they a zone
    options = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
        "nan_inf_to_errors": True,
    }
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        # Left to itself, the library makes formulas and links of some strings.
        sheet.add_write_handler(str, type(sheet).write_string)
        as_date = book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.add_write_handler(
            date, lambda _, row, column, day, *__: sheet.write_datetime(row, column, day, as_date)
        )
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, max(table.width - 1, 0), 19)  # or dates show as ####
        sheet.write_row(0, 0, table.columns)
        missing = _missing_cell(table.width) or None
        for index, row in enumerate(table.iter_rows(), 1):
            sheet.write_row(index, 0, [missing if cell is None else cell for cell in row])
