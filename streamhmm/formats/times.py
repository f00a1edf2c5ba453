"""Timestamps in payloads, to microseconds since 1970."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from streamhmm.base.times import EPOCH, MICROSECOND

EARLIEST, LATEST = ((datetime(y, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND for y in (1000, 9000))
NEAR_ARRIVAL = 20 * 60 * 1_000_000

# An epoch time is in seconds, milliseconds or microseconds if it is smaller than these, each given
# with the microseconds in that unit. Any larger is in nanoseconds.
EPOCH_UNITS = ((1e11, 1_000_000), (1e14, 1000), (1e17, 1))


def from_epoch(number: float) -> int:
    for below, microseconds in EPOCH_UNITS:
        if abs(number) < below:
            return round(number * microseconds)
    return int(number // 1000)


class TimeReader:
    """Reads one feed's timestamps."""

    def __init__(self, timezone: str) -> None:
        self._zone = ZoneInfo(timezone)
        self._repeated_hour: dict[str, int] = {}  # each stream's last time within one

    def read(self, given: object, stream: str, now: int) -> int:
        try:
            ts = self._parse(given, stream, now)
        except (ValueError, TypeError, OverflowError):
            ts = None
        if ts is None or not EARLIEST <= ts <= LATEST:
            raise ValueError(f"{given!r:.60} is not an ISO 8601 or epoch time")
        return ts

    def _parse(self, given: object, stream: str, now: int) -> int | None:
        if isinstance(given, str):
            text = given.strip()
            # Eight digits are a date; as epoch seconds they would be in the early 1970s.
            if len(text) != 8 and text.replace(".", "", 1).isdigit():
                return from_epoch(float(text) if "." in text else int(text))
            moment = datetime.fromisoformat(text)
            return (
                (moment - EPOCH) // MICROSECOND
                if moment.tzinfo
                else self._local(moment, stream, now)
            )
        is_number = isinstance(given, int | float) and not isinstance(given, bool)
        return from_epoch(given) if is_number else None  # type: ignore[arg-type]

    def _local(self, moment: datetime, stream: str, now: int) -> int:
        first, second = (
            (moment.replace(tzinfo=self._zone, fold=fold) - EPOCH) // MICROSECOND for fold in (0, 1)
        )
        if first >= second:
            self._repeated_hour.pop(stream, None)
            return first
        # The clocks went back, so this time happens twice. Arrival settles it, or else order.
        is_second = first <= self._repeated_hour.get(stream, EARLIEST)
        if min(abs(first - now), abs(second - now)) < NEAR_ARRIVAL:
            is_second = abs(second - now) < abs(first - now)
        self._repeated_hour[stream] = second if is_second else first
        return self._repeated_hour[stream]
