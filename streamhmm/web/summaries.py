"""How the worker, its streams and their alerts stand now."""

from collections.abc import Iterable

import numpy as np

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.alerts.detector import KINDS
from streamhmm.engine.engine import Engine
from streamhmm.engine.inspection import track_record
from streamhmm.engine.state import State
from streamhmm.engine.tables import NONE
from streamhmm.formats.records import Record, alert_record, result_records, timestamp
from streamhmm.service.pipeline import now
from streamhmm.service.worker import Worker


def worker_summary(worker: Worker) -> Record:
    state = worker.keeper.engine.state
    return {
        "now": timestamp(now()),
        "unready": worker.unready,
        "broker": worker.config.broker.address,
        "streams": len(state.rows),
        "observations": int(state.feed_rows["count"].sum()),
        "open_alerts": len(state.alerts.open),
    }


def feed_summaries(state: State) -> list[Record]:
    return [
        {
            "topic": feed.settings.topic,
            "fields": feed.fields or feed.features,
            "symbols": list(feed.spellings.values()),
        }
        for feed in state.feeds
    ]


def followed_row(state: State, name: str) -> int | None:
    """None too for a stream whose feed has left the configuration."""
    row = state.rows.get(name)
    return None if row is None or state.streams[row]["feed"] == NONE else row


def stream_summaries(engine: Engine, rows: list[int]) -> list[Record]:
    """Each stream's newest result, with its open alerts and its track record."""
    state = engine.state
    records = _newest_results(engine, rows)
    return [
        record
        | {
            "heard": timestamp(int(state.streams[row]["heard"])),
            "states": list(record["belief"] or ()),
            "open_alerts": [alert_record(alert) for alert in open_alerts(state, row)],
            **track_record(state, row),
        }
        for row, record in zip(rows, records, strict=True)
    ]


def open_alerts(state: State, row: int) -> list[Alert]:
    rules = state.feeds[state.streams[row]["feed"]].settings.alerts.rules
    keys = [(state.names[row], kind) for kind in (*KINDS, *(rule.name for rule in rules))]
    return [state.alerts.open[key] for key in keys if key in state.alerts.open]


def incidents(alerts: Iterable[Alert]) -> list[Record]:
    """Each opening with its end, if it has had one; the newest first."""
    found: dict[str, Record] = {}
    for alert in alerts:
        if alert.status == "firing":
            found.setdefault(alert.id, alert_record(alert) | {"ended": None})
        elif alert.id in found:
            ended = {"seq": alert.seq, "ts": timestamp(alert.ts)}
            found[alert.id] |= {"status": "resolved", "ended": ended}
    return sorted(found.values(), key=_when, reverse=True)


def _newest_results(engine: Engine, rows: list[int]) -> list[Record]:
    """One step ahead only: further ones are simulated, which would keep the data path waiting."""
    return result_records(engine.current(np.array(rows, dtype=np.int64), look_ahead=False))


def _when(incident: Record) -> tuple[float, int]:
    return incident["ts"].timestamp() if incident["ts"] else 0, incident["seq"]
