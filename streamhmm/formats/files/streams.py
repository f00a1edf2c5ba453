"""Notice several streams in a file whose stream column nobody named."""

import calendar
import re
from collections.abc import Callable

import polars as pl

from streamhmm.formats.files.cells import Kind
from streamhmm.formats.files.columns import Column, is_naming

_SYSTEMATIC = 0.05  # of rows repeat a time; a logger's hiccups are rarer
_NEARLY_ALL = 0.9
# Columns that say something of a reading, among them those that our own commands write.
_DESCRIBING = re.compile(
    r"(.*[\W_])?(state|status|mode|model|label|class|regime|quality|flag|holiday|weekend|comment"
    r"|note|remark|revised|excluded|original|actual)s?",
    re.IGNORECASE,
)
_IDENTIFYING = re.compile(r"(.*[\W_])?(id|name)", re.IGNORECASE)  # a stream, or just a row
_CALENDAR = {name.lower() for name in (*calendar.day_abbr, *calendar.month_abbr)}
_FLAGS = {"true", "false", "yes", "no", "y", "n", "on", "off"}


def is_describing(column: Column) -> bool:
    return bool(_DESCRIBING.fullmatch(column.name))


def find_interleaved(
    times: pl.Series | None,
    streams: pl.Series | None,
    unused: list[Column],
    load: Callable[[Column], pl.Series],
    notes: list[str],
) -> tuple[list[Column], bool]:
    """Where no times repeat: the columns that may name streams, and whether one plainly does."""
    named, others = [], []
    for column in unused:
        naming = is_naming(column.name) or _IDENTIFYING.fullmatch(column.name)
        words = {cell.lower() for cell in column.sample} if column.kind == Kind.TEXT else set()
        possible = words and not (words <= _FLAGS or {word[:3] for word in words} <= _CALENDAR)
        if not (naming and _holds_whole_numbers(column)) and not possible:
            continue
        if is_describing(column) or (streams is not None and not naming):
            continue
        names = load(column)
        if names.eq_missing(names.head(1)).all():
            continue
        count = (names if streams is None else _combine(streams, names)).n_unique()
        if streams is not None and count == streams.n_unique():
            continue
        # Remarks are left empty and serial numbers never come again, but names do neither.
        come_again = count <= len(names) // 2 + 1 and count < len(names)
        if (naming and come_again) or (words and is_naming(column.name)):
            named.append(column)
        elif come_again and not names.has_nulls():
            if _lasts(names if times is None else names.gather(times.arg_sort())):
                notes.append(f"read as one stream; give --stream if {column.name!r} names several")
            else:
                others.append(column)
    return named + others, len(named) == 1 and not others and named[0].kind == Kind.TEXT


def _lasts(names: pl.Series) -> bool:
    """States last, and come back. Sensors take turns as if shuffled, or follow one another."""
    shares = names.unique_counts() / len(names)
    changes = (names != names.shift()).sum()
    return bool(len(shares) <= changes < len(names) * (1 - (shares**2).sum()) / 2)


def find_streams(
    moments: pl.Series, unused: list[Column], load: Callable[[Column], pl.Series]
) -> tuple[list[Column], bool]:
    """The columns that may explain why moments repeat, and whether one of them plainly does."""
    repeats = len(moments) - moments.n_unique()
    if repeats <= _SYSTEMATIC * len(moments):
        return [], False
    crowd = moments.unique_counts().top_k(1).item()

    def share_explained(names: pl.Series) -> float:
        return 1 - (len(moments) - _combine(moments, names).n_unique()) / repeats

    # One column at a time, to keep memory in proportion to the columns in use.
    shares, together = {}, moments
    for column in (column for column in unused if column.kind == Kind.TEXT):
        names = load(column)
        # Remarks and serial numbers differ in nearly every row; names come again.
        if 1 < names.n_unique() <= max(crowd, len(moments) / 2):
            shares[column] = share_explained(names)
            together = _combine(together, names)
    if alone := [column for column, share in shares.items() if share >= _NEARLY_ALL]:
        return alone, len(alone) == 1
    if share_explained(together) > 0.5:
        return list(shares), False

    def is_identifier(column: Column) -> bool:
        # A measurement tells rows apart too, but takes far more values than share a moment.
        names = load(column)
        return names.n_unique() < 2 * crowd and share_explained(names) > 0.5

    return [c for c in unused if _holds_whole_numbers(c) and is_identifier(c)], False


def _combine(first: pl.Series, second: pl.Series) -> pl.Series:
    return pl.DataFrame({"first": first, "second": second}).hash_rows()


def _holds_whole_numbers(column: Column) -> bool:
    return column.kind == Kind.NUMBER and all(
        cell.removesuffix(".0").isalnum() for cell in column.sample
    )
