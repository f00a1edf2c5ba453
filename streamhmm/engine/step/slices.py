"""Cutting work into slices, by what each observation is likely to cost.

Costs are in microseconds on a present-day core, and err on the high side.
"""

from streamhmm.engine.feeds import Feed
from streamhmm.engine.state.rows import NONE, Rows
from streamhmm.hmm.kernels.compiling import Ints, kernel

SLICE = 50_000
REBUILD = 20_000  # of a cold stream
HELD_STEPS = 100  # that an observation of a feed which holds is taken to stand for


def observation_cost(feed: Feed, states: int) -> float:
    """To filter one and write its result."""
    forecast = feed.settings.forecast
    filtering = 1 + states**2 / 1000 + states * feed.dimensions**3 / 2000
    writing = states + feed.dimensions * (1 + len(forecast.quantiles))
    cost = filtering * (HELD_STEPS if feed.settings.hold else 1) + writing * forecast.steps
    if feed.looks_ahead:
        simulated = feed.dimensions * (feed.horizon + forecast.steps - 2)
        is_simulated = not feed.learns_dynamics or feed.family == "regression"
        cost += (
            200 * (1 + len(feed.settings.alerts.rules)) + (600 if is_simulated else 30) * simulated
        )
    return cost


@kernel
def slice_size(streams: Rows, feeds: Rows, rows: Ints) -> int:
    """At least 1, if there are any rows. They must be of live streams."""
    cost = 0.0
    for i in range(len(rows)):
        stream = streams[rows[i]]
        cost += feeds[stream.feed].cost + REBUILD * (stream.model != NONE and stream.packed == NONE)
        if cost > SLICE and i:
            return i
    return len(rows)
