"""Cells to numbers and symbols."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from streamhmm.formats.files.cells import MISSING_NUMBERS, refuse
from streamhmm.formats.numbers import MEANT_AS_NUMBER, read_with, split_unit
from streamhmm.formats.values import MISSING_WORDS

TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "on": 1.0, "off": 0.0}


@dataclass(frozen=True)
class DecimalMark:
    usual: str  # for a column that fits either mark
    allowed: str = ".,"
    evident: bool = True


def find_decimal_mark(
    given: str | None, cells: Iterable[str], separator: str | None
) -> DecimalMark:
    if given:
        return DecimalMark(given, allowed=given)
    shown: set[str] = set()
    for cell in set(cells):
        fitting = [mark for mark in ".," if read_with(split_unit(cell)[0], mark) is not None]
        shown.update(fitting if len(fitting) == 1 else ())
    if len(shown) == 1:
        return DecimalMark(shown.pop())
    # Semicolons are what spreadsheets use where the comma is decimal.
    return DecimalMark("," if separator == ";" else ".", evident=False)


def holds_numbers(column: pl.Series) -> bool:
    if column.dtype.is_numeric():
        return True
    words = column.filter(column.cast(pl.Float64, strict=False).is_null()).drop_nulls()
    plain = column.count() - len(words)
    if plain >= len(words):
        return True
    cells = column.cast(pl.String).alias("cell").value_counts()
    cells = cells.with_columns(pl.col("cell").str.strip_chars().str.to_lowercase())
    present = cells.filter(~pl.col("cell").is_in(list(MISSING_WORDS)))
    judged = present.filter(~pl.col("cell").is_in(list(MISSING_NUMBERS)))
    numbers = judged.filter(pl.col("cell").str.contains(MEANT_AS_NUMBER))
    if numbers.is_empty():
        return present.is_empty()
    # By rows or by distinct cells: a sensor may say "error" for most of a file.
    return 2 * numbers.height > judged.height or 2 * numbers["count"].sum() >= judged["count"].sum()


def parse_numbers(
    column: pl.Series, decimal: DecimalMark, words: Mapping[str, float] | None = None
) -> pl.Series:
    """Finite numbers, or null where missing."""
    numbers = column.cast(pl.Float64, strict=False)
    if column.dtype == pl.String:
        odd = column.filter(numbers.is_null()).drop_nulls().unique()
        clean = odd.str.strip_chars().str.to_lowercase().is_in(list(MISSING_NUMBERS)).all()
        if not clean or (decimal.usual == "," and column.str.contains(r"\.").any()):
            numbers = _parse_written(column, decimal, words or {})
    else:
        refuse(column, column.is_not_null() & (not column.dtype.is_numeric()), "is not a number")
    refuse(column, numbers.is_infinite(), "is not a finite number")
    return numbers.fill_nan(None)


def _parse_written(
    column: pl.Series, decimal: DecimalMark, words: Mapping[str, float]
) -> pl.Series:
    """Read each distinct cell with either decimal mark, and keep the reading that fits."""
    cells = column.unique().drop_nulls()
    parts = [split_unit(cell) for cell in cells.to_list()]
    figures = [part[0] for part in parts]
    text = pl.Series(figures, dtype=pl.String).str.to_lowercase()
    meanings = dict.fromkeys(MISSING_NUMBERS, float("nan")) | dict(words)
    known = text.replace_strict(meanings, default=None, return_dtype=pl.Float64)
    readings: dict[str, pl.Series] = {}
    for mark in sorted(decimal.allowed, key=lambda mark: mark != decimal.usual):
        read = pl.Series([read_with(one, mark) for one in figures], dtype=pl.Float64)
        readings[mark] = read.fill_null(known)
        if decimal.evident and not readings[mark].has_nulls():
            break

    def per_row(reading: pl.Series) -> pl.Series:
        return column.replace_strict(cells, reading, default=None)

    best = min(readings, key=lambda mark: (readings[mark].null_count(), mark != decimal.usual))
    numbers = per_row(readings[best])
    problem = "is not a number" + f" with --decimal {decimal.usual}" * (len(decimal.allowed) == 1)
    refuse(column, numbers.is_null() & column.is_not_null(), problem)
    if len({unit for _, unit in parts if unit}) > 1:
        units = per_row(pl.Series([unit or None for _, unit in parts]))
        first = units.drop_nulls()[0]
        refuse(column, units != first, f"is not in {first}, as the rows before it are")
    if not decimal.evident and not any(reading.has_nulls() for reading in readings.values()):
        # Both fit. That is safe only where the mark in the cells is the file's usual decimal.
        unsure = (readings["."] != readings[","]) & ~text.str.contains(decimal.usual, literal=True)
        refuse(
            column,
            per_row(unsure),
            "may have a decimal mark or a thousands separator; give --decimal . or --decimal ,",
        )
    return numbers


def parse_symbols(text: pl.Series, symbols: Sequence[str] = ()) -> pl.Series:
    """Words as written, or null where missing."""
    missing = MISSING_WORDS - {symbol.lower() for symbol in symbols}
    return text.set(text.str.to_lowercase().is_in(list(missing)).fill_null(False), None)
