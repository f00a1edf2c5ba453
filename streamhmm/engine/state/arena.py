"""One float array that holds many blocks, whatever their sizes."""

from typing import NamedTuple, Self

import numpy as np

from streamhmm.engine.state.rows import NONE, grown
from streamhmm.hmm.kernels.compiling import Floats, Ints


class Ragged(NamedTuple):
    """Rows of different lengths, end to end."""

    lengths: Ints
    values: Floats

    def padded(self, count: int) -> "Ragged":
        """With that many zeros before each row that is not empty."""
        present = self.lengths > 0
        starts = (np.cumsum(self.lengths) - self.lengths)[present]
        return Ragged(
            self.lengths + count * present, np.insert(self.values, starts.repeat(count), 0)
        )


class Arena:
    """Each block is preceded by its size. A freed block is reused by the next one of that size."""

    def __init__(
        self, cells: Floats | None = None, free: dict[int, list[int]] | None = None
    ) -> None:
        self.cells = np.empty(0) if cells is None else cells
        self.used = len(self.cells)
        self.free = free or {}

    @classmethod
    def of(cls, blocks: Ragged) -> tuple[Self, Ints]:
        """With each block's place; NONE for an empty one."""
        present = blocks.lengths > 0
        lengths = blocks.lengths[present]
        starts = np.cumsum(lengths) - lengths
        places = np.full(len(present), NONE)
        places[present] = starts + np.arange(1, len(starts) + 1)
        return cls(np.insert(blocks.values, starts, lengths)), places

    def add(self, block: Floats) -> int:
        """Store a block and return its place."""
        if places := self.free.get(len(block)):
            place = places.pop()
        else:
            place = self.used + 1
            self.used = place + len(block)
            self.cells = grown(self.cells, self.used)
            self.cells[place - 1] = len(block)
        self.cells[place : place + len(block)] = block
        return place

    def remove(self, place: int) -> None:
        if place != NONE:
            self.free.setdefault(int(self.cells[place - 1]), []).append(place)

    def __getitem__(self, place: int) -> Floats:
        return self.cells[place : place + int(self.cells[place - 1])]

    def blocks(self, places: Ints) -> Ragged:
        lengths = np.zeros(len(places), np.int64)
        lengths[places != NONE] = self.cells[places[places != NONE] - 1]
        return self.gather(places, lengths)

    def gather(self, starts: Ints, lengths: Ints) -> Ragged:
        shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return Ragged(lengths, self.cells[np.arange(len(shifts)) + shifts])

    def copy(self) -> Self:
        free = {size: list(places) for size, places in self.free.items()}
        return type(self)(self.cells[: self.used].copy(), free)
