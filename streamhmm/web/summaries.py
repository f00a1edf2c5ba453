"""How the worker, its streams and their alerts stand now."""

from streamhmm.base.times import now
from streamhmm.engine.stream_view import StreamView
from streamhmm.formats.records import Record, alert_record, result_records, timestamp
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.host import Host
from streamhmm.service.rejections import Group


def worker_summary(host: Host) -> Record:
    engines = [worker.durable.engine for worker in host.workers]
    cluster = host.config.cluster
    return {
        "now": timestamp(now()),
        "unready": host.unready,
        "broker_trouble": next(filter(None, (w.broker_trouble for w in host.workers)), None),
        "broker": host.config.broker.address,
        "streams": sum(len(engine.streams) for engine in engines),
        "observations": sum(engine.observations for engine in engines),
        "open_alerts": sum(len(engine.open_alerts) for engine in engines),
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
        for feed in worker.durable.engine.feeds
    ]


def rejection_groups(host: Host) -> list[Group]:
    """The most recent first."""
    groups = [group for worker in host.workers for group in worker.pipeline.rejections.groups]
    return sorted(groups, key=lambda group: group.last, reverse=True)


def find_stream(host: Host, name: str) -> tuple[DurableEngine, StreamView] | None:
    for worker in host.workers:
        if name in worker.durable.engine.streams:
            return worker.durable, worker.durable.engine.stream(name)
    return None


def stream_summary(stream: StreamView) -> Record:
    """A stream's newest result, with its open alerts and its track record."""
    # One step ahead only: further ones are simulated, which would keep the data path waiting.
    [record] = result_records(stream.latest(look_ahead=False))
    return record | {
        "heard": timestamp(stream.heard),
        "timezone": stream.feed.settings.timezone,
        "states": list(record["belief"] or ()),
        "open_alerts": [alert_record(alert) for alert in stream.open_alerts],
        **stream.track_record,
    }
