"""The column of readings, in which one stream may hold numbers and another words."""

import polars as pl

from streamhmm.formats.files.cells import MISSING_NUMBERS, CellError
from streamhmm.formats.files.values import DecimalMark, holds_numbers, parse_numbers


def numbers_by_stream(cells: pl.Series, streams: pl.DataFrame, decimal: DecimalMark) -> pl.Series:
    """Each stream may have a unit of its own. Most files have none, and take one pass."""
    try:
        return parse_numbers(cells, decimal)
    except CellError:
        if not streams.width:
            raise
    numbers = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    places = pl.DataFrame({"stream": streams.hash_rows()}).with_row_index()
    for own in places.group_by("stream", maintain_order=True).agg("index")["index"]:
        try:
            numbers.scatter(own, parse_numbers(cells.gather(own), decimal))
        except CellError as error:
            error.index = own[error.index]
            raise
    return numbers


def rows_of_words(cells: pl.Series, streams: pl.DataFrame) -> pl.Series:
    """Whether each row's stream holds words. A stray word among numbers does not make it so."""

    def all_alike() -> pl.Series:
        return pl.repeat(not holds_numbers(cells), len(cells), eager=True)

    if cells.dtype != pl.String or not streams.width:
        return all_alike()
    odd = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).drop_nulls().unique()
    odd = odd.filter(~odd.str.strip_chars().str.to_lowercase().is_in(list(MISSING_NUMBERS)))
    words = odd.filter(~odd.str.contains(r"^\W{0,2}\d"))
    if words.is_empty() or not cells.str.contains(r"^\W{0,2}\d").any():
        return all_alike()
    rows = pl.DataFrame({"cell": cells, "stream": streams.hash_rows()})
    doubted = rows.filter(pl.col("cell").is_in(words.implode()).any().over("stream"))
    wordy = [key for (key,), own in doubted.group_by("stream") if not holds_numbers(own["cell"])]
    return rows["stream"].is_in(pl.Series(wordy, dtype=pl.UInt64).implode())
