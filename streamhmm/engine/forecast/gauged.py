"""The steps ahead of a counter or an angle, in the readings' own units."""

import math
from functools import cached_property

import numpy as np

from streamhmm.engine.forecast.ahead import share_passing
from streamhmm.engine.forecast.future import Future, Question
from streamhmm.engine.step.gauge import BEARING, COUNTER
from streamhmm.hmm.kernels.compiling import Floats
from streamhmm.hmm.kernels.layout import Memory, View


class GaugedFuture(Future):
    """Its models forecast what the gauge gives them. Rises and turns add up along each path."""

    def __init__(
        self, packed: Floats, memory: Memory, states: int, question: Question, gauge: View
    ) -> None:
        super().__init__(packed, memory, states, 1, question)
        self._form, self._base = int(gauge["form"]), float(gauge["base"])
        self._lengths = np.r_[1 + gauge["behind"], np.ones(question.steps - 1)]

    @cached_property
    def numbers(self) -> Floats:
        numbers = super().numbers.copy()
        summaries = numbers[:, self._states :]  # the first is in its own units already
        if self._form != BEARING:
            means = self._base + np.cumsum(self._ahead.summaries[:, 0] * self._lengths)
            quantiles = np.quantile(
                self._unwound[:, :, 0], self._question.levels, axis=0, method="inverted_cdf"
            )
            summaries[1:] = np.column_stack([means, quantiles.T])[1:]
        if self._form == COUNTER:
            np.maximum.accumulate(summaries, out=summaries)
        else:
            summaries -= 360 * np.floor(summaries[:, :1] / 360)
        return numbers

    def passing(self, side: str, limit: float, feature: int) -> Floats:
        passed = np.zeros(self._question.steps)
        if math.isnan(limit + self._base):
            return passed + np.nan
        share_passing(self._readings, 0, limit, 1.0 if side == "above" else -1.0, passed)
        return passed.clip(max=1)

    def totals(self) -> Floats:
        """How far it will have risen, or turned: a sum of its readings would mean nothing."""
        change = self.numbers[:, self._states :] - self._base
        return change if self._form == COUNTER else change - 360 * np.rint(change[:, :1] / 360)

    def sample(self, count: int) -> Floats:
        return self._readings[np.arange(count) % len(self._readings)]

    @cached_property
    def _unwound(self) -> Floats:
        if self._form == BEARING:
            return self._paths()
        return np.asarray(self._base + np.cumsum(self._paths() * self._lengths[:, None], axis=1))

    @cached_property
    def _readings(self) -> Floats:
        return self._unwound if self._form == COUNTER else self._unwound % 360
