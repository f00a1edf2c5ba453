"""The forward pass: beliefs given the observations so far, and the sequence's likelihood."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamhmm.hmm.emissions.families import log_likelihoods
from streamhmm.hmm.inference.leaps import Chain, move, moves_of
from streamhmm.hmm.inference.parallel import in_parts
from streamhmm.hmm.inference.recursion import UNDERFLOW, predict, scale, update_exactly, weigh
from streamhmm.hmm.kernels.compiling import Floats, copy, fetch, inlined, inner, kernel
from streamhmm.hmm.kernels.exponential import exp_of_negative
from streamhmm.hmm.kernels.layout import Belief, Packed, header_of, parameters_of, transition_matrix
from streamhmm.hmm.kernels.unrolling import Size, size_for
from streamhmm.hmm.kernels.views import scratch
from streamhmm.hmm.series import START, STEP, Links

BLOCK = 32_768  # numbers; small enough to stay in the processor's cache between stages
FAINT = 1e-30  # a total this small is scaled back to 1
_NOWHERE = np.empty(0)


class Likelihood(NamedTuple):
    possible: float  # the log-likelihood of the observations that the model can produce
    impossible: int  # how many it cannot

    @property
    def log(self) -> float:
        return -math.inf if self.impossible else self.possible

    @classmethod
    def of(cls, parts: Sequence[tuple[float, int]]) -> "Likelihood":
        return cls(sum(part[0] for part in parts), sum(part[1] for part in parts))


def likelihood_blocks(model: Packed, rows: Floats) -> Iterator[tuple[slice, Floats]]:
    """Each block's place, and its log-likelihoods with a row for each state, in a reused array."""
    header = header_of(model)
    states, components = int(header.states), int(header.components)
    # An odd number of cache lines, so that the states' rows do not evict each other.
    size = max(min(BLOCK // max(components, rows.shape[1]) // 8 * 8 | 8, len(rows)), 1)
    flat = np.empty(size * components)
    for start in range(0, len(rows), size):
        block = slice(start, min(start + size, len(rows)))
        log_likelihoods(model, np.ascontiguousarray(rows[block].T), flat)
        yield block, flat[: (block.stop - start) * states].reshape(states, -1)


def forward(
    model: Packed, rows: Floats, links: Links, filtered: Floats = _NOWHERE, steps: Floats = _NOWHERE
) -> Likelihood:
    """If given, `filtered` gets each row's belief, and `steps` its log p(row | earlier rows)."""

    def work(part: slice) -> Likelihood:
        return forward_part(model, rows[part], links[part], filtered[part], steps[part])

    return Likelihood.of(in_parts(work, links))


def forward_part(
    model: Packed, rows: Floats, links: Links, filtered: Floats, steps: Floats = _NOWHERE
) -> Likelihood:
    states = int(header_of(model).states)
    size = size_for(states, len(rows))
    carried = np.zeros(states)
    room = _NOWHERE
    parts = []
    chain = Chain(parameters_of(model).initial, moves_of(transition_matrix(model), links).ravel())
    for block, logs in likelihood_blocks(model, rows):
        room = room if len(room) else np.empty(logs.size + logs.shape[1])
        outputs = filtered[block].ravel(), steps[block]
        parts.append(_forward(size, chain, logs, links[block], carried, room, *outputs))
    return Likelihood.of(parts)


@inlined
def _subtract_best(states: int, logs: Floats, bests: Floats) -> None:
    """Take from each step's log-likelihoods the best of them."""
    for t in range(logs.shape[1]):
        bests[t] = -1e308  # so that an impossible step stays -inf, not NaN
    for k in range(states):
        for t in range(logs.shape[1]):
            bests[t] = logs[k, t] if logs[k, t] > bests[t] else bests[t]
    for k in range(states):
        for t in range(logs.shape[1]):
            logs[k, t] -= bests[t]


@inner
def _exponentiate(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = exp_of_negative(values[i])


@kernel
def _forward(
    size: Size,
    chain: Chain,
    logs: Floats,
    links: Links,
    carried: Belief,
    room: Floats,
    filtered: Floats,
    steps: Floats,
) -> tuple[float, int]:
    """The weights that are carried on are normalised only now and then, which saves a logarithm
    for each step, and waiting for a division."""
    states = len(size) or len(carried)
    weights, predicted = scratch(states), scratch(states)
    exact_predicted, exact_logs = scratch(states), scratch(states)
    initial, moves = chain
    bests, scaled = room[: len(links)], room[len(links) : len(links) * (states + 1)]
    _subtract_best(states, logs, bests)
    for t in range(len(links)):
        for k in range(states):
            scaled[np.uint64(t * states + k)] = logs[k, t]
    _exponentiate(scaled)
    fetch(carried, weights)
    possible, impossible = 0.0, 0
    total = 1.0
    faint = math.inf if len(steps) else FAINT
    for t in range(len(links)):
        before, step = total, bests[t]
        if links[t] >= STEP:
            predict(weights, move(moves, links[t], states), predicted)
        elif links[t] == START:
            fetch(initial, predicted)
            possible, before = possible + math.log(before), 1.0
        else:
            copy(weights, predicted)
        total = weigh(predicted, scaled[t * states :], weights)
        if not total > faint:
            if total > UNDERFLOW:
                scale(weights, 1 / total, weights)
                step += math.log(total)
            else:
                scale(predicted, 1 / before, exact_predicted)
                for k in range(states):
                    exact_logs[k] = logs[k, t]
                step += update_exactly(exact_predicted, exact_logs, carried)
                fetch(carried, weights)
                possible += math.log(before)
            if len(steps):
                steps[t] = step
            if step == -math.inf:
                impossible, step = impossible + 1, 0.0
            total = 1.0
        possible += step
        if len(filtered):
            scale(weights, 1 / total, filtered[t * states :])
    scale(weights, 1 / total, carried)
    return possible + math.log(total), impossible
