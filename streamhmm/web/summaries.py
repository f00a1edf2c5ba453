"""How the worker, its streams and their alerts stand now."""

from collections.abc import Iterable

import numpy as np

from streamhmm.base.times import now
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.alerts.detector import KINDS
from streamhmm.engine.engine import Engine
from streamhmm.engine.inspection import track_record
from streamhmm.engine.state.state import State
from streamhmm.engine.state.tables import NONE
from streamhmm.formats.records import Record, alert_record, result_records, timestamp
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.host import Host


def worker_summary(host: Host) -> Record:
    states, cluster = [worker.durable.engine.state for worker in host.workers], host.config.cluster
    return {
        "now": timestamp(now()),
        "unready": host.unready,
        "broker": host.config.broker.address,
        "streams": sum(len(state.rows) for state in states),
        "observations": sum(int(state.feed_rows["count"].sum()) for state in states),
        "open_alerts": sum(len(state.alerts.open) for state in states),
        "partitions": cluster and {"held": host.partitions, "of": cluster.partitions},
    }


def feed_summaries(host: Host) -> list[Record]:
    return [
        {
            "topic": feed.settings.topic,
            "fields": feed.fields or feed.features,
            "symbols": list(feed.spellings.values()),
        }
        for worker in host.workers[:1]
        for feed in worker.durable.engine.state.feeds
    ]


def find_stream(host: Host, name: str) -> tuple[DurableEngine, int] | None:
    """Its durable and row. None too for a stream whose feed has left the configuration."""
    for worker in host.workers:
        state = worker.durable.engine.state
        if (row := state.rows.get(name)) is not None and state.streams[row]["feed"] != NONE:
            return worker.durable, row
    return None


def stream_summary(engine: Engine, row: int) -> Record:
    """A stream's newest result, with its open alerts and its track record."""
    # One step ahead only: further ones are simulated, which would keep the data path waiting.
    state, [record] = (
        engine.state,
        result_records(engine.current(np.array([row]), look_ahead=False)),
    )
    return record | {
        "heard": timestamp(int(state.streams[row]["heard"])),
        "states": list(record["belief"] or ()),
        "open_alerts": [alert_record(alert) for alert in open_alerts(state, row)],
        **track_record(state, row),
    }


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


def _when(incident: Record) -> tuple[float, int]:
    return incident["ts"].timestamp() if incident["ts"] else 0, incident["seq"]
