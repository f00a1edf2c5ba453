"""The parts of a stream's page. Its past is as published, or else replayed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.episodes import episodes_of
from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.learning.timeline import in_time_order
from streamhmm.engine.stream_view import DetachedStream, StreamView
from streamhmm.formats.records import (
    Record,
    episode_records,
    outlook_records,
    shown,
    timestamp,
)
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.service.published.outcomes import Outcomes
from streamhmm.service.published.stream import PublishedStream
from streamhmm.service.published.table import picked
from streamhmm.storage.archive import Archive
from streamhmm.storage.journal import Refit
from streamhmm.web import pasts
from streamhmm.web.spans import NEWEST, Span

FAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
LEAD_IN = 2000  # observations replayed before the first that is shown, for beliefs to settle
MOST_OBSERVATIONS = 20_000
MOST_NUMBERS = 1_000_000  # in one answer, which a model of many states or symbols reaches first


class StreamPage:
    """Made at once, on the engine's thread. Any thread may then take its time over the parts."""

    def __init__(
        self,
        stream: StreamView,
        limit: int,
        span: Span = NEWEST,
        published: PublishedStream | None = None,
    ) -> None:
        self.archive: Archive | None = None  # a connection for the thread that reads
        self._stream = stream.detached(1 if published else limit + LEAD_IN, FAN_LEVELS)
        self._recent = published.history if published else self._stream.recent
        self._limit, self._span, self._published = limit, span, published
        if model := stream.model:
            width = 3 * len(model.states) + len(model.symbols) + 7 * len(stream.feed.features)
            self._limit = min(limit, MOST_NUMBERS // width)

    def history(self) -> Record:
        """A list for each field, with an entry for each observation."""
        past, results = self._shown, None
        # A revised reading is shown with what was said when it first came.
        seq = self._outcomes.originals.seq[self._outcomes.of_readings(past.seq)]
        if self._published and self.archive and len(past):
            results = self._published.read(
                self.archive, "results", int(seq.min()) - 1, int(seq.max())
            )
        return {
            **self._axis(),
            "value": self._values(past.values),
            "later": len(self._ordered) - self._window.stop,
            **pasts.judgements(self._stream, self._past, seq, results),
        }

    def forecasts(self) -> Record:
        """Those that were published at these readings, with an entry for each step of each."""
        assert self._published
        assert self.archive
        stream, outcomes = self._stream, self._outcomes
        own = outcomes.arrived.seq[np.isin(outcomes.arrived.ts, self._shown.ts)]  # with any revised
        first, last = (int(own[0]), int(own[-1])) if len(own) else (0, 0)
        table = self._published.read(self.archive, "forecasts", first, last)
        table = table[np.isin(table.rows["seq"], own)]
        most = MOST_NUMBERS // (len(table.numbers) + 7)
        table = table[-most:] if self._span.start is None else table[:most]
        places = outcomes.of_forecasts(table.rows, stream.feed.settings.hold)
        actual = self._values(picked(outcomes.standing.values, places))
        return pasts.forecast_columns(table) | {"actual": actual}

    def states(self) -> Record:
        """With hindsight: each state's probability, and the most likely path."""
        if not (predictor := self._stream.predictor) or not len(self._shown):
            return {**self._axis(), "smoothed": None, "path": None}
        regime, past = predictor.regime, self._shown
        series, places = self._stream.series(self._past)
        places = places[-len(past) :]
        smoothed, path = regime.smooth(series)[places], regime.decode(series)[places]
        return {
            **self._axis(),
            "smoothed": dict(zip(regime.states, _columns(smoothed), strict=True)),
            "path": [regime.states[state] for state in path.tolist()],
        }

    def episodes(self) -> Record | None:
        if not (model := self._stream.model):
            return None
        return episode_records(model.states, episodes_of(self._stream, self._shown))

    def forecast(self, steps: int) -> list[Record]:
        stream = self._stream
        if not (stream.model and stream.forecaster):
            return []
        return outlook_records(stream.forecaster.outlook(steps), stream.feed, stream.model)

    def model(self) -> Record | None:
        return model_record(self._stream)

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes.of(self._recent.whole(self.archive))

    @cached_property
    def _ordered(self) -> Past:
        # A reset puts the clock back, and a span may reach before one.
        arrived = self._outcomes.arrived
        is_now = self._span == NEWEST and self._stream.clock != NO_TIME
        return in_time_order(arrived, self._stream.clock) if is_now else in_time_order(arrived)

    @cached_property
    def _window(self) -> slice:
        return self._span.among(self._ordered.ts, self._limit)

    @cached_property
    def _shown(self) -> Past:
        return self._ordered[self._window]

    @cached_property
    def _past(self) -> Past:
        """Those that are shown, after their lead-in."""
        return self._ordered[max(self._window.start - LEAD_IN, 0) : self._window.stop]

    def _values(self, values: Floats) -> Any:
        stream, feed = self._stream, self._stream.feed
        if feed.features:
            return dict(zip(feed.features, values.T.tolist(), strict=False))
        symbolic = bool(stream.model and stream.model.symbols)
        return [shown(row, feed, symbolic, stream.symbols) for row in values.tolist()]

    def _axis(self) -> Record:
        past = self._shown
        return {"seq": past.seq.tolist(), "ts": [timestamp(ts) for ts in past.ts.tolist()]}


def model_record(stream: DetachedStream) -> Record | None:
    if not stream.predictor:
        return None
    feed, interval = stream.feed, stream.feed.settings.interval
    return stream.predictor.summary() | {
        "given": feed.model is not None,
        "shared": feed.shared,
        "warnings": feed.idle_rules(stream.predictor.regime.states),
        "pinned": feed.settings.refit is None,
        "step_seconds": interval.total_seconds() if interval else None,
    }


def refit_records(refits: Sequence[Refit]) -> list[Record]:
    """The newest first."""
    return [
        {"at": timestamp(r.at), "outcome": r.outcome, "version": r.version, "note": r.note}
        for r in reversed(refits)
    ]


def recent_values(stream: DetachedStream, archive: Archive) -> list[Any]:
    """Of a vector, its first feature's."""
    values = [
        shown(row, stream.feed, bool(stream.model and stream.model.symbols), stream.symbols)
        for row in stream.history(archive).values.tolist()
    ]
    return [value[stream.feed.features[0]] for value in values] if stream.feed.features else values


def _columns(table: Floats) -> list[list[float]]:
    return [column.tolist() for column in table.T]
