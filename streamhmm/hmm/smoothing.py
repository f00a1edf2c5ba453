"""The backward pass: beliefs given the whole sequence, and expected transition counts."""

from typing import NamedTuple

import numpy as np

from streamhmm.hmm.compiled import Floats, copy, kernel
from streamhmm.hmm.filtering import BLOCK, forward
from streamhmm.hmm.packed import STATES, transition_matrix
from streamhmm.hmm.recursion import predict, scale, weigh
from streamhmm.hmm.series import STAY, STEP, Links
from streamhmm.hmm.unrolling import Size, scratch, size_for


class Smoothing(NamedTuple):
    smoothed: Floats  # p(state at t | the whole sequence)
    transitions: Floats  # the expected number of moves from each state to each
    log_likelihoods: Floats  # log p(row | the earlier rows)


def forward_backward(
    model: Floats, rows: Floats, links: Links, counting: bool = False
) -> Smoothing:
    """`counting` asks for the expected transitions too."""
    states, transition = int(model[STATES]), transition_matrix(model)
    beliefs, pairs = np.empty((len(rows), states)), np.zeros((states, states))
    log_likelihoods = forward(model, rows, links, beliefs)
    size, length = size_for(states, len(rows)), max(min(BLOCK // states, len(rows)), 1)
    forwards, backwards = transition.ravel(), transition.T.ravel()
    filtered, ratios = np.empty((2, length, states))
    for end in range(len(rows) - 1, 0, -length):
        start = max(end - length, 0)
        block, count = slice(start, end + 1), end - start
        if counting:
            filtered[:count] = beliefs[start:end]
        _backward(size, forwards, backwards, links[block], beliefs[block], ratios)
        if counting:
            pairs += filtered[:count].T @ ratios[:count]
    return Smoothing(beliefs, pairs * transition, log_likelihoods)


@kernel
def _backward(
    size: Size, transition: Floats, reverse: Floats, links: Links, beliefs: Floats, ratios: Floats
) -> None:
    """Turn filtered beliefs into smoothed ones in place, given that the last already is.

    Each is reweighted by the ratio of the next step's smoothed belief to its prediction. That
    needs no likelihoods, so nothing here can underflow. The predictions get a pass of their own,
    so that only one matrix at a time has to fit in the fastest cache.
    """
    states = len(size) or beliefs.shape[1]
    belief, ratio, weight, later = (
        scratch(states),
        scratch(states),
        scratch(states),
        scratch(states),
    )
    last = len(beliefs) - 1
    for t in range(last):
        for k in range(states):
            belief[k] = beliefs[t, k]
        predict(belief, transition, weight)
        for k in range(states):
            ratios[t, k] = 1 / max(weight[k], 1e-290) if weight[k] > 0 else 0.0
    for k in range(states):
        later[k] = beliefs[last, k]
    for back in range(last):
        at = np.uint64(last - 1 - back)
        link, total = links[at + np.uint64(1)], 0.0
        for k in range(states):
            belief[k], ratio[k] = beliefs[at, k], later[k] * ratios[at, k]
        if link == STEP:
            predict(ratio, reverse, weight)
            total = weigh(belief, weight, later)
        if not abs(total - 1) < 1e-12:  # rounding has built up, or no transition explains the next
            factor = 1 / total if total > 0 else 0.0
            scale(ratio, factor, ratio)
            if total > 0:
                scale(later, factor, later)
            elif link != STAY:
                copy(belief, later)
        for k in range(states):
            beliefs[at, k], ratios[at, k] = later[k], ratio[k]
