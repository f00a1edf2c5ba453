"""The data path of a batch: decode, commit, acknowledge, step, publish."""

import time
from dataclasses import dataclass

import numpy as np

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.entries import Resumed, Ticked
from streamhmm.engine.intake import Intake
from streamhmm.formats.decoder import Decoder
from streamhmm.hmm.compiled import Ints
from streamhmm.service.config import Config
from streamhmm.service.keeper import Keeper
from streamhmm.service.ledger import last_payloads
from streamhmm.service.logs import Throttle, log
from streamhmm.service.metrics import Metrics
from streamhmm.service.rejections import Problem, Rejections
from streamhmm.service.stream_metrics import StreamMetrics
from streamhmm.storage.database import StoreError
from streamhmm.storage.journal import Receipts, Record
from streamhmm.transport.protocol import Delivery, Link
from streamhmm.transport.topics import matches


def now() -> int:
    return time.time_ns() // 1000


@dataclass
class Batch:
    """Deliveries that have been read. It holds until a stream is added or expires."""

    deliveries: list[Delivery]
    messages: int  # of them
    record: Record
    problems: list[Problem]
    skipped: dict[str, int]  # by reason
    started: float


class Pipeline:
    def __init__(self, config: Config, keeper: Keeper, metrics: Metrics) -> None:
        def takes(filter: str, topic: str) -> bool:
            return not config.output.owns(topic) and matches(filter, topic)

        self.rejections = Rejections(config.output.prefix, metrics)
        self._keeper, self._metrics = keeper, metrics
        self._decoder = Decoder(keeper.engine.state.feeds, config.limits, takes)
        self._intake = Intake(keeper.engine, config.limits)
        self._alert_log, self._fault_log = Throttle(50, 1), Throttle(5, 0.1)
        if cap := config.output.stream_metrics:
            metrics.registry.register(StreamMetrics(keeper.engine, cap, now))

    def read(self, deliveries: list[Delivery], arrival: int) -> Batch:
        """Call it once for a batch: the decoder and the intake count what they see."""
        started = time.perf_counter()
        messages = deliveries if deliveries[-1].topic else deliveries[:-1]
        news, packets = self._keeper.ledger.sift(messages)
        skipped = {"redelivered": len(messages) - len(news)}
        batch = Batch(deliveries, len(messages), Record(arrival), [], skipped, started)
        try:
            self._decode(news, packets, batch)
        except StoreError:
            raise
        except Exception:  # a fault of ours, which must cost only the messages that provoke it
            self._decode([one for one in news if self._is_harmless(one, batch)], packets, batch)
        return batch

    def commit(self, batch: Batch, link: Link) -> None:
        """If the journal refuses, nothing has been acknowledged or changed: try again."""
        keeper, metrics, record = self._keeper, self._metrics, batch.record
        if record.receipts:
            keeper.commit(record)
        link.send((), acknowledge=batch.deliveries)
        if (results := keeper.apply(record)) is not None:
            metrics.observations.inc(len(results))
            for alert in results.alerts:
                self._note(alert)
        if batch.problems:
            keeper.outbox.send(self.rejections.report(batch.problems, record.now))
        for reason, count in batch.skipped.items():
            if count:
                metrics.skipped.labels(reason).inc(count)
        metrics.messages.inc(batch.messages)
        metrics.batch_size.observe(batch.messages)
        metrics.processing.observe(time.perf_counter() - batch.started)

    def mark(self, entry: Ticked | Resumed, moment: int) -> None:
        """Journal the passing of time, and publish any alerts that come of it."""
        results = self._keeper.enter(Record(moment, entry))
        for alert in results.alerts if results is not None else ():
            self._note(alert)

    def _decode(self, news: list[Delivery], packets: list[int], batch: Batch) -> None:
        record = batch.record
        decoded = self._decoder.decode(news, record.now)
        used = origins = decoded.messages
        source, sequence = decoded.readings.source, batch.deliveries[-1].sequence
        arrivals: int | Ints = record.now
        if sequence:  # the log's times, which are the same whenever and wherever it is read
            arrivals = np.array([news[i].logged_at for i in origins], dtype=np.int64)[source]
        admission = self._intake.admit(decoded.readings, arrivals)
        refusals = admission.refusals
        if refusals:
            used = [origins[i] for i in np.unique(np.delete(source, [r.row for r in refusals]))]
        if packets or used or sequence:
            payloads = {} if sequence else last_payloads([news[i] for i in used])
            record.receipts = Receipts(
                packets, payloads, False, sequence, batch.deliveries[-1].origin
            )
            record.entry = admission.entry if admission.entry.observations else None
        batch.problems += [(news[i], problem.code, str(problem)) for i, problem in decoded.problems]
        batch.problems += [(news[origins[source[r.row]]], r.code, r.reason) for r in refusals]
        batch.skipped |= {"repeat": admission.repeats, "no_feed": decoded.unrouted}

    def _is_harmless(self, delivery: Delivery, batch: Batch) -> bool:
        """Try it alone, and if it raises, make that one of the batch's problems."""
        try:
            decoded = self._decoder.decode([delivery], batch.record.now)
            self._intake.admit(decoded.readings, batch.record.now)
        except StoreError:
            raise
        except Exception as error:
            batch.problems.append((delivery, "internal_error", f"reading it raised {error!r:.200}"))
            if self._fault_log.allows():
                log.exception("Cannot read a message on %.200s; please report this", delivery.topic)
            return False
        return True

    def _note(self, alert: Alert) -> None:
        self._metrics.alerts.labels(alert.kind).inc(alert.status == "firing")
        if self._alert_log.allows():
            log.info(
                "Alert %s on %s (%s): %s", alert.status, alert.stream, alert.kind, alert.message
            )
