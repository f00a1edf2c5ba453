"""The parts of a stream's page. The past is replayed under the model that is running now."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from streamhmm.engine.episodes import episodes_of
from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.stream_view import DetachedStream, StreamView
from streamhmm.formats.records import (
    Record,
    episode_records,
    forecast_record,
    outlook_records,
    shown,
    timestamp,
)
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.storage.archive import Archive
from streamhmm.storage.journal import Refit

FAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
LEAD_IN = 2000  # observations replayed before the first that is shown, for beliefs to settle
MOST_OBSERVATIONS = 20_000
MOST_NUMBERS = 1_000_000  # in one answer, which a model of many states or symbols reaches first


class StreamPage:
    """Made at once, on the engine's thread. Any thread may then take its time over the parts."""

    def __init__(self, stream: StreamView, limit: int) -> None:
        self.archive: Archive | None = None  # a connection for the thread that reads
        self._stream = stream.detached(limit + LEAD_IN, FAN_LEVELS)
        self._limit = limit
        if model := stream.model:
            width = 3 * len(model.states) + len(model.symbols) + 7 * len(stream.feed.features)
            self._limit = min(limit, MOST_NUMBERS // width)

    def history(self) -> Record:
        """A list for each field, with an entry for each observation."""
        stream, model, past = self._stream, self._stream.model, self._past[-self._limit :]
        feed, symbolic = stream.feed, bool(model and model.symbols)
        value: Any = (
            dict(zip(feed.features, past.values.T.tolist(), strict=False))
            if feed.features
            else [shown(row, feed, symbolic, stream.symbols) for row in past.values.tolist()]
        )
        record = {**self._axis(), "value": value}
        if not model:
            return record | dict.fromkeys(("belief", "expected", "p_value"))
        replay, earlier = stream.replay(), self._past[: -self._limit]
        replay.follow(earlier[:-1])
        before = replay.follow(earlier[-1:], report=True)[1]
        rows, numbers = replay.follow(past, report=True)
        # What was expected of an observation is the forecast that followed the one before it.
        first = before if len(before) else np.full((1, numbers.shape[1]), np.nan)
        expected: list[Any] = _columns(np.vstack([first, numbers])[:-1, len(model.states) :])
        return record | {
            "belief": dict(zip(model.states, _columns(numbers), strict=False)),
            "expected": _without(forecast_record(expected, feed, model), "belief"),
            "p_value": rows["p_value"].tolist(),
        }

    def states(self) -> Record:
        """With hindsight: each state's probability, and the most likely path."""
        if not (predictor := self._stream.predictor) or not len(self._past):
            return {**self._axis(), "smoothed": None, "path": None}
        regime, past = predictor.regime, self._past[-self._limit :]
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
        return episode_records(model.states, episodes_of(self._stream, self._past[-self._limit :]))

    def forecast(self, steps: int) -> list[Record]:
        stream = self._stream
        if not (stream.model and stream.forecaster):
            return []
        return outlook_records(stream.forecaster.outlook(steps), stream.feed, stream.model)

    def model(self) -> Record | None:
        return model_record(self._stream)

    @cached_property
    def _past(self) -> Past:
        return self._stream.history(self.archive)

    def _axis(self) -> Record:
        past = self._past[-self._limit :]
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


def _without(record: Record, key: str) -> Record:
    return {name: value for name, value in record.items() if name != key}
