"""Series that wander or follow the clock: states are bands around what is usual for the time."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from streamhmm.hmm.arrays import LARGEST, Numbers, check_shape
from streamhmm.hmm.emissions import seasons
from streamhmm.hmm.emissions.bands import baseline
from streamhmm.hmm.emissions.bands.baseline import BANDS, BANDS_SIZE, USUAL, USUAL_SIZE
from streamhmm.hmm.emissions.distributions import LOG_ROOT_TAU, NORMAL, TINY
from streamhmm.hmm.emissions.remembering import Periods, Remembering
from streamhmm.hmm.emissions.seasons import own_parameters
from streamhmm.hmm.kernels.compiling import Floats, inner
from streamhmm.hmm.kernels.layout import Packed, as_floats, header_of
from streamhmm.hmm.kernels.views import records
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.series import Series

# The outer bands' means, in spreads, so that a reading is high from one spread up. A steady trend
# runs 0.8 spreads ahead of the usual, and so stays normal.
OUTER = 2.0
LEEWAY = 1.2  # EM may only move a mean outwards, by this factor, so that no name drifts
SDS = (0.4, 1.2)  # narrower, and a reading between two bands would be a surprise
YEAR_OF_DAYS, READINGS = 365, 2000  # what "recent" means, for daily data and for finer
FEWEST_REMEMBERED = 150  # readings; three years of weekly ones


class Bands(Remembering):
    code: ClassVar = baseline.CODE
    per_state: ClassVar = ("means",)
    usual_states: ClassVar = 3

    family: Literal["bands"] = "bands"
    interval: float = Field(default=0.0, ge=0)  # as in the regression family
    phase: float = 0.0
    periods: Periods = ()
    memory: float = Field(default=READINGS, ge=2)  # readings over which the usual is taken
    start: float = Field(ge=-LARGEST, le=LARGEST)  # the level to assume before any reading
    floor: float = Field(ge=1 / LARGEST, le=LARGEST)  # the least spread
    means: Numbers  # for each state, in spreads from the usual
    sd: Annotated[float, Field(ge=1e-6, le=1e6)] = 0.8  # likewise, of all states

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_shape("means", self.means, (len(self.means),), "one per state")
        return self

    @classmethod
    def estimate(cls, training: Training, posteriors: Floats) -> Self:
        if training.features:
            raise ValueError("the bands family takes one number at each step")
        calendar = seasons.calendar_of(training)
        days = calendar["interval"] / seasons.DAY
        return cls.model_construct(
            **calendar,
            memory=max(YEAR_OF_DAYS / days, FEWEST_REMEMBERED) if days >= 1 else READINGS,
            start=float(np.median(training.values[training.observed][: baseline.UNCLIPPED])),
            floor=float(max(0.5 * training.resolution[0], 0.1 * training.noise[0])),
            means=_nominal(posteriors.shape[1]),
        )

    def maximise(self, training: Training, rows: Floats, posteriors: Floats) -> Self:
        seen = training.observed[:, 0]
        values, centres, spreads = rows[seen].T
        z = np.clip(
            (values - centres) / spreads, -OUTER - baseline.CLIPPING, OUTER + baseline.CLIPPING
        )
        weights, nominal = posteriors[seen], _nominal(len(self.means))
        bounds = np.sort([nominal, LEEWAY * nominal], axis=0)
        means = np.clip(z @ weights / (weights.sum(axis=0) + TINY), *bounds)
        sd = math.sqrt(((z[:, None] - means) ** 2 * weights).sum() / weights.sum())
        return self.model_copy(update={"means": means, "sd": float(np.clip(sd, *SDS))})

    def first_past(self) -> Floats:
        return self._rows_and_past(Series.of(np.array([[self.start]])))[1]

    def parameters(self) -> list[Any]:
        bands = as_floats(BANDS, sd=self.sd, memory=self.memory, start=self.start, floor=self.floor)
        return [*seasons.packed_calendar(self.phase, self.periods), bands, self.means]

    def header(self) -> dict[str, float]:
        return {
            "distribution": NORMAL,
            "row_size": 1 + USUAL_SIZE,
            "past_size": baseline.past_size(self.periods),
            "step_seconds": self.interval,
        }

    def describe(self, state: int) -> dict[str, Any]:
        """It has no level of its own, only an `offset` from the usual, in spreads."""
        return self._described_by(None, self.sd) | {"offset": float(self.means[state])}

    def levels(self) -> Floats:
        return self.means


def _nominal(states: int) -> Floats:
    return np.linspace(-OUTER, OUTER, states) if states > 1 else np.zeros(1)


@inner
def log_likelihoods(model: Packed, columns: Floats, out: Floats) -> None:
    parameters, steps = own_parameters(model), columns.shape[1]
    sd = records(parameters, BANDS)[0].sd
    for t in range(steps):
        value, centre, spread = columns[0, t], columns[1, t], columns[2, t]
        constant = -math.log(sd * spread) - LOG_ROOT_TAU
        for k in range(header_of(model).states):
            # So far out, squares would round the states' differences away.
            z = (min(max((value - centre) / spread, -1e6), 1e6) - parameters[BANDS_SIZE + k]) / sd
            out[k * steps + t] = 0.0 if math.isnan(value) else constant - 0.5 * z * z


@inner
def locate(model: Packed, row: Floats, locations: Floats, scales: Floats) -> None:
    parameters, usual = own_parameters(model), records(row[1:], USUAL)[0]
    for k in range(header_of(model).states):
        locations[k] = usual.centre + parameters[BANDS_SIZE + k] * usual.spread
        scales[k] = records(parameters, BANDS)[0].sd * usual.spread
