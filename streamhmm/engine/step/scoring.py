"""Keeping score of a stream's forecasts, from the predictions that `update` left behind."""

import math

from streamhmm.engine.step.layout import Running, leader
from streamhmm.hmm.arrays import LARGEST
from streamhmm.hmm.emissions.categorical import symbol_probability
from streamhmm.hmm.inference.mixture import Mixture, mixture_mean
from streamhmm.hmm.inference.predictive import mixture_of, weigh_components
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner
from streamhmm.hmm.kernels.layout import Belief, Filter, View, header_of, workspace

SCORED = 1000  # observations over which coverage and skill are taken
LATELY = 30  # observations over which misses are, so that a change shows soon


@inner
def score(stream: View, running: Running, p_value: float, values: Floats, last: Floats) -> None:
    """Was it in the 90% interval, and nearer the forecast than the last value was?

    A vector's skill is that of its first feature.
    """
    covered = p_value >= 0.1
    stream.scored += 1
    gain = 1 / min(stream.scored, SCORED)
    stream.coverage += gain * (covered - stream.coverage)
    stream.misses += ((not covered) - stream.misses) / LATELY
    first = int(running.sources[0])
    value = values[first]
    if len(running.keys):
        error = 1.0 * (running.keys[_likeliest_symbol(running.regime)] != value)
        naive = 1.0 * (last[first] != value)
    else:
        error = abs(value - mixture_mean(prediction(leader(running), 0)))
        naive = abs(value - last[first])
    if error + naive < 10 * LARGEST and stream.count > 1:  # neither is missing, nor a stray symbol
        stream.error += gain * (error - stream.error)
        stream.naive_error += gain * (naive - stream.naive_error)


@inner
def note_errors(running: Running, values: Floats) -> None:
    for feature in range(len(running.errors)):
        running.errors[feature] = math.nan
    for d in range(header_of(running.dynamics.model).features if len(running.errors) else 0):
        feature = int(running.sources[d])
        running.errors[feature] = values[feature] - mixture_mean(prediction(running.dynamics, d))


@inner
def prediction(one: Filter, feature: int) -> Mixture:
    """What a model expected of the reading that it has just taken."""
    weigh_components(one.model, _predicted(one), one.work)
    return mixture_of(one.model, feature, one.work)


@inlined
def _predicted(one: Filter) -> Belief:
    return workspace(one.work).predicted[: header_of(one.model).states]


@inlined
def _likeliest_symbol(one: Filter) -> int:
    likeliest, best = 0, 0.0
    for symbol in range(header_of(one.model).symbols):
        probability = symbol_probability(one.model, _predicted(one), symbol)
        if probability > best:
            likeliest, best = symbol, probability
    return likeliest
