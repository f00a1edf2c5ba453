"""What a step of the engine gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.entries import StoredModel
from streamhmm.engine.feeds import Feed
from streamhmm.engine.state.tables import Table
from streamhmm.hmm.kernels.compiling import Floats


@dataclass
class Outlook:
    """For each step ahead."""

    times: list[int]
    numbers: list[list[float]]  # its belief, and then its forecast
    passing: dict[str, list[float]]  # the probability of having gone "above" or "below" the limit


@dataclass
class Results:
    """A row for each observation. Read it before the engine next changes: the names are shared."""

    rows: Table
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
