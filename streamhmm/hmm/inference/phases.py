"""A step of a semi-Markov model. Filters, forecasts and whole sequences all take this one.

Beside the belief, a filter keeps the probability of each phase given each state. An observation
says nothing of the phase but through the state, so only `predict` changes that.
"""

import math

import numpy as np

from streamhmm.hmm.emissions.distributions import TINY
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner, shared
from streamhmm.hmm.kernels.layout import (
    Belief,
    Memory,
    Packed,
    filter_memory,
    header_of,
    parameters_of,
    stays_of,
)
from streamhmm.hmm.kernels.unrolling import add_in_any_order

NEGLIGIBLE = 1e-200  # smaller numbers would turn subnormal, which is very slow


@inner
def begin_stays(model: Packed, memory: Memory) -> None:
    phases, count = filter_memory(model, memory).phases, header_of(model).phases
    for i in range(len(phases)):
        phases[i] = i % count == 0


@inner
def predict_stays(model: Packed, memory: Memory, predicted: Belief, move_on: bool) -> None:
    """Write the next step's belief. With `move_on`, the phases become that step's too."""
    _, belief, _, phases = filter_memory(model, memory)
    transition = parameters_of(model).transition
    paces, leaving, _ = stays_of(model)
    states, count = len(belief), header_of(model).phases
    for j in range(states):
        predicted[j] = 0.0
    for k in range(states):
        row = transition[k * states : (k + 1) * states]
        left, elsewhere = 0.0, TINY
        for d in range(k * count, (k + 1) * count):
            left = add_in_any_order(left, phases[d] * leaving[d])
        for j in range(states):
            elsewhere += row[j] * (j != k)
        for j in range(states):
            predicted[j] += belief[k] * left * row[j] / elsewhere * (j != k)
    for k in range(states):
        own, hazards = phases[k * count : (k + 1) * count], leaving[k * count :]
        entered, stayed = predicted[k], 0.0
        for d in range(count):
            stayed = add_in_any_order(stayed, own[d] * (1 - hazards[d]))
        predicted[k] += belief[k] * stayed
        if move_on:
            known = predicted[k] > TINY
            _move_on(own, hazards, paces[k], belief[k] / predicted[k] if known else 0.0)
            own[0] += entered / predicted[k] if known else 1.0


@inlined
def _move_on(phases: Floats, leaving: Floats, pace: float, factor: float) -> None:
    arriving = 0.0
    for d in range(len(phases)):
        stayed = phases[d] * (1 - leaving[d]) * factor
        onward = stayed * pace if d < len(phases) - 1 else 0.0
        phase = stayed - onward + arriving
        phases[d] = phase if phase > NEGLIGIBLE else 0.0
        arriving = onward


@shared
def steps_left(model: Packed, memory: Memory, state: int) -> float:
    """Given that it is in a state, the median steps until another; NaN if none may ever come."""
    header = header_of(model)
    if not header.phases:
        staying = parameters_of(model).transition[state * (header.states + 1)]
        if staying >= 1:
            return math.nan
        return float(np.ceil(math.log(0.5) / math.log(max(staying, TINY)) - 1e-9))
    at_start, _, _, phases = filter_memory(model, memory)
    medians = stays_of(model).median_left[state * header.phases :]
    left = medians[0] * at_start[0]
    for d in range(header.phases):
        share = phases[state * header.phases + d]
        left += share * medians[d] if share > 0 else 0.0
    return float(left)
