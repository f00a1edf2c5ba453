"""The worker's Prometheus metrics. They are updated once a batch, and none is per stream."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from streamhmm.engine.alerts.kinds import KINDS
from streamhmm.engine.engine import Engine

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, namespace="streamhmm", registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, namespace="streamhmm", registry=registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...] = _SECONDS) -> Histogram:
            return Histogram(
                name, meaning, namespace="streamhmm", registry=registry, buckets=buckets
            )

        self.messages = counter("messages", "Messages received.")
        self.observations = counter("observations", "Observations applied.")
        self.rejections = counter("rejections", "Input that could not be used.", "reason")
        self.skipped = counter("skipped", "Input that rightly changed nothing.", "reason")
        self.shed = counter("shed", "QoS 0 messages dropped under overload.")
        self.alerts = counter("alerts", "Alerts opened.", "kind")
        self.refits = counter("refits", "Refits that ended.", "outcome")
        self.storage_errors = counter("storage_errors", "Writes to the store that failed.")
        self.faults = counter("faults", "Entries set aside, and streams rebuilt, after an error.")
        self.streams = gauge("streams", "Streams held.")
        self.refused_topics = gauge("refused_topics", "Output topics that the broker refuses.")
        self.connected = gauge("connected", "1 while subscribed to the broker.")
        self.refit_running = gauge("refit_running", "1 while a refit is under way.")
        self.batch_size = histogram(
            "batch_size", "Messages in a batch.", (1, 5, 20, 100, 500, 2000)
        )
        self.processing = histogram(
            "processing_seconds", "From taking a batch to publishing its results."
        )
        self.refit_time = histogram("refit_seconds", "Time that a refit took.")
        self.checkpoint_time = histogram("checkpoint_seconds", "Time that a checkpoint took.")
        for outcome in ("accepted", "rejected", "failed"):
            self.refits.labels(outcome)
        self.rejections.labels("malformed")


class OpenAlerts(Collector):
    """Counted when scraped, so that it is right after a restart too."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[GaugeMetricFamily]:
        rules = [rule.name for feed in self._engine.feeds for rule in feed.settings.alerts.rules]
        counts = dict.fromkeys([*KINDS, *rules], 0)
        for alert in list(self._engine.open_alerts):
            counts[alert.kind] = counts.get(alert.kind, 0) + 1
        gauge = GaugeMetricFamily("streamhmm_open_alerts", "Alerts now firing.", labels=["kind"])
        for kind, count in counts.items():
            gauge.add_metric([kind], count)
        yield gauge
