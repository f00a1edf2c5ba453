"""Each stream's chance of passing a limit, worked out only while somebody is asking."""

import asyncio
import math
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from streamhmm.engine.alerts.rules import Watched
from streamhmm.engine.engine import Engine
from streamhmm.engine.feeds import Feed
from streamhmm.engine.state.rows import NONE, grown
from streamhmm.formats.records import Record
from streamhmm.hmm.kernels.compiling import Floats, Ints

SLICE_SECONDS = 0.002  # of simulating, and then as long again for the data path
# A rating stands for as long as these are as they were. A count of 0 means that there is none.
_BASIS = ("count", "model", "heard")
_RATING = np.dtype([*((name, "i8") for name in _BASIS), ("at", "f8")])


class Risk(NamedTuple):
    chance: float
    side: str
    limit: float
    steps: int
    feature: str | None = None


class Risks:
    """A rating takes a simulation, so it is kept until its stream changes."""

    def __init__(self) -> None:
        self._edition = NONE
        self._forget()

    def chances(self, engine: Engine) -> Floats:
        """By row, as last rated; NaN for a stream that has no limit, or no rating yet."""
        rows = self._limited(engine)
        chances = np.full(len(engine.names), np.nan)
        chances[rows] = np.where(self._ratings["count"][rows] > 0, self._chances[rows], np.nan)
        return chances

    def unrated(self, engine: Engine) -> int:
        """How many have a limit, and a rating that is missing or from before their last reading."""
        return len(self._outdated(engine))

    def record(self, engine: Engine, name: str) -> Record | None:
        """As of now."""
        row = engine.tables.rows[name]
        stream = engine.tables.streams[row]
        if stream["model"] == NONE or not _has_limits(engine.feeds[stream["feed"]]):
            return None
        self._follow(engine)
        if any(self._ratings[key][row] != stream[key] for key in _BASIS):
            self._rate(engine, row)
        risk = self._risks[row]
        return risk._asdict() if risk else None

    async def catch_up(self, engine: Engine, seconds: float) -> None:
        """For about that long, beginning with those that were rated longest ago."""
        rows, deadline = self._outdated(engine), time.monotonic() + seconds
        oldest_first = rows[np.argsort(self._ratings["at"][rows], kind="stable")]
        pacer = Pacer()
        for row in oldest_first:
            if name := engine.names[row]:  # or it has gone meanwhile
                self.record(engine, name)
            await pacer.give_way()
            if time.monotonic() > deadline:
                return

    def _forget(self) -> None:
        self._ratings, self._chances = np.zeros(0, _RATING), np.zeros(0)
        self._risks: dict[int, Risk | None] = {}

    def _follow(self, engine: Engine) -> None:
        if self._edition != engine.tables.edition:
            self._edition = engine.tables.edition
            self._forget()
        self._ratings = grown(self._ratings, len(engine.names))
        self._chances = grown(self._chances, len(engine.names))

    def _limited(self, engine: Engine) -> Ints:
        self._follow(engine)
        streams = engine.tables.streams[: len(engine.names)]
        limited = np.array([*map(_has_limits, engine.feeds), False])  # the last is for NONE
        return np.flatnonzero(limited[streams["feed"]] & (streams["model"] != NONE))

    def _outdated(self, engine: Engine) -> Ints:
        rows, streams = self._limited(engine), engine.tables.streams
        changed = [self._ratings[key][rows] != streams[key][rows] for key in _BASIS]
        return rows[np.logical_or.reduce(changed)]

    def _rate(self, engine: Engine, row: int) -> None:
        watched = engine.stream(engine.names[row]).watched()
        risk = self._risks[row] = _greatest(_risks_of(watched))
        self._chances[row] = risk.chance if risk else math.nan
        self._ratings[row] = (*(watched.row[key] for key in _BASIS), time.monotonic())


class Pacer:
    """Shares the event loop evenly between a long job and everything else."""

    def __init__(self) -> None:
        self._since = time.monotonic()

    async def give_way(self) -> None:
        if time.monotonic() - self._since > SLICE_SECONDS:
            await asyncio.sleep(SLICE_SECONDS)
            self._since = time.monotonic()


def _has_limits(feed: Feed) -> bool:
    forecast, rules = feed.settings.forecast, feed.settings.alerts.rules
    return (forecast.above, forecast.below) != (None, None) or any(r.comparison for r in rules)


def _greatest(risks: Iterable[Risk]) -> Risk | None:
    known = (risk for risk in risks if not math.isnan(risk.chance))
    return max(known, key=lambda risk: risk.chance, default=None)


def _risks_of(stream: Watched) -> Iterator[Risk]:
    if not stream.forecaster or stream.row["symbolic"]:
        return
    feed, wanted = stream.feed, stream.feed.settings.forecast
    for side, given in (("above", wanted.above), ("below", wanted.below)):
        if given is not None:
            limit = feed.limit(given, stream.last_values)
            chance = float(stream.forecaster.passing(side, limit, wanted.steps)[-1])
            yield Risk(chance, side, limit, wanted.steps)
    for rule in feed.settings.alerts.rules:
        if rule.comparison:
            steps, side = rule.within or 1, rule.comparison.replace("_", " ")
            chance = stream.chance(rule.model_copy(update={"within": steps}))
            yield Risk(chance, side, stream.limit(rule), steps, rule.feature)
