"""Simulating what a model does next."""

import math
from typing import NamedTuple

import numpy as np

from streamhmm.hmm.emissions import correlated, remembering
from streamhmm.hmm.emissions.families import locate
from streamhmm.hmm.inference.mixture import Mixture, mixture_quantile
from streamhmm.hmm.inference.predictive import mixture_of, weigh_components
from streamhmm.hmm.inference.step import predict, set_row
from streamhmm.hmm.kernels.compiling import Floats, Ints, copy, fetch, inner, kernel
from streamhmm.hmm.kernels.layout import (
    Memory,
    Packed,
    Work,
    filter_memory,
    header_of,
    mixing_of,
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
    _simulate(model, memory, draws, out, memory.copy(), new_work(model))
    return out


@kernel
def _simulate(
    model: Packed, start: Memory, draws: Floats, out: Paths, memory: Memory, work: Work
) -> None:
    header = header_of(model)
    _, transition, emission = parameters_of(model)
    _, belief, past, phases = filter_memory(model, memory)
    room, owners = workspace(work), mixing_of(model).owners
    for path in range(len(out.states)):
        copy(start, memory)
        k = 0
        for t in range(len(draws)):
            if t and len(phases):
                for j in range(len(belief)):
                    belief[j] = j == k
            if t == 0 or len(phases):
                predict(model, memory, 1, work)
            else:
                fetch(transition[k * len(belief) :], belief)
            weigh_components(model, belief, work)
            component = _choose(room.weights, header.components, 1, draws[t, 0, path])
            k = out.states[path, t] = int(owners[component]) if len(owners) else component
            if header.symbols:
                out.values[path, t, 0] = _choose(
                    emission[k:], header.symbols, len(belief), draws[t, 1, path]
                )
                continue
            set_row(model, memory, past[:0], math.nan, work)
            for d in range(header.features):
                if d == 0 or header.family == correlated.CODE:
                    locate(model, work)
                out.values[path, t, d] = room.row[d] = _draw(
                    model, d, component, draws[t, 1 + d, path], work
                )
            if len(past):
                remembering.absorb(model, past, math.nan, room.row)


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
def _draw(model: Packed, feature: int, component: int, draw: float, work: Work) -> float:
    kind, df, weights, locations, scales = mixture_of(model, feature, work)
    if math.isnan(locations[component]):
        return math.nan
    weights[0] = 1.0
    one = Mixture(kind, df, weights[:1], locations[component:], scales[component:])
    return mixture_quantile(one, draw)
