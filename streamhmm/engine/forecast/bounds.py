"""What a stream's readings can be: its feed's `range`, and the limits that it has rested at."""

import math
from typing import NamedTuple

import numpy as np

from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner
from streamhmm.hmm.kernels.layout import View, record

OFTEN, OFTEN_SHARE = 10, 0.01  # times at a limit, and share of all readings, to believe in it
NEAR_ZERO = 0.02  # of the largest reading, which allows for an appliance's standby
FEWEST_WHOLE = 30  # readings, before they are taken to be counts

EXTREMES, EXTREMES_SIZE = record(
    ("count", "f8"),
    ("least", "f8"),
    ("most", "f8"),
    ("near_zero", "f8"),  # times
    ("at_most", "f8"),
    ("fractions", "f8"),
)


class Bounds(NamedTuple):
    low: float
    high: float
    is_whole: bool


@inner
def note_extremes(extremes: View, values: Floats) -> None:
    for d in range(len(extremes)):
        own, x = extremes[d], values[d]
        if x < SYMBOL_FLOOR:
            if x > own.most or not own.count:
                own.most, own.at_most = x, 0.0
            own.least = min(own.least, x) if own.count else x
            own.count += 1
            own.at_most += x == own.most
            own.near_zero += x <= NEAR_ZERO * own.most
            own.fractions += x != np.floor(x)


@inner
def range_of(feed: View, values: Floats, last: Floats) -> tuple[float, float]:
    """The feed's own. One that comes in the payload stands until another comes."""
    low, high = -math.inf, math.inf
    for side in range(2):
        end, column = feed.range[side], feed.range_columns[side]
        if column:
            end = last[column] if math.isnan(values[column]) else values[column]
        if not math.isnan(end):
            low, high = (low, end) if side else (end, high)
    return low, high


@inner
def bounds_of(extremes: View, feature: int, given: tuple[float, float]) -> Bounds:
    """`extremes` is empty under a model that was not learned."""
    low, high = given
    if feature >= len(extremes):
        return Bounds(low, high, False)
    own = extremes[feature]
    often = max(OFTEN, OFTEN_SHARE * own.count)
    if low == -math.inf and own.least >= 0 and own.near_zero >= often:
        low = 0.0
    if high == math.inf and own.at_most >= often and own.most > own.least:
        high = own.most
    return Bounds(low, high, own.count >= FEWEST_WHOLE and not own.fractions)


@inlined
def bounded(x: float, bounds: Bounds) -> float:
    x = np.rint(x) + 0.0 if bounds.is_whole else x  # adding 0 turns -0 into 0
    return bounds.low if x < bounds.low else bounds.high if x > bounds.high else x


@inner
def keep_to(bounds: Bounds, summary: Floats) -> None:
    """A mean, and then quantiles."""
    summary[0] = bounded(summary[0], Bounds(bounds.low, bounds.high, False))
    for i in range(1, len(summary)):
        summary[i] = bounded(summary[i], bounds)
