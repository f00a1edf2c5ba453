"""Filtering one observation at a time from Python."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from streamhmm.hmm.arrays import LARGEST
from streamhmm.hmm.inference import step
from streamhmm.hmm.inference.forecast import Forecast
from streamhmm.hmm.inference.phases import steps_left
from streamhmm.hmm.kernels.compiling import Floats, kernel
from streamhmm.hmm.kernels.layout import Memory, Packed, Work, filter_memory, new_work
from streamhmm.hmm.series import Series

if TYPE_CHECKING:
    from streamhmm.hmm.model import HMM


class OnlineFilter:
    """A belief that follows a stream. It starts at the model's `prior` or `initial`."""

    def __init__(self, model: "HMM") -> None:
        self._emission = model.emission
        self._model = model.packed
        self._memory = model.first_memory()
        self._work = new_work(self._model)
        self._values = np.empty((1, len(model.emission.column_names)))
        self._belief = filter_memory(self._model, self._memory).belief
        self._symbols = {symbol: float(i) for i, symbol in enumerate(model.emission.symbol_names)}
        self._takes_a_number = self._values.size == 1 and not self._symbols

    @property
    def belief(self) -> Floats:
        """The probability of each state now."""
        return self._belief.copy()

    @property
    def steps_left(self) -> float:
        """The median steps until it leaves its likeliest state; NaN if it may never."""
        return steps_left(self._model, self._memory, int(self._belief.argmax()))

    def predict(self, steps: int = 1) -> None:
        """Let time pass."""
        if steps < 0:
            raise ValueError("steps cannot be negative")
        step.predict(self._model, self._memory, steps, self._work)

    def update(self, x: Any) -> float:
        """Weigh an observation with no time passing.

        Returns log p(x | the earlier ones): 0 if x is missing (None), -inf if it is impossible.
        """
        return self._advance(x, 0)

    def step(self, x: Any) -> float:
        """Predict, then update."""
        return self._advance(x, 1)

    def forecast(self, steps: int = 1, seed: int = 0) -> Forecast:
        return Forecast(self._model, self._memory, steps, seed)

    def follow(self, series: Series) -> None:
        """Step through a whole series."""
        _follow(self._model, self._memory, series.values, series.seconds, 1, self._work)

    def _advance(self, x: Any, steps: int) -> float:
        if self._takes_a_number and isinstance(x, float | int) and -LARGEST <= x <= LARGEST:
            self._values[0, 0] = x
        elif isinstance(x, str) and x in self._symbols:
            self._values[0, 0] = self._symbols[x]
        elif x is None:
            self._values.fill(math.nan)
        else:
            if isinstance(x, Mapping):
                x = [x.get(name) for name in self._emission.column_names]
            self._values[:] = self._emission.encode([x])
        return _follow(self._model, self._memory, self._values, _NO_CLOCK, steps, self._work)


_NO_CLOCK = np.full(1, math.nan)


@kernel
def _follow(
    model: Packed, memory: Memory, values: Floats, clock: Floats, steps: int, work: Work
) -> float:
    total = 0.0
    for t in range(len(values)):
        step.predict(model, memory, steps, work)
        step.set_row(model, memory, values[t], clock[t], work)
        total += step.update(model, memory, clock[t], 0.0, work)
    return total
