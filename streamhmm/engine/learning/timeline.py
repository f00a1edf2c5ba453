"""A stream's stored past as a model sees it: in time order, with a row for every step."""

import numpy as np

from streamhmm.base.times import MICROSECOND
from streamhmm.engine.feeds import Feed, feed_table
from streamhmm.engine.ingest.observations import REVISION, SYMBOL_FLOOR, Observations, reading_of
from streamhmm.engine.state.tables import NEVER, new_streams
from streamhmm.engine.step.clock import LONGEST_GAP, count_steps
from streamhmm.hmm.emissions.categorical import UNKNOWN
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.hmm.series import START, STAY, STEP, Series

MOST_HELD_STEPS = 50_000  # that a refit learns from


def in_time_order(past: Observations, clock: int = NEVER) -> Observations:
    """With late observations in their place, revised ones replaced, and none beyond `clock`."""
    if not (np.diff(past.ts) >= 0).all():
        order = np.argsort(past.ts, kind="stable")
        past = past[order[past.ts[order] <= clock]]
    if (past.flags & REVISION).any():
        replaced = (past.flags[1:] & REVISION > 0) & (np.diff(past.ts) == 0)
        past = past[~np.r_[replaced, False]]
        past.flags = past.flags & ~np.uint8(REVISION)
    return past


def as_series(
    feed: Feed, pasts: list[Observations], symbols: tuple[str, ...]
) -> tuple[Series, Ints]:
    """A sequence for each past, and where in the series each observation is."""
    past, ends = Observations.joined(pasts), np.cumsum([len(own) for own in pasts])
    firsts = [int(end) - len(own) for end, own in zip(ends, pasts, strict=True) if len(own)]
    steps, clock = _steps(feed, past.ts, firsts)
    places = np.cumsum(np.clip(steps, 1, LONGEST_GAP)) - 1
    size = int(places[-1]) + 1 if len(places) else 0
    links, seconds = np.full(size, STEP, np.uint8), np.full(size, np.nan)
    links[places[steps == 0]], links[places[firsts]], seconds[places] = STAY, START, clock
    encoded = _encoded(past.values[:, : len(feed.modelled)], symbols)
    if feed.settings.hold:
        values = np.repeat(encoded, np.diff(places, append=size), axis=0)
    else:
        values = np.full((size, encoded.shape[1]), np.nan)
        values[places] = encoded
    return Series(values, links, seconds), places


def at_every_step(feed: Feed, past: Observations) -> Observations:
    """The end of a change-only feed's past, with each value repeated for as long as it was held."""
    if not (feed.settings.hold and feed.settings.interval and len(past)):
        return past
    held = np.r_[np.clip(_steps(feed, past.ts, [0])[0][1:], 0, LONGEST_GAP), 1]
    rows = np.repeat(np.arange(len(past)), held)[-MOST_HELD_STEPS:]
    filled, interval = past[rows], feed.settings.interval // MICROSECOND
    filled.ts = past.ts[-1] - interval * np.arange(len(rows))[::-1]
    return filled


def _steps(feed: Feed, ts: Ints, firsts: list[int]) -> tuple[Ints, Floats]:
    """The steps before each observation, and its clock."""
    table, constants = feed_table([feed])
    steps, clock = np.empty(len(ts), dtype=np.int64), np.empty(len(ts))
    for own in map(slice, firsts, [*firsts[1:], len(ts)]):
        count_steps(new_streams(1), table, constants, ts[own], steps[own], clock[own])
    return steps, clock


def _encoded(values: Floats, symbols: tuple[str, ...]) -> Floats:
    if not symbols:
        return np.where(values < SYMBOL_FLOOR, values, np.nan)
    keys = np.array([reading_of(symbol) for symbol in symbols])
    order, readings = np.argsort(keys), values[:, 0]
    found = order[np.searchsorted(keys[order], readings).clip(max=len(keys) - 1)]
    values = values.copy()
    values[:, 0] = np.where(
        keys[found] == readings, found, np.where(np.isnan(readings), np.nan, UNKNOWN)
    )
    return values
