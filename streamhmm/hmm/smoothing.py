"""The backward pass: beliefs given the whole sequence, and expected transition counts."""

from typing import NamedTuple

import numpy as np

from streamhmm.hmm.compiled import Floats, copy, kernel
from streamhmm.hmm.filtering import forward
from streamhmm.hmm.packed import STATES, transition_matrix
from streamhmm.hmm.recursion import predict
from streamhmm.hmm.series import START, STAY, Links


class Smoothing(NamedTuple):
    smoothed: Floats  # p(state at t | the whole sequence)
    transitions: Floats  # the expected number of moves from each state to each
    log_likelihoods: Floats  # log p(row | the earlier rows)


def forward_backward(model: Floats, rows: Floats, links: Links) -> Smoothing:
    states = int(model[STATES])
    transition = transition_matrix(model)
    beliefs, pairs = np.empty((len(rows), states)), np.zeros((states, states))
    log_likelihoods = forward(model, rows, links, beliefs)
    work = np.empty((2, states))
    _backward(transition.ravel(), transition.T.ravel(), links, beliefs, pairs, work)
    return Smoothing(beliefs, pairs * transition, log_likelihoods)


@kernel
def _backward(
    transition: Floats, reverse: Floats, links: Links, beliefs: Floats, pairs: Floats, work: Floats
) -> None:
    """Turn filtered beliefs into smoothed ones in place.

    Each is reweighted by how the next step's smoothed belief differs from its prediction. That
    needs no likelihoods, so nothing here can underflow.
    """
    ratio, weight = work[0], work[1]
    for t in range(len(beliefs) - 2, -1, -1):
        if links[t + 1] == START:
            continue
        belief = beliefs[t]
        if links[t + 1] == STAY:
            copy(beliefs[t + 1], belief)
            continue
        predict(belief, transition, ratio)
        for j in range(len(belief)):
            ratio[j] = beliefs[t + 1, j] / max(ratio[j], 1e-290) if ratio[j] > 0 else 0.0
        predict(ratio, reverse, weight)
        total = 0.0
        for i in range(len(belief)):
            total += belief[i] * weight[i]
        if total > 0:  # else the next observation was impossible from here, and says nothing
            for i in range(len(belief)):
                share = belief[i] / total
                for j in range(len(belief)):
                    pairs[i, j] += share * ratio[j]
                belief[i] = share * weight[i]
