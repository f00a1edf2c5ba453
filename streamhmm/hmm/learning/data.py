"""The data that a fit learns from, and what it assumes before seeing them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamhmm.hmm.kernels.compiling import Flags, Floats
from streamhmm.hmm.series import Series

SAMPLE = 8000  # rows that are enough to judge a series' noise and resolution


@dataclass(frozen=True)
class Priors:
    """Pseudo-observations that turn maximum likelihood into MAP.

    Attributes:
        transitions: Added to each transition's count, so that none becomes impossible. More than
            three from one state share three times this. A 0 in the `start` model stays 0.
        stay: Added again to staying in a state. Raise it when states should last longer.
        emissions: Added to each symbol's count, Poisson total and variance, so none reaches 0.
        anchor: Observations' worth of pull towards the `start` model. Raise it so that a state
            which the data seldom visit keeps its meaning.
    """

    transitions: float = 0.1
    stay: float = 0.0
    emissions: float = 0.1
    anchor: float = 0.0

    def __post_init__(self) -> None:
        if not all(0 <= count < np.inf for count in vars(self).values()):
            raise ValueError("priors are counts, so they must be finite and at least 0")


NO_PRIORS = Priors(0, 0, 0, 0)


@dataclass(frozen=True)
class Training:
    """A series to fit, with the names of its columns and statistics that every state shares."""

    series: Series
    priors: Priors
    features: tuple[str, ...] = ()  # empty for a scalar
    inputs: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()
    periods: tuple[float, ...] | None = None  # of seasons, in steps; None to work them out
    diagonal: bool = False  # whether a Gaussian vector's features are independent
    may_be_counts: bool = True  # False when readings outside this series are known not to be

    @cached_property
    def values(self) -> Floats:
        """The observations without the inputs."""
        return np.ascontiguousarray(self.series.values[:, : max(len(self.features), 1)])

    @cached_property
    def observed(self) -> Flags:
        return ~np.isnan(self.values)

    @cached_property
    def complete(self) -> bool:
        return bool(self.observed.all() and len(self.values))

    @cached_property
    def any_observed(self) -> Floats:
        """1 for a row with any reading, else 0."""
        rows = np.ones(len(self.values)) if self.complete else self.observed.any(axis=1)
        return np.asarray(rows, dtype=np.float64)

    @cached_property
    def are_counts(self) -> bool:
        if self.features or not self.may_be_counts:
            return False
        seen = self._columns[0]
        return bool(((seen >= 0) & (seen == np.floor(seen)) & (seen < 1e15)).all())

    @cached_property
    def ages(self) -> Floats:
        """For each row, the steps until its sequence ends."""
        starts = self.series.starts
        ends = np.r_[np.flatnonzero(starts)[1:], len(starts)]
        return np.asarray(ends[np.cumsum(starts) - 1] - np.arange(1.0, len(starts) + 1))

    @cached_property
    def resolution(self) -> Floats:
        """Per feature, the quantisation step: the least difference between two readings."""
        steps = []
        for column in self._columns:
            sample = column[:: len(column) // SAMPLE + 1]
            distinct = np.unique(np.r_[sample, column.min(), column.max()])
            gaps = np.diff(distinct)
            gaps = gaps[gaps > 1e-14 * np.abs(distinct).max()]  # smaller ones are rounding
            steps.append(gaps.min() if len(gaps) else 1e-3 * (abs(distinct[0]) or 1))
        return np.maximum(steps, 1e-90)

    @cached_property
    def noise(self) -> Floats:
        """Per feature, the spread within a state, judged by the smaller changes between steps."""
        changes = [np.abs(np.diff(column[:SAMPLE])) for column in self._columns]
        # A tenth of the changes in white noise are below 0.178 of its standard deviation.
        sds = [np.quantile(c[c > 0], 0.1) / 0.178 if c.any() else 0 for c in changes]
        widest = [np.ptp(column[:SAMPLE]) / 2 for column in self._columns]
        return np.maximum(np.minimum(sds, widest), 0.4 * self.resolution)

    @cached_property
    def least_scale(self) -> Floats:
        """Per feature, the narrowest a state may be."""
        if not self.priors.emissions:
            return 1e-6 * self.noise
        # Any narrower, and a state would claim more than all the probability for one reading.
        return np.maximum(0.4 * self.resolution, 1e-3 * self.noise)

    @cached_property
    def _columns(self) -> list[Floats]:
        pairs = zip(self.values.T, self.observed.T, strict=True)
        return [column if self.complete else column[seen] for column, seen in pairs]

    def check(self) -> None:
        for d in () if self.complete else np.flatnonzero(~self.observed.any(axis=0)):
            what = f"feature {self.features[d]!r} has" if self.features else "there are"
            raise ValueError(f"{what} no readings to learn from")

    def without_glitches(self, strict: bool = False) -> "Training":
        """The same with lone, distant readings missing: each would capture a state.

        Distant is twenty times the range of the rest or, if `strict`, four times their noise.
        """
        if self.symbols:
            return self
        values = self.series.values.copy()
        for d, column in enumerate(self._columns):
            if len(column) < 10:
                continue
            trim = max(1, len(column) // 100)
            low, high = np.partition(column, (trim, -trim - 1))[[trim, -trim - 1]]
            margin = 20 * (high - low) or 1000 * max(abs(high), 1)
            if strict and high > low:
                margin = min(margin, 4 * self.noise[d])
            far = (values[:, d] < low - margin) | (values[:, d] > high + margin)
            values[far & ~np.r_[False, far[:-1]] & ~np.r_[far[1:], False], d] = np.nan
        return replace(self, series=replace(self.series, values=values))
