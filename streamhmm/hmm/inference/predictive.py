"""The next observation's distribution: its summary, and how surprising a reading is under it."""

import math

from streamhmm.hmm.emissions.categorical import symbol_probability
from streamhmm.hmm.emissions.distributions import NORMAL, lower_tail, mean, tails
from streamhmm.hmm.emissions.families import locate
from streamhmm.hmm.inference.mixture import mixture_quantile, mixture_tails
from streamhmm.hmm.inference.recursion import predict, update
from streamhmm.hmm.inference.step import load
from streamhmm.hmm.kernels.compiling import Floats, copy, inlined, inner, kernel
from streamhmm.hmm.kernels.layout import (
    DEGREES,
    DISTRIBUTION,
    FEATURES,
    LIKELIHOOD,
    LOCATIONS,
    ROW,
    SCALES,
    SYMBOLS,
    WEIGHTS,
    model_parts,
    state_parts,
)
from streamhmm.hmm.kernels.special import chdtrc, ndtri


@kernel
def next_belief(model: Floats, state: Floats, out: Floats) -> None:
    """The belief at the next observation, before seeing it."""
    initial, transition, _ = model_parts(model)
    if state[0]:
        copy(initial, out)
    else:
        predict(state_parts(model, state)[0], transition, out)


@kernel
def summarise(
    model: Floats, state: Floats, weights: Floats, levels: Floats, out: Floats, work: Floats
) -> None:
    """The next observation, given its states' probabilities.

    Writes each symbol's probability, or for each feature its mean and then its quantiles.
    """
    for symbol in range(int(model[SYMBOLS])):
        out[symbol] = symbol_probability(model_parts(model)[2], weights, symbol)
    if model[SYMBOLS]:
        return
    load(model, state, levels[:0], math.nan, work)
    locate(model, work)
    kind, df, states = int(model[DISTRIBUTION]), model[DEGREES], len(weights)
    for d in range(int(model[FEATURES])):
        locations, scales = work[LOCATIONS, d * states :], work[SCALES, d * states :]
        summary, known = out[d * (1 + len(levels)) :], not math.isnan(locations[0])
        summary[0] = 0.0 if known else math.nan
        for k in range(states):
            summary[0] += weights[k] * mean(kind, df, locations[k], scales[k])
        for i in range(len(levels)):
            summary[1 + i] = (
                mixture_quantile(kind, df, weights, locations, scales, levels[i])
                if known
                else math.nan
            )


@inlined
def judge(model: Floats, state: Floats, work: Floats) -> tuple[float, float, int]:
    """The work row's p-value under the predicted belief, its surprise, and its oddest feature.

    For a number, twice the smaller tail; for a symbol, the total probability of those no likelier;
    for a vector, the χ² tail of each feature's normal score given the ones before it.
    The surprise is -log of that or, for a reading in a gap between the states, which no tail of
    the mixture notices, of its p-value in the nearest one.

    Leaves the row's locations and scales in `work`.
    """
    belief, row = state_parts(model, state)[0], work[ROW]
    if model[SYMBOLS]:
        p_value = _symbol_p_value(model, belief, row[0])
        return p_value, -math.log(p_value + 1e-300), 0
    locate(model, work)
    kind, df, states = int(model[DISTRIBUTION]), model[DEGREES], len(belief)
    features, weights, density = int(model[FEATURES]), work[WEIGHTS, :states], work[LIKELIHOOD]
    copy(belief, weights)
    seen, squares, least, gap, worst, p_value = 0, 0.0, math.inf, 1.0, 0, math.nan
    for d in range(features):
        locations, scales = work[LOCATIONS, d * states :], work[SCALES, d * states :]
        if math.isnan(row[d]) or math.isnan(locations[0]):
            continue
        below, above, nearest = mixture_tails(kind, df, weights, locations, scales, row[d])
        tail, gap, seen = min(below, above, 0.5), min(gap, 2 * nearest), seen + 1
        if min(tail, nearest) < least:
            least, worst = min(tail, nearest), d
        if features == 1:
            p_value = 2 * tail
            break
        squares += ndtri(max(tail, 1e-300), 0) ** 2
        for k in range(states):
            z = (row[d] - locations[k]) / scales[k]
            height = lower_tail(kind, df, z)[1] if kind == NORMAL or abs(z) < 1e30 else 0.0
            density[k] = max(height, 1e-300) / scales[k] + 1e-300
        update(weights, density, weights)
    if not seen:
        return math.nan, math.nan, 0
    if features > 1:
        p_value = chdtrc(float(seen), squares, 0)
    return p_value, -math.log(min(p_value, gap * seen) + 1e-300), worst


@inner
def _symbol_p_value(model: Floats, belief: Floats, symbol: float) -> float:
    if not symbol >= 0:
        return symbol if math.isnan(symbol) else 0.0
    parameters = model_parts(model)[2]
    seen, total = symbol_probability(parameters, belief, int(symbol)), 0.0
    for other in range(int(model[SYMBOLS])):
        probability = symbol_probability(parameters, belief, other)
        if probability <= seen * (1 + 1e-12):
            total += probability
    return min(total, 1.0)


@kernel
def state_tails(
    model: Floats, state: Floats, feature: int, x: float, out: Floats, work: Floats
) -> None:
    """In each state, the probability that a feature's next value is at most, and at least, x."""
    load(model, state, state[:0], math.nan, work)
    locate(model, work)
    kind, first = int(model[DISTRIBUTION]), feature * len(out)
    for k in range(len(out)):
        location, scale = work[LOCATIONS, first + k], work[SCALES, first + k]
        out[k, 0], out[k, 1] = tails(kind, model[DEGREES], location, scale, x)
