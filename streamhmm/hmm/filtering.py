"""The forward pass: beliefs given the observations so far, and the sequence's likelihood."""

from collections.abc import Iterator

import numpy as np

from streamhmm.hmm.compiled import Floats, copy, kernel
from streamhmm.hmm.emissions.families import log_likelihoods
from streamhmm.hmm.packed import STATES, model_parts
from streamhmm.hmm.parallel import in_parts
from streamhmm.hmm.recursion import UNDERFLOW, predict, scale, update_exactly, weigh
from streamhmm.hmm.series import START, STEP, Links
from streamhmm.hmm.unrolling import Size, scratch, size_for

BLOCK = 16_384  # numbers; small enough to stay in the processor's cache between stages
NOTHING = 1e-300  # a likelihood this far below the best
FAINT = 1e-30  # a total this small is scaled back to 1


def likelihood_blocks(model: Floats, rows: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
    """Each block's place, its log-likelihoods less each step's best, and those bests.

    The arrays are reused. The log-likelihoods have a row for each state.
    """
    states = int(model[STATES])
    # An odd number of cache lines, so that the states' rows do not evict each other.
    size = max(min(BLOCK // max(states, rows.shape[1]) // 8 * 8 | 8, len(rows)), 1)
    flat, bests = np.empty(size * states), np.empty(size)
    for start in range(0, len(rows), size):
        count = min(size, len(rows) - start)
        block, logs = slice(start, start + count), flat[: count * states].reshape(states, count)
        log_likelihoods(model, np.ascontiguousarray(rows[block].T), flat)
        _subtract_best(logs, bests)
        yield block, logs, bests[:count]


def forward(model: Floats, rows: Floats, links: Links, filtered: Floats | None = None) -> Floats:
    """log p(row | the earlier rows) for each row. Fills `filtered` with beliefs if it is given."""
    steps = np.empty(len(rows))

    def work(part: slice) -> None:
        beliefs = None if filtered is None else filtered[part]
        forward_part(model, rows[part], links[part], beliefs, steps[part])

    in_parts(work, links)
    return steps


def forward_part(
    model: Floats, rows: Floats, links: Links, filtered: Floats | None, steps: Floats
) -> None:
    states = int(model[STATES])
    carried, size = np.zeros(states), size_for(states, len(rows))
    flat = np.empty(min(len(rows) * states, BLOCK + 8 * states))
    for block, logs, bests in likelihood_blocks(model, rows):
        scaled, own = flat[: logs.size], steps[block]
        _by_step(size, logs, scaled)
        np.exp(scaled, out=scaled)
        beliefs = carried[:0] if filtered is None else filtered[block].ravel()
        _forward(size, model, logs, scaled, links[block], carried, beliefs, own, bests)
        np.log(own, out=own)
        own += bests


@kernel
def _subtract_best(logs: Floats, bests: Floats) -> None:
    states, steps = logs.shape
    for k in range(states):
        for t in range(steps):
            best = bests[t] if k else -1e308  # so that an impossible step stays -inf, not NaN
            bests[t] = logs[k, t] if logs[k, t] > best else best
    for k in range(states):
        for t in range(steps):
            logs[k, t] -= bests[t]


@kernel
def _by_step(size: Size, logs: Floats, out: Floats) -> None:
    """Transpose, and lift what would underflow, which makes `exp` many times slower."""
    states = len(size) or len(logs)
    for t in range(logs.shape[1]):
        for k in range(states):
            out[np.uint64(t * states + k)] = logs[k, t] if logs[k, t] > -700 else -700.0


@kernel
def _forward(
    size: Size,
    model: Floats,
    logs: Floats,
    scaled: Floats,
    links: Links,
    carried: Floats,
    filtered: Floats,
    shares: Floats,
    log_scales: Floats,
) -> None:
    """The weights that are carried on are normalised only now and then, since each step would
    otherwise have to wait for a division."""
    states = len(size) or len(carried)
    weights, predicted = scratch(states), scratch(states)
    exact_predicted, exact_logs = scratch(states), scratch(states)
    initial, transition, _ = model_parts(model)
    for k in range(states):
        weights[k] = carried[k]
    for i in range(len(scaled)):
        scaled[i] = scaled[i] if scaled[i] > NOTHING else 0.0
    inverse = 1.0  # of the weights' total
    for t in range(len(links)):
        if links[t] == STEP:
            predict(weights, transition, predicted)
        elif links[t] == START:
            for k in range(states):
                predicted[k] = initial[k]
            inverse = 1.0
        else:
            copy(weights, predicted)
        total = weigh(predicted, scaled[t * states :], weights)
        shares[t] = total * inverse
        if total > FAINT:
            inverse = 1 / total
        else:
            if total > UNDERFLOW:
                scale(weights, 1 / total, weights)
            else:
                scale(predicted, inverse, exact_predicted)
                for k in range(states):
                    exact_logs[k] = logs[k, t]
                log_scales[t] += update_exactly(exact_predicted, exact_logs, carried)
                for k in range(states):
                    weights[k] = carried[k]
                shares[t] = 1.0
            inverse = 1.0
        if len(filtered):
            scale(weights, inverse, filtered[t * states :])
    scale(weights, inverse, carried)
