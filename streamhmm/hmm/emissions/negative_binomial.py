"""Counts that vary more than a Poisson's: the variance is mean + mean² / size."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator
from scipy.special import digamma, gammaln

from streamhmm.hmm.arrays import Numbers, Positives, check_shape
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.emissions.distributions import NEGATIVE_BINOMIAL, is_count
from streamhmm.hmm.emissions.poisson import check_means, log_factorial, mean_counts
from streamhmm.hmm.kernels.compiling import Floats, inner
from streamhmm.hmm.kernels.layout import View
from streamhmm.hmm.learning.data import Training

CODE = 2
SIZES = (1e-2, 1e6)  # the largest is as good as a Poisson


class NegativeBinomial(Emission):
    code: ClassVar = CODE
    counts_only: ClassVar = True
    per_state: ClassVar = ("means", "sizes")

    family: Literal["negative_binomial"] = "negative_binomial"
    means: Numbers
    sizes: Positives

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_means("means", self.means)
        check_shape("sizes", self.sizes, self.means.shape, "one per state")
        if (self.sizes < SIZES[0]).any() or (self.sizes > SIZES[1]).any():
            raise ValueError(f"sizes must lie between {SIZES[0]:g} and {SIZES[1]:g}")
        return self

    @classmethod
    def estimate(cls, training: Training, posteriors: Floats) -> Self:
        means = np.maximum(mean_counts(training, posteriors), 1e-12)
        seen = training.observed[:, 0]
        counts, index = np.unique(training.values[seen, 0], return_inverse=True)
        shares = np.array([np.bincount(index, w) / w.sum() for w in posteriors[seen].T])

        def slope(sizes: Floats) -> Floats:
            """Of the mean log-likelihood, against the log of the size."""
            gain = (shares * digamma(counts + sizes[:, None])).sum(axis=1) - digamma(sizes)
            return np.asarray(sizes * (gain - np.log1p(means / sizes)))

        # The method of moments, then Newton's method.
        excess = (shares * (counts - means[:, None]) ** 2).sum(axis=1) - means
        sizes = np.clip(means**2 / np.maximum(excess, 1e-100), *SIZES)
        for _ in range(4):
            here = slope(sizes)
            bend = (here - slope(sizes * math.exp(0.01))) / 0.01
            sizes = np.clip(sizes * np.exp(np.clip(here / np.maximum(bend, 1e-9), -1, 1)), *SIZES)
        return cls.model_construct(means=means, sizes=sizes)

    def parameters(self) -> list[Any]:
        constants = -gammaln(self.sizes) - self.sizes * np.log1p(self.means / self.sizes)
        with np.errstate(divide="ignore"):
            return [
                self.means,
                self.sizes,
                np.log(self.means / (self.means + self.sizes)),
                constants,
            ]

    def header(self) -> dict[str, float]:
        return {"distribution": NEGATIVE_BINOMIAL}

    def describe(self, state: int) -> dict[str, Any]:
        mean = self.means[state]
        return self._described_by(mean, (mean + mean**2 / self.sizes[state]) ** 0.5)

    def levels(self) -> Floats:
        return self.means

    def decode(self, values: Floats) -> Any:
        return values[:, 0].astype(np.int64)


@inner
def log_likelihoods(header: View, parameters: Floats, columns: Floats, out: Floats) -> None:
    steps = columns.shape[1]
    states = header.components
    sizes, log_odds = parameters[states:], parameters[2 * states :]
    constants = parameters[3 * states :]
    for t in range(steps):
        x = columns[0, t]
        for k in range(states):
            if is_count(x):
                ways = math.lgamma(x + sizes[k]) - log_factorial(x)
                out[k * steps + t] = constants[k] + ways + (x * log_odds[k] if x > 0 else 0.0)
            else:
                out[k * steps + t] = 0.0 if math.isnan(x) else -math.inf
