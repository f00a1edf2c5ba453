"""The parts of a stream's page. The past is replayed under the model that is running now."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.inspection import model_summary
from streamhmm.engine.learning.timeline import as_series
from streamhmm.engine.state.history import Archive
from streamhmm.engine.step.outlook import steps_ahead
from streamhmm.engine.step.replay import Rehearsal
from streamhmm.formats.records import Record, forecast_record, outlook_records, shown, timestamp
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.storage.journal import Refit
from streamhmm.web.excerpt import Excerpt

LEAD_IN = 2000  # observations replayed before the first that is shown, for beliefs to settle
MOST_OBSERVATIONS = 20_000
MOST_NUMBERS = 1_000_000  # in one answer, which a model of many states or symbols reaches first


class StreamView:
    def __init__(self, excerpt: Excerpt, archive: Archive | None, limit: int) -> None:
        self._excerpt, self._archive, self._limit = excerpt, archive, limit
        if model := excerpt.model:
            width = 3 * len(model.states) + len(model.symbols) + 7 * len(excerpt.feed.features)
            self._limit = min(limit, MOST_NUMBERS // width)

    def history(self) -> Record:
        """A list for each field, with an entry for each observation."""
        excerpt, model, past = self._excerpt, self._excerpt.model, self._past[-self._limit :]
        feed, symbolic = excerpt.feed, bool(model and model.symbols)
        value: Any = (
            dict(zip(feed.features, past.values.T.tolist(), strict=False))
            if feed.features
            else [shown(row, feed, symbolic, excerpt.symbols) for row in past.values.tolist()]
        )
        record = {**self._axis(), "value": value}
        if not (model and excerpt.predictor):
            return record | dict.fromkeys(("belief", "expected", "p_value"))
        rehearsal, earlier = Rehearsal(feed, model), self._past[: -self._limit]
        progress = rehearsal.begin(excerpt.predictor.first_state())
        rehearsal.follow(progress, earlier[:-1])
        before = rehearsal.follow(progress, earlier[-1:], report=True)[1]
        rows, numbers = rehearsal.follow(progress, past, report=True)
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
        if not (predictor := self._excerpt.predictor) or not len(self._past):
            return {**self._axis(), "smoothed": None, "path": None}
        regime, past = predictor.regime, self._past[-self._limit :]
        series, places = as_series(self._excerpt.feed, [self._past], regime.emission.symbol_names)
        places = places[-len(past) :]
        smoothed, path = regime.smooth(series)[places], regime.decode(series)[places]
        return {
            **self._axis(),
            "smoothed": dict(zip(regime.states, _columns(smoothed), strict=True)),
            "path": [regime.states[state] for state in path.tolist()],
        }

    def forecast(self, steps: int) -> list[Record]:
        excerpt = self._excerpt
        if not excerpt.model:
            return []
        return outlook_records(steps_ahead(excerpt.alone(), 0, steps), excerpt.feed, excerpt.model)

    def model(self) -> Record | None:
        if not (predictor := self._excerpt.predictor):
            return None
        feed, interval = self._excerpt.feed, self._excerpt.feed.settings.interval
        return model_summary(predictor) | {
            "given": feed.model is not None,
            "shared": feed.shared,
            "pinned": feed.settings.refit is None,
            "step_seconds": interval.total_seconds() if interval else None,
        }

    @cached_property
    def _past(self) -> Observations:
        return self._excerpt.past(self._archive)

    def _axis(self) -> Record:
        past = self._past[-self._limit :]
        return {"seq": past.key.tolist(), "ts": [timestamp(ts) for ts in past.ts.tolist()]}


def refit_records(refits: Sequence[Refit]) -> list[Record]:
    """The newest first."""
    return [
        {"at": timestamp(r.at), "outcome": r.outcome, "version": r.version, "note": r.note}
        for r in reversed(refits)
    ]


def recent_values(excerpt: Excerpt, archive: Archive) -> list[Any]:
    """Of a vector, its first feature's."""
    values = [
        shown(row, excerpt.feed, bool(excerpt.model and excerpt.model.symbols), excerpt.symbols)
        for row in excerpt.past(archive).values.tolist()
    ]
    return (
        [value[excerpt.feed.features[0]] for value in values] if excerpt.feed.features else values
    )


def _columns(table: Floats) -> list[list[float]]:
    return [column.tolist() for column in table.T]


def _without(record: Record, key: str) -> Record:
    return {name: value for name, value in record.items() if name != key}
