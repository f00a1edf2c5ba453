"""Real numbers and vectors with normal noise, independent (`sds`) or not (`covariances`)."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from streamhmm.hmm.arrays import Names, Numbers, Positives, check_shape
from streamhmm.hmm.emissions import correlated
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.emissions.distributions import LOG_ROOT_TAU, NORMAL
from streamhmm.hmm.emissions.independent import by_feature, check_means, first_means, refine
from streamhmm.hmm.kernels.compiling import Floats, inner
from streamhmm.hmm.kernels.layout import View
from streamhmm.hmm.learning.data import Training

CODE = 3


class Gaussian(Emission):
    code: ClassVar = CODE
    per_state: ClassVar = ("means", "sds", "covariances")

    family: Literal["gaussian"] = "gaussian"
    features: Names | None = None
    means: Numbers
    sds: Positives | None = None
    covariances: Numbers | None = None  # a matrix for each state, or just its diagonal

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_means(self.means, self.features)
        if self.sds is not None and self.covariances is None:
            check_shape("sds", self.sds, self.means.shape, "one for each mean")
        elif self.covariances is None or self.sds is not None or self.features is None:
            raise ValueError("give either `sds`, or `features` and `covariances`")
        elif self.covariances.shape != self.means.shape:
            correlated.check(self.means, self.covariances)
        elif (self.covariances < 1e-200).any():
            raise ValueError("every variance in `covariances` must be above 0")
        return self

    @classmethod
    def estimate(cls, training: Training, posteriors: Floats) -> Self:
        means = first_means(training, posteriors)
        means, sds = refine(training, posteriors, means, np.ones_like(means))
        start = cls.model_construct(features=training.features or None, means=means, sds=sds)
        if len(training.features) < 2 or training.diagonal:
            return start
        covariances = sds[:, :, None] ** 2 * np.eye(sds.shape[1])
        start = start.model_copy(update={"sds": None, "covariances": covariances})
        return start.maximise(training, training.values, posteriors)

    def maximise(self, training: Training, rows: Floats, posteriors: Floats) -> Self:
        if (matrices := self._matrices) is not None:
            means, matrices = correlated.refine(training, posteriors, self.means, matrices)
            return self.model_copy(update={"means": means, "covariances": matrices})
        means, sds = refine(training, posteriors, self.means, self._sds)
        spread = {"covariances": sds**2} if self.sds is None else {"sds": sds}
        return self.model_copy(update={"means": means, **spread})

    def parameters(self) -> list[Any]:
        if (matrices := self._matrices) is not None:
            return correlated.parameters(self.means, matrices)
        sds = by_feature(self._sds)
        return [by_feature(self.means), sds, 1 / sds, -np.log(sds) - LOG_ROOT_TAU]

    def header(self) -> dict[str, float]:
        return {
            "distribution": NORMAL,
            "family": CODE if self._matrices is None else correlated.CODE,
        }

    def describe(self, state: int) -> dict[str, Any]:
        sds = self._sds[state] if self._matrices is None else np.diag(self._matrices[state]) ** 0.5
        return self._described_by(self.means[state], sds)

    def levels(self) -> Floats:
        return np.asarray(by_feature(self.means)[0])

    @property
    def free_parameters(self) -> int:
        features = 1 if self._matrices is None else self.means.shape[1]
        return self.means.size * (features + 3) // 2

    @property
    def _matrices(self) -> Floats | None:
        full = self.covariances is not None and self.covariances.ndim == 3
        return self.covariances if full else None

    @property
    def _sds(self) -> Floats:
        return np.sqrt(np.asarray(self.covariances)) if self.sds is None else self.sds


@inner
def log_likelihoods(header: View, parameters: Floats, columns: Floats, out: Floats) -> None:
    states, features, steps = header.components, header.features, columns.shape[1]
    size = states * features
    for k in range(states):
        own = out[k * steps :]
        for d in range(features):
            i, column = d * states + k, columns[d]
            mean, inverse_sd = parameters[i], parameters[2 * size + i]
            constant = parameters[3 * size + i]
            for t in range(steps):
                z = (column[t] - mean) * inverse_sd
                own[t] = (own[t] if d else 0.0) + (0.0 if math.isnan(z) else constant - 0.5 * z * z)
