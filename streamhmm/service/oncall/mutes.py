"""Whether an alert is muted at some moment."""

from collections.abc import Iterable
from datetime import timedelta
from zoneinfo import ZoneInfo

from streamhmm.base.times import is_between, to_datetime
from streamhmm.base.topics import selects
from streamhmm.engine.alerts.book import Alert
from streamhmm.storage.duties import Mute

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def is_muted(mutes: Iterable[Mute], alert: Alert, now: int) -> bool:
    return any(
        alert.kind in (mute.kinds or (alert.kind,))
        and selects(mute.filter, alert.stream)
        and is_in_force(mute, now)
        for mute in mutes
    )


def is_in_force(mute: Mute, now: int) -> bool:
    if has_ended(mute, now) or now < (mute.start or now):
        return False
    local = to_datetime(now).astimezone(ZoneInfo(mute.timezone))
    if mute.between:
        if not is_between(local.time(), mute.between):
            return False
        local -= timedelta(days=f"{local:%H:%M}" < mute.between[0])
    return not mute.days or local.weekday() in mute.days


def has_ended(mute: Mute, now: int) -> bool:
    return mute.end is not None and now >= mute.end
