"""Working out a series' sampling interval and the seasons it can have."""

import numpy as np

from streamhmm.hmm.compiled import Floats
from streamhmm.hmm.series import Series

DAY = 86_400.0
WEEK = 7 * DAY
MONTH = 365.25 * DAY / 12
_ROUND_INTERVALS = np.array(
    [1, 2, 5, 10, 15, 20, 30]
    + [60 * minutes for minutes in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, WEEK, MONTH, 3 * MONTH]
)


def sampling_interval(clock: Floats) -> float:
    """The usual seconds between readings, rounded to a nearby familiar figure; 0 if unknown."""
    gaps = np.diff(clock)
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return 0.0
    usual = float(np.median(gaps))
    nearest = float(_ROUND_INTERVALS[np.abs(np.log(_ROUND_INTERVALS / usual)).argmin()])
    return nearest if abs(nearest / usual - 1) < 0.05 else usual


def phase(clock: Floats, interval: float) -> float:
    """How far into an interval readings usually come, so that jitter never changes their slot."""
    turns = clock[np.isfinite(clock)] / interval % 1
    return float(np.angle(np.exp(2j * np.pi * turns).sum()) / (2 * np.pi))


def calendar_periods(series: Series, interval: float) -> tuple[float, ...]:
    """In steps, the cycles of human life that the series is long enough to have shown."""
    if not interval:
        return ()
    if interval > DAY * 1.5:
        periods = [float(round(12 * MONTH / interval))]
    else:
        periods = [DAY / interval, WEEK / interval]
    longest = np.diff(np.r_[np.flatnonzero(series.starts), len(series)]).max()
    return tuple(period for period in periods if 2 <= period <= longest)
