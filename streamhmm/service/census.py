"""All of an engine's streams at once, as columns to sort and filter by."""

import numpy as np
from numpy.typing import NDArray

from streamhmm.engine.engine import Engine
from streamhmm.engine.state.rows import NONE
from streamhmm.formats.records import Record
from streamhmm.hmm.kernels.layout import BELIEF_START

LEARNING = "learning"  # stands for the state of a stream that has no model


class Census:
    """Copied quickly on the engine's thread, for another to work on. Columns go by row."""

    def __init__(self, engine: Engine) -> None:
        tables = engine.tables
        streams = tables.streams[: len(tables.names)]
        self.names = list(tables.names)  # empty where there is no live stream
        self.heard = streams["heard"].copy()
        self.alerts = list(engine.open_alerts)
        self._model, self._memory = streams["model"].copy(), streams["memory"].copy()
        self._stored = tables.models.stored.copy()
        # Too large to copy. A belief that is read as it changes misplaces its stream in one answer.
        self._cells = tables.memories.cells

    def state_names(self) -> set[str]:
        """All that its streams may be in."""
        names = {name for model in self._stored.values() for name in model.states}
        unmodelled = np.flatnonzero(self._model == NONE).tolist()
        return names | {LEARNING} if any(self.names[row] for row in unmodelled) else names

    def states(self, codes: dict[str, int]) -> NDArray[np.int64]:
        """The code of each stream's likeliest state; -1 if that is not known or has none."""
        found = np.where(self._model == NONE, codes.get(LEARNING, -1), -1)
        rows = np.flatnonzero((self._model != NONE) & (self._memory != NONE))
        numbers, model_of = np.unique(self._model[rows], return_inverse=True)
        kinds: dict[tuple[str, ...], int] = {}
        kind_of = [kinds.setdefault(self._stored[n].states, len(kinds)) for n in numbers.tolist()]
        kind = np.array(kind_of, np.int64)[model_of]
        order = np.argsort(kind, kind="stable")
        groups = np.split(rows[order], np.flatnonzero(np.diff(kind[order])) + 1)
        for states, own in zip(kinds, groups, strict=False):
            beliefs = self._cells[self._memory[own, None] + BELIEF_START + np.arange(len(states))]
            found[own] = np.array([codes.get(name, -1) for name in states])[beliefs.argmax(axis=1)]
        return found


def dormant_streams(engine: Engine) -> int:
    """Those that are kept, though no feed reads them any more."""
    return len(engine.tables.dormant)


def has_a_model(engine: Engine) -> bool:
    """Whether any live stream does."""
    streams = engine.tables.streams
    return bool(((streams["model"] != NONE) & (streams["feed"] != NONE)).any())


def first_model_progress(engine: Engine, name: str) -> Record | None:
    """The readings that count towards a stream's first model; None once it has one."""
    tables = engine.tables
    row = tables.rows[name]
    if tables.streams[row]["model"] != NONE:
        return None
    feed = int(tables.streams[row]["feed"])
    owner = tables.owner(feed, None if engine.feeds[feed].shared else row)
    origin = int(owner["origin"])
    return {"readings": int(owner["count"]) - origin, "needed": int(owner["due"]) - origin}
