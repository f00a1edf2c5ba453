"""Baum-Welch: improving a model by expectation and maximisation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from streamhmm.hmm.arrays import normalised
from streamhmm.hmm.emissions.distributions import TINY
from streamhmm.hmm.inference.backward import forward_backward
from streamhmm.hmm.inference.forward import forward
from streamhmm.hmm.kernels.compiling import Flags, Floats
from streamhmm.hmm.learning.data import Priors, Training
from streamhmm.hmm.model import HMM

UNVISITED = 1e-8  # expected observations; a state with fewer keeps its parameters


@dataclass(frozen=True)
class Fit:
    model: HMM
    log_likelihood: float  # of the data under `model`, leaving out the ignored readings
    history: tuple[float, ...]  # the log-likelihood at the start and after each iteration
    stop_reason: Literal["converged", "max_iter", "counted"]
    ignored: int = 0  # lone, wildly distant readings that were treated as missing

    @property
    def converged(self) -> bool:
        return self.stop_reason != "max_iter"

    @property
    def iterations(self) -> int:
        return len(self.history) - 1


def baum_welch(
    start: HMM,
    training: Training,
    max_iter: int,
    tol: float,
    progress: Callable[[], object] = lambda: None,
) -> Fit:
    """Iterate until the log-likelihood changes by less than `tol` for each step of the data."""
    rows, links = start.emission.prepare(training.series), training.series.links
    model = start
    history: list[float] = []
    converged = False
    for _ in range(max_iter):
        smoothed, moves, likelihood = forward_backward(model.by_phase, rows, links, counting=True)
        smoothed, moves = model.by_state(smoothed), model.by_state(model.by_state(moves).T).T
        history.append(likelihood.possible)  # or one impossible reading would hide all progress
        converged = len(history) > 1 and abs(history[-1] - history[-2]) < tol * len(rows)
        model = _maximise(model, start, training, rows, smoothed, moves)
        progress()
        if converged:
            break
    model = model.changed(emission=model.emission.settled()) if max_iter else model
    history.append(forward(model.by_phase, rows, links).log)
    return Fit(model, history[-1], tuple(history), "converged" if converged else "max_iter")


def transition_counts(moves: Floats, priors: Priors, allowed: Flags | None = None) -> Floats:
    """With the priors' share, on the moves that are `allowed`."""
    allowed = np.ones(moves.shape, np.bool_) if allowed is None else allowed
    return np.asarray(
        allowed * (moves + _prior(priors, allowed) + priors.stay * np.eye(len(moves)))
    )


def _prior(priors: Priors, allowed: Flags) -> Floats:
    """For each choice. More than three share three's worth, or they would drown the data."""
    return np.asarray(priors.transitions * 3 / np.maximum(allowed.sum(axis=-1, keepdims=True), 3))


def _maximise(
    model: HMM, start: HMM, training: Training, rows: Floats, smoothed: Floats, moves: Floats
) -> HMM:
    priors = training.priors
    possible = (start.first_distribution > 0) | (start.prior is None and start.initial is None)
    firsts = smoothed[np.flatnonzero(training.series.starts)].sum(axis=0)
    initial = normalised(possible * (firsts + _prior(priors, possible) + TINY))
    counts = (
        transition_counts(moves, priors, start.transition > 0) + priors.anchor * start.transition
    )
    counts = np.where(counts.sum(axis=1, keepdims=True) < UNVISITED, model.transition, counts)

    visits = training.any_observed @ smoothed
    unvisited = visits < UNVISITED
    for k in np.flatnonzero(unvisited):
        smoothed[:, k] = UNVISITED  # only so that the M step divides by something
    emission = model.emission.maximise(training, rows, smoothed).keeping_zeros(start.emission)
    if unvisited.any():
        emission = emission.blended(model.emission, unvisited.astype(np.float64))
    if priors.anchor:
        emission = emission.blended(start.emission, priors.anchor / (priors.anchor + visits))
    return model.changed(
        prior=None, initial=initial, transition=normalised(counts), emission=emission
    )
