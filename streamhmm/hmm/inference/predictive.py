"""The next observation's distribution: its summary, and how surprising a reading is under it."""

import math
from typing import NamedTuple

from streamhmm.hmm.emissions.categorical import symbol_probability
from streamhmm.hmm.emissions.distributions import NORMAL, TINY, lower_tail, tails
from streamhmm.hmm.emissions.families import locate
from streamhmm.hmm.inference.mixture import Mixture, mixture_mean, mixture_quantile, mixture_tails
from streamhmm.hmm.inference.phases import predict_stays
from streamhmm.hmm.inference.recursion import predict, update
from streamhmm.hmm.inference.step import set_row
from streamhmm.hmm.kernels.compiling import Floats, copy, inlined, inner, kernel
from streamhmm.hmm.kernels.layout import (
    Belief,
    Memory,
    Packed,
    Work,
    filter_memory,
    header_of,
    mixing_of,
    parameters_of,
    workspace,
)
from streamhmm.hmm.kernels.special import chdtrc, ndtri


class Surprise(NamedTuple):
    """Of a reading; NaN for a missing one."""

    p_value: float
    # -log of that or, for a reading in a gap between the states, which no tail of the mixture
    # notices, of its p-value in the nearest one.
    size: float
    feature: int  # the oddest


@kernel
def next_belief(model: Packed, memory: Memory, out: Belief) -> None:
    """The belief at the next observation, before seeing it."""
    initial, transition, _ = parameters_of(model)
    at_start, belief, _, phases = filter_memory(model, memory)
    if at_start[0]:
        copy(initial, out)
    elif len(phases):
        predict_stays(model, memory, out, False)
    else:
        predict(belief, transition, out)


@inner
def weigh_components(model: Packed, belief: Belief, work: Work) -> None:
    """Set the workspace's `weights` from the states' probabilities."""
    owners, within = mixing_of(model)
    weights = workspace(work).weights
    for c in range(header_of(model).components):
        weights[c] = belief[int(owners[c])] * within[c] if len(owners) else belief[c]


@inner
def mixture_of(model: Packed, feature: int, work: Work) -> Mixture:
    """A feature's distribution, once `locate` and `weigh_components` have run."""
    header = header_of(model)
    room = workspace(work)
    first = feature * header.components
    weights = room.weights[: header.components]
    return Mixture(
        header.distribution, header.df, weights, room.locations[first:], room.scales[first:]
    )


@kernel
def summarise(
    model: Packed,
    memory: Memory,
    weights: Belief,
    row: Floats,
    levels: Floats,
    out: Floats,
    work: Work,
) -> None:
    """The next observation, given its states' probabilities and any inputs in a `row`.

    Writes each symbol's probability, or for each feature its mean and then its quantiles.
    """
    header = header_of(model)
    for symbol in range(header.symbols):
        out[symbol] = symbol_probability(model, weights, symbol)
    if header.symbols:
        return
    set_row(model, memory, row, math.nan, work)
    locate(model, work)
    weigh_components(model, weights, work)
    for d in range(header.features):
        mixture = mixture_of(model, d, work)
        summary = out[d * (1 + len(levels)) :]
        known = not math.isnan(mixture.locations[0])
        summary[0] = mixture_mean(mixture) if known else math.nan
        for i in range(len(levels)):
            summary[1 + i] = mixture_quantile(mixture, levels[i]) if known else math.nan


@inlined
def surprise_of(model: Packed, memory: Memory, work: Work) -> Surprise:
    """Of the workspace's row, under the predicted belief. It leaves the row located.

    A number's p-value is twice the smaller tail; a symbol's, the total probability of those no
    likelier; a vector's, the χ² tail of each feature's normal score given the ones before it.
    """
    header = header_of(model)
    belief = filter_memory(model, memory).belief
    room = workspace(work)
    if header.symbols:
        p_value = _symbol_p_value(model, belief, room.row[0])
        return Surprise(p_value, -math.log(p_value + TINY), 0)
    locate(model, work)
    weigh_components(model, belief, work)
    seen = oddest = 0
    squares = 0.0
    least = math.inf
    p_value = p_in_a_state = 1.0
    for d in range(header.features):
        mixture = mixture_of(model, d, work)
        x = room.row[d]
        if math.isnan(x) or math.isnan(mixture.locations[0]):
            continue
        seen += 1
        below, above, nearest = mixture_tails(mixture, x)
        tail = min(below, above, 0.5)
        p_value = 2 * tail
        p_in_a_state = min(p_in_a_state, 2 * nearest)
        if min(tail, nearest) < least:
            least, oddest = min(tail, nearest), d
        if header.features > 1:
            squares += ndtri(max(tail, TINY), 0) ** 2
            _condition_on(mixture, x, room.likelihood)
    if not seen:
        return Surprise(math.nan, math.nan, 0)
    if header.features > 1:
        p_value = chdtrc(float(seen), squares, 0)
    return Surprise(p_value, -math.log(min(p_value, p_in_a_state * seen) + TINY), oddest)


@inlined
def _condition_on(mixture: Mixture, x: float, density: Floats) -> None:
    """Reweigh the states by one feature's value."""
    for k in range(len(mixture.weights)):
        z = (x - mixture.locations[k]) / mixture.scales[k]
        computable = mixture.kind == NORMAL or abs(z) < 1e30
        height = lower_tail(mixture.kind, mixture.df, z)[1] if computable else 0.0
        density[k] = max(height, TINY) / mixture.scales[k] + TINY
    update(mixture.weights, density, mixture.weights)


@inner
def _symbol_p_value(model: Packed, belief: Belief, symbol: float) -> float:
    if not symbol >= 0:
        return symbol if math.isnan(symbol) else 0.0
    seen = symbol_probability(model, belief, int(symbol))
    total = 0.0
    for other in range(header_of(model).symbols):
        probability = symbol_probability(model, belief, other)
        if probability <= seen * (1 + 1e-12):
            total += probability
    return min(total, 1.0)


@kernel
def state_tails(
    model: Packed, memory: Memory, feature: int, x: float, out: Floats, work: Work
) -> None:
    """In each state, the probability that a feature's next value is at most, and at least, x."""
    set_row(model, memory, memory[:0], math.nan, work)
    locate(model, work)
    kind, df, _, locations, scales = mixture_of(model, feature, work)
    owners, weights = mixing_of(model)
    for k in range(len(out)):
        out[k, 0] = out[k, 1] = 0.0
    for c in range(header_of(model).components):
        k, weight = (int(owners[c]), weights[c]) if len(owners) else (c, 1.0)
        below, above = tails(kind, df, locations[c], scales[c], x)
        out[k, 0] += weight * below
        out[k, 1] += weight * above
