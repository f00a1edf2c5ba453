"""The worker's lasting state: a fold over the journal, recovered at start and checkpointed."""

from collections.abc import Callable, Iterator
from contextlib import closing

import msgspec
import numpy as np

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.engine import Engine
from streamhmm.engine.entries import Expired, Observed
from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.results import Results
from streamhmm.engine.state.configuring import new_engine
from streamhmm.engine.state.history import Log
from streamhmm.engine.state.state import State
from streamhmm.engine.state.tables import NONE, TOO_LATE
from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.durability.alert_log import AlertLog
from streamhmm.service.durability.deduplicator import Deduplicator
from streamhmm.service.outbox import Outbox
from streamhmm.storage.archive import Archive, Checkpoint
from streamhmm.storage.database import DamagedStore
from streamhmm.storage.journal import Commit, Receipts, Refit
from streamhmm.storage.store import Store
from streamhmm.transport.protocol import Message


class Memory(msgspec.Struct):
    """What a checkpoint holds beside the engine."""

    receipts: Receipts
    owed: list[tuple[int, list[Message]]]
    filters: list[str]  # all that the broker's session may still be subscribed to
    alerts: list[Alert] = []


class DurableEngine:
    def __init__(self, store: Store, output: OutputSettings) -> None:
        """Recover: the last checkpoint, then the journal after it."""
        self.store, self.outbox, self.deduplicator = store, Outbox(output), Deduplicator()
        self.filters: list[str] = []
        self.alert_log = AlertLog()
        self.position = self.checkpointed = self.journal_bytes = 0
        # The journal first, since a running worker may trim it once a newer checkpoint lands.
        rows = store.journal.read()
        checkpoint = store.archive.load()
        if checkpoint is None and rows:
            raise DamagedStore(store.archive.path, "it has no checkpoint")
        self.engine = self._restore(checkpoint) if checkpoint else new_engine([])
        self.engine.history.archive = store.archive
        records = list(store.journal.records(rows, self.position))
        published = records[-1][1].published if records else 0
        while self.outbox.owed and self.outbox.owed[0][0] <= published:
            self.outbox.owed.popleft()
        for self.position, record in records:
            self.apply(record, publish=self.position > published)

    def enter(self, record: Commit, refit: Refit | None = None) -> Results | None:
        """`commit` and `apply`, where there is nothing to acknowledge in between."""
        self.commit(record, refit)
        return self.apply(record)

    def commit(self, record: Commit, refit: Refit | None = None) -> None:
        """Put a record on disk; `apply` must follow. If this raises, nothing has changed."""
        record.published = self.outbox.published(self.position)
        # A feed's shared model is kept under its topic, which may also be a stream's name.
        state = self.engine.state
        owners = [
            state.names[row]
            for row in _expired(record)
            if (feed := state.streams[row]["feed"]) == NONE or not state.feeds[feed].shared
        ]
        self.journal_bytes += self.store.journal.append(self.position + 1, record, refit, owners)
        self.position += 1

    def apply(self, record: Commit, publish: bool = True) -> Results | None:
        """Fold a committed record into the state, and publish what comes of it."""
        if record.receipts:
            self.deduplicator.note(record.receipts)
        if record.entry is None:
            return None
        state, imported = self.engine.state, getattr(record.entry, "quiet", False)
        each = self.outbox.settings.results == "each" and not imported
        gone = [state.names[row] for row in _expired(record)]
        results = self.engine.apply(record.entry, record.now, report=publish and each)
        if results.alerts:
            self.alert_log.note(results.alerts)
        for name in gone:
            self.alert_log.forget(name)
        if gone:
            self.deduplicator.keep_topics_of(state.rows)
        if publish:
            messages = self.outbox.erasures(gone) if gone else []
            if isinstance(record.entry, Observed):
                rows = results.rows
                shown = (
                    results
                    if each
                    else self.engine.current(np.unique(rows["stream"][rows["status"] < TOO_LATE]))
                )
                messages = self.outbox.result_messages(shown)
            self.outbox.deliver(
                self.position, messages + self.outbox.alert_messages(results.alerts)
            )
        return results

    def begin_checkpoint(self, keep: int) -> Callable[[], int]:
        """Copy the state, and return the slow part, which any thread may run.

        Call `end_checkpoint` once that has succeeded. If it fails, the next one makes up for it.
        """
        engine, state = self.engine, self.engine.state
        self.outbox.published(self.position)
        memory = Memory(
            self.deduplicator.snapshot(), list(self.outbox.owed), self.filters, self.alert_log.all()
        )
        checkpoint = Checkpoint(self.position, state.snapshot(), msgspec.msgpack.encode(memory))
        logs, expired, feeds = list(engine.history.logs), list(engine.expired), state.feeds
        if logs[-1].size or len(logs) == 1:
            engine.history.logs.append(Log(state.width))
        else:
            logs.pop()
        self._covered, self.journal_bytes = self.position, 0
        catalogue, arrays = checkpoint.engine

        def history() -> Iterator[tuple[str, tuple[str, ...], Observations]]:
            feed_of = arrays["streams"]["feed"].tolist()
            for log in logs:
                for row, past in log.by_stream():
                    yield catalogue.names[row], feeds[feed_of[row]].columns, past

        def write() -> int:
            with closing(Archive(self.store.archive.path)) as archive:
                return archive.save(checkpoint, history(), expired, keep)

        return write

    def end_checkpoint(self) -> None:
        del self.engine.history.logs[:-1]
        self.engine.expired.clear()
        self.checkpointed = self._covered

    def _restore(self, checkpoint: Checkpoint) -> Engine:
        memory = msgspec.msgpack.decode(checkpoint.service, type=Memory)
        self.deduplicator.note(memory.receipts)
        self.outbox.owed.extend(memory.owed)
        self.filters = memory.filters
        self.alert_log.note(memory.alerts)
        self.position = self.checkpointed = checkpoint.position
        return Engine(State.restored(*checkpoint.engine))


def _expired(record: Commit) -> list[int]:
    return record.entry.streams if isinstance(record.entry, Expired) else []
