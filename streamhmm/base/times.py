"""Times, which are microseconds since 1970, and durations as people write them."""

import re
from datetime import UTC, datetime, time, timedelta
from time import time_ns
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
DAY = 86_400_000_000
NO_TIME = -(1 << 62)

_UNITS = {"ms": 0.001, "s": 1, "min": 60, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = rf"(\d{{1,9}}(?:\.\d+)?)\s*({'|'.join(_UNITS)})\s*"


def now() -> int:
    return time_ns() // 1000


def to_datetime(ts: int) -> datetime:
    return EPOCH + ts * MICROSECOND


def is_between(clock: time, hours: tuple[str, str]) -> bool:
    """They may run past midnight."""
    start, end = map(time.fromisoformat, hours)
    return start <= clock < end if start < end else not end <= clock < start


def _time_of_day(given: Any) -> str:
    try:
        return time.fromisoformat(given.zfill(5)).strftime("%H:%M")
    except (AttributeError, ValueError):
        raise ValueError('expected a time of day in quotes, such as "22:00"') from None


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name!r}; use a name like Europe/Berlin") from None
    return name


def _duration(given: Any) -> Any:
    """`90s` or `1h30m` as seconds. ISO 8601, as settings are stored, is left to pydantic."""
    if not isinstance(given, str) or given.startswith("P"):
        return given
    if not re.fullmatch(f"(?:{_AMOUNT})+", given):
        raise ValueError(f"expected a duration such as 30s, 5m, 1h, 1d or 1w, not {given!r}")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, given))


def _steps_or_duration(given: Any) -> Any:
    if isinstance(given, int) or (isinstance(given, str) and given.isdigit()):
        return given
    return timedelta(seconds=seconds) if isinstance(seconds := _duration(given), float) else given


Duration = Annotated[
    timedelta,
    BeforeValidator(_duration),
    Field(ge=timedelta(milliseconds=1), le=timedelta(days=36_500)),
]
Wait = Annotated[
    timedelta,
    BeforeValidator(lambda given: 0 if given == "0" else _duration(given)),
    Field(ge=timedelta(0), le=timedelta(days=1)),
]
TimeOfDay = Annotated[str, BeforeValidator(_time_of_day)]
Zone = Annotated[str, AfterValidator(_zone)]
StepsOrDuration = Annotated[
    Annotated[int, Field(ge=1)] | Duration,
    Field(union_mode="left_to_right"),
    BeforeValidator(_steps_or_duration),
]
