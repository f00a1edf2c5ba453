"""Testing models on recent observations that they were not fitted on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR, Observations
from streamhmm.engine.learning.pinball import LEVELS, pinball
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.settings import ForecastSettings
from streamhmm.engine.state.tables import IMPOSSIBLE, MISSING, Table
from streamhmm.engine.step.replay import Rehearsal
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.model import HMM

LEAD_IN = 2000  # observations that a regression model's memory needs before the test
WORST_LOG_LIKELIHOOD = -30.0


@dataclass(frozen=True)
class Trial:
    feed: Feed
    pasts: list[Observations]
    sizes: list[int]  # how many of each past's last observations are the test

    @property
    def earlier(self) -> list[Observations]:
        return [past[: len(past) - size] for past, size in zip(self.pasts, self.sizes, strict=True)]

    def loss(self, model: HMM) -> float:
        """One step ahead: pinball loss, which compares any families, or log loss for symbols.

        Infinite for a numeric model that cannot have produced the data.
        """
        total = 0.0
        for tested, rows, numbers in self._forecasts(model):
            if model.emission.symbol_names:
                scored = rows["log_likelihood"][1:][rows["status"][1:] != MISSING]
                total -= np.fmax(scored, WORST_LOG_LIKELIHOOD).sum()
                continue
            values = tested.values[1:, : len(self._units), None]
            if ((rows["status"][1:] == IMPOSSIBLE) & (values[:, 0, 0] < SYMBOL_FLOOR)).any():
                return math.inf
            summary = numbers[:-1, 2 * len(model.states) :][
                :, : len(self._units) * (1 + len(LEVELS))
            ]
            quantiles = summary.reshape(len(values), len(self._units), -1)[:, :, 1:]
            errors = (np.where(values < SYMBOL_FLOOR, values, np.nan) - quantiles) / self._units[
                :, None
            ]
            total += np.nansum(pinball(errors))
        return float(total)

    def coverage(self, model: HMM) -> float:
        """Of the 90% interval."""
        p_values = [rows["p_value"][1:] for _, rows, _ in self._forecasts(model)]
        return 1 - float(np.mean(np.concatenate([[1], *p_values]) < 0.1))

    def last(self, most: int) -> "Trial":
        return replace(self, sizes=[min(len(past) // 2, most) for past in self.pasts])

    def _forecasts(self, model: HMM) -> Iterator[tuple[Observations, Table, Floats]]:
        """Each test with the observation before it, and their results and numbers."""
        predictor = Predictor(model)
        rehearsal = Rehearsal(self._feed, predictor.stored)
        lead_in = LEAD_IN if model.emission.family == "regression" else 100
        for past, size in zip(self.pasts, self.sizes, strict=True):
            if 0 < size < len(past):
                progress, tested = rehearsal.begin(predictor.first_state()), past[-size - 1 :]
                rehearsal.follow(progress, past[-size - 1 - lead_in : -size - 1])
                yield tested, *rehearsal.follow(progress, tested, not model.emission.symbol_names)

    @cached_property
    def _feed(self) -> Feed:
        forecast = ForecastSettings(quantiles=LEVELS)
        return replace(
            self.feed, settings=self.feed.settings.model_copy(update={"forecast": forecast})
        )

    @cached_property
    def _units(self) -> Floats:
        """Each feature's usual change, so that none outweighs the others by its units."""
        features = self.feed.dimensions
        changes = np.abs(np.diff(self.pasts[0].values[:, :features], axis=0))
        usual = [column[(column > 0) & (column < SYMBOL_FLOOR)] for column in changes.T]
        return np.array([np.median(column) if len(column) else 1.0 for column in usual])
