"""Cells to times."""

import re
from dataclasses import dataclass

import polars as pl

from streamhmm.base.times import DAY
from streamhmm.formats.files.cells import TIME, CellError, refuse
from streamhmm.formats.times import EPOCH_UNITS

_SPREADSHEET_1970 = 25_569  # days since 30 December 1899
_YEAR_1000 = -30_610_224_000_000_000


@dataclass(frozen=True)
class Times:
    micros: pl.Series  # since 1970: in UTC, or on the wall clock where `local`
    local: pl.Series
    day_first: bool | None = None  # None if no date raised the question
    note: str | None = None


def parse_times(column: pl.Series, day_first: bool | None) -> Times:
    refuse(column, column.is_null(), "is not a time")
    if column.dtype.is_temporal():
        zoned = getattr(column.dtype, "time_zone", None) is not None
        return Times(column.dt.epoch("us"), _constant(not zoned, column))
    if column.head(1).cast(pl.Float64, strict=False).count() or re.fullmatch(
        r"\s*\d+(,\d+)?\s*", str(column[0])
    ):
        return _from_numbers(column)
    if day_first is not None:
        return _from_text(column, day_first)

    readings, errors = [], []
    for order in (True, False):
        try:
            readings.append(_from_text(column, order))
        except CellError as error:
            errors.append(error)
        # Nobody writes 03.04.2025 with the month first.
        if readings and (readings[0].day_first is None or re.match(r"\s*\d+\.", column[0])):
            break
    if not readings:
        raise max(errors, key=lambda error: error.index)
    problem = "could have the day or the month first; give --day-first or --month-first"
    refuse(column, readings[0].micros != readings[-1].micros, problem)
    return readings[0]


def _constant(flag: bool, like: pl.Series) -> pl.Series:
    return pl.repeat(flag, len(like), eager=True)


def _from_numbers(column: pl.Series) -> Times:
    cells = column
    if column.dtype == pl.String and column.cast(pl.Float64, strict=False).has_nulls():
        cells = column.str.strip_chars().str.replace(",", ".", literal=True)
    numbers = cells.cast(pl.Float64, strict=False)
    refuse(column, ~(numbers.abs() < 9e18).fill_null(False), "is not a time")

    if numbers.is_between(20_000, 80_000).all():
        # A fraction of a day is not exact, so round to the millisecond as spreadsheets do.
        millis = ((numbers - _SPREADSHEET_1970) * (DAY / 1000)).round().cast(pl.Int64)
        return Times(millis * 1000, _constant(True, column), note="times are spreadsheet days")
    # Years, and dates like 20250304: as seconds they would all fall in 1970.
    for scale, rest in ((1, "0101"), (100, "01"), (10_000, "")):
        if numbers.is_between(1500 * scale, 2200 * scale).all() and (numbers % 1 == 0).all():
            dates = (numbers.cast(pl.Int64).cast(pl.String) + rest).str.to_date(
                "%Y%m%d", strict=False
            )
            refuse(column, dates.is_null(), "is not a date")
            return Times(dates.dt.epoch("us"), _constant(True, column))

    number = pl.lit(numbers)
    # Nanoseconds have more digits than a float.
    nanos = pl.lit(cells.cast(pl.Int64, strict=False)).fill_null(number.cast(pl.Int64))
    in_units = [
        (pl.when(number.abs() < below).then(number) * microseconds).round().cast(pl.Int64)
        for below, microseconds in EPOCH_UNITS
    ]
    micros = pl.select(pl.coalesce(*in_units, nanos // 1000)).to_series()
    return Times(micros, _constant(False, column))


def _from_text(column: pl.Series, day_first: bool) -> Times:
    """Take the format from the first cell still unread, so that each format costs one pass."""
    micros = pl.repeat(None, len(column), dtype=pl.Int64, eager=True)
    local = _constant(False, column)
    order_matters = False
    text = column
    while micros.has_nulls():
        unread = micros.is_null()
        index = unread.arg_max() or 0
        if text is column and column[index] != column[index].strip():
            text = column.str.strip_chars()
        shape = TIME.fullmatch(text[index])
        if shape is None:
            raise CellError(column, index, "is not a time like 2025-03-04 or 2025-03-04T10:15:02Z")
        order_matters |= bool(shape["year_last"])
        parsed = text.set(~unread, None).str.to_datetime(
            _format_of(shape, day_first), time_unit="us", strict=False, cache=False
        )
        # %Y would take the 25 of 03/04/25 for the year 25.
        found = parsed.dt.epoch("us")
        found = found.set((found < _YEAR_1000).fill_null(False), None)
        if found[index] is None:
            order = f" with the {'day' if day_first else 'month'} first"
            raise CellError(column, index, f"is not a valid time{order * bool(shape['year_last'])}")
        micros = micros.fill_null(found)
        if not shape["zone"]:
            local |= found.is_not_null()
    if not order_matters:
        return Times(micros, local)
    return Times(
        micros, local, day_first, f"dates have the {'day' if day_first else 'month'} first"
    )


def _format_of(shape: re.Match[str], day_first: bool) -> str:
    year = "%Y" if re.search(r"\d{4}", shape["date"]) else "%y"
    if shape["year_first"]:
        fields = [year, "%m", "%d"]
    elif shape["year_last"]:
        fields = ["%d", "%m", year] if day_first else ["%m", "%d", year]
    else:
        fields = ["%d", "%B", year] if shape["day_name"] else ["%B", "%d", year]
    pattern = re.sub(r"\w+", lambda _: fields.pop(0), shape["date"])
    if shape["clock"]:
        pattern += shape["gap"] + ("%I:%M" if shape["half"] else "%H:%M")
        pattern += ":%S" * bool(shape["seconds"])
        if shape["fraction"]:  # a fixed width parses several times faster
            digits = len(shape["fraction"]) - 1
            pattern += f".%{digits}f" if digits in (3, 6, 9) else "%.f"
        pattern += re.sub(r"\w+", "%p", shape["half"] or "")
        # Z stays a literal, which parses several times faster than an offset.
        pattern += re.sub(r"[-+].*", "%#z", shape["zone"] or "")
    return pattern
