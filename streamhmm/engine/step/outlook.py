"""Forecasts beyond the next observation, from a stream's state as it is now."""

import math
import zlib
from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from streamhmm.base.times import DAY, EPOCH, MICROSECOND, NO_TIME
from streamhmm.engine.feeds import Feed
from streamhmm.engine.predictor import DYNAMICS_LEADS, running_models
from streamhmm.engine.results import Outlook, Results
from streamhmm.engine.state.state import State
from streamhmm.engine.state.tables import NONE
from streamhmm.hmm.emissions.regression.regressors import step_seconds
from streamhmm.hmm.inference.forecast import Forecast
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import STATES

LAST_TIME = 253_000_000_000_000_000  # in the year 9987


def forecast(state: State, row: int, steps: int) -> Forecast:
    """Any simulation is seeded by the stream and its `seq`, so that a replay repeats it."""
    stream, (predictor, own) = state.streams[row], _blocks(state, row)
    seed = [zlib.crc32(state.names[row].encode()), int(stream["count"])]
    return Forecast(*running_models(predictor, own)[int(predictor[DYNAMICS_LEADS])], steps, seed)


def steps_ahead(state: State, row: int, steps: int) -> Outlook:
    stream, models = state.streams[row], running_models(*_blocks(state, row))
    feed, ahead = state.feeds[stream["feed"]], forecast(state, row, steps)
    wanted, learned = feed.settings.forecast, timedelta(seconds=step_seconds(models[-1][0]))
    numbers = np.hstack([Forecast(*models[0], steps).belief, ahead.summary(wanted.quantiles)])
    passing = {}
    for side, given in (("above", wanted.above), ("below", wanted.below)):
        if given is not None:
            limit = math.nan if stream["symbolic"] else limit_of(state, row, given)
            known = not math.isnan(limit)
            passing[side] = getattr(ahead, side)(limit).tolist() if known else [math.nan] * steps
    times = _times(feed, int(stream["clock"]), feed.settings.interval or learned, steps)
    return Outlook(times, numbers.tolist(), passing)


def belief(state: State, row: int) -> Floats:
    model, own = running_models(*_blocks(state, row))[0]
    return own[1 : 1 + int(model[STATES])]


def limit_of(state: State, row: int, given: float | str | None) -> float:
    """A fixed limit, or the last that the stream sent; NaN if there is none."""
    if not isinstance(given, str):
        return math.nan if given is None else given
    feed = state.feeds[state.streams[row]["feed"]]
    return float(state.latest_values[row, len(feed.modelled) + feed.limits.index(given)])


def add_outlook(state: State, results: Results, i: int) -> None:
    result = results.rows[i]
    wanted = state.feeds[result["feed"]].settings.forecast
    if result["model"] != NONE and (wanted.steps, wanted.above, wanted.below) != (1, None, None):
        results.ahead[i] = steps_ahead(state, int(result["stream"]), wanted.steps)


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
