"""Forecasts beyond the next observation."""

import math
import zlib
from dataclasses import dataclass
from datetime import UTC, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from streamhmm.base.times import DAY, EPOCH, MICROSECOND, NO_TIME, to_datetime
from streamhmm.engine.feeds import Feed
from streamhmm.engine.results import Outlook
from streamhmm.engine.state.rows import NONE
from streamhmm.engine.step.layout import (
    Running,
    leader,
    model_feature,
    predictor_header,
    predictor_work,
    running_of,
)
from streamhmm.engine.step.reporting import spread_out
from streamhmm.hmm.inference.forecast import PATHS, Forecast
from streamhmm.hmm.inference.implied import implied_belief, mean_beliefs
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import BELIEF_START, Belief, Memory, header_of

MOST_DRAWS = 1_000_000  # in a simulation: half a second, and 30 MB
FEWEST_PATHS = 50
BELIEF_PATHS = 200  # which put a probability within about 0.03
LAST_TIME = 253_000_000_000_000_000  # in the year 9987, so that any date can be written


@dataclass(frozen=True)
class Forecaster:
    """A stream that has a model, as it stands after its newest observation."""

    name: str
    feed: Feed
    states: tuple[str, ...]
    seq: int
    clock: int
    packed: Floats
    memory: Memory
    last_values: Floats

    @property
    def belief(self) -> Belief:
        return self.memory[BELIEF_START : BELIEF_START + len(self.states)]

    @property
    def is_ordered(self) -> bool:
        return bool(header_of(self._running.regime.model).outermost)

    def summary(self, steps: int) -> Floats:
        """For each step, the symbols' probabilities, or each feature's mean and quantiles."""
        return self._summary(self._forecast(steps))

    def passing(self, side: str, limit: float, steps: int, feature: int = 0) -> Floats:
        """The probability of having gone "above" or "below" a limit by each step, if known.

        It looks no further than the feed's horizon.
        """
        forecast = self._far_forecast if steps > 1 else self._forecast(1)
        return self._passing(forecast, side, limit, feature)[:steps]

    def outlook(self, steps: int) -> Outlook:
        forecast = self._far_forecast if steps == self.feed.horizon else self._forecast(steps)
        wanted = self.feed.settings.forecast
        passing = {
            side: self._passing(
                forecast, side, self.feed.limit(given, self.last_values), 0
            ).tolist()
            for side, given in (("above", wanted.above), ("below", wanted.below))
            if given is not None
        }
        numbers = np.hstack([self._beliefs(forecast), self._summary(forecast)])
        return Outlook(self._times(steps), numbers.tolist(), passing)

    @cached_property
    def _running(self) -> Running:
        return running_of(
            self.packed, self.memory, predictor_work(predictor_header(self.packed).work_size)
        )

    @cached_property
    def _far_forecast(self) -> Forecast:
        """One simulation for all the rules."""
        return self._forecast(self.feed.horizon)

    def _forecast(self, steps: int) -> Forecast:
        """Any simulation is seeded by the stream and its `seq`, so that a replay repeats it."""
        model, memory, _ = leader(self._running)
        paths = min(max(MOST_DRAWS // (steps * self.feed.dimensions), FEWEST_PATHS), PATHS)
        return Forecast(model, memory, steps, [zlib.crc32(self.name.encode()), self.seq], paths)

    def _beliefs(self, forecast: Forecast) -> Floats:
        """The regime model's at each step, if the readings go as they are forecast to."""
        if not self._running.dynamics_leads:
            return forecast.belief
        regime, dynamics = self._running.regime, self._running.dynamics
        beliefs = np.zeros((len(forecast.belief), len(self.states)))
        if len(beliefs) > 1:
            follower = regime._replace(memory=regime.memory.copy())
            mean_beliefs(follower, regime.memory, forecast.paths[:BELIEF_PATHS], beliefs)
        implied_belief(regime, dynamics, beliefs[0])
        return beliefs

    def _summary(self, forecast: Forecast) -> Floats:
        levels = self.feed.settings.forecast.quantiles
        summary = forecast.summary(levels)
        if (room := len(self.feed.features) * (1 + len(levels)) - summary.shape[1]) > 0:
            summary = np.pad(summary, ((0, 0), (0, room)))
            for step in summary:
                spread_out(self._running, step, 1 + len(levels))
        return summary

    def _passing(self, forecast: Forecast, side: str, limit: float, feature: int) -> Floats:
        d = model_feature(self._running, feature)
        if math.isnan(limit) or len(self._running.keys) or d == NONE:
            return np.full(len(forecast.belief), math.nan)
        return forecast.above(limit, d) if side == "above" else forecast.below(limit, d)

    def _times(self, steps: int) -> list[int]:
        regime, dynamics = self._running.regime.model, self._running.dynamics.model
        learned = timedelta(seconds=header_of(dynamics if len(dynamics) else regime).step_seconds)
        interval = self.feed.settings.interval or learned
        length = interval // MICROSECOND
        if self.clock == NO_TIME or not length or self.clock + steps * length > LAST_TIME:
            return [NO_TIME] * steps
        # Days are counted on the wall clock, so that midnight stays midnight.
        zone = ZoneInfo(self.feed.settings.timezone) if length >= DAY else UTC
        start = to_datetime(self.clock).astimezone(zone)
        return [(start + step * interval - EPOCH) // MICROSECOND for step in range(1, steps + 1)]
