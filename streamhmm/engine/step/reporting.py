"""A stream's belief and its forecast of the next observation, as a row of numbers."""

import math

from streamhmm.engine.forecast.ahead import by_analogues
from streamhmm.engine.forecast.bounds import bounds_of, keep_to
from streamhmm.engine.state.rows import NONE
from streamhmm.engine.step.gauge import range_seen, restore
from streamhmm.engine.step.layout import Running, leader, model_feature, running_of
from streamhmm.hmm.emissions.families import locate
from streamhmm.hmm.inference.implied import implied_belief
from streamhmm.hmm.inference.mixture import mixture_tails
from streamhmm.hmm.inference.predictive import mixture_of, next_belief, summarise, weigh_components
from streamhmm.hmm.inference.step import set_row
from streamhmm.hmm.kernels.compiling import Floats, copy, inner, kernel, shared
from streamhmm.hmm.kernels.layout import Work, filter_memory, header_of, workspace


@inner
def report(running: Running, levels: Floats, given: tuple[float, float], out: Floats) -> None:
    """Write the belief, the next belief and the forecast, within the feed's `given` range.

    The reading has the next observation's inputs, as far as they are known.
    """
    model, memory, work = running.regime
    belief = filter_memory(model, memory).belief
    states, size = len(belief), 1 + len(levels)
    copy(belief, out)
    weights, forecast = out[states : 2 * states], out[2 * states :]
    if not by_analogues(running, levels, 1, weights, forecast, out[:0]):
        if running.dynamics_leads:
            implied_belief(running.regime, running.dynamics, weights)
            model, memory, work = running.dynamics
            weights = workspace(work).predicted[: header_of(model).states]
        next_belief(model, memory, weights)
        summarise(model, memory, weights, running.reading, levels, forecast, work)
    spread_out(running, forecast, size)
    given = range_seen(running.gauge, given)
    for feature in range(0 if len(running.keys) else running.features):
        keep_to(bounds_of(running.extremes, feature, given), forecast[feature * size :][:size])
    if len(running.gauge):
        restore(running.gauge[0], forecast[:size])


@kernel
def report_next(
    packed: Floats,
    memory: Floats,
    work: Work,
    levels: Floats,
    inputs: Floats,
    given: tuple[float, float],
    out: Floats,
) -> None:
    running = running_of(packed, memory, work)
    set_inputs(running, inputs)
    report(running, levels, given, out)


@kernel
def next_tails(
    packed: Floats, memory: Floats, work: Work, inputs: Floats, d: int, x: float
) -> tuple[float, float]:
    """The probability that one of the models' features is next at most, and at least, x."""
    running = running_of(packed, memory, work)
    set_inputs(running, inputs)
    model, own, room = leader(running)
    weights = workspace(room).predicted[: header_of(model).states]
    next_belief(model, own, weights)
    set_row(model, own, running.reading, math.nan, room)
    locate(model, room)
    weigh_components(model, weights, room)
    below, above, _ = mixture_tails(mixture_of(model, d, room), x)
    return below, above


@inner
def set_inputs(running: Running, inputs: Floats) -> None:
    features = header_of(running.regime.model).features
    for c in range(len(running.reading)):
        running.reading[c] = inputs[c - features] if 0 <= c - features < len(inputs) else math.nan


@shared
def spread_out(running: Running, forecast: Floats, size: int) -> None:
    """Move each feature's `size` numbers to its place in the feed, with NaN for the unseen."""
    if running.features == header_of(running.regime.model).features:
        return
    for feature in range(running.features - 1, -1, -1):
        d = model_feature(running, feature)
        for i in range(size):
            forecast[feature * size + i] = math.nan if d == NONE else forecast[d * size + i]
