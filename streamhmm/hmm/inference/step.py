"""One observation at a time: `predict`, `set_row`, then `update`."""

import math

from streamhmm.hmm.emissions import remembering
from streamhmm.hmm.emissions.families import log_likelihoods
from streamhmm.hmm.inference import recursion
from streamhmm.hmm.inference.phases import begin_stays, predict_stays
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

LONGEST_BY_PHASES = 2000  # steps; those of a longer gap that come before are taken as memoryless


@kernel
def predict(model: Packed, memory: Memory, steps: int, work: Work) -> None:
    """Let some steps pass."""
    initial, transition, _ = parameters_of(model)
    at_start, belief, past, phases = filter_memory(model, memory)
    predicted = workspace(work).predicted
    if steps > 1 and len(past):
        remembering.skip(model, past, steps - 1)
    if steps and at_start[0]:
        copy(initial, belief)
        begin_stays(model, memory)
        at_start[0] = 0.0
        steps -= 1
    by_phases = min(steps, LONGEST_BY_PHASES) if len(phases) else 0
    if steps - by_phases == 1:
        recursion.predict(belief, transition, predicted)
        fetch(predicted, belief)
    elif steps - by_phases:
        recursion.predict_far(belief, transition, steps - by_phases)
    for _ in range(by_phases):
        predict_stays(model, memory, predicted, True)
        fetch(predicted, belief)


@inner
def set_row(model: Packed, memory: Memory, values: Floats, clock: float, work: Work) -> None:
    """Make an observation the workspace's row. Columns that `values` lacks are missing."""
    row = workspace(work).row
    for c in range(header_of(model).columns):
        row[c] = values[c] if c < len(values) else math.nan
    past = filter_memory(model, memory).past
    if len(past):
        remembering.describe(model, past, clock, row)


@inner
def update(model: Packed, memory: Memory, clock: float, patience: float, work: Work) -> float:
    """`condition`, and `remember`."""
    log_likelihood = condition(model, memory, patience, work)
    remember(model, memory, clock, work)
    return log_likelihood


@inner
def remember(model: Packed, memory: Memory, clock: float, work: Work) -> None:
    """Add the workspace's row to what the emission knows of the past."""
    past = filter_memory(model, memory).past
    if len(past):
        remembering.absorb(model, past, clock, workspace(work).row)


@inner
def condition(model: Packed, memory: Memory, patience: float, work: Work) -> float:
    """Condition on the workspace's row. Returns its log probability: -inf if it was impossible.

    It also counts as impossible when a state with no predicted mass fits it `1 / patience` times
    better than the prediction does. Otherwise a hand-written 0 would pin the belief for ever.
    The belief from before is left in the workspace's `predicted`.
    """
    at_start, belief, _, _ = filter_memory(model, memory)
    room = workspace(work)
    logs = room.log_likelihood
    log_likelihoods(model, as_column(room.row), logs)
    best = argmax(logs[: len(belief)])
    for k in range(len(belief)):
        room.likelihood[k] = math.exp(logs[k] - logs[best])
    copy(belief, room.predicted)
    if at_start[0]:
        begin_stays(model, memory)
    at_start[0] = 0.0
    total = recursion.update(room.predicted, room.likelihood, belief)
    if total < patience and room.predicted[best] == 0:
        recursion.from_logarithms(logs, belief)
        return -math.inf
    if not total > recursion.UNDERFLOW:
        return recursion.update_exactly(room.predicted, logs, belief)
    return float(logs[best] + math.log(total))
