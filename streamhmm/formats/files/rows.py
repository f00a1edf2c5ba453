"""Hold the data rows of the columns in use, and fetch other columns only on demand."""

import polars as pl

from streamhmm.formats.files.columns import Column
from streamhmm.formats.files.formulas import unescape
from streamhmm.formats.files.layout import NO_SEPARATOR
from streamhmm.formats.files.sources import OVERFLOW, ROW, Source

_PLACE = "place"  # in the source, where empty rows count too
_NUMBER = "number"
_TOTAL = "total"
_TOTAL_WORDS = [
    case(word) for word in ("total", "totals", "sum") for case in (str, str.title, str.upper)
]


class Rows:
    def __init__(self, source: Source, used: list[Column], notes: list[str]) -> None:
        self._source = source
        keys = list(dict.fromkeys(column.key for column in used))
        if source.tidy:
            self._frame = self._collect(*keys, pl.col(ROW).alias(_NUMBER)).with_row_index(_PLACE)
            return
        overflow = [~_is_blank(OVERFLOW)] if source.separator else []
        says_total = pl.col("0").cast(pl.String).is_in(_TOTAL_WORDS).alias(_TOTAL)
        may_total = source.is_spreadsheet and source.width > 1
        frame = self._collect(*keys, *overflow, *[says_total] * may_total).with_row_index(_PLACE)

        # Only where the columns in use are blank is it worth reading all the others.
        if source.is_spreadsheet and frame.select(_all_blank(keys).any()).item():
            empty = self._collect(self._is_empty_row()).to_series()
            frame = frame.filter(~empty)
            if source.width == 1 and (gaps := frame.height and frame[-1, _PLACE] + 1 - len(frame)):
                notes.append(f"skipped {gaps} empty line(s); write NA for a missing reading")
        # Files that were joined, and InfluxDB's series, each bring the header again.
        if source.separator and source.names and len(keys) > 1:
            again = [pl.col(key).cast(pl.String).eq_missing(source.names[int(key)]) for key in keys]
            if frame.select(again[0].any()).item():
                frame = frame.filter(~pl.all_horizontal(again))
        if may_total and frame[_TOTAL].arg_true().to_list() == [frame.height - 1]:
            notes.append("skipped the row of totals below the data")
            frame = frame.head(-1)
        if frame.is_empty():
            raise ValueError("the file has no data rows")
        if overflow and frame[OVERFLOW].any():
            raise ValueError(
                f"row {frame[OVERFLOW].arg_true()[0] + 1} has more than {source.width} column(s); "
                f"a cell that contains {source.separator!r} needs quotes"
            )
        self._frame = frame.with_columns(pl.int_range(1, pl.len() + 1).alias(_NUMBER))

    @property
    def numbers(self) -> pl.Series:
        """Each row's number in the file. Empty rows have none, as in a clean file."""
        return self._frame[_NUMBER]

    def take(self, positions: pl.Series) -> None:
        self._frame = self._frame[positions]

    def cells(self, column: Column) -> pl.Series:
        """Named for messages. The quotes also keep polars from taking a name for a pattern."""
        if column.key in self._frame:
            cells = self._frame[column.key]
        else:
            cells = self._collect(column.key).to_series().gather(self._frame[_PLACE])
        return cells.alias(repr(column.name))

    def text(self, column: Column) -> pl.Series:
        text = self.cells(column).cast(pl.String)
        if self._source.is_spreadsheet:
            text = text.str.strip_chars()
        return unescape(text) if self._source.separator else text

    def time(self, columns: list[Column]) -> pl.Series:
        if len(columns) == 1:
            return self.cells(columns[0])
        date, clock = columns
        return self.text(date) + " " + self.text(clock)

    def fingerprint(self, columns: list[Column]) -> pl.Series | None:
        """One number per row, equal where these columns are."""
        return pl.DataFrame([self.text(c) for c in columns]).hash_rows() if columns else None

    def _collect(self, *columns: str | pl.Expr) -> pl.DataFrame:
        return self._source.cells.select(columns).collect(engine="streaming")

    def _is_empty_row(self) -> pl.Expr:
        empty = _all_blank(self._source.cells.collect_schema().names())
        if self._source.separator == NO_SEPARATOR:
            # In a single column, CSV writers put "" for a missing value.
            return empty & pl.col("0").ne_missing("")
        return empty


def _is_blank(key: str) -> pl.Expr:
    return pl.col(key).cast(pl.String).str.strip_chars().fill_null("") == ""


def _all_blank(keys: list[str]) -> pl.Expr:
    return pl.all_horizontal(map(_is_blank, keys))
