"""Notice several streams in a file whose stream column nobody named."""

from collections.abc import Callable

import polars as pl

from streamhmm.formats.files.cells import Kind
from streamhmm.formats.files.columns import Column

_SYSTEMATIC = 0.05  # of rows repeat a time; a logger's hiccups are rarer
_NEARLY_ALL = 0.9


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
