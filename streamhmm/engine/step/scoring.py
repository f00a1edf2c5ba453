"""Keeping score of a stream's forecasts, from the predictions that `update` left behind."""

import math

from streamhmm.engine.step.layout import Running, leader
from streamhmm.hmm.arrays import LARGEST
from streamhmm.hmm.emissions.categorical import symbol_probability
from streamhmm.hmm.emissions.distributions import ROOT_STUDENT
from streamhmm.hmm.inference.mixture import Mixture, mixture_mean, mixture_quantile, mixture_tails
from streamhmm.hmm.inference.predictive import mixture_of, weigh_components
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner
from streamhmm.hmm.kernels.layout import Belief, Filter, View, header_of, workspace

TAIL = 0.05  # on each side of the interval
SCORED = 1000  # observations over which coverage and skill are taken
LATELY = 30  # observations over which misses are, so that a change shows soon


@inner
def score(stream: View, running: Running, p_value: float, values: Floats, last: Floats) -> None:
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
        if header_of(running.regime.model).features > 1:
            below, above, _ = mixture_tails(expected, value)
            covered = min(below, above) >= TAIL
        error = abs(value - _median(expected))
        naive = abs(value - last[first])
    if not error + naive < 10 * LARGEST:  # the one before is missing, or a stray symbol
        error = naive = 0.0  # which leaves their ratio alone
    stream.scored += 1
    gain = 1 / min(stream.scored, SCORED)
    stream.coverage += gain * (covered - stream.coverage)
    stream.error += gain * (error - stream.error)
    stream.naive_error += gain * (naive - stream.naive_error)


@inlined
def _median(expected: Mixture) -> float:
    median = mixture_quantile(expected, 0.5)
    return (median + 0.5) // 1.0 if expected.kind == ROOT_STUDENT else median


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
