"""A stream's stored past as a model sees it: in time order, with a row for every step."""

import numpy as np

from streamhmm.engine.clock import count_steps
from streamhmm.engine.feeds import Feed, feed_table
from streamhmm.engine.observations import SYMBOL_FLOOR, Observations, reading_of
from streamhmm.engine.tables import new_streams
from streamhmm.hmm.compiled import Floats, Ints
from streamhmm.hmm.emissions.categorical import UNKNOWN
from streamhmm.hmm.series import Series

LONGEST_GAP = 1000  # steps; a chain has long forgotten its state by then


def in_time_order(past: Observations, clock: int) -> Observations:
    """With late observations in their place, and without those from a clock that ran ahead."""
    if (np.diff(past.ts) >= 0).all():
        return past
    order = np.argsort(past.ts, kind="stable")
    return past[order[past.ts[order] <= clock]]


def as_series(
    feed: Feed, pasts: list[Observations], symbols: tuple[str, ...]
) -> tuple[Series, Ints]:
    """A sequence for each past, and where in the series each observation is."""
    table, constants = feed_table([feed])
    ts, values = (
        np.concatenate([getattr(past, name) for past in pasts]) for name in ("ts", "values")
    )
    steps, clock = np.empty(len(ts), dtype=np.int64), np.empty(len(ts))
    ends = np.cumsum([len(past) for past in pasts])
    firsts = [int(end) - len(past) for end, past in zip(ends, pasts, strict=True) if len(past)]
    for own in map(slice, firsts, [*firsts[1:], len(ts)]):
        count_steps(new_streams(1), table, constants, ts[own], steps[own], clock[own])
    places = np.cumsum(np.clip(steps, 1, LONGEST_GAP)) - 1
    size = int(places[-1]) + 1 if len(places) else 0
    series = Series(
        np.full((size, values.shape[1]), np.nan), np.zeros(size, np.bool_), np.full(size, np.nan)
    )
    series.values[places], series.seconds[places] = _encoded(values, symbols), clock
    series.starts[places[firsts]] = True
    return series, places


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
