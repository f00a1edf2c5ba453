"""What a step of the engine gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.feeds import Feed
from streamhmm.engine.state.rows import NONE, Rows
from streamhmm.hmm.kernels.compiling import Floats


@dataclass
class Outlook:
    """For each step ahead."""

    times: list[int]
    numbers: list[list[float]]  # its belief, and then its forecast
    passing: dict[str, list[float]]  # the probability of having gone "above" or "below" the limit
    total: list[list[float]] | None = None  # like the forecast, of the sum so far


@dataclass
class Results:
    """A row for each observation. Read it before the engine next changes: the names are shared."""

    rows: Rows
    values: Floats
    # The belief, the next belief, then the symbols' probabilities or each feature's mean and
    # quantiles.
    numbers: Floats
    names: Sequence[str]
    feeds: Sequence[Feed]
    models: Mapping[int, StoredModel]
    symbols: Mapping[float, str]
    ahead: dict[int, Outlook] = field(default_factory=dict)  # by row, where its feed asks
    alerts: list[Alert] = field(default_factory=list)
    refit_due: bool = False  # the step stopped after these rows for that reason

    def __len__(self) -> int:
        return len(self.rows)

    def cut_to(self, count: int) -> None:
        if count < len(self):
            self.rows, self.values, self.numbers = (
                self.rows[:count],
                self.values[:count],
                self.numbers[:count],
            )

    def forecasts(self, size: int) -> Floats:
        """The first `size` numbers of each row's forecast; NaN where it has none."""
        forecasts = np.full((len(self), size), np.nan)
        for number in set(self.rows["model"].tolist()) - {NONE}:
            rows = self.rows["model"] == number
            first = 2 * len(self.models[number].states)
            forecasts[rows] = self.numbers[rows, first : first + size]
        return forecasts
