"""A copy of one stream, taken from the engine at once, for any thread to take its time over."""

from dataclasses import replace
from functools import cached_property

import msgspec

from streamhmm.engine.engine import Engine
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.learning.timeline import in_time_order
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.state.history import Archive, with_archived
from streamhmm.engine.state.state import State

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


class Excerpt:
    def __init__(self, engine: Engine, row: int, observations: int) -> None:
        state = engine.state
        self.name, self.symbols = state.names[row], state.symbols  # which only ever grow
        self._row, self._values = state.streams[row].copy(), state.latest_values[row].copy()
        self._feed, self._observations = state.feeds[int(self._row["feed"])], observations
        self._recent = engine.history.recent(row, len(self._feed.columns), observations)
        self.model = state.models.get(int(self._row["model"]))
        if self.model:
            packed = state.arena[int(self._row["model"])].tobytes()
            self.model = msgspec.structs.replace(self.model, packed=packed)
            self._block = state.arena[int(self._row["state"])].copy()

    @cached_property
    def feed(self) -> Feed:
        """The stream's feed, with the quantiles that a fan chart needs."""
        settings = self._feed.settings
        forecast = settings.forecast.model_copy(update={"quantiles": LEVELS})
        return replace(self._feed, settings=settings.model_copy(update={"forecast": forecast}))

    @cached_property
    def predictor(self) -> Predictor | None:
        return Predictor.from_document(self.model.document) if self.model else None

    def past(self, archive: Archive | None) -> Observations:
        count, clock, columns = int(self._row["count"]), int(self._row["clock"]), self._feed.columns
        stored = with_archived(self._recent, archive, self.name, columns, count, self._observations)
        return in_time_order(stored, clock)

    def alone(self) -> State:
        """A state with this stream, which must have a model, as its row 0."""
        assert self.model
        state = State([self.feed])
        state.add_stream(0, self.name)
        stream = state.streams[0]
        stream["feed"], stream["count"], stream["clock"] = 0, self._row["count"], self._row["clock"]
        state.run(0, state.install(self.model), self._block)
        state.latest_values[0] = self._values[: state.width]
        return state
