"""Predict and update, for each of a stream's models."""

import math
from typing import NamedTuple

from streamhmm.engine.forecast.analogues import follow_cycle
from streamhmm.engine.forecast.profiles import follow_profiles
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.engine.step.clock import LONGEST_GAP
from streamhmm.engine.step.layout import Running
from streamhmm.hmm.emissions.categorical import UNKNOWN
from streamhmm.hmm.inference import step
from streamhmm.hmm.inference.predictive import Surprise, surprise_of
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner, kernel
from streamhmm.hmm.kernels.layout import filter_memory, header_of, workspace

PATIENCE = 1e-18  # about nine standard deviations; see `step.update`


class Update(NamedTuple):
    """What a model made of a reading. Its numbers are NaN for a missing one."""

    surprise: Surprise
    log_likelihood: float


@inlined
def predict(running: Running, steps: int) -> None:
    for model, memory, work in (running.regime, running.dynamics):
        if len(model):
            step.predict(model, memory, steps, work)


@inlined
def update(running: Running, clock: float, is_fault: bool) -> tuple[Update, Update]:
    """The regime model, and the dynamics model. Each prediction is left in its workspace."""
    regime = dynamics = Update(Surprise(math.nan, math.nan, 0), math.nan)
    # A loop, since a second call would compile it all again.
    for which in range(2 if len(running.dynamics.model) else 1):
        model, memory, work = running.dynamics if which else running.regime
        step.set_row(model, memory, running.reading, clock, work)
        surprise = surprise_of(model, memory, work)
        found = Update(surprise, step.condition(model, memory, PATIENCE, work))
        if is_fault:  # it moves the belief, and not what is taken to be usual
            workspace(work).row[: header_of(model).features] = math.nan
        step.remember(model, memory, clock, work)
        if which:
            follow_profiles(model, filter_memory(model, memory).past, running.profiles)
        regime, dynamics = (regime, found) if which else (found, dynamics)
    return regime, dynamics


@inlined
def hold(running: Running, steps: int, last: Floats) -> None:
    """Count the last value again at each of some steps."""
    repeats = min(steps, LONGEST_GAP)
    set_reading(running, last, math.nan)
    for _ in range(repeats if len(running.moment) else 0):
        follow_cycle(running.analogues, running.moment[0], running.reading[0], 1)
    for which in range(2):
        model, memory, work = running.dynamics if which else running.regime
        for n in range(repeats if len(model) else 0):
            step.predict(model, memory, 1 if n else 1 + steps - repeats, work)
            step.set_row(model, memory, running.reading, math.nan, work)
            step.update(model, memory, math.nan, PATIENCE, work)
            if which:
                follow_profiles(model, filter_memory(model, memory).past, running.profiles)


@inner
def set_reading(running: Running, values: Floats, holiday: float) -> None:
    running.reading[-1] = holiday  # unless the models take none, and a column has its place
    for c in range(len(running.sources)):
        running.reading[c] = values[int(running.sources[c])]
    running.reading[0] = encoded(running.reading[0], running.keys)


@inner
def encoded(value: float, keys: Floats) -> float:
    """A reading as a model with these symbols takes it. To a numeric one, a symbol is missing."""
    if not len(keys) or math.isnan(value):
        return value if value < SYMBOL_FLOOR else math.nan
    for position in range(len(keys)):
        if keys[position] == value:
            return float(position)
    return UNKNOWN


@kernel
def encode_all(values: Floats, keys: Floats) -> None:
    """The first column of a table, in place."""
    for t in range(len(values)):
        values[t, 0] = encoded(values[t, 0], keys)
