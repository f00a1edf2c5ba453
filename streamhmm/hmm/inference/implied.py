"""The belief that one model can expect to hold, when it is another that forecasts the readings."""

import math

import numpy as np

from streamhmm.hmm.emissions.distributions import POISSON, ROOT_STUDENT, unroot
from streamhmm.hmm.emissions.families import locate, log_likelihoods
from streamhmm.hmm.inference import recursion, step
from streamhmm.hmm.inference.predictive import next_belief
from streamhmm.hmm.kernels.compiling import Floats, copy, inlined, kernel
from streamhmm.hmm.kernels.layout import (
    Belief,
    Filter,
    Memory,
    View,
    filter_memory,
    header_of,
    workspace,
)
from streamhmm.hmm.kernels.views import as_column

# Three readings stand for each of the forecaster's states. At two scales out, with these weights,
# they have the variance of its Student-t noise.
OFFSETS, SHARES = (-2.0, 0.0, 2.0), (3 / 16, 5 / 8, 3 / 16)


@kernel
def implied_belief(follower: Filter, forecaster: Filter, out: Belief) -> None:
    """At the next observation."""
    model, memory, work = follower
    room, theirs = workspace(work), workspace(forecaster.work)
    header, other = header_of(model), header_of(forecaster.model)
    predicted, posterior = room.predicted[: len(out)], room.weights[: len(out)]
    next_belief(model, memory, predicted)
    next_belief(forecaster.model, forecaster.memory, theirs.predicted)
    step.set_row(model, memory, out[:0], math.nan, work)
    step.set_row(forecaster.model, forecaster.memory, out[:0], math.nan, forecaster.work)
    locate(forecaster.model, forecaster.work)
    for k in range(len(out)):
        out[k] = 0.0
    for state in range(other.states):
        for n in range(len(OFFSETS)):
            for d in range(header.features):
                i = d * other.states + state
                x = theirs.locations[i] + OFFSETS[n] * theirs.scales[i]
                room.row[d] = _possible(
                    header, unroot(x) if other.distribution == ROOT_STUDENT else x
                )
            log_likelihoods(model, as_column(room.row), room.log_likelihood)
            recursion.update_exactly(predicted, room.log_likelihood, posterior)
            for k in range(len(out)):
                out[k] += theirs.predicted[state] * SHARES[n] * posterior[k]


@kernel
def mean_beliefs(follower: Filter, start: Memory, paths: Floats, out: Floats) -> None:
    """At each step, over some paths of readings. The follower's memory is only room to work."""
    model, memory, work = follower
    header, row = header_of(model), workspace(work).row
    belief = filter_memory(model, memory).belief
    for path in range(len(paths)):
        copy(start, memory)
        for t in range(len(out)):
            step.predict(model, memory, 1, work)
            step.set_row(model, memory, paths[path, t], math.nan, work)
            row[0] = _possible(header, row[0])
            step.update(model, memory, math.nan, 0.0, work)
            for k in range(len(belief)):
                out[t, k] += belief[k] / len(paths)


@inlined
def _possible(header: View, x: float) -> float:
    return abs(np.rint(x)) * (x > 0) if header.distribution >= POISSON else x
