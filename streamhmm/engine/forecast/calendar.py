"""Which days are holidays, for a model that takes that as an input."""

from functools import cache

import numpy as np

from streamhmm.base.holidays import holiday_days
from streamhmm.engine.alerts.timetable import is_weekend
from streamhmm.hmm.kernels.compiling import Floats, inner

DAY = 86_400.0
HOLIDAY = "public holiday"  # the name of that input


@cache
def days_off(region: str | None) -> list[int]:
    """One that falls on a weekend changes nothing."""
    return [day for day in holiday_days(region) if not is_weekend(day)] if region else []


def holiday_column(region: str | None, seconds: Floats) -> Floats:
    """At some wall-clock times."""
    days = _day_set(region)
    return np.array([day in days for day in np.floor(seconds / DAY).tolist()], np.float64)


@cache
def _day_set(region: str | None) -> frozenset[int]:
    return frozenset(days_off(region))


@inner
def is_holiday(days: Floats, seconds: float) -> float:
    day, low, high = np.floor(seconds / DAY), 0, len(days)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if days[middle] <= day else (low, middle)
    return 1.0 if len(days) and days[low] == day else 0.0
