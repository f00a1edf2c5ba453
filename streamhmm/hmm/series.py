"""Observations as inference takes them: a table of floats, cut into sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamhmm.hmm.arrays import LARGEST
from streamhmm.hmm.kernels.compiling import Flags, Floats, Ints

# How a row follows the one before: as the start of another sequence, at once, or a step later.
# Links above STEP are leaps, over the numbers of steps listed here, which are 5% apart.
START, STAY, STEP = range(3)
LINK_STEPS = np.r_[1, 0, np.unique(np.geomspace(1, 1000, 142).round())].astype(np.int64)
Links = NDArray[np.uint8]


@dataclass(frozen=True)
class Series:
    values: Floats  # a row per step: features, then inputs; NaN where missing
    links: Links
    clock: Floats | None = None  # wall-clock seconds since 1970, for seasons

    @classmethod
    def of(
        cls, values: Floats, lengths: ArrayLike | None = None, times: ArrayLike | None = None
    ) -> "Series":
        sizes = np.asarray([len(values)] if lengths is None else lengths)
        whole = sizes.dtype.kind in "iu" and sizes.ndim == 1 and (sizes >= 0).all()
        if not whole or sizes.sum() != len(values):
            raise ValueError(f"lengths must be whole numbers that sum to {len(values)}, as x does")
        links = np.full(len(values), STEP, dtype=np.uint8)
        links[(np.cumsum(sizes) - sizes)[sizes > 0]] = START
        return cls(values, links, None if times is None else _seconds(times, len(values)))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def starts(self) -> Flags:
        return np.asarray(self.links == START)

    @cached_property
    def leaps(self) -> Ints:
        """For each row, the steps before it that have no row of their own."""
        return np.asarray(np.maximum(LINK_STEPS - 1, 0)[self.links])

    @property
    def seconds(self) -> Floats:
        """The clock, NaN where there is none."""
        return np.full(len(self), np.nan) if self.clock is None else self.clock


def link_over(steps: Ints) -> Links:
    """The nearest, to each number of steps."""
    middles = (LINK_STEPS[STAY:-1] + LINK_STEPS[STEP:]) / 2
    return (STAY + np.searchsorted(middles, steps)).astype(np.uint8)


def _seconds(times: ArrayLike, count: int) -> Floats:
    given = _wall_clock(times)
    if given.shape != (count,):
        raise ValueError(f"times must hold one time for each of the {count} observations")
    if given.dtype.kind not in "iuf":
        given = (given.astype("datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return np.array(given, dtype=np.float64)


def _wall_clock(times: Any) -> NDArray[Any]:
    """Times that have a zone, as its clocks read them. Left to numpy, they would become UTC."""
    kind = getattr(times, "dtype", None)
    if getattr(kind, "time_zone", None):  # polars
        times = times.dt.replace_time_zone(None)
    elif getattr(kind, "tz", None):  # pandas
        times = getattr(times, "dt", times).tz_localize(None)
    given = np.asarray(times)
    if given.dtype == object and given.ndim == 1:
        return np.array([t.replace(tzinfo=None) if isinstance(t, datetime) else t for t in given])
    return given


def column_names(x: Any) -> list[str]:
    """A data frame's column names; none for anything else."""
    return [str(name) for name in getattr(x, "columns", ())]


def as_numbers(x: Any, columns: Sequence[str] = ()) -> Floats:
    """A list, array or data frame as a table of floats, taking named columns by name."""
    if columns and set(columns) <= set(column_names(x)):
        x = x[list(columns)]
    elif len(columns) > 1 and set(columns) & set(column_names(x)):
        absent = next(name for name in columns if name not in column_names(x))
        raise ValueError(f"the data has no column {absent!r}")
    try:
        values = np.require(np.asarray(x, dtype=np.float64), requirements=["C", "W"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"expected numbers, or None for a missing one: {error}") from None
    if values.ndim == 1:
        values = values.reshape(-1, 1 if values.size else max(len(columns), 1))
    if values.ndim != 2:
        raise ValueError("expected a sequence of numbers, or a table with a row for each step")
    if values.size and max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > LARGEST:
        row = np.argwhere(np.abs(values) > LARGEST)[0, 0]
        raise ValueError(f"observation {row + 1} is infinite, or larger than {LARGEST:g}")
    return values
