"""The data path of a batch: decode, commit, acknowledge, step, publish."""

import time

import numpy as np

from streamhmm.engine.intake import Intake
from streamhmm.formats.decoder import Decoder
from streamhmm.service.config import Config
from streamhmm.service.keeper import Keeper
from streamhmm.service.ledger import last_payloads
from streamhmm.service.logs import Throttle, log
from streamhmm.service.metrics import Metrics
from streamhmm.service.rejections import Rejections
from streamhmm.storage.journal import Receipts, Record
from streamhmm.transport.protocol import Delivery, Link
from streamhmm.transport.topics import matches


def now() -> int:
    return time.time_ns() // 1000


class Pipeline:
    def __init__(self, config: Config, keeper: Keeper, metrics: Metrics) -> None:
        def takes(filter: str, topic: str) -> bool:
            return not config.output.owns(topic) and matches(filter, topic)

        self.rejections = Rejections(config.output.prefix, metrics)
        self._keeper, self._metrics = keeper, metrics
        self._decoder = Decoder(keeper.engine.state.feeds, config.limits, takes)
        self._intake = Intake(keeper.engine, config.limits)
        self._alert_log = Throttle(50, 1)

    def process(self, deliveries: list[Delivery], link: Link, arrival: int) -> None:
        """If the commit fails, nothing has been acknowledged or changed, and it can be retried."""
        started, keeper, metrics = time.perf_counter(), self._keeper, self._metrics
        news, packets = keeper.ledger.sift(deliveries)
        decoded = self._decoder.decode(news, arrival)
        admission = self._intake.admit(decoded.readings, arrival)
        origins, source = decoded.messages, decoded.readings.source
        used = origins
        if admission.refusals:
            refused = [refusal.row for refusal in admission.refusals]
            used = [origins[i] for i in np.unique(np.delete(source, refused))]
        receipts = Receipts(packets, last_payloads([news[i] for i in used]))
        record = Record(
            arrival, admission.entry if admission.entry.observations else None, receipts
        )
        if changes := bool(packets or used):
            keeper.commit(record)
        link.send((), acknowledge=deliveries)
        results = keeper.apply(record) if changes else None

        problems = [(news[i], problem.code, str(problem)) for i, problem in decoded.problems]
        problems += [(news[origins[source[r.row]]], r.code, r.reason) for r in admission.refusals]
        if problems:
            keeper.outbox.send(self.rejections.report(problems, arrival))
        for reason, count in (
            ("redelivered", len(deliveries) - len(news)),
            ("repeat", admission.repeats),
            ("no_feed", decoded.unrouted),
        ):
            if count:
                metrics.skipped.labels(reason).inc(count)
        if results is not None:
            metrics.observations.inc(len(results))
            for alert in results.alerts:
                metrics.alerts.labels(alert.kind).inc(alert.status == "firing")
                if self._alert_log.allows():
                    log.info(
                        "Alert %s on %s (%s): %s",
                        alert.status,
                        alert.stream,
                        alert.kind,
                        alert.message,
                    )
        metrics.messages.inc(len(deliveries))
        metrics.batch_size.observe(len(deliveries))
        metrics.processing.observe(time.perf_counter() - started)
