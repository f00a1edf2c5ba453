"""Each partition's usual metrics under a `partition` label, and those of the cluster."""

from collections.abc import Iterable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamhmm.cluster.partition import Partition


class ClusterMetrics(Collector):
    def __init__(self, held: Iterable[Partition]) -> None:
        self.connected, self.workers, self.unowned = False, 0, 0
        self._held = held

    def collect(self) -> Iterator[Metric]:
        lag = GaugeMetricFamily(
            "streamhmm_lag_messages", "Messages stored and not yet applied.", labels=["partition"]
        )
        lost = CounterMetricFamily(
            "streamhmm_lost", "Messages that were dropped.", labels=["partition", "reason"]
        )
        connected = GaugeMetricFamily("streamhmm_connected", "1 while connected.", self.connected)
        families: dict[str, Metric] = {family.name: family for family in (lag, lost, connected)}
        for partition in self._held:
            number = str(partition.number)
            lag.add_metric([number], partition.lag)
            for reason, count in partition.losses.counts.items():
                lost.add_metric([number, reason], count)
            if worker := partition.started:
                _add_labelled(worker.registry.collect(), number, families)
        yield from families.values()
        yield GaugeMetricFamily("streamhmm_workers", "Workers in the cluster.", self.workers)
        yield GaugeMetricFamily(
            "streamhmm_unowned_partitions", "Partitions that no live worker holds.", self.unowned
        )


def _add_labelled(metrics: Iterable[Metric], partition: str, families: dict[str, Metric]) -> None:
    for own in metrics:
        if own.name.startswith("streamhmm"):  # not the process's, which are the same for each
            family = families.setdefault(own.name, Metric(own.name, own.documentation, own.type))
            for sample in own.samples:
                family.add_sample(
                    sample.name, sample.labels | {"partition": partition}, sample.value
                )
