"""The data path of a batch: decode, commit, acknowledge, step, publish."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamhmm.base.times import now
from streamhmm.base.topics import matches
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.entries import Resumed, Ticked
from streamhmm.engine.ingest.intake import Intake
from streamhmm.engine.ingest.observations import Readings
from streamhmm.engine.results import Results
from streamhmm.formats.decoder import Decoder
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.service.clocks import Clocks
from streamhmm.service.config.config import Config
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.durability.retained import last_payloads
from streamhmm.service.logs import Throttle, log
from streamhmm.service.metrics.streams import StreamMetrics
from streamhmm.service.metrics.worker import Metrics
from streamhmm.service.rejections import Problem, Rejections
from streamhmm.storage.database import StoreError
from streamhmm.storage.journal import Commit, Receipts
from streamhmm.transport.protocol import Delivery, Link, Received


@dataclass
class Batch:
    """Deliveries that have been read. It holds until a stream is added or expires."""

    received: Received
    commit: Commit
    problems: list[Problem]
    skipped: dict[str, int]  # by reason
    started: float


class Pipeline:
    """It turns deliveries into a commit, and counts and reports what comes of that."""

    def __init__(self, config: Config, durable: DurableEngine, metrics: Metrics) -> None:
        self.rejections = Rejections(config.output.prefix, metrics)
        self._durable, self._metrics = durable, metrics
        self.configure(config)
        self._alert_log, self._fault_log = Throttle(50, 1), Throttle(5, 0.1)
        if cap := config.output.stream_metrics:
            metrics.registry.register(StreamMetrics(durable.engine, cap, now))

    def configure(self, config: Config) -> None:
        """For the feeds that the engine has now."""

        def takes(filter: str, topic: str) -> bool:
            return not config.output.owns(topic) and matches(filter, topic)

        engine = self._durable.engine
        self._decoder = Decoder(engine.feeds, config.limits, takes, engine.streams)
        self._intake = Intake(self._durable.engine, config.limits)
        self.clocks = Clocks(self._durable.engine.feeds)

    def read(self, received: Received, arrival: int) -> Batch:
        """Call it once for a batch: the decoder and the intake count what they see."""
        started = time.perf_counter()
        messages = received.deliveries
        news, receipts = self._durable.deduplicator.sift(messages)
        skipped = {"redelivered": len(messages) - len(news)}
        batch = Batch(received, Commit(arrival, receipts=receipts), [], skipped, started)
        try:
            self._decode(news, batch)
        except StoreError:
            raise
        except Exception:  # a fault of ours, which must cost only the messages that provoke it
            self._decode([one for one in news if self._is_harmless(one, batch)], batch)
        return batch

    def commit(self, batch: Batch, link: Link) -> None:
        """If the journal refuses, nothing has been acknowledged or changed: try again.

        A batch that is slow to apply is left unfinished, for the caller to work off.
        """
        durable, metrics, commit = self._durable, self._metrics, batch.commit
        acknowledge = partial(link.acknowledge, batch.received)
        if not commit.receipts:
            acknowledge()
        else:
            durable.begin(commit, acknowledge=acknowledge, each=self._count)
        if batch.problems:
            durable.outbox.send(self.rejections.report(batch.problems, commit.now))
        for reason, count in batch.skipped.items():
            if count:
                metrics.skipped.labels(reason).inc(count)
        metrics.messages.inc(len(batch.received.deliveries))
        metrics.batch_size.observe(len(batch.received.deliveries))
        metrics.processing.observe(time.perf_counter() - batch.started)

    def mark(self, entry: Ticked | Resumed, moment: int) -> None:
        """Journal the passing of time, and publish any alerts that come of it."""
        self._durable.enter(Commit(moment, entry), each=self._note_alerts)

    def _count(self, results: Results) -> None:
        self._metrics.observations.inc(len(results))
        self._note_alerts(results)

    def _note_alerts(self, results: Results) -> None:
        for alert in results.alerts:
            self._note(alert)

    def _decode(self, news: list[Delivery], batch: Batch) -> None:
        commit = batch.commit
        decoded = self._decoder.decode(news, commit.now)
        used = origins = decoded.messages
        cursor = batch.received.cursor

        def arrivals(readings: Readings) -> int | Ints:
            if not cursor:
                return commit.now
            # The log's times, which are the same whenever and wherever it is read.
            return np.array([news[i].logged_at for i in origins], dtype=np.int64)[readings.source]

        readings = self._intake.join(decoded.readings, arrivals(decoded.readings))
        source = readings.source
        arrived = arrivals(readings)
        self.clocks.check(readings, arrived)
        flagged = [news[i].duplicate for i in origins]
        resent = any(flagged) and np.array(flagged)[source]
        admission = self._intake.admit(readings, arrived, resent=resent)
        refusals = admission.refusals
        if refusals:
            used = [origins[i] for i in np.unique(np.delete(source, [r.row for r in refusals]))]
        if cursor:
            commit.receipts = Receipts(sequence=cursor.sequence, origin=cursor.origin)
        elif (receipts := commit.receipts) and (used or receipts.packets or receipts.replayed):
            receipts.payloads = last_payloads([news[i] for i in used])
        else:
            commit.receipts = None
        if commit.receipts:
            commit.entry = (
                admission.entry if admission.entry.observations or readings.gatherings else None
            )
        batch.problems += [(news[i], problem.code, str(problem)) for i, problem in decoded.problems]
        batch.problems += [(news[origins[source[r.row]]], r.code, r.reason) for r in refusals]
        batch.skipped |= {"repeat": admission.repeats, "no_feed": decoded.unrouted}

    def _is_harmless(self, delivery: Delivery, batch: Batch) -> bool:
        """Try it alone, and if it raises, make that one of the batch's problems."""
        try:
            decoded = self._decoder.decode([delivery], batch.commit.now)
            self._intake.admit(
                self._intake.join(decoded.readings, batch.commit.now), batch.commit.now
            )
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
