"""Testing models on recent observations that they were not fitted to."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR, Past
from streamhmm.engine.learning.pinball import LEVELS, pinball
from streamhmm.engine.learning.window import Window
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.state.rows import IMPOSSIBLE, MISSING, Rows
from streamhmm.engine.step.replay import Replay
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.model import HMM

LONGEST = 1000  # observations of a stream; more would tell little more
# Observations before the hold-out, in which a belief settles, or what an emission remembers.
LEAD_IN, REMEMBERING_LEAD_IN = 100, 2000
WORST_LOG_LIKELIHOOD = -30.0  # so that one impossible symbol does not decide alone


@dataclass(frozen=True)
class Holdout:
    window: Window
    sizes: list[int]  # how many of each past's last observations are held out

    @classmethod
    def of(cls, window: Window, share: float) -> Self:
        return cls(window, [min(math.ceil(share * len(past)), LONGEST) for past in window.pasts])

    @cached_property
    def training(self) -> Training | None:
        """What came before; None if nothing can be learned from that."""
        pairs = zip(self.window.pasts, self.sizes, strict=True)
        earlier = [past[: len(past) - size] for past, size in pairs]
        are_counts = self.window.training.are_counts
        try:
            return self.window.training_on(earlier, are_counts)
        except ValueError:
            return None

    def loss(self, model: HMM, analogues: Floats | None = None) -> float:
        """One step ahead: pinball loss, which compares any families, or log loss for symbols.

        Infinite for a numeric model that cannot have produced the data.
        """
        total = 0.0
        for tested, results, numbers in self._forecasts(model, analogues):
            status = results["status"][1:]
            if model.emission.symbol_names:
                scored = results["log_likelihood"][1:][status != MISSING]
                total -= np.fmax(scored, WORST_LOG_LIKELIHOOD).sum()
                continue
            values = tested.values[1:, : len(self._units), None]
            values = np.where(values < SYMBOL_FLOOR, values, np.nan)
            if ((status == IMPOSSIBLE) & ~np.isnan(values[:, 0, 0])).any():
                return math.inf
            summaries = numbers[:-1, 2 * len(model.states) :]
            quantiles = summaries.reshape(len(values), len(self._units), -1)[:, :, 1:]
            total += np.nansum(pinball((values - quantiles) / self._units[:, None]))
        return float(total)

    def coverage(self, model: HMM) -> float:
        """Of the 90% interval."""
        p_values = [results["p_value"][1:] for _, results, _ in self._forecasts(model)]
        return 1 - float(np.mean(np.concatenate([[1], *p_values]) < 0.1))

    def last(self, most: int) -> Self:
        return replace(self, sizes=[min(size, most) for size in self.sizes])

    def _forecasts(
        self, model: HMM, analogues: Floats | None = None
    ) -> Iterator[tuple[Past, Rows, Floats]]:
        """Each hold-out with the observation before it, and their results and numbers."""
        predictor = Predictor(model, unseen=self.window.unseen, analogues=analogues)
        lead_in = (
            REMEMBERING_LEAD_IN if model.emission.remembers or analogues is not None else LEAD_IN
        )
        for past, size in zip(self.window.pasts, self.sizes, strict=True):
            if 0 < size < len(past):
                replay, tested = Replay(self._feed, predictor), past[-size - 1 :]
                replay.follow(past[-size - 1 - lead_in : -size - 1])
                yield tested, *replay.follow(tested, report=not model.emission.symbol_names)

    @cached_property
    def _feed(self) -> Feed:
        return self.window.feed.with_quantiles(LEVELS)

    @cached_property
    def _units(self) -> Floats:
        """Each feature's usual change, so that none outweighs the others by its units."""
        values = self.window.pasts[0].values[:, : self.window.feed.dimensions]
        changes = np.abs(np.diff(values, axis=0))
        usual = [column[(column > 0) & (column < SYMBOL_FLOOR)] for column in changes.T]
        return np.array([np.median(column) if len(column) else 1.0 for column in usual])
