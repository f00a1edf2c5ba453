"""Real numbers and vectors with heavy-tailed noise, which stray readings hardly disturb."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from streamhmm.hmm.arrays import Names, Numbers, Positives, check_shape
from streamhmm.hmm.emissions.base import Emission
from streamhmm.hmm.emissions.distributions import STUDENT, student_log_constant, student_log_shape
from streamhmm.hmm.emissions.independent import by_feature, check_means, first_means, refine
from streamhmm.hmm.kernels.compiling import Floats, inner
from streamhmm.hmm.kernels.layout import View
from streamhmm.hmm.learning.data import Training

CODE = 5


class Student(Emission):
    code: ClassVar = CODE
    per_state: ClassVar = ("means", "scales")

    family: Literal["student_t"] = "student_t"
    features: Names | None = None
    df: float = Field(default=6.0, gt=2, le=1e6)
    means: Numbers
    scales: Positives

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_means(self.means, self.features)
        check_shape("scales", self.scales, self.means.shape, "one for each mean")
        return self

    @classmethod
    def estimate(cls, training: Training, posteriors: Floats) -> Self:
        means = first_means(training, posteriors)
        means, scales = refine(training, posteriors, means, np.ones_like(means))
        return cls.model_construct(features=training.features or None, means=means, scales=scales)

    def maximise(self, training: Training, rows: Floats, posteriors: Floats) -> Self:
        means, scales = refine(training, posteriors, self.means, self.scales, self.df)
        return self.model_copy(update={"means": means, "scales": scales})

    def parameters(self) -> list[Any]:
        scales = by_feature(self.scales)
        return [by_feature(self.means), scales, np.log(scales)]

    def header(self) -> dict[str, float]:
        return {"distribution": STUDENT, "df": self.df}

    def describe(self, state: int) -> dict[str, Any]:
        stretch = math.sqrt(self.df / (self.df - 2))
        return self._described_by(self.means[state], stretch * self.scales[state])

    def levels(self) -> Floats:
        return np.asarray(by_feature(self.means)[0])


@inner
def log_likelihoods(header: View, parameters: Floats, columns: Floats, out: Floats) -> None:
    steps = columns.shape[1]
    states, features, df = header.components, header.features, header.df
    scales, log_scales = parameters[states * features :], parameters[2 * states * features :]
    constant = student_log_constant(df)
    for t in range(steps):
        for k in range(states):
            total = 0.0
            for d in range(features):
                i = d * states + k
                if not math.isnan(columns[d, t]):
                    z = (columns[d, t] - parameters[i]) / scales[i]
                    total += constant - log_scales[i] + student_log_shape(df, z)
            out[k * steps + t] = total
