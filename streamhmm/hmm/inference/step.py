"""One observation at a time, on a packed model and state: `transit`, `load`, then `observe`."""

import math

from streamhmm.hmm.emissions.families import log_likelihoods
from streamhmm.hmm.emissions.regression import regressors
from streamhmm.hmm.inference.recursion import (
    UNDERFLOW,
    from_logarithms,
    predict,
    predict_far,
    update,
    update_exactly,
)
from streamhmm.hmm.kernels.compiling import Floats, copy, inner, kernel
from streamhmm.hmm.kernels.layout import (
    COLUMNS,
    LIKELIHOOD,
    LOG_LIKELIHOOD,
    MEMORY_SIZE,
    ROW,
    WEIGHTS,
    model_parts,
    state_parts,
)
from streamhmm.hmm.kernels.unrolling import as_column


@kernel
def transit(model: Floats, state: Floats, steps: int, work: Floats) -> None:
    """Let some steps pass."""
    initial, transition, _ = model_parts(model)
    belief, memory = state_parts(model, state)
    if steps > 1 and len(memory):
        regressors.skip(model, memory, steps - 1)
    if steps and state[0]:
        copy(initial, belief)
        state[0] = 0.0
        steps -= 1
    if steps == 1:
        predict(belief, transition, work[WEIGHTS])
        copy(work[WEIGHTS, : len(belief)], belief)
    elif steps:
        predict_far(belief, transition, steps)


@inner
def load(model: Floats, state: Floats, values: Floats, clock: float, work: Floats) -> None:
    """Make an observation the work row. Columns that `values` lacks are missing."""
    for c in range(int(model[COLUMNS])):
        work[ROW, c] = values[c] if c < len(values) else math.nan
    if model[MEMORY_SIZE]:
        memory = state_parts(model, state)[1]
        regressors.describe(model, model_parts(model)[2], memory, clock, work[ROW])


@inner
def observe(model: Floats, state: Floats, clock: float, patience: float, work: Floats) -> float:
    """Update on the work row, and return its log probability: -inf if it was impossible.

    It also counts as impossible when a state with no predicted mass fits it `1 / patience` times
    better than the prediction does. Otherwise a hand-written 0 would pin the belief for ever.
    """
    belief, memory = state_parts(model, state)
    logs, likelihood, predicted = work[LOG_LIKELIHOOD], work[LIKELIHOOD], work[WEIGHTS]
    log_likelihoods(model, as_column(work[ROW]), logs)
    if len(memory):
        regressors.absorb(model, model_parts(model)[2], memory, clock, work[ROW])
    best = 0
    for k in range(len(belief)):
        best = k if logs[k] > logs[best] else best
    for k in range(len(belief)):
        likelihood[k] = math.exp(logs[k] - logs[best])
    copy(belief, predicted)
    state[0] = 0.0
    total = update(predicted, likelihood, belief)
    if total < patience and predicted[best] == 0:
        from_logarithms(logs, belief)
        return -math.inf
    if not total > UNDERFLOW:
        return update_exactly(predicted, logs, belief)
    return float(logs[best] + math.log(total))
