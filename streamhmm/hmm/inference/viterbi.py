"""The most likely path of states, and the likelihood on any path."""

import math

import numpy as np

from streamhmm.hmm.inference.forward import likelihood_blocks
from streamhmm.hmm.inference.leaps import move, moves_of
from streamhmm.hmm.inference.parallel import in_parts
from streamhmm.hmm.kernels.compiling import Floats, Ints, fetch, inlined, kernel
from streamhmm.hmm.kernels.layout import Packed, parameters_of, transition_matrix
from streamhmm.hmm.kernels.unrolling import Size, product, size_for
from streamhmm.hmm.kernels.views import scratch
from streamhmm.hmm.series import START, STAY, STEP, Links

FAR_OUT = 1e4  # a best score further from 0 than this would begin to lose digits
_best_arrivals = product(best_only=True)


def best_path(model: Packed, rows: Floats, links: Links) -> Ints:
    path = np.empty(len(rows), dtype=np.int64)
    log_initial, log_moves = _log_chain(model, links)
    moves, arrivals = log_moves.ravel(), np.ascontiguousarray(log_moves.swapaxes(1, 2))

    def work(part: slice) -> None:
        own = links[part]
        scores, size = np.empty((len(own), len(log_initial))), size_for(len(log_initial), len(own))
        for block, logs in likelihood_blocks(model, rows[part]):
            _extend(
                size, log_initial, moves, logs, own[block], scores[block.start - 1], scores[block]
            )
        _trace_back(size, arrivals, own, scores, path[part])

    in_parts(work, links)
    return path


def log_likelihood_on(path: Ints, model: Packed, rows: Floats) -> float:
    """log p(rows | path)."""
    total = 0.0
    for block, logs in likelihood_blocks(model, rows):
        with np.errstate(over="ignore"):
            total += np.take_along_axis(logs, path[None, block], axis=0).sum()
    return float(total)


def _log_chain(model: Packed, links: Links) -> tuple[Floats, Floats]:
    with np.errstate(divide="ignore"):
        return np.log(parameters_of(model).initial), np.log(
            moves_of(transition_matrix(model), links)
        )


@kernel
def _extend(
    size: Size,
    log_initial: Floats,
    log_moves: Floats,
    logs: Floats,
    links: Links,
    carried: Floats,
    scores: Floats,
) -> None:
    """Score the best path into each state. Which one it was is worked out again on the way back."""
    states = len(size) or len(log_initial)
    score, arriving = scratch(states), scratch(states)
    fetch(carried, score)
    for t in range(len(links)):
        if links[t] >= STEP:
            _best_arrivals(score, move(log_moves, links[t], states), arriving)
        else:
            for k in range(states):
                arriving[k] = log_initial[k] if links[t] == START else score[k]
        high_enough = too_high = False
        for k in range(states):
            score[k] = arriving[k] + logs[k, t]
            high_enough |= score[k] > -FAR_OUT
            too_high |= score[k] > FAR_OUT
        if too_high or not high_enough:
            _recover(arriving, logs, t, score)
        for k in range(states):
            scores[t, k] = score[k]


@inlined
def _recover(arriving: Floats, logs: Floats, t: int, score: Floats) -> None:
    """Score a step again, so that its best is 0.

    As in filtering, an impossible observation is followed if it can be, or else ignored.
    """
    best, likeliest = -math.inf, -1e308
    for k in range(len(score)):
        likeliest = max(likeliest, logs[k, t])
    for k in range(len(score)):
        score[k] = arriving[k] + (logs[k, t] - likeliest)
        best = max(best, score[k])
    for k in range(len(score)):
        if best > -math.inf:
            score[k] -= best
        else:
            score[k] = logs[k, t] - likeliest if likeliest > -1e308 else arriving[k]


@kernel
def _trace_back(size: Size, log_arrivals: Floats, links: Links, scores: Floats, path: Ints) -> None:
    states, state, link = len(size) or scores.shape[1], np.uint64(0), START
    for back in range(len(path)):
        t, best = np.uint64(len(path) - 1 - back), -math.inf
        if link >= STEP:
            arrivals = log_arrivals[np.uint64(link - STEP)]
            # Staying is much the commonest, and guessing it lets the processor run ahead.
            best, beaten = scores[t, state] + arrivals[state, state], False
            for i in range(states):
                beaten |= scores[t, i] + arrivals[state, i] > best
            if beaten:
                after = state
                for i in range(states):
                    if scores[t, i] + arrivals[after, i] > best:
                        state, best = np.uint64(i), scores[t, i] + arrivals[after, i]
        if link != STAY and best == -math.inf:
            for i in range(states):
                if scores[t, i] > best:
                    state, best = np.uint64(i), scores[t, i]
        path[t], link = state, links[t]
