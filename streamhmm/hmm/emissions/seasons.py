"""A series' sampling interval, the seasons that it can have, and where in them a reading falls."""

import math
from typing import Any

import numpy as np

from streamhmm.hmm.kernels.compiling import Floats, inlined, inner, shared
from streamhmm.hmm.kernels.layout import Packed, View, as_floats, header_of, parameters_of, record
from streamhmm.hmm.kernels.views import records
from streamhmm.hmm.learning.data import Training
from streamhmm.hmm.series import Series

MAX_SLOTS = 168  # of a season: the hours of a week. Finer data share slots
CLEAR_ECHO = 0.35  # of autocorrelation
DAY = 86_400.0
WEEK = 7 * DAY
MONTH = 365.25 * DAY / 12
_ROUND_INTERVALS = np.array(
    [1, 2, 5, 10, 15, 20, 30]
    + [60 * minutes for minutes in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, WEEK, MONTH, 3 * MONTH]
)
CALENDAR, CALENDAR_SIZE = record(("phase", "f8"), ("periods", "i8"))  # its periods follow it


def calendar_of(training: Training) -> dict[str, Any]:
    """The `interval`, `phase` and `periods` of a family that has seasons."""
    interval = sampling_interval(training.series)
    return {
        "interval": interval,
        "phase": phase(training.series.seconds, interval) if interval else 0.0,
        "periods": periods_of(training.series, interval)
        if training.periods is None
        else training.periods,
    }


def packed_calendar(phase: float, periods: tuple[float, ...]) -> list[Any]:
    """What such a family's parameters begin with."""
    return [as_floats(CALENDAR, phase=phase, periods=len(periods)), periods]


@inner
def _calendar(model: Packed) -> View:
    return records(parameters_of(model).emission, CALENDAR)[0]


@inlined
def periods_in(model: Packed) -> Floats:
    return parameters_of(model).emission[CALENDAR_SIZE:][: _calendar(model).periods]


@inlined
def own_parameters(model: Packed) -> Floats:
    """Those after the calendar."""
    return parameters_of(model).emission[CALENDAR_SIZE + _calendar(model).periods :]


@inner
def position_of(model: Packed, past: Floats, clock: float) -> float:
    """Where in the seasons an observation falls, in steps: by its time, or else the next step."""
    interval = header_of(model).step_seconds
    if math.isnan(clock) or interval == 0:
        return float(past[0] + 1)
    return float(clock / interval - _calendar(model).phase)


@shared
def slot_count(period: float) -> int:
    return int(period / math.ceil(period / MAX_SLOTS))  # so that each has as many steps


@inner
def slot_of(position: float, period: float) -> int:
    count, turns = slot_count(period), (position + 0.5) / period
    return min(int((turns - np.floor(turns)) * count), count - 1)


def sampling_interval(series: Series) -> float:
    """The usual seconds in one step, rounded to a nearby familiar figure; 0 if unknown."""
    gaps = np.diff(series.seconds)
    gaps = gaps[(gaps > 0) & (series.leaps[1:] == 0)]
    if not len(gaps):
        return 0.0
    usual = float(np.median(gaps))
    nearest = float(_ROUND_INTERVALS[np.abs(np.log(_ROUND_INTERVALS / usual)).argmin()])
    return nearest if abs(nearest / usual - 1) < 0.05 else usual


def phase(clock: Floats, interval: float) -> float:
    """How far into an interval readings usually come, so that jitter never changes their slot."""
    turns = clock[np.isfinite(clock)] / interval % 1
    return float(np.angle(np.exp(2j * np.pi * turns).sum()) / (2 * np.pi))


def periods_of(series: Series, interval: float) -> tuple[float, ...]:
    """The seasons' lengths in steps: the calendar's, and any quicker cycle that the data show."""
    calendar = _calendar_periods(series, interval)
    if series.leaps.any():
        return calendar  # cycles would be counted in rows, not steps
    if calendar and calendar[0] <= MAX_SLOTS:
        return calendar  # its slots are single steps, so they catch quicker cycles too
    last = series.values[np.flatnonzero(series.starts)[-1] :, 0]
    return (*(p for p in _cycles(last) if not calendar or p < calendar[0] / 2), *calendar)


def _cycles(values: Floats) -> list[float]:
    """The shortest lag at which a series clearly repeats, and a multiple that does better."""
    steps, seen = np.arange(len(values)), np.isfinite(values)
    if seen.sum() < 30:
        return []
    ranks = np.searchsorted(np.sort(values[seen]), values[seen]).astype(np.float64)
    rest = np.zeros(len(values))
    rest[seen] = ranks - np.polyval(np.polyfit(steps[seen], ranks, 1), steps[seen])
    power = np.abs(np.fft.rfft(rest, 2 * len(rest))) ** 2
    echo = np.fft.irfft(power)[: len(rest) // 4 + 1] / (rest @ rest + 1e-9)
    peaks = 1 + np.flatnonzero((echo[1:-1] > echo[:-2]) & (echo[1:-1] >= echo[2:]))
    # A slow drift also correlates with itself, but without a trough before the peak.
    clear = peaks[echo[peaks] - np.maximum(np.minimum.accumulate(echo)[peaks], 0) > CLEAR_ECHO]
    if not len(clear):
        return []
    best, first = clear[echo[clear].argmax()], clear[echo[clear] > 0.7 * echo[clear].max()][0]
    return [float(first), float(best)] if best > first and best % first == 0 else [float(first)]


def _calendar_periods(series: Series, interval: float) -> tuple[float, ...]:
    """In steps, the cycles of human life that the series is long enough to have shown."""
    if not interval:
        return ()
    if interval > DAY * 1.5:
        periods = [float(round(12 * MONTH / interval))]
    else:
        periods = [DAY / interval, WEEK / interval]
    longest = np.diff(np.r_[np.flatnonzero(series.starts), len(series)]).max()
    return tuple(period for period in periods if 2 <= period <= longest)
