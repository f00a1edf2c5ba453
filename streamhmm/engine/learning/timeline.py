"""A stream's stored past as a model sees it: in time order, with a row for every step."""

from dataclasses import replace

import numpy as np

from streamhmm.base.times import DAY, MICROSECOND, NO_TIME
from streamhmm.engine.feeds import Feed
from streamhmm.engine.forecast.calendar import holiday_column
from streamhmm.engine.ingest.observations import EXCLUDED, REVISION, STAMPED, Past, reading_of
from streamhmm.engine.state.feed_rows import feed_rows
from streamhmm.engine.state.rows import NEVER, new_streams
from streamhmm.engine.step.clock import LATES_TO_BELIEVE, LONGEST_GAP, count_steps
from streamhmm.engine.step.filtering import encode_all
from streamhmm.engine.step.gauge import PLAIN, Gauge, convert_all
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.hmm.series import START, STEP, Series, link_over

MOST_HELD_STEPS = 50_000  # that a refit learns from
ROWS_PER_OBSERVATION = 4  # beyond which leaping over gaps is quicker than a row for each step
ANOTHER_ERA = 3650 * DAY  # before the rest, as are the times of a clock that has not been set


def in_time_order(past: Past, clock: int = NEVER) -> Past:
    """With late observations in their place, revised ones replaced, and none beyond `clock`."""
    if not (np.diff(past.ts) >= 0).all():
        order = np.argsort(past.ts, kind="stable")
        past = past[order[past.ts[order] <= clock]]
    if (past.flags & REVISION).any():
        replaced = (past.flags[1:] & REVISION > 0) & (np.diff(past.ts) == 0)
        past = past[~np.r_[replaced, False]]
        past.flags = past.flags & ~np.uint8(REVISION)
    return past


def as_lived(past: Past, clock: int) -> Past:
    """In time order, for a model to run through, whatever the stream's clock has done.

    What came before that was set back stays before what came after. A few stray times are left out.
    """
    ahead = np.flatnonzero(past.ts > clock)
    if len(ahead) < LATES_TO_BELIEVE or ahead[-1] + 1 == len(past):
        return _of_one_era(past, clock)
    after = in_time_order(past[ahead[-1] + 1 :], clock)
    after.flags = after.flags.copy()
    after.flags[0] &= ~np.uint8(STAMPED)  # so that the clock follows it at once
    return Past.joined([_of_one_era(past[: ahead[-1] + 1], NEVER), after])


def _of_one_era(arrived: Past, clock: int) -> Past:
    past = in_time_order(arrived, clock)
    if len(past) < 2 or past.ts[0] == NO_TIME:
        return past
    first = int(np.diff(past.ts).argmax()) + 1
    gap, span = past.ts[first] - past.ts[first - 1], past.ts[-1] - past.ts[first]
    is_stray = gap > max(ANOTHER_ERA, span) and past.seq[:first].max() > past.seq[first:].min()
    return past[first:] if is_stray and 2 * first < len(past) else past


def gauged(past: Past, gauge: Gauge) -> Past:
    """With the readings as the models see them."""
    if gauge == PLAIN:
        return past
    values = past.values.copy()
    convert_all(gauge.first_memory(), values, past.ts, past.flags)
    return replace(past, values=values)


def as_series(
    feed: Feed,
    pasts: list[Past],
    symbols: tuple[str, ...],
    unseen: tuple[int, ...] = (),
    bounded: bool = False,
    gauge: Gauge = PLAIN,
) -> tuple[Series, Ints]:
    """A sequence for each past, and where in the series each observation is.

    Each step has a row, unless the series is `bounded` and would then be mostly gaps.
    """
    past = Past.joined([gauged(within_range(feed, own).without(EXCLUDED), gauge) for own in pasts])
    ends = np.cumsum([len(own) for own in pasts])
    firsts = [int(end) - len(own) for end, own in zip(ends, pasts, strict=True) if len(own)]
    steps, clock = _steps(feed, past.ts, firsts)
    rows = np.maximum(steps, 1)  # that each observation ends
    if bounded and rows.sum() > ROWS_PER_OBSERVATION * len(rows) + LONGEST_GAP:
        rows = np.minimum(rows, MOST_HELD_STEPS // len(rows) + 1 if feed.settings.hold else 1)
    places = np.cumsum(rows) - 1
    size = int(rows.sum())
    links, seconds = np.full(size, STEP, np.uint8), np.full(size, np.nan)
    links[places] = link_over(steps - (rows - 1))
    links[places[firsts]] = START
    seconds[places] = clock
    columns = np.delete(np.arange(len(feed.modelled)), unseen)
    encoded = np.ascontiguousarray(past.values[:, columns])
    encode_all(encoded, np.array([reading_of(symbol) for symbol in symbols], dtype=np.float64))
    if feed.settings.hold:
        values = np.repeat(encoded, np.diff(places, append=size), axis=0)
        if gauge.form in ("counter", "turning"):  # while it is held, it does not change
            values[:, 0], values[places, 0] = 0.0, encoded[:, 0]
    else:
        values = np.full((size, encoded.shape[1]), np.nan)
        values[places] = encoded
    if len(feed.model_inputs) > len(feed.inputs):
        values = np.column_stack([values, holiday_column(feed.settings.holidays, seconds)])
    return Series(values, links, seconds), places


def within_range(feed: Feed, past: Past) -> Past:
    """With the readings missing that the feed's `range` rules out."""
    if feed.settings.range == (None, None):
        return past
    values = past.values.copy()
    readings = values[:, : feed.dimensions]
    for side, end in zip((-1, 1), feed.settings.range, strict=True):
        ends = np.full(len(past), np.nan if end is None or isinstance(end, str) else end)
        if isinstance(end, str):
            sent = values[:, len(feed.modelled) + feed.limits.index(end)]
            ends = sent[np.maximum.accumulate(np.arange(len(past)) * np.isfinite(sent))]
        readings[(side * (readings - ends[:, None]) > 0).any(axis=1)] = np.nan
    return replace(past, values=values)


def at_every_step(feed: Feed, past: Past) -> Past:
    """The end of a change-only feed's past, with each value repeated for as long as it was held."""
    if not (feed.settings.hold and feed.settings.interval and len(past)):
        return past
    held = np.r_[_steps(feed, past.ts, [0])[0][1:], 1]
    rows = np.repeat(np.arange(len(past)), held)[-MOST_HELD_STEPS:]
    filled, interval = past[rows], feed.settings.interval // MICROSECOND
    filled.ts = past.ts[-1] - interval * np.arange(len(rows))[::-1]
    return filled


def _steps(feed: Feed, ts: Ints, firsts: list[int]) -> tuple[Ints, Floats]:
    """The steps before each observation, and its clock."""
    table, constants = feed_rows([feed])
    steps, clock = np.empty(len(ts), dtype=np.int64), np.empty(len(ts))
    for own in map(slice, firsts, [*firsts[1:], len(ts)]):
        count_steps(new_streams(1), table, constants, ts[own], steps[own], clock[own])
    return np.clip(steps, 0, LONGEST_GAP), clock
