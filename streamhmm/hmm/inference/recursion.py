"""Predict and update: the two halves of a filtering step, for batch and live filtering alike."""

import math

import numpy as np

from streamhmm.hmm.kernels.compiling import Floats, allocating, copy, inlined, inner
from streamhmm.hmm.kernels.unrolling import add_in_any_order, product

UNDERFLOW = 1e-250  # below this, `update` has lost digits and `update_exactly` takes over

# predict(belief, transition, predicted): the belief one step later, before seeing anything.
predict = product(best_only=False)


@inlined
def update(predicted: Floats, likelihood: Floats, belief: Floats) -> float:
    """Bayes' rule. Returns the observation's probability, in the units of `likelihood`."""
    total = weigh(predicted, likelihood, belief)
    scale(belief, 1 / total, belief)
    return total


@inlined
def weigh(predicted: Floats, likelihood: Floats, joint: Floats) -> float:
    """Bayes' rule, short of dividing by the total that it returns."""
    total = -0.0
    for k in range(len(joint)):
        joint[k] = predicted[k] * likelihood[k]
        total = add_in_any_order(total, joint[k])
    return total


@inlined
def scale(weights: Floats, factor: float, scaled: Floats) -> None:
    for k in range(len(weights)):
        scaled[k] = weights[k] * factor


@inner
def update_exactly(predicted: Floats, log_likelihood: Floats, belief: Floats) -> float:
    """Bayes' rule in logarithms. Returns the observation's log probability.

    An impossible observation gives -inf and still a valid belief: the states that could have
    produced it, or the prediction if there are none.
    """
    best = -math.inf
    for k in range(len(belief)):
        belief[k] = math.log(predicted[k]) + log_likelihood[k]
        best = max(best, belief[k])
    if best > -math.inf:
        return from_logarithms(belief, belief)
    if from_logarithms(log_likelihood, belief) == -math.inf:
        copy(predicted[: len(belief)], belief)
    return -math.inf


@inner
def from_logarithms(logs: Floats, belief: Floats) -> float:
    """Normalise log weights into `belief`, and return the log of their total."""
    best, total = -math.inf, 0.0
    for k in range(len(belief)):
        best = max(best, logs[k])
    if best == -math.inf:
        return best
    for k in range(len(belief)):
        belief[k] = math.exp(logs[k] - best)
        total += belief[k]
    for k in range(len(belief)):
        belief[k] /= total
    return best + math.log(total)


@allocating
def predict_far(belief: Floats, transition: Floats, steps: int) -> None:
    """Take many steps in place, by repeated squaring."""
    states = len(belief)
    power, squared, moved = np.empty(states**2), np.empty(states**2), np.empty(states)
    copy(transition, power)
    while steps:
        if steps & 1:
            predict(belief, power, moved)
            copy(moved, belief)
        for i in range(0, states**2, states):
            predict(power[i : i + states], power, moved)
            # Renormalised, or rounding would grow with every squaring.
            total = 0.0
            for j in range(states):
                total += moved[j]
            for j in range(states):
                squared[i + j] = moved[j] / total
        copy(squared, power)
        steps >>= 1
