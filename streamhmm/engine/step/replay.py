"""Running a predictor over a stream's past, on a private copy of the engine's own kernel."""

from dataclasses import dataclass

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.state.state import State
from streamhmm.engine.state.tables import INCIDENT, RESULT, Table
from streamhmm.engine.step.advance import OBSERVE, REPORT
from streamhmm.hmm.kernels.compiling import Floats


@dataclass
class Progress:
    """Where a rehearsal has got to: the stream's row and its state."""

    row: Table
    state: Floats


class Rehearsal:
    """One stream at a time under one model. It opens no alert and changes nothing elsewhere."""

    def __init__(self, feed: Feed, model: StoredModel) -> None:
        self._state = state = State([feed])
        self._model = state.install(model)
        state.use(state.feed_rows[0], self._model)
        state.add_stream(0, "rehearsal")
        state.streams["feed"] = 0
        self._blank = state.streams.copy()

    def begin(self, state: Floats) -> Progress:
        return Progress(self._blank.copy(), self._state.feeds[0].with_room(state).copy())

    def follow(
        self, progress: Progress, past: Observations, report: bool = False
    ) -> tuple[Table, Floats]:
        """Take `progress` through some observations, and return their results and numbers."""
        state, size = self._state, len(past)
        state.streams[:1] = progress.row
        state.streams["model"], state.streams["state"] = self._model, 0
        state.streams["state"] = place = state.arena.add(progress.state)
        batch = Observations(np.zeros(size, dtype=np.int64), past.ts, past.flags, past.values)
        rows, numbers = np.empty(size, RESULT), np.empty((size, state.result_size * report))
        state.advance(
            0, OBSERVE | REPORT * report, NO_TIME, batch, (rows, np.empty(size, INCIDENT), numbers)
        )
        progress.row, progress.state = state.streams[:1].copy(), state.arena[place].copy()
        state.arena.remove(place)
        return rows, numbers
