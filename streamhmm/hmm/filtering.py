"""The forward pass: beliefs given the observations so far, and the sequence's likelihood."""

import math
from collections.abc import Iterator

import numpy as np

from streamhmm.hmm.compiled import Floats, copy, kernel
from streamhmm.hmm.emissions.families import log_likelihoods
from streamhmm.hmm.packed import STATES, model_parts
from streamhmm.hmm.recursion import UNDERFLOW, predict, update, update_exactly
from streamhmm.hmm.series import START, STAY, Links

BLOCK = 16_384  # numbers; small enough to stay in the processor's cache between stages


def likelihood_blocks(model: Floats, rows: Floats) -> Iterator[tuple[slice, Floats]]:
    """Each block's place among the rows, and its log-likelihoods, in one reused array."""
    states = int(model[STATES])
    size = max(min(BLOCK // states, len(rows)), 1)
    logs = np.empty((size, states))
    for start in range(0, len(rows), size):
        block = slice(start, min(start + size, len(rows)))
        log_likelihoods(model, rows[block], logs)
        yield block, logs[: block.stop - start]


def forward(model: Floats, rows: Floats, links: Links, filtered: Floats | None = None) -> Floats:
    """log p(row | the earlier rows) for each row. Fills `filtered` with beliefs if it is given."""
    steps, carried = np.empty(len(rows)), np.empty((2, int(model[STATES])))
    for block, logs in likelihood_blocks(model, rows):
        if block.start == 0:
            scaled, beliefs, totals = np.empty_like(logs), np.empty_like(logs), np.empty(len(logs))
        n = len(logs)
        _subtract_best(logs, scaled, steps[block])
        np.exp(scaled[:n], out=scaled[:n])
        out = beliefs if filtered is None else filtered[block]
        _forward(model, logs, scaled, links[block], carried, out, totals, steps[block])
        steps[block] += np.log(totals[:n])
    return steps


@kernel
def _subtract_best(logs: Floats, shifted: Floats, bests: Floats) -> None:
    for t in range(len(logs)):
        best = -math.inf
        for k in range(logs.shape[1]):
            best = logs[t, k] if logs[t, k] > best else best
        bests[t] = best
        for k in range(logs.shape[1]):
            shifted[t, k] = logs[t, k] - best


@kernel
def _forward(
    model: Floats,
    logs: Floats,
    scaled: Floats,
    links: Links,
    carried: Floats,
    filtered: Floats,
    totals: Floats,
    log_scales: Floats,
) -> None:
    initial, transition, _ = model_parts(model)
    belief, predicted = carried[0], carried[1]
    for t in range(len(logs)):
        if links[t] == START:
            copy(initial, predicted)
        elif links[t] == STAY:
            copy(belief, predicted)
        else:
            predict(belief, transition, predicted)
        belief = filtered[t]
        totals[t] = update(predicted, scaled[t], belief)
        if not totals[t] > UNDERFLOW:
            totals[t], log_scales[t] = 1.0, update_exactly(predicted, logs[t], belief)
    copy(belief, carried[0])
