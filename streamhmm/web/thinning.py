"""Drawing many readings with few, and telling where there are none."""

import numpy as np

from streamhmm.base.times import MICROSECOND, NO_TIME
from streamhmm.engine.feeds import Feed
from streamhmm.hmm.kernels.compiling import Flags, Floats, Ints

SKIPPED = 1.75  # intervals between two readings, beyond which a step lies between them
LONGEST_HOLD = 1000  # intervals for which the engine holds a value
UNUSUAL = 3  # times the waits that nine in ten are within, where no interval is given
SHORTEST_GAP = 10_000_000  # microseconds, likewise


def usual_step(feed: Feed, times: Ints) -> float | None:
    """In seconds."""
    if feed.settings.interval:
        return feed.settings.interval.total_seconds()
    waits = _waits(times)
    return float(np.median(waits[waits > 0])) / 1e6 if waits.any() else None


def after_skips(feed: Feed, times: Ints) -> Flags:
    """The readings that came later than the step which the one before them forecast."""
    waits = _waits(times)
    if feed.settings.interval:
        return waits > SKIPPED * (feed.settings.interval // MICROSECOND)
    usual = np.quantile(waits[waits > 0], 0.9, method="lower") if waits.any() else 0
    return np.asarray(waits > max(UNUSUAL * usual, SHORTEST_GAP))


def after_gaps(feed: Feed, times: Ints) -> Flags:
    """The readings before which nothing is known. A held value is known, for a while."""
    if feed.settings.hold and feed.settings.interval:
        return _waits(times) > LONGEST_HOLD * (feed.settings.interval // MICROSECOND)
    return after_skips(feed, times)


def outline(times: Ints, values: Floats, gaps: Flags, most: int) -> Ints:
    """The places of about `most` readings at most, which draw as all of them would.

    They are the ends, both sides of the longest gaps, and each column's extremes in each stretch.
    """
    count = len(times)
    if count <= most:
        return np.arange(count)
    after = np.flatnonzero(gaps)
    after = after[np.argsort(-_waits(times)[after])[: most // 8]]
    stretches = max((most - 2 * len(after) - 3) // (2 * values.shape[1]), 1)
    length = -(-count // stretches)
    starts = np.arange(0, count, length)
    kept = [np.array([0, count - 1]), after - 1, after]
    for column in values.T:
        rows = np.r_[column, np.full(-count % length, np.nan)].reshape(-1, length)
        kept.append(starts + np.where(np.isnan(rows), np.inf, rows).argmin(axis=1))
        kept.append(starts + np.where(np.isnan(rows), -np.inf, rows).argmax(axis=1))
    return np.unique(np.concatenate(kept).clip(0))


def means(column: Floats, weights: Floats, starts: Ints) -> Floats:
    """From each start to the next. Extremes alone would make a rare state look common."""
    totals = np.add.reduceat(np.nan_to_num(column) * weights, starts)
    return np.asarray(totals / np.add.reduceat(weights, starts))


def _waits(times: Ints) -> Ints:
    before = np.r_[times[:1], times[:-1]]
    return times - np.where(before == NO_TIME, times, before)
