"""The families whose distributions depend on the past, and the kernels that keep it for them."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PlainSerializer

from streamhmm.hmm.emissions.bands import baseline
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.emissions.regression import regressors
from streamhmm.hmm.kernels.compiling import Floats, copy, inlined, kernel
from streamhmm.hmm.kernels.layout import Packed, header_of
from streamhmm.hmm.series import LINK_STEPS, START, STEP, Links, Series

Periods = Annotated[
    tuple[Annotated[float, Field(ge=2, le=1e9)], ...], Field(max_length=4), PlainSerializer(list)
]


class Remembering(Emission):
    remembers: ClassVar = True

    def prepare(self, series: Series) -> Floats:
        return self._rows_and_past(series)[0]

    @property
    def season_lengths(self) -> tuple[float, ...]:
        return tuple(getattr(self, "periods", ()))

    def _rows_and_past(self, series: Series) -> tuple[Floats, Floats]:
        states = len(self.levels())
        model = self.pack(np.ones(states), np.eye(states))
        header = header_of(model)
        rows = np.empty((len(series), header.row_size))
        past = np.empty(header.past_size)
        _describe_all(model, series.values, series.links, series.seconds, past, rows)
        return rows, past


@inlined
def describe(model: Packed, past: Floats, clock: float, row: Floats) -> None:
    """Fill in the rest of a row whose features and inputs are set."""
    if header_of(model).family == baseline.CODE:
        baseline.describe(model, past, clock, row)
    else:
        regressors.describe(model, past, clock, row)


@inlined
def absorb(model: Packed, past: Floats, clock: float, row: Floats) -> None:
    """Add a described row to the past."""
    if header_of(model).family == baseline.CODE:
        baseline.absorb(model, past, clock, row)
    else:
        regressors.absorb(model, past, clock, row)


@inlined
def skip(model: Packed, past: Floats, steps: int) -> None:
    """Let steps pass with no observation."""
    past[0] += steps
    if header_of(model).family != baseline.CODE:
        regressors.skip(model, past, steps)


@kernel
def _describe_all(
    model: Packed, values: Floats, links: Links, clock: Floats, past: Floats, rows: Floats
) -> None:
    for t in range(len(values)):
        if links[t] == START:
            for i in range(len(past)):
                past[i] = 0.0
        elif links[t] > STEP:
            skip(model, past, LINK_STEPS[links[t]] - 1)
        copy(values[t][: header_of(model).columns], rows[t])
        describe(model, past, clock[t], rows[t])
        absorb(model, past, clock[t], rows[t])
