"""Counts of independent events, such as arrivals in an hour."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from streamhmm.hmm.arrays import Numbers, check_shape
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.emissions.distributions import POISSON, is_count
from streamhmm.hmm.kernels.compiling import Floats, inner
from streamhmm.hmm.kernels.layout import View
from streamhmm.hmm.learning.data import Training

CODE = 1
LARGEST_MEAN = 1e15  # beyond it, floats skip whole numbers
_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(1024)])


class Poisson(Emission):
    code: ClassVar = CODE
    counts_only: ClassVar = True
    per_state: ClassVar = ("rates",)

    family: Literal["poisson"] = "poisson"
    rates: Numbers

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_means("rates", self.rates)
        return self

    @classmethod
    def estimate(cls, training: Training, posteriors: Floats) -> Self:
        return cls.model_construct(rates=mean_counts(training, posteriors))

    def parameters(self) -> list[Any]:
        with np.errstate(divide="ignore"):
            return [self.rates, np.log(self.rates)]

    def header(self) -> dict[str, float]:
        return {"distribution": POISSON}

    def describe(self, state: int) -> dict[str, Any]:
        return self._described_by(self.rates[state], self.rates[state] ** 0.5)

    def levels(self) -> Floats:
        return self.rates

    def decode(self, values: Floats) -> Any:
        return values[:, 0].astype(np.int64)


def check_means(name: str, means: Floats) -> None:
    check_shape(name, means, (len(means),), "one per state")
    if (means < 0).any() or (means > LARGEST_MEAN).any():
        raise ValueError(f"{name} must lie between 0 and {LARGEST_MEAN:g}")


def mean_counts(training: Training, posteriors: Floats) -> Floats:
    """Each state's mean count."""
    if training.features:
        raise ValueError("a count family takes one number at each step; use gaussian for vectors")
    counts = np.where(training.observed[:, 0], training.values[:, 0], 0.0)
    if not training.are_counts:
        row = ((counts < 0) | (counts % 1 != 0) | (counts >= LARGEST_MEAN)).argmax()
        raise ValueError(f"observation {row + 1} is {counts[row]:g}, which is not a count")
    totals = counts @ posteriors + training.priors.emissions
    means: Floats = np.minimum(totals / (training.any_observed @ posteriors), LARGEST_MEAN)
    return means


@inner
def log_factorial(count: float) -> float:
    return _LOG_FACTORIALS[int(count)] if count < len(_LOG_FACTORIALS) else math.lgamma(count + 1)


@inner
def log_likelihoods(header: View, parameters: Floats, columns: Floats, out: Floats) -> None:
    states, steps = header.components, columns.shape[1]
    ways = out[:steps]  # the first state's place holds what all share, until its own turn
    for t in range(steps):
        ways[t] = log_factorial(columns[0, t]) if is_count(columns[0, t]) else math.inf
    for k in range(states - 1, -1, -1):
        own, rate, log_rate = out[k * steps :], parameters[k], parameters[states + k]
        for t in range(steps):
            x = columns[0, t]
            value = (x * log_rate if x > 0 else 0.0) - rate - ways[t]
            own[t] = 0.0 if math.isnan(x) else value
