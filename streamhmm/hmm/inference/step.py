"""One observation at a time: `predict`, `set_row`, then `update`."""

import math

from streamhmm.hmm.emissions.families import log_likelihoods
from streamhmm.hmm.emissions.regression import regressors
from streamhmm.hmm.inference import recursion
from streamhmm.hmm.kernels.compiling import Floats, argmax, copy, fetch, inner, kernel
from streamhmm.hmm.kernels.layout import (
    Memory,
    Packed,
    Work,
    filter_memory,
    header_of,
    parameters_of,
    workspace,
)
from streamhmm.hmm.kernels.views import as_column


@kernel
def predict(model: Packed, memory: Memory, steps: int, work: Work) -> None:
    """Let some steps pass."""
    initial, transition, _ = parameters_of(model)
    at_start, belief, past = filter_memory(model, memory)
    if steps > 1 and len(past):
        regressors.skip(model, past, steps - 1)
    if steps and at_start[0]:
        copy(initial, belief)
        at_start[0] = 0.0
        steps -= 1
    if steps == 1:
        predicted = workspace(work).predicted
        recursion.predict(belief, transition, predicted)
        fetch(predicted, belief)
    elif steps:
        recursion.predict_far(belief, transition, steps)


@inner
def set_row(model: Packed, memory: Memory, values: Floats, clock: float, work: Work) -> None:
    """Make an observation the workspace's row. Columns that `values` lacks are missing."""
    row = workspace(work).row
    for c in range(header_of(model).columns):
        row[c] = values[c] if c < len(values) else math.nan
    past = filter_memory(model, memory).past
    if len(past):
        regressors.describe(model, past, clock, row)


@inner
def update(model: Packed, memory: Memory, clock: float, patience: float, work: Work) -> float:
    """Condition on the workspace's row. Returns its log probability: -inf if it was impossible.

    It also counts as impossible when a state with no predicted mass fits it `1 / patience` times
    better than the prediction does. Otherwise a hand-written 0 would pin the belief for ever.
    The belief from before is left in the workspace's `predicted`.
    """
    at_start, belief, past = filter_memory(model, memory)
    room = workspace(work)
    logs = room.log_likelihood
    log_likelihoods(model, as_column(room.row), logs)
    if len(past):
        regressors.absorb(model, past, clock, room.row)
    best = argmax(logs[: len(belief)])
    for k in range(len(belief)):
        room.likelihood[k] = math.exp(logs[k] - logs[best])
    copy(belief, room.predicted)
    at_start[0] = 0.0
    total = recursion.update(room.predicted, room.likelihood, belief)
    if total < patience and room.predicted[best] == 0:
        recursion.from_logarithms(logs, belief)
        return -math.inf
    if not total > recursion.UNDERFLOW:
        return recursion.update_exactly(room.predicted, logs, belief)
    return float(logs[best] + math.log(total))
