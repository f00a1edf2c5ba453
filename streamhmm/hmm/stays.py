"""How long a state lasts, where the chance of leaving it depends on the time spent in it."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from streamhmm.base.documents import Section
from streamhmm.hmm.arrays import Numbers
from streamhmm.hmm.kernels.compiling import Floats

MOST_PHASES = 2048  # of all states together; whole sequences cost their square at each step
FOREVER = 1e9  # steps


class Stay(Section):
    """A stay passes through phases, and remains in the last for as long as it goes on."""

    leaving: Numbers  # in each phase, the chance that the next step is in another state
    stride: Annotated[float, Field(ge=1, le=1e6)] = 1.0  # the mean steps in a phase

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.leaving.ndim > 1 or not ((self.leaving >= 0) & (self.leaving <= 1)).all():
            raise ValueError("`leaving` is a list of probabilities")
        return self

    def padded(self, phases: int) -> Floats:
        return np.pad(self.leaving, (0, phases - len(self.leaving)), mode="edge")

    @property
    def mean(self) -> float:
        """In steps; infinite if it may never end."""
        onward = (1 - self.leaving) / self.stride
        onward[-1] = 0
        with np.errstate(divide="ignore", invalid="ignore"):
            visit = 1 / (self.leaving + onward)
            reached = np.cumprod(np.r_[1, (onward * visit)[:-1]])
            return float(np.where(reached > 0, reached * visit, 0).sum())

    def median_left(self, phases: int) -> Floats:
        """From each phase, the median steps until another state; NaN if that may never come."""
        hazards = np.maximum(-np.log1p(-np.minimum(self.padded(phases), 1 - 1e-15)), 1e-12)
        lengths = np.r_[np.full(phases - 1, self.stride), FOREVER]
        times, totals = (np.r_[0, np.cumsum(parts)] for parts in (lengths, hazards * lengths))
        left = np.interp(totals[:-1] + np.log(2), totals, times, right=np.nan) - times[:-1]
        return np.asarray(np.ceil(left - 1e-6))


def packed_stays(stays: Sequence[Stay]) -> Floats:
    """As `layout.stays_of` reads them."""
    phases = max(len(stay.leaving) for stay in stays)
    paces = [1 / stay.stride for stay in stays]
    tables = [stay.padded(phases) for stay in stays], [stay.median_left(phases) for stay in stays]
    return np.concatenate([paces, *tables], axis=None)
