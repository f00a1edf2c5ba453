"""The times in an order, as people write them."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from pydantic import Field

from streamhmm.base.documents import Section, parse
from streamhmm.base.times import MICROSECOND, Duration, TimeOfDay, Zone, now, to_datetime
from streamhmm.base.topics import check_filter, overlap
from streamhmm.engine.alerts.kinds import KINDS
from streamhmm.engine.feeds import Feed
from streamhmm.formats.times import TimeReader
from streamhmm.service.oncall.mutes import DAYS
from streamhmm.storage import duties, requests


class _Timing(Section):
    lasting: Duration | None = Field(alias="for")
    between: tuple[TimeOfDay, TimeOfDay] | None
    timezone: Zone


def moment_of(text: str, zone: str) -> int:
    return now() if text == "now" else TimeReader(zone).read(text, "", now())


def period_of(start: str, end: str, zone: str) -> tuple[int, int]:
    """Both ends are included, and a date as the end means all of that day."""
    try:
        day_after = date.fromisoformat(end) + timedelta(days=1)
    except (ValueError, OverflowError):
        return moment_of(start, zone), moment_of(end, zone)
    return moment_of(start, zone), moment_of(day_after.isoformat(), zone) - 1


def mute_of(order: requests.Mute, feeds: Sequence[Feed], moment: int) -> duties.Mute:
    """Its times are by default in the zone of the first feed that it is about."""
    check_filter(order.filter)
    zones = [f.settings.timezone for f in feeds if overlap(f"{f.settings.topic}/#", order.filter)]
    zone = order.timezone or next(iter(zones), "UTC")
    timing = parse(_Timing, {"for": order.lasting, "between": order.between, "timezone": zone})
    kinds = [*KINDS, *(rule.name for feed in feeds for rule in feed.settings.alerts.rules)]
    for kind in set(order.kinds).difference(kinds):
        raise ValueError(f"no alert is of the kind {kind!r}; there are {', '.join(kinds)}")
    days = [day.strip().lower()[:3] for given in order.days for day in given.split(",")]
    if not set(days) <= set(DAYS):
        raise ValueError(f"the days are {', '.join(DAYS)}")
    if not (timing.lasting or timing.between or days):
        raise ValueError("say how long to mute `for`, or give a schedule with `between` or `days`")
    start = moment_of(order.start, zone) if order.start else None
    end = (start or moment) + timing.lasting // MICROSECOND if timing.lasting else None
    weekdays = tuple(sorted(set(map(DAYS.index, days))))
    return duties.Mute(order.filter, order.kinds, start, end, timing.between, weekdays, zone)


def in_words(mute: duties.Mute) -> str:
    def local(ts: int) -> datetime:
        return to_datetime(ts).astimezone(ZoneInfo(mute.timezone))

    parts = [
        f"{', '.join(mute.kinds)} on {mute.filter}" if mute.kinds else mute.filter,
        mute.between and "between {} and {}".format(*mute.between),
        mute.days and f"on {', '.join(DAYS[day] for day in mute.days)}",
        mute.start and f"from {local(mute.start):%Y-%m-%d %H:%M:%S}",
        mute.end and f"until {local(mute.end):%Y-%m-%d %H:%M:%S}",
        f"({mute.timezone})",
    ]
    return " ".join(str(part) for part in parts if part)
