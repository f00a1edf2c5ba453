"""How everything outside the engine reads a stream."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.alerts.kinds import KINDS
from streamhmm.engine.alerts.rules import Watched
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.feeds import Feed
from streamhmm.engine.forecast.forecaster import Forecaster
from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.learning.timeline import as_series, in_time_order
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.results import Results
from streamhmm.engine.state.history import Archive, Recent
from streamhmm.engine.state.notes import exclusions
from streamhmm.engine.state.rows import NEVER
from streamhmm.engine.step.replay import Replay
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.hmm.series import Series

if TYPE_CHECKING:
    from streamhmm.engine.engine import Engine


@dataclass(frozen=True)
class DetachedStream:
    """A copy of one stream, taken at once, for any thread to take its time over."""

    name: str
    feed: Feed
    model: StoredModel | None
    symbols: Mapping[float, str]
    forecaster: Forecaster | None
    recent: Recent
    clock: int

    @cached_property
    def predictor(self) -> Predictor | None:
        return Predictor.from_document(self.model.document) if self.model else None

    def history(self, archive: Archive | None) -> Past:
        """In time order."""
        return in_time_order(self.recent.whole(archive), self.clock)

    def series(self, past: Past) -> tuple[Series, Ints]:
        """As its regime model reads it, with each observation's place."""
        assert self.predictor
        symbols = self.predictor.regime.emission.symbol_names
        unseen, gauge = self.predictor.unseen, self.predictor.gauge
        return as_series(self.feed, [past], symbols, unseen, bounded=True, gauge=gauge)

    def replay(self) -> Replay:
        """Its model, from the beginning."""
        assert self.predictor
        return Replay(self.feed, self.predictor)


class StreamView:
    """A stream as it is now. Use it before the engine next changes, or take `detached`."""

    def __init__(self, engine: "Engine", row: int) -> None:
        self._engine = engine
        self._tables = engine.tables
        self._row = row
        self.name = engine.names[row]
        self.feed = engine.feeds[self._field("feed")]

    @property
    def seq(self) -> int:
        return self._field("count")

    @property
    def heard(self) -> int:
        """When its last observation arrived."""
        return self._field("heard")

    @property
    def model(self) -> StoredModel | None:
        return self._tables.models.stored.get(self._field("model"))

    def watched(self) -> Watched:
        self._engine.warm([self._row])
        return self._tables.watched(self._row)

    @property
    def open_alerts(self) -> list[Alert]:
        kinds = (*KINDS, *(rule.name for rule in self.feed.settings.alerts.rules))
        found = (self._tables.alerts.open.get((self.name, kind)) for kind in kinds)
        return [alert for alert in found if alert]

    @property
    def track_record(self) -> dict[str, Any]:
        """`step/scoring.py` defines coverage and skill."""
        stream = self._tables.streams[self._row]
        scored, naive = int(stream["scored"]), float(stream["naive_error"])
        return {
            "scored": scored,
            "coverage": float(stream["coverage"]) if scored else None,
            "skill": 1 - float(stream["error"]) / naive if naive else None,
        }

    @property
    def excluded(self) -> list[tuple[int, int]]:
        """The first and last times of each such period."""
        notes = exclusions(self._tables.notes.get(self._row, ()))
        return sorted((note.start, note.end) for note in notes)

    def mark_of(self, alert: Alert) -> str | None:
        notes = self._tables.notes.get(self._row, ())
        return next((note.verdict for note in notes if note.alert == alert.id), None)

    def latest(self, look_ahead: bool = True) -> Results:
        """Its newest result, with its belief and forecast as they are now."""
        return self._engine.latest(np.array([self._row]), look_ahead)

    def history(self, limit: int = NEVER) -> Past:
        """Its last observations, in order of arrival."""
        return self._engine.past(self._row, limit)

    def forecaster(self) -> Forecaster | None:
        """None while it has no model."""
        self._engine.warm([self._row])
        return self._tables.forecaster(self._row)

    def detached(
        self, observations: int, quantiles: tuple[float, ...] | None = None
    ) -> DetachedStream:
        """With that much history, and forecasting the given quantiles in place of its feed's."""
        feed = self.feed.with_quantiles(quantiles) if quantiles else self.feed
        if live := self.forecaster():
            arrays: dict[str, Any] = {
                n: getattr(live, n).copy() for n in ("packed", "memory", "last_values")
            }
            live = replace(live, feed=feed, **arrays)
        recent = self._engine.recent(self._row, observations)
        symbols = self._engine.symbols
        return DetachedStream(
            self.name, feed, self.model, symbols, live, recent, self._field("clock")
        )

    def _field(self, name: str) -> int:
        return int(self._tables.streams[name][self._row])
