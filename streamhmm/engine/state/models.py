"""The predictors that are in use, each packed for the kernels when it is first needed."""

from collections import Counter

from streamhmm.engine.entries import StoredModel
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.state.arena import Arena
from streamhmm.engine.state.rows import NONE
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import Memory, View


class Models:
    """A model has a number, and stays for as long as some stream's or feed's row holds that."""

    def __init__(self, stored: dict[int, StoredModel] | None = None) -> None:
        self.stored = stored or {}
        self.arena = Arena()
        self.places: dict[int, int] = {}  # of those that are packed
        self.users = Counter[int]()
        self._next = max(self.stored, default=NONE) + 1
        self._first_memories: dict[int, Memory] = {}

    def add(self, model: StoredModel, packed: Floats | None = None) -> int:
        number, self._next = self._next, self._next + 1
        self.stored[number] = model
        if packed is not None:
            self.places[number] = self.arena.add(packed)
        return number

    def use(self, user: View, number: int) -> None:
        """Point a stream's or a feed's row at another model."""
        old, user["model"] = int(user["model"]), number
        self.users[number] += 1
        self.users[old] -= 1
        if old != NONE and not self.users[old]:
            self.arena.remove(self.places.pop(old, NONE))
            self._first_memories.pop(old, None)
            del self.stored[old], self.users[old]

    def predictor(self, number: int) -> Predictor:
        return Predictor.from_document(self.stored[number].document)

    def place(self, number: int) -> int:
        if number not in self.places:
            self.places[number] = self.arena.add(self.predictor(number).packed)
        return self.places[number]

    def first_memory(self, number: int) -> Memory:
        if number not in self._first_memories:
            self._first_memories[number] = self.predictor(number).first_memory()
        return self._first_memories[number]
