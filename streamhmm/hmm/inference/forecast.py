"""Forecasts several steps ahead."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamhmm.hmm.emissions.distributions import ROOT_STUDENT
from streamhmm.hmm.inference.predictive import state_tails, summarise
from streamhmm.hmm.inference.sampling import simulate
from streamhmm.hmm.inference.step import predict
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import (
    BELIEF_START,
    Belief,
    Memory,
    Packed,
    header_of,
    new_work,
)

PATHS = 1000  # stratified, they put a 5% quantile within about a percentage point
MAX_STEPS = 10_000


class Forecast:
    """What follows a stream's belief, a row for each step ahead.

    Everything is exact, except that regression and bands are simulated beyond the first step.
    Results for a vector have a last axis with an entry for each feature.
    """

    def __init__(
        self, model: Packed, memory: Memory, steps: int, seed: ArrayLike = 0, paths: int = PATHS
    ) -> None:
        if not 1 <= steps <= MAX_STEPS:
            raise ValueError(f"steps must be between 1 and {MAX_STEPS}, not {steps}")
        self._model = model
        self._header = header_of(model)
        self._memory = memory.copy()
        self._path_count = paths
        self._seed = np.asarray(seed)
        self._work = new_work(model)
        self._exact_steps = 1 if self._header.past_size else steps
        self.belief = np.empty((steps, self._header.states))
        for step, belief in enumerate(self._beliefs(steps)):
            self.belief[step] = belief

    @cached_property
    def paths(self) -> Floats:
        """Simulated observations, by path, step and feature."""
        rng = np.random.default_rng(self._seed.tolist())
        return simulate(self._model, self._memory, self._path_count, len(self.belief), rng).values

    @property
    def mean(self) -> Floats:
        return self._by_feature(self._numbers([])[:, 0])

    def quantiles(self, levels: ArrayLike) -> Floats:
        """Of the true mixture, with a column for each level."""
        chosen = np.asarray(levels, dtype=np.float64)
        if chosen.ndim > 1 or not ((chosen > 0) & (chosen < 1)).all():
            raise ValueError("quantile levels must lie strictly between 0 and 1")
        quantiles = self._numbers(chosen.ravel())[:, 1:]
        return self._by_feature(quantiles if chosen.ndim else quantiles[:, 0])

    @property
    def probabilities(self) -> Floats:
        """With a column for each symbol."""
        if not self._header.symbols:
            raise ValueError("a numeric model forecasts a mean and quantiles, not probabilities")
        return self.summary([])

    def above(self, limit: float, feature: int = 0) -> Floats:
        """The probability of having gone above a limit by each step."""
        return self._passing(limit, feature, upwards=True)

    def below(self, limit: float, feature: int = 0) -> Floats:
        """The probability of having gone below a limit by each step."""
        return self._passing(limit, feature, upwards=False)

    def summary(self, levels: ArrayLike) -> Floats:
        """Per step, each symbol's probability, or each feature's mean and then its quantiles."""
        chosen = np.array(levels, dtype=np.float64)
        size = self._header.symbols or self._header.features * (1 + len(chosen))
        out = np.empty((len(self.belief), size))
        for step in range(self._exact_steps):
            summarise(
                self._model,
                self._memory,
                self.belief[step],
                chosen[:0],
                chosen,
                out[step],
                self._work,
            )
        if self._exact_steps < len(out):
            paths = self.paths[:, 1:]
            is_counts = self._header.distribution >= ROOT_STUDENT
            method: Any = "inverted_cdf" if is_counts else "linear"
            table = np.concatenate(
                [[paths.mean(axis=0)], np.quantile(paths, chosen, axis=0, method=method)]
            )
            out[1:] = table.transpose(1, 2, 0).reshape(-1, size)
        return out

    def _numbers(self, levels: ArrayLike) -> Floats:
        self._need_numbers()
        features = self._header.features
        return self.summary(levels).reshape(len(self.belief), features, -1).swapaxes(1, 2)

    def _passing(self, limit: float, feature: int, upwards: bool) -> Floats:
        self._need_numbers()
        if not 0 <= feature < self._header.features:
            raise ValueError(f"this model has no feature {feature}")
        if self._header.distribution >= ROOT_STUDENT:
            limit = np.floor(limit) if upwards else np.ceil(limit)
        tails = np.empty((self._header.states, 2))
        state_tails(self._model, self._memory, feature, float(limit), tails, self._work)
        passed = np.empty(len(self.belief))
        for step, belief in enumerate(self._beliefs(self._exact_steps)):
            belief *= tails[:, 0 if upwards else 1]
            passed[step] = 1 - belief.sum()
        if self._exact_steps < len(passed):
            paths = self.paths[:, :, feature]
            beyond = np.logical_or.accumulate(paths > limit if upwards else paths < limit, axis=1)
            passed[1:] = np.maximum(beyond.mean(axis=0)[1:], passed[0])
        return np.clip(passed, 0, 1)

    def _beliefs(self, steps: int) -> Iterator[Belief]:
        """At each step. Whatever the caller changes in one carries on to the next."""
        memory = self._memory.copy()
        for _ in range(steps):
            predict(self._model, memory, 1, self._work)
            yield memory[BELIEF_START : BELIEF_START + self.belief.shape[1]]

    def _need_numbers(self) -> None:
        if self._header.symbols:
            raise ValueError("a categorical model forecasts probabilities, not numbers")

    @staticmethod
    def _by_feature(array: Floats) -> Floats:
        return array[..., 0] if array.shape[-1] == 1 else array
