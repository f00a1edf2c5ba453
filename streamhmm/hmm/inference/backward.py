"""The backward pass: beliefs given the whole sequence, and expected transition counts."""

from typing import NamedTuple

import numpy as np

from streamhmm.hmm.inference.forward import BLOCK, Likelihood, forward_part
from streamhmm.hmm.inference.leaps import move, moves_of, single_steps
from streamhmm.hmm.inference.parallel import in_parts
from streamhmm.hmm.inference.recursion import predict, scale, weigh
from streamhmm.hmm.kernels.compiling import Floats, copy, fetch, kernel
from streamhmm.hmm.kernels.layout import Packed, transition_matrix
from streamhmm.hmm.kernels.unrolling import Size, size_for
from streamhmm.hmm.kernels.views import scratch
from streamhmm.hmm.series import STAY, STEP, Links


class Smoothing(NamedTuple):
    smoothed: Floats  # p(state at t | the whole sequence)
    transitions: Floats  # the expected number of moves from each state to each
    likelihood: Likelihood


def forward_backward(
    model: Packed, rows: Floats, links: Links, counting: bool = False
) -> Smoothing:
    """`counting` asks for the expected transitions too."""
    transition = transition_matrix(model)
    beliefs = np.empty((len(rows), len(transition)))

    def work(part: slice) -> tuple[Likelihood, Floats]:
        likelihood = forward_part(model, rows[part], links[part], beliefs[part])
        return likelihood, _smooth(transition, links[part], beliefs[part], counting)

    likelihoods, pairs = zip(*in_parts(work, links), strict=True)
    return Smoothing(beliefs, sum(pairs) * transition, Likelihood.of(likelihoods))


def _smooth(transition: Floats, links: Links, beliefs: Floats, counting: bool) -> Floats:
    """Returns the expected transitions, short of multiplying each by its probability."""
    states = len(transition)
    moves = moves_of(transition, links)
    pairs = np.zeros_like(moves)
    size, length = size_for(states, len(links)), max(min(BLOCK // states, len(links)), 1)
    forwards, backwards = moves.ravel(), moves.swapaxes(1, 2).ravel()
    filtered, ratios = np.empty((2, length, states))
    for end in range(len(links) - 1, 0, -length):
        start = max(end - length, 0)
        block, count = slice(start, end + 1), end - start
        if counting:
            filtered[:count] = beliefs[start:end]
        _backward(size, forwards, backwards, links[block], beliefs[block], ratios.ravel())
        if counting and len(moves) == 1:
            pairs += filtered[:count].T @ ratios[:count]
        elif counting:
            kinds = np.maximum(links[start + 1 : end + 1], STEP) - STEP
            np.add.at(pairs, kinds, filtered[:count, :, None] * ratios[:count, None, :])
    return single_steps(transition, pairs)


@kernel
def _backward(
    size: Size,
    moves: Floats,
    reverse: Floats,
    links: Links,
    beliefs: Floats,
    ratios: Floats,
) -> None:
    """Turn filtered beliefs into smoothed ones in place, given that the last already is.

    Each is reweighted by the ratio of the next step's smoothed belief to its prediction. That
    needs no likelihoods, so nothing here can underflow. The predictions get a pass of their own,
    so that only one matrix at a time has to fit in the fastest cache.
    """
    states, last = len(size) or beliefs.shape[1], len(beliefs) - 1
    belief, ratio, weight, later = (
        scratch(states),
        scratch(states),
        scratch(states),
        scratch(states),
    )
    for t in range(last):
        fetch(beliefs[t], belief)
        predict(belief, move(moves, links[t + 1], states), weight)
        copy(weight, ratios[t * states :])
    for i in range(last * states):
        ratios[i] = 1 / max(ratios[i], 1e-290) if ratios[i] > 0 else 0.0
    fetch(beliefs[last], later)
    for back in range(last):
        t = last - 1 - back
        link, total = links[t + 1], 0.0
        weigh(later, ratios[t * states :], ratio)
        if link >= STEP:
            predict(ratio, move(reverse, link, states), weight)
            total = weigh(beliefs[t], weight, later)
        if not abs(total - 1) < 1e-12:  # rounding has built up, or no transition explains the next
            factor = 1 / total if total > 0 else 0.0
            scale(ratio, factor, ratio)
            if total > 0:
                scale(later, factor, later)
            elif link != STAY:
                fetch(beliefs[t], later)
        copy(later, beliefs[t])
        copy(ratio, ratios[t * states :])
