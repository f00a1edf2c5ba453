"""A semi-Markov model's step as one matrix, so that whole sequences need no other recursion."""

import numpy as np

from streamhmm.hmm.inference.step import predict
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import Packed, filter_memory, header_of, new_memory, new_work


def phase_transitions(model: Packed) -> Floats:
    """From each phase of each state to each, found by taking the filter's own step from there."""
    header, work = header_of(model), new_work(model)
    states, count = int(header.states), int(header.phases)
    memory = new_memory(np.zeros(states), header.past_size + states * count)
    _, belief, _, phases = filter_memory(model, memory)
    table = np.empty((states * count, states, count))
    for origin in range(len(table)):
        memory[:] = 0
        belief[origin // count] = phases[origin] = 1
        predict(model, memory, 1, work)
        table[origin] = belief[:, None] * phases.reshape(states, count)
    return table.reshape(len(table), -1)
