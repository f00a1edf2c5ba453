"""Series that drift or have seasons: states differ in how the next value follows from the past.

The change from the last value is `regressors · coefficients + scale · Student-t noise`, where the
scale follows the size of recent errors. Counts are modelled by their square roots.
"""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from streamhmm.hmm.arrays import Names, Numbers, Positives, check_shape
from streamhmm.hmm.emissions import seasons
from streamhmm.hmm.emissions.base import MAX_FEATURES
from streamhmm.hmm.emissions.distributions import (
    ANSCOMBE,
    ROOT_STUDENT,
    STUDENT,
    root,
    student_log_constant,
    student_log_shape,
)
from streamhmm.hmm.emissions.regression import regressors
from streamhmm.hmm.emissions.regression.regressors import (
    BASELINE,
    BASELINE_SIZE,
    POOLED_FIT,
    Feature,
    expected,
    feature_of,
)
from streamhmm.hmm.emissions.remembering import Periods, Remembering
from streamhmm.hmm.kernels.compiling import Floats, inlined, inner
from streamhmm.hmm.kernels.layout import Packed, as_floats, header_of
from streamhmm.hmm.kernels.views import scratch
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.series import Series

CODE = 6
# In observations' worth: the pull of pooled coefficients to 0, of each state's to the pooled
# ones, and of each state's variance to the pooled one.
POOLED_RIDGE, STATE_RIDGE, VARIANCE_PRIOR = 5.0, 30.0, 2.0
HALF_LIFE = 50  # of a row's weight, in longest periods
_MOVEMENTS = {1: ("steady",), 2: ("calm", "volatile"), 3: ("calm", "steady", "volatile")}


class Regression(Remembering):
    code: ClassVar = CODE
    per_state: ClassVar = ("scales", "coefficients")
    usual_states: ClassVar = 3  # calm, steady and volatile
    autoregressive: ClassVar = True

    family: Literal["regression"] = "regression"
    features: Annotated[Names, Field(max_length=MAX_FEATURES)] | None = None
    inputs: Names = ()
    counts: bool = False
    df: float = Field(default=6.0, gt=2, le=1e6)
    interval: float = Field(default=0.0, ge=0)  # seconds in a step; 0 counts observations instead
    phase: float = 0.0
    periods: Periods = ()
    # For each feature:
    start: Numbers  # the value that a simulation sets out from
    noise: Numbers  # the size of errors to assume before any are seen
    floor: Positives  # the least scale
    spread: Positives  # of the pooled fit's scaled errors
    pooled: Numbers  # coefficients of the fit without states, which measures recent errors
    # For each state and feature:
    scales: Positives
    coefficients: Numbers

    @model_validator(mode="after")
    def _check(self) -> Self:
        features, states = self.dimensions, len(self.scales)
        count = regressors.regressor_count(len(self.periods), len(self.inputs))
        for name in ("start", "noise", "floor", "spread"):
            check_shape(name, getattr(self, name), (features,), "one per feature")
        check_shape("pooled", self.pooled, (features, count), "one per feature and regressor")
        check_shape("scales", self.scales, (states, features), "one per state and feature")
        shape = (states, features, count)
        check_shape("coefficients", self.coefficients, shape, "per state, feature and regressor")
        return self

    @classmethod
    def estimate(cls, training: Training, posteriors: Floats) -> Self:
        """The pooled fit in every state, from calm to wild."""
        model = cls._unfitted(training)
        # The regressors depend on the pooled fit, through the scale and the clipping of glitches.
        for _ in range(3):
            model = model.repooled(training)
        states = posteriors.shape[1]
        widths = np.geomspace(0.4, 2, states) ** 0.5 if states > 1 else np.ones(1)
        scales, coefficients = np.outer(widths, model.spread), np.tile(model.pooled, (states, 1, 1))
        return model.model_copy(update={"scales": scales, "coefficients": coefficients})

    @classmethod
    def _unfitted(cls, training: Training) -> Self:
        calendar, features = seasons.calendar_of(training), training.values.shape[1]
        count = regressors.regressor_count(len(calendar["periods"]), len(training.inputs))
        values = np.sqrt(training.values + ANSCOMBE) if training.are_counts else training.values
        changes = np.abs(np.diff(values, axis=0, prepend=values[:1]))
        return cls.model_construct(
            features=training.features or None,
            inputs=training.inputs,
            counts=training.are_counts,
            **calendar,
            start=np.nanmedian(training.values, axis=0),
            noise=np.array([np.median(np.r_[c[np.isfinite(c)][:100], 0]) for c in changes.T]),
            floor=np.maximum(0.3 * training.resolution, 0.01 * training.noise),
            spread=np.full(features, 2.0),
            pooled=np.zeros((features, count)),
            scales=np.ones((1, features)),
            coefficients=np.zeros((1, features, count)),
        )

    def repooled(self, training: Training) -> Self:
        rows, pooled, spread = self.prepare(training.series), self.pooled.copy(), self.spread.copy()
        for d in range(len(pooled)):
            x, y, weights = self._scaled_problem(training, rows, d)
            for _ in range(2):
                trust = weights * self._trust(y - x @ pooled[d], spread[d])
                pooled[d] = ridge(x, y, trust, np.zeros_like(pooled[d]), POOLED_RIDGE)
                squares = trust @ (y - x @ pooled[d]) ** 2 + VARIANCE_PRIOR
                spread[d] = max(math.sqrt(squares / (weights.sum() + VARIANCE_PRIOR)), 0.3)
        return self.model_copy(update={"pooled": pooled, "spread": spread})

    def maximise(self, training: Training, rows: Floats, posteriors: Floats) -> Self:
        coefficients, scales = self.coefficients.copy(), self.scales.copy()
        for d, (pooled, spread) in enumerate(zip(self.pooled, self.spread, strict=True)):
            x, y, recency = self._scaled_problem(training, rows, d)
            for k, weights in enumerate(posteriors.T * recency):
                trust = weights * self._trust(y - x @ coefficients[k, d], scales[k, d])
                coefficients[k, d] = ridge(x, y, trust, pooled, STATE_RIDGE)
                squares = trust @ (y - x @ coefficients[k, d]) ** 2 + VARIANCE_PRIOR * spread**2
                variance = squares / (weights.sum() + VARIANCE_PRIOR)
                scales[k, d] = math.sqrt(max(variance, 0.001 * spread**2))
        return self.model_copy(update={"coefficients": coefficients, "scales": scales})

    def settled(self) -> Self:
        # A state fitted to a run of repeated values would be too sure of the next one.
        return self.model_copy(update={"scales": np.maximum(self.scales, 0.1**0.5 * self.spread)})

    def _scaled_problem(
        self, training: Training, rows: Floats, feature: int
    ) -> tuple[Floats, Floats, Floats]:
        """Regressors and changes in units of the scale, and each row's weight."""
        columns = training.series.values.shape[1]
        part = np.hsplit(rows[:, columns:], len(self.pooled))[feature]
        baseline = part[:, :BASELINE_SIZE].view(BASELINE)[:, 0]
        z = np.sqrt(np.abs(rows[:, feature] + ANSCOMBE)) if self.counts else rows[:, feature]
        y = (z - baseline["last"]) / baseline["scale"]
        weights = np.isfinite(y).astype(np.float64)
        if self.periods:
            weights *= 0.5 ** (training.ages / (HALF_LIFE * max(self.periods)))
        x = part[:, BASELINE_SIZE:] / baseline["scale"][:, None]
        return x, np.clip(np.nan_to_num(y), -1e50, 1e50), weights

    def _trust(self, errors: Floats, scale: float) -> Floats:
        return (self.df + 1) / (self.df + (errors / scale) ** 2)

    def first_past(self) -> Floats:
        """That after seeing `start` once."""
        return self._rows_and_past(Series.of(np.r_[self.start, np.zeros(len(self.inputs))][None]))[
            1
        ]

    def parameters(self) -> list[Any]:
        blocks = seasons.packed_calendar(self.phase, self.periods)
        for d, pooled in enumerate(self.pooled):
            fit = as_floats(
                POOLED_FIT, noise=self.noise[d], floor=self.floor[d], spread=self.spread[d]
            )
            blocks += [fit, pooled, np.column_stack([self.scales[:, d], self.coefficients[:, d]])]
        return blocks

    def header(self) -> dict[str, float]:
        features, count = self.pooled.shape
        inputs = len(self.inputs)
        return {
            "distribution": ROOT_STUDENT if self.counts else STUDENT,
            "df": self.df,
            "row_size": features + inputs + features * (BASELINE_SIZE + count),
            "past_size": regressors.past_size(self.periods, features, inputs),
            "step_seconds": self.interval,
        }

    def state_names(self) -> tuple[str, ...] | None:
        return _MOVEMENTS.get(len(self.scales))

    def describe(self, state: int) -> dict[str, Any]:
        """It has no level, and its spread is relative to the usual one."""
        return self._described_by(None, self.scales[state] / self.spread)

    def levels(self) -> Floats:
        return np.asarray(np.log(self.scales).mean(axis=1))


def ridge(x: Floats, y: Floats, weights: Floats, centre: Floats, pull: float) -> Floats:
    """Weighted least squares, pulled towards `centre` in a way that does not depend on units."""
    weighted = x.T * weights
    gram = weighted @ x
    size = np.sqrt(np.diag(gram))
    size[size < 1e-150] = math.inf  # a regressor that is always 0 stays at the centre
    system = gram / size / size[:, None] + np.eye(len(size)) * pull / max(weights.sum(), 1e-9)
    solution: Floats = centre + np.linalg.solve(system, weighted @ (y - x @ centre) / size) / size
    return solution


@inlined
def _in_state(feature: Feature, state: int) -> tuple[float, float]:
    """A feature's location and scale."""
    fitted = feature.by_state[state * (1 + len(feature.pooled)) :]
    return expected(fitted[1:], feature), fitted[0] * feature.baseline.scale


@inner
def log_likelihoods(model: Packed, columns: Floats, out: Floats) -> None:
    header = header_of(model)
    steps = columns.shape[1]
    constant = student_log_constant(header.df)
    row = scratch(header.row_size)
    for t in range(steps):
        for c in range(len(row)):
            row[c] = columns[c, t]
        for k in range(header.states):
            out[k * steps + t] = 0.0
        for d in range(header.features):
            feature = feature_of(model, row, d)
            z = row[d]
            stretch = 1.0
            if math.isnan(z) or math.isnan(feature.baseline.last):
                continue  # a first reading only sets the level
            if header.distribution == ROOT_STUDENT:
                z = root(z)
                stretch = 2 * z if row[d] >= 0 else math.inf
            for k in range(header.states):
                location, scale = _in_state(feature, k)
                shape = student_log_shape(header.df, (z - location) / scale)
                out[k * steps + t] += constant + shape - math.log(scale * stretch)


@inner
def locate(model: Packed, row: Floats, locations: Floats, scales: Floats) -> None:
    header = header_of(model)
    for d in range(header.features):
        feature = feature_of(model, row, d)
        for k in range(header.states):
            i = d * header.states + k
            locations[i], scales[i] = _in_state(feature, k)
