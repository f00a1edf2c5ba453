"""Simulating what a model does next."""

import math
from typing import NamedTuple

import numpy as np

from streamhmm.hmm.emissions import correlated
from streamhmm.hmm.emissions.distributions import ROOT_STUDENT
from streamhmm.hmm.emissions.families import locate
from streamhmm.hmm.emissions.regression import regressors
from streamhmm.hmm.inference.mixture import Mixture, mixture_quantile
from streamhmm.hmm.inference.predictive import mixture_of, next_belief
from streamhmm.hmm.inference.step import set_row
from streamhmm.hmm.kernels.compiling import Floats, Ints, copy, inner, kernel
from streamhmm.hmm.kernels.layout import (
    Belief,
    Memory,
    Packed,
    Work,
    filter_memory,
    header_of,
    new_work,
    parameters_of,
    workspace,
)


class Paths(NamedTuple):
    values: Floats  # by path, step and feature
    states: Ints  # by path and step


def simulate(
    model: Packed, memory: Memory, paths: int, steps: int, rng: np.random.Generator
) -> Paths:
    """What follows a stream's memory."""
    header = header_of(model)
    # Stratified across paths, which steadies their quantiles.
    strata = rng.permuted(np.tile(np.arange(paths), (steps, 1 + header.features, 1)), axis=2)
    draws = np.clip((strata + rng.random(strata.shape)) / paths, 1e-15, 1 - 1e-15)
    out = Paths(np.empty((paths, steps, header.features)), np.empty((paths, steps), np.int64))
    first = np.empty(header.states)
    next_belief(model, memory, first)
    _simulate(model, memory, first, draws, out, memory.copy(), new_work(model))
    return out


@kernel
def _simulate(
    model: Packed,
    start: Memory,
    first: Belief,
    draws: Floats,
    out: Paths,
    memory: Memory,
    work: Work,
) -> None:
    header = header_of(model)
    _, transition, emission = parameters_of(model)
    past = filter_memory(model, memory).past
    row = workspace(work).row
    count = header.states
    for path in range(len(out.states)):
        copy(start, memory)
        weights = first
        for t in range(len(draws)):
            k = out.states[path, t] = _choose(weights, count, 1, draws[t, 0, path])
            weights = transition[k * count :]
            if header.symbols:
                out.values[path, t, 0] = _choose(
                    emission[k:], header.symbols, count, draws[t, 1, path]
                )
                continue
            set_row(model, memory, first[:0], math.nan, work)
            for d in range(header.features):
                if d == 0 or header.family == correlated.CODE:
                    locate(model, work)
                out.values[path, t, d] = row[d] = _draw(model, d, k, draws[t, 1 + d, path], work)
            if len(past):
                regressors.absorb(model, past, math.nan, row)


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
def _draw(model: Packed, feature: int, state: int, draw: float, work: Work) -> float:
    kind, df, certain, locations, scales = mixture_of(
        model, workspace(work).weights[:1], feature, work
    )
    if math.isnan(locations[state]):
        return math.nan
    certain[0] = 1.0
    x = mixture_quantile(Mixture(kind, df, certain, locations[state:], scales[state:]), draw)
    return float(np.rint(x)) if kind == ROOT_STUDENT else x
