"""A stream's belief and its forecast of the next observation, as a row of numbers."""

import math

from streamhmm.engine.state.rows import NONE
from streamhmm.engine.step.layout import Running, model_feature
from streamhmm.hmm.inference.implied import implied_belief
from streamhmm.hmm.inference.predictive import next_belief, summarise
from streamhmm.hmm.kernels.compiling import Floats, copy, inlined, shared
from streamhmm.hmm.kernels.layout import filter_memory, header_of, workspace


@inlined
def report(running: Running, levels: Floats, out: Floats) -> None:
    """Write the belief, the next belief and the forecast."""
    model, memory, work = running.regime
    belief = filter_memory(model, memory).belief
    states = len(belief)
    copy(belief, out)
    weights = out[states : 2 * states]
    if running.dynamics_leads:
        implied_belief(running.regime, running.dynamics, weights)
        model, memory, work = running.dynamics
        weights = workspace(work).predicted[: header_of(model).states]
    next_belief(model, memory, weights)
    forecast = out[2 * states :]
    summarise(model, memory, weights, levels, forecast, work)
    spread_out(running, forecast, 1 + len(levels))


@shared
def spread_out(running: Running, forecast: Floats, size: int) -> None:
    """Move each feature's `size` numbers to its place in the feed, with NaN for the unseen."""
    if running.features == header_of(running.regime.model).features:
        return
    for feature in range(running.features - 1, -1, -1):
        d = model_feature(running, feature)
        for i in range(size):
            forecast[feature * size + i] = math.nan if d == NONE else forecast[d * size + i]
