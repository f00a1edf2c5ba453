"""One partition for as long as this worker holds it: restore it, run it, save it, and let it go."""

import asyncio
import shutil
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from streamhmm.base.times import now
from streamhmm.cluster.answers import answer
from streamhmm.cluster.jetstream.calls import answering
from streamhmm.cluster.jetstream.checkpoints import mark_of
from streamhmm.cluster.jetstream.leases import Tenure
from streamhmm.cluster.jetstream.link import PartitionLink
from streamhmm.cluster.jetstream.reader import reading
from streamhmm.cluster.jetstream.relay import relaying
from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.cluster.layout import OUTPUTS, cluster_of
from streamhmm.cluster.losses import Losses
from streamhmm.cluster.orphans import resolve_orphans
from streamhmm.cluster.saving import Saver, restore
from streamhmm.engine.feeds import Feed
from streamhmm.service.config.config import Config
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.logs import log, subject
from streamhmm.service.refits.process import RefitProcess
from streamhmm.service.worker import Worker
from streamhmm.storage.database import StoreError
from streamhmm.storage.journal import Commit, Receipts
from streamhmm.storage.store import Store
from streamhmm.transport import mqtt
from streamhmm.transport.protocol import BrokerError, Link, Message
from streamhmm.transport.tasks import end


def directory_of(config: Config, partition: int) -> Path:
    return config.data_dir / f"partition-{partition}"


class Partition:
    """An ordinary worker on an ordinary store, with a link to the partition's stream."""

    def __init__(
        self,
        config: Config,
        feeds: list[Feed],
        servers: Servers,
        tenure: Tenure,
        refit_process: RefitProcess,
        destinations: Sequence[str],
    ) -> None:
        self._destinations = destinations
        self.number, self.stop = tenure.partition, asyncio.Event()
        self._worker: Worker | None = None
        self.losses = Losses()
        self._cluster, self._feeds, self._refit_process = cluster_of(config), feeds, refit_process
        self._servers, self._tenure = servers, tenure
        self._config = self._own(config)
        self._newest = self._stream_bytes = 0  # the stream's last sequence, and its size
        self._inherited: int | None = None  # its last sequence when we first read it

    @property
    def started(self) -> Worker | None:
        """Its worker, from when that has recovered its state until its store is closed."""
        return self._worker if self._worker and self._worker.started else None

    @property
    def lag(self) -> int:
        """Messages that are stored and not yet applied."""
        return max(self._newest - self._position, self._tenure.unrelayed)

    @property
    def _position(self) -> int:
        return (
            self.started.durable.deduplicator.sequence if self.started else self._tenure.lease.saved
        )

    async def run(self) -> None:
        """Until `stop` is set or the lease is lost."""
        subject.set(f"Partition {self.number}: ")
        renewing = asyncio.create_task(self._renew())
        try:
            await restore(self._servers, self._tenure, self._config.data_dir, self.stop)
            if not self.stop.is_set():
                with Store(self._config.data_dir, own=True) as store:
                    await self._serve(store)
        finally:
            self._worker = None
            await end(renewing)
            with suppress(BrokerError):  # then it runs out by itself
                await self._tenure.write(owner="")

    async def reload(self, config: Config, feeds: list[Feed], destinations: Sequence[str]) -> None:
        self._config, self._feeds, self._destinations = self._own(config), feeds, destinations
        while self._worker and not (self.started or self.stop.is_set()):
            await asyncio.sleep(0.1)
        if self.started and not self.stop.is_set():
            await self.started.reload(self._config, feeds, destinations)

    def _own(self, config: Config) -> Config:
        broker = config.broker.model_copy(update={"client_id": self._cluster.named(self.number)})
        directory = directory_of(config, self.number)
        return config.model_copy(update={"broker": broker, "data_dir": directory})

    def discard_store(self) -> None:
        if self._tenure.lease.checkpoint:
            shutil.rmtree(self._config.data_dir, ignore_errors=True)

    async def _serve(self, store: Store) -> None:
        self._worker = worker = Worker(
            self._config,
            self._feeds,
            store,
            self.stop,
            self._connect,
            self._refit_process,
            self._destinations,
        )
        self._saver = Saver(self._servers, self._tenure, worker, self._cluster.upload_every)
        running = asyncio.create_task(worker.run())
        try:
            writable_at = time.monotonic()
            while not (await asyncio.wait([running], timeout=self._cluster.beat_seconds))[0]:
                if not worker.store_trouble:
                    writable_at = time.monotonic()
                elif time.monotonic() - writable_at > self._cluster.lease_seconds:
                    raise StoreError(f"leaving, so that others take over: {worker.store_trouble}")
                if not worker.unready and not self._tenure.lost.is_set():
                    await self._look_after(worker.durable)
        finally:
            self.stop.set()
            await running
        if self._inherited is not None and not self._tenure.lost.is_set():
            with suppress(BrokerError):  # the stream has everything; this only shortens the replay
                await self._saver.save()

    async def _look_after(self, durable: DurableEngine) -> None:
        try:
            if self._position >= (self._inherited or 0) and not self._saver.alerts_settled:
                await resolve_orphans(self._servers, self._tenure, durable)
                self._saver.alerts_settled = True
            if self._saver.is_due(crowded=self._stream_bytes > self._cluster.backlog / 4):
                await self._saver.save()
        except BrokerError as error:
            log.warning("Cannot upload a checkpoint: %s; trying again", error)

    async def _renew(self) -> None:
        while not self._tenure.lost.is_set():
            await asyncio.sleep(self._cluster.beat_seconds)
            # If these keep failing, the link says so.
            await asyncio.gather(self._tenure.write(), self._look(), return_exceptions=True)
        log.warning("Another worker has taken it over")
        self.stop.set()

    async def _look(self) -> str:
        """Note how the stream stands, and return its mark.

        A server that has just woken may answer as things stood long ago.
        """
        async with self._servers.jetstream() as jetstream:
            info = await jetstream.stream_info(self._cluster.input(self.number))
        self._newest, self._stream_bytes = info.state.last_seq, info.state.bytes
        self.losses.stream_is_full = self._stream_bytes > self._cluster.backlog / 2
        return mark_of(info)

    @asynccontextmanager
    async def _connect(self, will: Message) -> AsyncIterator[Link]:
        cluster, tenure = self._cluster, self._tenure
        tenure.check()
        if (mark := await self._look()) != tenure.lease.stream:
            await self._begin_with_a_new_stream(mark)
        if self._newest < self._position:
            raise BrokerError(f"its stream ends at {self._newest}, short of {self._position}")
        self._inherited = self._newest if self._inherited is None else self._inherited
        stores = {
            self._config.output.topic(kind, ""): cluster.subject(stream, self.number)
            for kind, stream in OUTPUTS.items()
        }
        async with AsyncExitStack() as stack:
            assert self._worker
            outlet, broker = None, self._config.broker
            if cluster.publish_via == "mqtt":
                outlet = await stack.enter_async_context(
                    mqtt.connect(broker, broker.client_id, will, refusals=self._worker.refusals)
                )
            origin = self._worker.durable.deduplicator.origin
            relay = await stack.enter_async_context(relaying(self._servers, tenure, origin))
            stream, after = cluster.input(self.number), self._position
            reader = await stack.enter_async_context(
                reading(self._servers, stream, after, any_copy=self.losses.is_looking_beyond(after))
            )
            await stack.enter_async_context(
                answering(reader.client, cluster, self.number, self._answer)
            )
            yield PartitionLink(reader, relay, tenure, stores, outlet, self.losses)

    async def _answer(self, question: bytes) -> bytes:
        assert self._worker
        while self._position < (self._inherited or 0):  # it may be about what is being replayed
            await asyncio.sleep(0.05)
        return await answer(self._worker, self._saver.save, question)

    async def _begin_with_a_new_stream(self, mark: str) -> None:
        """Uploaded at once, so that a lease with no checkpoint always means an unread stream."""
        assert self._worker
        durable, self._tenure.published = self._worker.durable, 0
        if durable.engine.streams:
            log.warning("Its stream is new, so reading starts again at the stream's beginning")
        durable.enter(Commit(now(), receipts=Receipts(new_session=True)))
        self._saver.stream, self._inherited = mark, None
        await self._saver.save()
