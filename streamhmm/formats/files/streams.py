"""Notice several streams in a file whose stream column nobody named."""

from collections.abc import Callable

import polars as pl

from streamhmm.formats.files.cells import Kind
from streamhmm.formats.files.columns import Column, listed

_SYSTEMATIC = 0.05  # of rows repeat a time; a logger's hiccups are rarer
_UNEXPLAINED = 0.1  # of the repeats may be left within the streams


def telling_apart(
    moments: pl.Series, unused: list[Column], load: Callable[[Column], pl.Series]
) -> list[Column]:
    """The columns that explain why moments repeat: words if any do, else whole numbers."""
    repeats = len(moments) - moments.n_unique() if unused else 0
    if repeats <= _SYSTEMATIC * len(moments):
        return []
    crowd = moments.unique_counts().top_k(1).item()

    def explains(fingerprints: pl.Series) -> bool:
        pairs = pl.DataFrame({"moment": moments, "name": fingerprints}).hash_rows()
        return len(moments) - pairs.n_unique() <= _UNEXPLAINED * repeats

    # One column at a time, to keep memory in proportion to the columns in use.
    alone: list[Column] = []
    partial: list[Column] = []
    together = moments.hash()
    for column in (column for column in unused if column.kind == Kind.TEXT):
        names = load(column).hash()
        # Remarks and serial numbers differ in nearly every row; names come again.
        if 1 < names.n_unique() <= max(crowd, len(moments) / 2):
            (alone if explains(names) else partial).append(column)
            together = pl.DataFrame({"before": together, "name": names}).hash_rows()
    if alone or (partial and explains(together)):
        return alone or partial
    # A measurement tells rows apart too, but takes far more values than share a moment.
    for column in (column for column in unused if _holds_whole_numbers(column)):
        names = load(column).hash()
        if names.n_unique() < 2 * crowd and explains(names):
            alone.append(column)
    return alone


def choose_stream(candidates: list[Column]) -> list[Column]:
    if len(candidates) > 1 or any(column.kind != Kind.TEXT for column in candidates):
        raise ValueError(
            "times repeat, so the file seems to hold several streams; name their column with "
            f"--stream: {listed(candidates)} (or --stream '' for a single stream)"
        )
    return candidates


def _holds_whole_numbers(column: Column) -> bool:
    return column.kind == Kind.NUMBER and all(
        cell.removesuffix(".0").isalnum() for cell in column.sample
    )
