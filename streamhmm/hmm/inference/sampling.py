"""Simulating what a model does next."""

import math

import numpy as np

from streamhmm.hmm.emissions import correlated
from streamhmm.hmm.emissions.distributions import ROOT_STUDENT
from streamhmm.hmm.emissions.families import locate
from streamhmm.hmm.emissions.regression import regressors
from streamhmm.hmm.inference.mixture import mixture_quantile
from streamhmm.hmm.inference.predictive import next_belief
from streamhmm.hmm.inference.step import load
from streamhmm.hmm.kernels.compiling import Floats, Ints, copy, inner, kernel
from streamhmm.hmm.kernels.layout import (
    DEGREES,
    DISTRIBUTION,
    FAMILY,
    FEATURES,
    LOCATIONS,
    ROW,
    SCALES,
    STATES,
    SYMBOLS,
    WEIGHTS,
    WORK_ROWS,
    model_parts,
    state_parts,
    work_size,
)


def simulate(
    model: Floats, state: Floats, paths: int, steps: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Observations (path, step, feature) and states (path, step) that follow a stream's state."""
    features = int(model[FEATURES])
    # Stratified across paths, which steadies their quantiles.
    strata = rng.permuted(np.tile(np.arange(paths), (steps, 1 + features, 1)), axis=2)
    draws = np.clip((strata + rng.random(strata.shape)) / paths, 1e-15, 1 - 1e-15)
    values, states = np.empty((paths, steps, features)), np.empty((paths, steps), dtype=np.int64)
    first = np.empty(int(model[STATES]))
    next_belief(model, state, first)
    work = np.empty((WORK_ROWS, work_size(model)))
    _simulate(model, state, first, draws, values, states, state.copy(), work)
    return values, states


@kernel
def _simulate(
    model: Floats,
    start: Floats,
    first: Floats,
    draws: Floats,
    values: Floats,
    states: Ints,
    state: Floats,
    work: Floats,
) -> None:
    _, transition, parameters = model_parts(model)
    memory, count, symbols = state_parts(model, state)[1], len(first), int(model[SYMBOLS])
    for path in range(len(states)):
        copy(start, state)
        weights = first
        for t in range(states.shape[1]):
            k = states[path, t] = _choose(weights, count, 1, draws[t, 0, path])
            weights = transition[k * count :]
            if symbols:
                values[path, t, 0] = _choose(parameters[k:], symbols, count, draws[t, 1, path])
                continue
            load(model, state, first[:0], math.nan, work)
            for d in range(values.shape[2]):
                if d == 0 or model[FAMILY] == correlated.CODE:
                    locate(model, work)
                x = _draw(model, d * count + k, draws[t, 1 + d, path], work)
                values[path, t, d] = work[ROW, d] = x
            if len(memory):
                regressors.absorb(model, parameters, memory, math.nan, work[ROW])


@inner
def _choose(probabilities: Floats, count: int, stride: int, draw: float) -> int:
    choice = 0
    for i in range(count):
        if probabilities[i * stride] > 0:
            choice = i
            draw -= probabilities[i * stride]
            if draw < 0:
                break
    return choice


@inner
def _draw(model: Floats, place: int, draw: float, work: Floats) -> float:
    kind, certain = int(model[DISTRIBUTION]), work[WEIGHTS, :1]
    locations, scales = work[LOCATIONS, place:], work[SCALES, place:]
    if math.isnan(locations[0]):
        return math.nan
    certain[0] = 1.0
    x = mixture_quantile(kind, model[DEGREES], certain, locations, scales, draw)
    return float(np.rint(x)) if kind == ROOT_STUDENT else x
