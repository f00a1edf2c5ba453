"""One float array that holds every model and every stream's state, whatever their shapes."""

import numpy as np

from streamhmm.engine.state.tables import grown
from streamhmm.hmm.kernels.compiling import Floats


class Arena:
    """Each block is preceded by its size. A freed block is reused by the next one of that size."""

    def __init__(
        self, cells: Floats | None = None, free: dict[int, list[int]] | None = None
    ) -> None:
        self.cells = np.empty(0) if cells is None else cells
        self.used = len(self.cells)
        self.free = free or {}

    def add(self, block: Floats) -> int:
        """Store a block and return its place."""
        if places := self.free.get(len(block)):
            place = places.pop()
        else:
            place, self.used = self.used + 1, self.used + 1 + len(block)
            self.cells = grown(self.cells, self.used)
            self.cells[place - 1] = len(block)
        self.cells[place : place + len(block)] = block
        return place

    def remove(self, place: int) -> None:
        self.free.setdefault(int(self.cells[place - 1]), []).append(place)

    def __getitem__(self, place: int) -> Floats:
        return self.cells[place : place + int(self.cells[place - 1])]
