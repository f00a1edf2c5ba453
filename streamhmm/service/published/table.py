"""One stream's published rows as columns, across all the models that it has run."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamhmm.engine.state.rows import NONE, REVISED, STATUSES, Rows
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.service.published.legend import Legend, Name, named
from streamhmm.storage.published import ROWS, Chunk, Kind

Words = NDArray[np.object_]  # None where there is none


@dataclass(frozen=True)
class Table:
    rows: Rows
    model: Words
    state: Words
    numbers: dict[Name, Floats]  # NaN where a row's model had no such number

    @classmethod
    def joined(cls, kind: Kind, chunks: Iterable[tuple[Chunk, int]], first: int) -> "Table":
        """Of each chunk, the rows with a `seq` from `first` to the one given with it."""
        parts = []
        for (text, last), run in groupby(chunks, lambda pair: (pair[0].legend, pair[1])):
            legend, own = msgspec.json.decode(text, type=Legend), [chunk for chunk, _ in run]
            rows = np.frombuffer(b"".join(chunk.rows for chunk in own), ROWS[kind])
            block = np.frombuffer(b"".join(chunk.numbers for chunk in own))
            wanted = (first <= rows["seq"]) & (rows["seq"] <= last)
            if wanted.any():
                parts.append((legend, rows[wanted], block.reshape(len(rows), legend.width)[wanted]))
        rows = np.concatenate([np.empty(0, ROWS[kind]), *(part[1] for part in parts)])
        table = cls(rows, np.full(len(rows), None), np.full(len(rows), None), {})
        span = slice(0, 0)
        for legend, own_rows, block in parts:
            span = slice(span.stop, span.stop + len(block))
            table.model[span] = legend.version
            if kind == "results" and legend.states:
                table.state[span] = np.array(legend.states, object)[own_rows["state"]]
            for name, place in named(legend.places):
                if name not in table.numbers:
                    table.numbers[name] = np.full(len(rows), np.nan)
                table.numbers[name][span] = block[:, place]
        return table

    @staticmethod
    def first_seq(kind: Kind, chunk: Chunk) -> int:
        return int(np.frombuffer(chunk.rows, ROWS[kind], 1)["seq"][0])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Any) -> "Table":
        numbers = {name: column[chosen] for name, column in self.numbers.items()}
        return Table(self.rows[chosen], self.model[chosen], self.state[chosen], numbers)

    @property
    def status(self) -> Words:
        return np.array(STATUSES, object).take(self.rows["status"])

    def under(self, key: str) -> dict[Name, Floats]:
        return {name[1:]: column for name, column in self.numbers.items() if name[0] == key}

    def forecasters(self) -> Ints:
        """For each result, the row whose forecast was of its reading, or NONE.

        That is the one before it. Nothing was forecast of a late reading or a revision.
        """
        rows = self.rows
        follows = np.diff(rows["seq"], prepend=NONE) == 1
        awaited = follows & ~rows["late"] & (rows["status"] != REVISED)
        return np.where(awaited, np.arange(len(rows)) - 1, NONE)

    def expected(self) -> dict[Name, Floats]:
        """For each result, the forecast that was published of its reading."""
        before, forecast = self.forecasters(), self.under("forecast")
        return {name: picked(one, before) for name, one in forecast.items() if name[0] != "belief"}


def places_of(wanted: Ints, among: Ints) -> Ints:
    """Where each `seq` is among ascending ones, or NONE."""
    places = np.searchsorted(among, wanted)
    return np.where(np.r_[among, NONE][places] == wanted, places, NONE)


def picked(column: NDArray[Any], places: Ints, absent: Any = np.nan) -> NDArray[Any]:
    """A column's rows at some places, with `absent` for NONE."""
    filler = np.full((1, *column.shape[1:]), absent, column.dtype)
    return np.concatenate([column, filler])[places]  # NONE is -1, the last
