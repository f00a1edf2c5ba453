"""Forecasts beyond the next observation, from a stream's state as it is now."""

import zlib
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from streamhmm.engine.clock import DAY
from streamhmm.engine.feeds import MICROSECOND, Feed
from streamhmm.engine.observations import NO_TIME
from streamhmm.engine.predictor import DYNAMICS_LEADS, running_models
from streamhmm.engine.results import Results
from streamhmm.engine.state import State
from streamhmm.engine.tables import NONE
from streamhmm.hmm.compiled import Floats
from streamhmm.hmm.forecast import Forecast
from streamhmm.hmm.regressors import step_seconds

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LAST_TIME = 253_000_000_000_000_000  # in the year 9987


def forecast(state: State, row: int, steps: int) -> Forecast:
    """Any simulation is seeded by the stream and its `seq`, so that a replay repeats it."""
    stream, (predictor, own) = state.streams[row], _blocks(state, row)
    seed = [zlib.crc32(state.names[row].encode()), int(stream["count"])]
    return Forecast(*running_models(predictor, own)[int(predictor[DYNAMICS_LEADS])], steps, seed)


def steps_ahead(state: State, row: int, steps: int) -> tuple[list[int], Floats]:
    """Each step's time, and its regime belief followed by its forecast."""
    stream, models = state.streams[row], running_models(*_blocks(state, row))
    feed = state.feeds[stream["feed"]]
    beliefs = Forecast(*models[0], steps).belief
    summary = forecast(state, row, steps).summary(feed.settings.forecast.quantiles)
    learned = timedelta(seconds=step_seconds(models[-1][0]))
    times = _times(feed, int(stream["clock"]), feed.settings.interval or learned, steps)
    return times, np.hstack([beliefs, summary])


def add_steps_ahead(state: State, results: Results, i: int) -> None:
    result = results.rows[i]
    steps = state.feeds[result["feed"]].settings.forecast.steps
    if steps > 1 and result["model"] != NONE:
        results.ahead[i] = steps_ahead(state, int(result["stream"]), steps)


def _blocks(state: State, row: int) -> tuple[Floats, Floats]:
    stream = state.streams[row]
    return state.arena[int(stream["model"])], state.arena[int(stream["state"])]


def _times(feed: Feed, clock: int, interval: timedelta, steps: int) -> list[int]:
    if clock == NO_TIME or not interval or clock + steps * (interval // MICROSECOND) > LAST_TIME:
        return [NO_TIME] * steps
    # Days are counted on the wall clock, so that midnight stays midnight.
    zone = ZoneInfo(feed.settings.timezone) if interval // MICROSECOND >= DAY else UTC
    start = (EPOCH + clock * MICROSECOND).astimezone(zone)
    return [(start + step * interval - EPOCH) // MICROSECOND for step in range(1, steps + 1)]
