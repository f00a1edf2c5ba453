"""The engine, and all else that must outlast the process, as a fold over the journal."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import msgspec
import numpy as np

from streamhmm.base.times import now
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.configuring import configure, new_engine
from streamhmm.engine.engine import Engine
from streamhmm.engine.entries import Entry, Expired, Observed, Renamed, Reset
from streamhmm.engine.feeds import Feed, filters_of
from streamhmm.engine.results import Results
from streamhmm.engine.state.durable import restore, snapshot
from streamhmm.engine.state.history import Log
from streamhmm.engine.state.rows import NEVER
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.service.config.sections import OutputSettings, subscriptions
from streamhmm.service.durability.alert_log import AlertLog
from streamhmm.service.durability.deduplicator import Deduplicator
from streamhmm.service.durability.faults import Faults
from streamhmm.service.oncall.desk import Desk
from streamhmm.service.outbox import Outbox
from streamhmm.service.published.recorder import Policy, Recorder
from streamhmm.service.published.stream import PublishedStream
from streamhmm.storage import format_1
from streamhmm.storage.archive import Archive, Checkpoint
from streamhmm.storage.database import FORMAT, DamagedStore
from streamhmm.storage.journal import Commit, Receipts, Refit, decode_commit
from streamhmm.storage.store import Store
from streamhmm.transport.protocol import Message

MOST_UNSENT_BYTES = 32 << 20
OnResults = Callable[[Results], None]
_Take = Callable[[Results, list[Message]], None]


def _ignore(_: Results) -> None:
    pass


class _Service(msgspec.Struct):
    """What a checkpoint holds beside the engine."""

    receipts: Receipts
    owed: list[tuple[int, list[Message]]]
    filters: list[str]  # all that the broker's session may still be subscribed to
    alerts: list[Alert] = []
    desk: Desk = msgspec.field(default_factory=Desk)
    policy: Policy = Policy()


class DurableEngine:
    """Every change goes through `begin`, and a start repeats those since the last checkpoint."""

    def __init__(self, store: Store, output: OutputSettings) -> None:
        self.store = store
        self.outbox = Outbox(output)
        self.deduplicator = Deduplicator()
        self.alert_log = AlertLog()
        self.desk = Desk()
        self.recorder = Recorder()
        self.forecasting_seconds = 0.0  # since the last checkpoint, which a replay would repeat
        self.filters: list[str] = []
        self.position = self.checkpointed = self.journal_bytes = 0
        self._unfinished: deque[tuple[int, Commit, Iterator[None]]] = deque()
        self._idle = asyncio.Event()
        # The journal first, since a running worker may trim it once a newer checkpoint lands.
        rows = store.journal.read()
        checkpoint = store.archive.load()
        if checkpoint is None and rows:
            raise DamagedStore(store.archive.path, "it has no checkpoint")
        self.format = checkpoint.format if checkpoint else FORMAT
        self.engine = self._restore(checkpoint) if checkpoint else new_engine([])
        self.engine.history.archive = store.archive
        self.faults = Faults(store, self.engine)
        self.engine.on_fault = self.faults.note
        self._replay(rows)

    @property
    def busy(self) -> bool:
        """Whether some of what is committed is yet to be applied."""
        return bool(self._unfinished)

    def published(self, stream: str, readings: int | None = None) -> PublishedStream:
        """With that many of its last readings, or with all."""
        return self.recorder.stream(self.engine, stream, NEVER if readings is None else readings)

    def begin(
        self,
        commit: Commit,
        refit: Refit | None = None,
        acknowledge: Callable[[], None] = lambda: None,
        each: OnResults = _ignore,
    ) -> None:
        """If this raises `StoreError`, nothing has changed or been acknowledged: try again."""
        self.work_off()
        # 1. Put it on disk, with how far the broker has confirmed our outputs.
        commit.published = self.outbox.published(self.position)
        forgotten = self.engine.version_keys(_expired(commit))
        self.journal_bytes += self.store.journal.append(self.position + 1, commit, refit, forgotten)
        self.position += 1
        # 2. Let the broker forget it. If we die first, its receipts give the redelivery away.
        acknowledge()
        # 3. Apply it and publish, a slice at a time. If we die first, the next start does.
        self.queue(self.position, commit, each=each)
        self.work()

    def enter(self, commit: Commit, refit: Refit | None = None, each: OnResults = _ignore) -> None:
        """`begin`, and finish too."""
        self.begin(commit, refit, each=each)
        self.work_off()

    def queue(
        self, position: int, commit: Commit, publish: bool = True, each: OnResults = _ignore
    ) -> None:
        """One that is in the journal."""
        if commit.receipts:
            self.deduplicator.note(commit.receipts)
        if commit.entry or commit.duty:
            slices = self._slices(position, commit, publish, each)
            self._unfinished.append((position, commit, slices))
            self._idle.clear()

    def work(self) -> None:
        """Apply one slice. An entry that raises would do so at every start, so it is set aside."""
        if self._unfinished:
            position, commit, slices = self._unfinished[0]
            self.faults.applying = position, commit
            try:
                next(slices)
                return
            except StopIteration:
                pass
            except MemoryError:
                raise
            except Exception as error:
                self.faults.note(None, error)
                self.engine.set_aside(commit.entry)
            self._unfinished.popleft()
        if not self._unfinished:
            self._idle.set()

    def work_off(self) -> None:
        while self._unfinished:
            self.work()

    async def until_idle(self) -> None:
        """Wait for this before reading the engine in order to change it."""
        while self._unfinished:
            await self._idle.wait()

    def configure(self, feeds: list[Feed], keep: int) -> None:
        """Between two checkpoints, so that the journal never spans an edit."""
        self.checkpoint(keep)
        changes = configure(self.engine, feeds, now())
        self.alert_log.rename(changes.renamed)
        self.alert_log.note(a for a in changes.alerts if a.stream not in self.engine.streams)
        self.desk.note(changes.alerts, now())
        self.desk.rename(changes.renamed)
        vacated = [name for name in changes.renamed if name not in self.engine.streams]
        outputs = self.outbox.erasures(vacated) + self.outbox.alert_messages(changes.alerts)
        self.outbox.deliver(self.position, outputs)
        self.deduplicator.retained.listen_only_to(filters_of(feeds))
        self.filters = sorted({*self.filters, *subscriptions(feeds, self.outbox.settings)})
        self.checkpoint(keep)

    def checkpoint(self, keep: int) -> None:
        self.begin_checkpoint(keep)()
        self.end_checkpoint()

    def begin_checkpoint(self, keep: int) -> Callable[[], int]:
        """Copy what there is, and return the slow part, which any thread may run.

        Call `end_checkpoint` once that has succeeded. If it fails, the next one makes up for it.
        """
        self.work_off()
        history, feeds, position = self.engine.history, self.engine.feeds, self.position
        self.outbox.published(position)
        receipts, owed = self.deduplicator.snapshot(), list(self.outbox.owed)
        alerts = self.alert_log.all()
        self.desk.keep_only({alert.id for alert in (*alerts, *self.engine.open_alerts)})
        service = msgspec.msgpack.encode(
            _Service(receipts, owed, self.filters, alerts, self.desk, self.recorder.policy)
        )
        finish_snapshot = snapshot(self.engine.tables)
        expired = list(history.expired)
        if history.logs[-1].size or len(history.logs) == 1:
            history.logs.append(Log())
        logs = history.logs[:-1]
        self._covered = position
        self.journal_bytes = 0
        self.forecasting_seconds = 0.0
        additions = self.recorder.begin_checkpoint()

        def write() -> int:
            durable, working = finish_snapshot()
            feed_of = durable.columns["streams.feed"].tolist()

            def key_of(row: int) -> str:
                return durable.keys.get(row) or durable.names[row]

            pasts = (
                (key_of(row), feeds[feed_of[row]].columns, past)
                for log in logs
                for row, past in log.by_stream(lambda row: len(feeds[feed_of[row]].columns))
            )
            checkpoint = Checkpoint(position, durable, working, service)
            published = additions(key_of, durable.columns["streams.count"])
            with closing(Archive(self.store.archive.path)) as archive:
                return archive.save(checkpoint, pasts, expired, keep, published)

        return write

    def end_checkpoint(self) -> None:
        del self.engine.history.logs[:-1]
        self.engine.history.expired.clear()
        self.recorder.end_checkpoint()
        self.checkpointed = self._covered

    def _restore(self, checkpoint: Checkpoint) -> Engine:
        service = msgspec.msgpack.decode(checkpoint.service, type=_Service)
        self.deduplicator.note(service.receipts)
        self.outbox.owed.extend(service.owed)
        self.filters = service.filters
        self.alert_log.note(service.alerts)
        self.desk = service.desk
        self.recorder.policy = service.policy
        self.position = self.checkpointed = checkpoint.position
        return Engine(restore(checkpoint.durable, checkpoint.working))

    def _replay(self, rows: list[tuple[int, bytes]]) -> None:
        decode = decode_commit
        if self.format == 1:
            widths = [len(feed.columns) for feed in self.engine.feeds]
            decode = partial(format_1.commit, width=max(widths, default=1))
        commits = list(self.store.journal.commits(rows, self.position, decode))
        published = commits[-1][1].published if commits else 0
        while self.outbox.owed and self.outbox.owed[0][0] <= published:
            self.outbox.owed.popleft()
        for self.position, commit in commits:
            self.queue(self.position, commit, publish=self.position > published)
        # Results at QoS 1 are kept until they are confirmed, so the rest must wait for a broker.
        while self._unfinished and self.outbox.unsent_bytes < MOST_UNSENT_BYTES:
            self.work()

    def _slices(
        self, position: int, commit: Commit, publish: bool, each: OnResults
    ) -> Iterator[None]:
        """Apply a commit, pausing between slices."""
        outbox, entry, moment = self.outbox, commit.entry, commit.now

        def take(results: Results, messages: list[Message]) -> None:
            self.alert_log.note(results.alerts)
            self.desk.note(results.alerts, moment)
            each(results)
            if publish:
                outbox.deliver(position, messages + outbox.alert_messages(results.alerts))

        if commit.action:
            self.desk.record(commit.action, moment)
        if commit.duty:
            self.desk.apply(commit.duty, moment)
        if isinstance(entry, Observed):
            yield from self._observe(position, entry, moment, publish, take)
        elif entry:
            self._change(entry, moment, take)

    def _change(self, entry: Entry, moment: int, take: _Take) -> None:
        """Any entry but observations, with what it does to the retained messages."""
        engine, outbox = self.engine, self.outbox
        changed = [entry.stream] if isinstance(entry, Reset | Renamed) else []
        leaving = (
            entry.streams if isinstance(entry, Expired) else changed * isinstance(entry, Renamed)
        )
        gone = [engine.names[row] for row in leaving]
        results = engine.apply(entry, moment)
        messages = outbox.erasures(filter(None, gone)) if gone else []
        messages += outbox.result_messages(results)  # of streams that were corrected
        if changed:
            messages += outbox.result_messages(engine.latest(np.array(changed)))
        take(results, messages)
        if isinstance(entry, Renamed):
            self.alert_log.rename({gone[0]: entry.name})
            self.desk.rename({gone[0]: entry.name})
        elif isinstance(entry, Expired):
            self.recorder.forget(entry.streams)
            for name in gone:
                self.alert_log.forget(name)
            if not entry.deleted:  # or a retained reading would bring the stream back
                self.deduplicator.retained.keep_topics_of(engine.streams)

    def _observe(
        self, position: int, entry: Observed, moment: int, publish: bool, take: _Take
    ) -> Iterator[None]:
        engine, outbox = self.engine, self.outbox
        for _, name, _ in entry.joined:
            if name not in engine.streams:
                self.alert_log.forget(name)  # they were another quantity's
        policy, wanted = self.recorder.policy, publish and outbox.takes_results
        # A result is kept whether or not anybody listens, so that a replay keeps the same.
        send_each = wanted and outbox.settings.results == "each" and not entry.quiet
        keep_each = policy.keeps and policy.each and not entry.quiet
        send_newest, keep_newest = wanted and not send_each, policy.keeps and not keep_each
        batch, fresh = engine.introduce(entry), []
        # Recovery has no event loop to hold up, and an import does nothing slow.
        whole = entry.quiet or not (wanted or keep_each or outbox.is_attached)
        for piece in [slice(None)] if whole else self._pieces(batch.stream):
            if piece.start:
                yield
            began = time.monotonic()
            results = engine.step(
                batch[piece], moment, send_each or keep_each, alert=not entry.quiet
            )
            if keep_each:
                self._keep(results, moment, began)
            changes = [] if entry.quiet else outbox.change_messages(results)
            take(results, (outbox.result_messages(results) if send_each else []) + changes)
            if send_newest or keep_newest:
                fresh.append(results.rows["stream"][~results.rows["late"]])
        if fresh:
            rows = np.unique(np.concatenate(fresh))
            for piece in self._pieces(rows):
                if piece.start:
                    yield
                began = time.monotonic()
                results = engine.latest(rows[piece])
                if keep_newest:
                    self._keep(results, moment, began)
                if send_newest:
                    outbox.deliver(position, outbox.result_messages(results))

    def _keep(self, results: Results, moment: int, began: float) -> None:
        self.recorder.note(results, moment)
        if results.ahead:
            self.forecasting_seconds += time.monotonic() - began

    def _pieces(self, rows: Ints) -> Iterator[slice]:
        done = 0
        while done < len(rows):
            yield (piece := slice(done, done + self.engine.slice_size(rows[done:])))
            done = piece.stop


def _expired(commit: Commit) -> list[int]:
    return commit.entry.streams if isinstance(commit.entry, Expired) else []
