"""One message about some alerts, in plain text."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import time
from itertools import takewhile
from typing import Literal
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

from streamhmm.base.times import to_datetime
from streamhmm.engine.alerts.book import Alert
from streamhmm.service.logs import printable
from streamhmm.service.oncall.desk import Notice

MOST_LISTED = 10
Tone = Literal["failure", "warning", "success", "info"]
ENDINGS = {"recovered": "recovered", "adopted": "taken as normal", "closed": "closed"}


@dataclass(frozen=True)
class Letter:
    title: str
    body: str
    tone: Tone


def link(dashboard: str | None, alert: Alert) -> str:
    """To the alert's moment; empty where there is no dashboard."""
    at = to_datetime(alert.ts).isoformat().replace("+00:00", "Z")
    return _address(dashboard, stream=alert.stream, at=at)


def letter(
    notices: Sequence[Notice],
    dashboard: str | None,
    room: int = 30_000,
    as_text: Callable[[str], str] = str,
) -> Letter:
    """The body fits in `room` characters. Whatever users wrote goes through `as_text`."""

    def text(words: str) -> str:
        return as_text(printable(words))

    latest = {notice.alert.id: notice.alert for notice in notices}.values()
    zones = {notice.alert.stream: notice.timezone for notice in notices}
    ordered = sorted(latest, key=lambda a: (a.status != "firing", a.severity != "critical"))
    entries = [
        _entry(alert, zones[alert.stream], dashboard, text) for alert in ordered[:MOST_LISTED]
    ]
    summary = text(_summary(ordered))
    if len(ordered) == 1:
        return Letter(summary, entries[0][-room:], _tone(ordered))
    while True:
        left = len(ordered) - len(entries)
        overview = _address(dashboard, search=_shared_levels(ordered))
        more = [f"And {left:,} more. {overview}".rstrip()] * bool(left)
        if len(body := "\n\n".join([*entries, *more])) <= room or not entries:
            return Letter(summary, body, _tone(ordered))
        entries.pop()


def _entry(alert: Alert, zone: str, dashboard: str | None, text: Callable[[str], str]) -> str:
    local = to_datetime(alert.ts).astimezone(ZoneInfo(zone))
    when = f"on {local:%F}" if local.time() == time() else f"at {local:%F %T %Z}"
    lines = [
        text(f"{alert.stream}: {alert.kind}, {_standing(alert)}, {when}"),
        text(alert.message),
        f"Alert {alert.id} {link(dashboard, alert)}".rstrip(),
    ]
    return "\n".join(lines)


def _summary(alerts: Sequence[Alert]) -> str:
    """What they have in common."""
    streams = {alert.stream for alert in alerts}
    where = next(iter(streams))
    if len(streams) > 1:
        shared = _shared_levels(alerts)
        where = f"{len(streams):,} streams" + (f" under {shared}" if shared else "")
    counts = Counter((alert.kind, _standing(alert)) for alert in alerts)
    parts = [
        (f"{count:,} " if len(counts) > 1 else "") + f"{kind} ({standing})"
        for (kind, standing), count in counts.items()
    ]
    return f"{where}: {', '.join(parts[:3])}{' and more' * (len(parts) > 3)}"


def _standing(alert: Alert) -> str:
    return f"resolved, {ENDINGS[alert.outcome]}" if alert.outcome else alert.severity


def _shared_levels(alerts: Sequence[Alert]) -> str:
    levels = zip(*(alert.stream.split("/")[:-1] for alert in alerts), strict=False)
    return "".join(f"{same[0]}/" for same in takewhile(lambda level: len({*level}) == 1, levels))


def _tone(alerts: Sequence[Alert]) -> Tone:
    """Only a recovery is good news."""
    if severities := {alert.severity for alert in alerts if not alert.outcome}:
        return "failure" if "critical" in severities else "warning"
    return "success" if all(alert.outcome == "recovered" for alert in alerts) else "info"


def _address(dashboard: str | None, **view: str) -> str:
    return f"{dashboard}#{urlencode(view, safe='/:', quote_via=quote)}" if dashboard else ""
