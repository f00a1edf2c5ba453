"""What a cell holds, judged by its look alone."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import Enum, auto
from itertools import pairwise

import polars as pl

from streamhmm.formats.values import MISSING_WORDS

# Among words these are symbols like any other.
MISSING_NUMBERS = MISSING_WORDS | {"none", "-", "undefined"}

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


def dates_among(names: Sequence[str]) -> dict[int, str]:
    """By position, where a header has a column for each date or year. R puts an X before them."""
    bare = dict(enumerate(_as_month(name.removeprefix("X")) for name in names))
    if len(dates := {i: name for i, name in bare.items() if TIME.fullmatch(name)}) > 1:
        return dates
    years = {i: name for i, name in bare.items() if re.fullmatch(r"(19|20)\d\d", name)}
    steps = {int(later) - int(year) for year, later in pairwise(years.values())}
    is_run = len(years) > 2 and steps in ({1}, {-1})
    return years if is_run and kind_of_cell(names[0]) in (Kind.TEXT, Kind.MISSING) else {}


def _as_month(name: str) -> str:
    """Jan 2025, or Excel's Jan-25, as 2025-01."""
    if not (found := re.fullmatch(rf"({_MONTH})(?:[- ](\d{{4}})|-(\d\d))", name.lower())):
        return name
    month = f"{found[1][:3]} {found[2] or found[3]}"
    return datetime.strptime(month, "%b %Y" if found[2] else "%b %y").strftime("%Y-%m")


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
