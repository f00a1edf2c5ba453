"""A store's alerts, streams, mutes and actions, as records."""

from collections.abc import Callable, Iterable

from streamhmm.base.times import now
from streamhmm.engine.alerts.book import Alert
from streamhmm.formats.records import Record, alert_record, result_records, timestamp
from streamhmm.service.control.periods import in_words
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.oncall.mutes import has_ended, is_in_force, is_muted


def incidents(alerts: Iterable[Alert]) -> list[tuple[Alert, Alert | None]]:
    """Each opening with its end, if it has had one."""
    found: dict[str, tuple[Alert, Alert | None]] = {}
    for alert in alerts:
        if alert.status == "firing":
            found.setdefault(alert.id, (alert, None))
        elif alert.id in found:
            found[alert.id] = found[alert.id][0], alert
    return list(found.values())


def opening_record(alert: Alert, end: Alert | None) -> Record:
    """An alert as it opened, with how it has ended."""
    ended = end and {"seq": end.seq, "ts": timestamp(end.ts), "message": end.message}
    record = alert_record(alert) | {"ended": ended}
    return record | ({"status": "resolved", "outcome": end.outcome} if end else {})


def incident_record(durable: DurableEngine, alert: Alert, end: Alert | None) -> Record:
    engine, desk = durable.engine, durable.desk
    raised, acknowledged = desk.raised.get(alert.id), desk.acknowledged.get(alert.id)
    stream = engine.stream(alert.stream) if alert.stream in engine.streams else None
    return opening_record(alert, end) | {
        "timezone": stream and stream.feed.settings.timezone,
        "raised": raised and timestamp(raised),
        "acknowledged": acknowledged and timestamp(acknowledged),
        "mark": stream and stream.mark_of(alert),
        "muted": not end and is_muted(desk.mutes, alert, now()),
    }


def alert_records(durable: DurableEngine) -> list[Record]:
    """An open one may have left the log."""
    every = incidents([*durable.alert_log.all(), *durable.engine.open_alerts])
    return [incident_record(durable, *incident) for incident in every]


def stream_records(durable: DurableEngine) -> list[Record]:
    records = []
    for stream in map(durable.engine.stream, durable.engine.streams):
        [result] = result_records(stream.latest(look_ahead=False))
        records.append(
            {key: result[key] for key in ("stream", "seq", "ts", "status", "state")}
            | {
                "heard": timestamp(stream.heard),
                "open_alerts": len(stream.open_alerts),
                "excluded": ", ".join(
                    f"{timestamp(start):%FT%TZ}/{timestamp(end):%FT%TZ}"
                    for start, end in stream.excluded
                ),
            }
        )
    return records


def mute_records(durable: DurableEngine) -> list[Record]:
    return [
        {"filter": mute.filter, "in_force": is_in_force(mute, now()), "mute": in_words(mute)}
        for mute in durable.desk.mutes
        if not has_ended(mute, now())
    ]


def action_records(durable: DurableEngine) -> list[Record]:
    return [
        {"ts": timestamp(at), "action": action.what, "origin": action.origin}
        for at, action in durable.desk.actions
    ]


LISTINGS: dict[str, Callable[[DurableEngine], list[Record]]] = {
    "alerts": alert_records,
    "streams": stream_records,
    "mutes": mute_records,
    "actions": action_records,
}
