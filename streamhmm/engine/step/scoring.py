"""Keeping score of a stream's forecasts, from the predictions that `update` left behind."""

import math

import numpy as np

from streamhmm.engine.forecast.ahead import by_analogues
from streamhmm.engine.forecast.bounds import bounds_of, keep_to
from streamhmm.engine.step.layout import Running, leader
from streamhmm.hmm.arrays import LARGEST
from streamhmm.hmm.emissions.categorical import symbol_probability
from streamhmm.hmm.inference.mixture import Mixture, mixture_mean, mixture_quantile
from streamhmm.hmm.inference.predictive import mixture_of, weigh_components
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner
from streamhmm.hmm.kernels.layout import Belief, Filter, View, header_of, workspace
from streamhmm.hmm.kernels.views import scratch

TAIL = 0.05  # on each side of the interval
LEVELS = np.array([0.5, TAIL, 1 - TAIL])
SCORED = 1000  # observations over which coverage and skill are taken
LATELY = 30  # observations over which misses are, so that a change shows soon


@inner
def score(
    stream: View,
    running: Running,
    p_value: float,
    values: Floats,
    last: Floats,
    given: tuple[float, float],
) -> None:
    """Add a reading to the track record. A vector's is that of its first feature.

    coverage = the share of readings with q0.05 <= reading <= q0.95, in whole numbers for counts
    skill = 1 - mean |reading - median| / mean |reading - the one before|

    A symbol is covered if its p-value is at least 0.1, and its error is 1 unless it was likeliest.
    """
    covered = p_value >= 2 * TAIL  # for one number, that is the same as being in the interval
    stream.misses += ((not covered) - stream.misses) / LATELY
    first = int(running.sources[0])
    value = values[first]
    if len(running.keys):
        error = 1.0 * (running.keys[_likeliest_symbol(running.regime)] != value)
        naive = math.nan if math.isnan(last[first]) else 1.0 * (last[first] != value)
    else:
        expected = prediction(leader(running), 0)
        if math.isnan(value) or math.isnan(expected.locations[0]):
            return
        issued = scratch(1 + len(LEVELS))  # a mean, and then those quantiles
        bounds = bounds_of(running.extremes, first, given)
        is_plain = not (len(running.extremes) or len(running.sources) > 1)
        if not by_analogues(running, LEVELS, 1, scratch(len(running.labels)), issued, issued[:0]):
            for n in range(1 if is_plain else len(LEVELS)):
                issued[1 + n] = mixture_quantile(expected, LEVELS[n])
        keep_to(bounds, issued)
        if not is_plain:
            covered = issued[2] <= value <= issued[3]
        error = abs(value - issued[1])
        naive = abs(value - last[first])
    if not error + naive < 10 * LARGEST:  # the one before is missing, or a stray symbol
        error = naive = 0.0  # which leaves their ratio alone
    stream.scored += 1
    gain = 1 / min(stream.scored, SCORED)
    stream.coverage += gain * (covered - stream.coverage)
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
