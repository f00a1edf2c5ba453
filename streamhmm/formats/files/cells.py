"""What a cell holds, judged by its look alone."""

import re
from collections.abc import Iterable
from enum import Enum, auto

import polars as pl

from streamhmm.formats.values import MISSING_WORDS

# Among words these two are symbols like any other.
MISSING_NUMBERS = MISSING_WORDS | {"none", "-"}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"(?P<clock>\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half>\s?[ap]m)?)"
CLOCK = re.compile(_CLOCK, re.IGNORECASE)
TIME = re.compile(
    rf"""(?P<date>
          (?P<year_first>\d{{4}}[-/.]\d\d?[-/.]\d\d? | \d{{4}}-\d\d$)
        | (?P<year_last>\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d))
        | (?P<day_name>\d\d?\.?[-\ /]{_MONTH}[-\ /](?:\d{{4}}|\d\d))
        | (?P<name_day>{_MONTH}\ \d\d?,?\ \d{{4}})
    )(?:(?P<gap>T|,?\s+){_CLOCK}(?P<zone>\s?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?""",
    re.IGNORECASE | re.VERBOSE,
)
_NUMBER = re.compile(
    r"[-+−]?(?:[.,]?\d[\d.,'’ \xa0\u202f]*(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE
)


class Kind(Enum):
    MISSING = auto()
    NUMBER = auto()
    TIME = auto()
    CLOCK = auto()  # a time of day with no date
    TEXT = auto()


def kind_of_cell(cell: str) -> Kind:
    if cell.lower() in MISSING_NUMBERS:
        return Kind.MISSING
    if TIME.fullmatch(cell):
        return Kind.TIME
    if CLOCK.fullmatch(cell):
        return Kind.CLOCK
    return Kind.NUMBER if _NUMBER.fullmatch(cell) else Kind.TEXT


def kind_of_column(cells: Iterable[str]) -> Kind:
    """The kind of most cells, so that a stray word does not turn numbers into text."""
    present = [cell for cell in cells if cell.lower() not in MISSING_WORDS]
    kinds = [kind_of_cell(cell) for cell in present]
    if not kinds:
        return Kind.MISSING
    likeliest = max((Kind.TIME, Kind.CLOCK, Kind.NUMBER), key=kinds.count)
    return likeliest if kinds.count(likeliest) >= max(kinds.count(Kind.TEXT), 1) else Kind.TEXT


class CellError(ValueError):
    """A cell that cannot be read. The reader turns its position into the file's row."""

    def __init__(self, column: pl.Series, index: int, problem: str) -> None:
        cell = column[index]
        super().__init__(f"{'an empty cell' if cell in (None, '') else repr(cell)} {problem}")
        self.column = column.name
        self.index = index


def refuse(column: pl.Series, wrong: pl.Series, problem: str) -> None:
    """Raise for the first cell that is wrong, if there is one."""
    if wrong.any():
        raise CellError(column, wrong.arg_true()[0], problem)
