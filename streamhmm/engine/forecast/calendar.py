"""Which days are holidays, for a model that takes that as an input."""

import numpy as np

from streamhmm.base.holidays import holiday_days
from streamhmm.engine.alerts.timetable import is_weekend
from streamhmm.hmm.kernels.compiling import Floats, inner

DAY = 86_400.0
HOLIDAY = "public holiday"  # the name of that input


def days_off(region: str | None) -> list[int]:
    """One that falls on a weekend changes nothing."""
    return [day for day in holiday_days(region) if not is_weekend(day)] if region else []


def holiday_column(region: str | None, seconds: Floats) -> Floats:
    """At some wall-clock times."""
    return np.isin(np.floor(seconds / DAY), days_off(region)).astype(np.float64)


@inner
def is_holiday(days: Floats, seconds: float) -> float:
    day, low, high = np.floor(seconds / DAY), 0, len(days)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if days[middle] <= day else (low, middle)
    return 1.0 if len(days) and days[low] == day else 0.0
