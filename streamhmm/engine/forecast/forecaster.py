"""Forecasts beyond the next observation."""

import math
import zlib
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from streamhmm.base.times import DAY, EPOCH, MICROSECOND, NO_TIME, to_datetime
from streamhmm.engine.alerts.settings import Rule
from streamhmm.engine.feeds import Feed
from streamhmm.engine.forecast.calendar import holiday_column
from streamhmm.engine.forecast.future import Future, Question, step_seconds
from streamhmm.engine.forecast.gauged import GaugedFuture
from streamhmm.engine.results import Outlook
from streamhmm.engine.state.feed_rows import coming_column
from streamhmm.engine.step.gauge import LEVEL, range_seen
from streamhmm.engine.step.layout import (
    Running,
    header_fields,
    predictor_work,
    running_of,
)
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import BELIEF_START, Belief, Memory, View, header_of

PATHS = 400  # which put a probability within about 0.02
FEW_PATHS = 6  # for the beliefs alone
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
        return self._future(steps, FEW_PATHS).numbers[:, len(self.states) :]

    def passing(self, side: str, limit: float, steps: int, feature: int = 0) -> Floats:
        """The probability of having gone "above" or "below" a limit by each step, if known."""
        future = self._far_future if steps <= self.feed.horizon else self._future(steps, PATHS)
        return future.passing(side, limit, feature)[:steps]

    def breaking(self, rule: Rule, steps: int) -> Floats:
        """The same, for a rule's limit."""
        limit = self.feed.limit(rule.limit, self.last_values)
        if rule.is_inclusive:
            limit = math.nextafter(limit, -math.inf if rule.is_upper else math.inf)
        side = "above" if rule.is_upper else "below"
        return self.passing(side, limit, steps, self.feed.feature_of(rule))

    def outlook(self, steps: int, inputs: Floats | None = None, total: bool = False) -> Outlook:
        """`inputs` has a row for each step, by default from what the stream last sent."""
        wanted = self.feed.settings.forecast
        limits = {"above": wanted.above, "below": wanted.below}
        limits = {side: given for side, given in limits.items() if given is not None}
        total = (total or wanted.total) and not self._header.symbols
        if limits and steps == self.feed.horizon and inputs is None and not total:
            future = self._far_future
        else:
            future = self._future(steps, PATHS if limits or total else FEW_PATHS, inputs)
        passing = {
            side: future.passing(side, self.feed.limit(given, self.last_values), 0).tolist()
            for side, given in limits.items()
        }
        totals = future.totals().tolist() if total else None
        return Outlook(self._times(steps), future.numbers.tolist(), passing, totals)

    def paths(self, steps: int, count: int, inputs: Floats | None = None) -> Floats:
        """Readings that may come, by path, step and feature. Symbols are given by position."""
        return self._future(steps, count, inputs).sample(count)

    @cached_property
    def _header(self) -> View:
        return header_fields(self.packed)

    @cached_property
    def _running(self) -> Running:
        return running_of(self.packed, self.memory, predictor_work(self._header.work_size))

    @cached_property
    def _far_future(self) -> Future:
        """One for all the rules."""
        return self._future(self.feed.horizon, PATHS if self.feed.horizon > 1 else FEW_PATHS)

    def _future(self, steps: int, paths: int, inputs: Floats | None = None) -> Future:
        """Any simulation is seeded by the stream and its `seq`, so that a replay repeats it."""
        low, high = (self.feed.limit(end, self.last_values) for end in self.feed.settings.range)
        question = Question(
            steps,
            np.array(self.feed.settings.forecast.quantiles),
            self._inputs(steps, inputs),
            (-math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high),
            paths,
            (zlib.crc32(self.name.encode()), self.seq),
        )
        if self._header.gauge_memory and (gauges := self._running.gauge)[0]["form"] != LEVEL:
            seen = range_seen(gauges, question.range)
            question = question._replace(range=seen, paths=max(paths, PATHS))
            return GaugedFuture(self.packed, self.memory, len(self.states), question, gauges[0])
        return Future(self.packed, self.memory, len(self.states), self.feed.dimensions, question)

    def _inputs(self, steps: int, given: Floats | None) -> Floats:
        """Those that the models take, with NaN for the unknown."""
        feed = self.feed
        inputs = np.full((steps, len(feed.inputs) + self._header.holidays), np.nan)
        for i, name in enumerate(feed.inputs):
            if given is not None:
                inputs[: len(given), i] = given[:steps, i]
            elif first := coming_column(feed, name):
                inputs[: feed.horizon, i] = self.last_values[
                    first : first + min(steps, feed.horizon)
                ]
        if self._header.holidays:
            zone = ZoneInfo(feed.settings.timezone)
            local = [_wall_clock(ts, zone) for ts in self._times(steps)]
            inputs[:, -1] = holiday_column(feed.settings.holidays, np.array(local))
        return inputs

    def _times(self, steps: int) -> list[int]:
        interval = self.feed.settings.interval or timedelta(seconds=step_seconds(self.packed))
        length = interval // MICROSECOND
        if self.clock == NO_TIME or not length or self.clock + steps * length > LAST_TIME:
            return [NO_TIME] * steps
        if length < DAY or self.feed.settings.timezone == "UTC":
            return list(range(self.clock + length, self.clock + steps * length + 1, length))
        # Days are counted on the wall clock, so that midnight stays midnight.
        start = to_datetime(self.clock).astimezone(ZoneInfo(self.feed.settings.timezone))
        return [(start + step * interval - EPOCH) // MICROSECOND for step in range(1, steps + 1)]


def _wall_clock(ts: int, zone: ZoneInfo) -> float:
    """In seconds; NaN if there is no time."""
    if ts == NO_TIME:
        return math.nan
    return ts / 1e6 + (to_datetime(ts).astimezone(zone).utcoffset() or timedelta()).total_seconds()
