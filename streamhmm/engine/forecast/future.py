"""The steps ahead of one stream, from whichever of its forecasters applies.

analogues        a stream that cycles, while its past has moments like the present
direct           one whose dynamics lead
the model's own  any other: exact, or simulated for a given regression or bands
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from streamhmm.engine.forecast.ahead import (
    Ahead,
    follow_paths,
    look_by_analogues,
    look_directly,
    set_bounds,
    share_passing,
)
from streamhmm.engine.forecast.analogues import NEIGHBOURS
from streamhmm.engine.forecast.direct import FACTORS
from streamhmm.engine.step.layout import (
    PREDICTOR_SIZE,
    header_fields,
    leader,
    predictor_header,
    predictor_work,
    running_of,
)
from streamhmm.engine.step.reporting import next_tails, report_next
from streamhmm.hmm.emissions.distributions import ROOT_STUDENT
from streamhmm.hmm.inference.forecast import PATHS, Forecast
from streamhmm.hmm.kernels.compiling import Floats, Ints, kernel
from streamhmm.hmm.kernels.layout import Memory, Work, header_of

MOST_DRAWS = 1_000_000  # in a simulation: half a second, and 30 MB
FEWEST_PATHS = 50
BELIEF_PATHS = 6
MOST_STEPS = 10_000


class Question(NamedTuple):
    steps: int
    levels: Floats
    inputs: Floats  # by step
    range: tuple[float, float]
    paths: int
    seed: tuple[int, int]


class Future:
    def __init__(
        self, packed: Floats, memory: Memory, states: int, features: int, question: Question
    ) -> None:
        if not 1 <= (steps := question.steps) <= MOST_STEPS:
            raise ValueError(f"steps must be between 1 and {MOST_STEPS}, not {steps}")
        header = header_fields(packed)
        self._question, self._states, self._features = question, states, features
        self._stream = packed, memory, predictor_work(header.work_size)
        self._sources = np.empty(features, np.int64)
        seen, is_counts = _describe(*self._stream, self._sources)
        self._sources = self._sources[:seen]
        self._is_counts, self._symbols = is_counts, header.symbols
        self._own: Forecast | None = None
        self._is_sampled = False  # even at the first step
        beliefs = np.zeros((steps, states))
        summaries = np.empty((steps, seen * (1 + len(question.levels))))
        ahead = Ahead(question.levels, question.inputs, _NO_PATHS, beliefs, summaries, _NO_PATHS)
        if header.analogues_size:
            paths = np.empty((NEIGHBOURS, steps, 1))
            flat = beliefs.ravel(), summaries.ravel(), paths.ravel()
            self._is_sampled = look_by_analogues(*self._stream, question.levels, *flat)
        if self._is_sampled:
            ahead = ahead._replace(paths=paths)
        elif header.direct_size:
            count = min(question.paths, max(MOST_DRAWS // (steps * seen), FEWEST_PATHS))
            ahead = ahead._replace(
                normals=_normals(count, seen, steps), paths=np.empty((count, steps, seen))
            )
            look_directly(*self._stream, ahead)
        else:
            ahead = self._by_the_model(ahead)
        self._ahead, self._bounds = ahead, np.empty((0 if self._symbols else seen, 3))
        set_bounds(*self._stream, question.range, ahead, self._bounds)

    @cached_property
    def numbers(self) -> Floats:
        """For each step, a belief and then the forecast. The first is a result's own."""
        (packed, memory, work), ahead, states = self._stream, self._ahead, self._states
        if len(ahead.paths) and not self._is_sampled:  # the regime model is to follow another
            paths = ahead.paths[:BELIEF_PATHS]
            follow_paths(packed, memory, np.empty(len(memory)), work, paths, ahead.beliefs)
        numbers = np.concatenate([ahead.beliefs, self._by_feature(ahead.summaries)], axis=1)
        first = np.empty(states + numbers.shape[1])
        report_next(*self._stream, ahead.levels, ahead.inputs[0], self._question.range, first)
        numbers[0] = first[states:]
        return numbers

    def passing(self, side: str, limit: float, feature: int) -> Floats:
        """The probability of having gone "above" or "below" a limit by each step, or NaN."""
        passed, is_above = np.zeros(self._question.steps), side == "above"
        if math.isnan(limit) or self._symbols or feature not in (sources := self._sources.tolist()):
            return passed + np.nan
        low, high, is_whole = self._bounds[d := sources.index(feature)].tolist()
        if limit >= high if is_above else limit <= low:
            return passed
        if limit < low if is_above else limit > high:
            return passed + 1
        if self._own and not len(self._ahead.paths):
            return self._own.above(limit, d) if is_above else self._own.below(limit, d)
        share_passing(self._ahead.paths, d, limit, 1.0 if is_above else -1.0, passed)
        if self._is_sampled:
            return np.minimum(passed, 1)
        if is_whole or self._is_counts:  # a count stands for everything that rounds to it
            limit = float(np.floor(limit) if is_above else np.ceil(limit))
            limit += (0.5 if is_above else -0.5) * (not self._is_counts)
        tails = next_tails(*self._stream, self._ahead.inputs[0], d, limit)
        passed[0] = max(1 - tails[not is_above], 0)
        return np.minimum(np.maximum.accumulate(passed), 1)

    def totals(self) -> Floats:
        """For each step, each feature's mean and quantiles of the sum so far."""
        sums, size = np.cumsum(self._paths(), axis=1), 1 + len(self._question.levels)
        quantiles = np.quantile(sums, self._question.levels, axis=0, method="inverted_cdf")
        table = np.concatenate([np.empty((1, *sums.shape[1:])), quantiles]).transpose(1, 2, 0)
        totals = self._by_feature(table.reshape(len(table), -1))
        steps = self.numbers[:, self._states :]
        totals[:, ::size], totals[0] = np.cumsum(steps[:, ::size], axis=0), steps[0]
        return totals

    def sample(self, count: int) -> Floats:
        """By path, step and the feed's feature. There may be repeats."""
        paths = self._paths()
        sample = np.full((count, self._question.steps, self._features), np.nan)
        sample[:, :, self._sources] = paths[np.arange(count) % len(paths)]
        return sample

    def _paths(self) -> Floats:
        if len(self._ahead.paths):
            return self._ahead.paths
        assert self._own
        ahead = self._ahead._replace(paths=self._own.paths)
        set_bounds(*self._stream, self._question.range, ahead, self._bounds)
        return ahead.paths

    def _by_the_model(self, ahead: Ahead) -> Ahead:
        question, running = self._question, running_of(*self._stream)
        model, memory, _ = leader(running)
        most = max(MOST_DRAWS // (question.steps * self._features), FEWEST_PATHS)
        paths = min(most, max(PATHS, question.paths))
        self._own = own = Forecast(model, memory, question.steps, question.seed, paths)
        ahead = ahead._replace(summaries=own.summary(question.levels))
        if running.dynamics_leads:
            return ahead._replace(paths=own.paths)
        return ahead._replace(beliefs=own.belief)

    def _by_feature(self, summaries: Floats) -> Floats:
        """With NaN for any of the feed's features that the models have not seen."""
        if len(self._sources) == self._features:
            return summaries
        spread = np.full((len(summaries), self._features, 1 + len(self._question.levels)), np.nan)
        spread[:, self._sources] = summaries.reshape(len(summaries), len(self._sources), -1)
        return spread.reshape(len(summaries), -1)


_NO_PATHS = np.empty((0, 0, 0))


@lru_cache(16)
def _normals(paths: int, features: int, steps: int) -> Floats:
    """Stratified, and always the same, so that a probability does not jitter between readings."""
    strata = np.tile(ndtri((np.arange(paths) + 0.5) / paths), (FACTORS + steps, features, 1))
    return np.ascontiguousarray(np.random.default_rng(0).permuted(strata, axis=2).T)


@kernel
def _describe(packed: Floats, memory: Memory, work: Work, sources: Ints) -> tuple[int, bool]:
    """Which of the feed's features the models have. Returns how many, and if they are counts."""
    running = running_of(packed, memory, work)
    header = header_of(leader(running).model)
    for d in range(header.features):
        sources[d] = running.sources[d]
    return header.features, header.distribution >= ROOT_STUDENT


@kernel
def step_seconds(packed: Floats) -> float:
    """The interval that the models have learned; 0 if none."""
    header = predictor_header(packed)
    start = PREDICTOR_SIZE + header.symbols + header.states + header.columns
    return float(
        header_of(packed[start + header.regime_size * (header.dynamics_size > 0) :]).step_seconds
    )
