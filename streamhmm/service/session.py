"""The worker's session with the broker, a connection at a time: join, take batches, and leave."""

import asyncio
from contextlib import suppress

from streamhmm.base.times import now
from streamhmm.engine.alerts.timers import anything_due
from streamhmm.engine.entries import Resumed, Ticked
from streamhmm.service.config.config import Config
from streamhmm.service.config.sections import subscriptions
from streamhmm.service.durability.checkpointer import Checkpointer
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.integrations.home_assistant import HomeAssistant, is_birth
from streamhmm.service.logs import Throttle, log
from streamhmm.service.metrics.worker import Metrics
from streamhmm.service.pipeline import Pipeline
from streamhmm.service.republishing import republish
from streamhmm.storage.database import DamagedStore, StoreError
from streamhmm.storage.journal import Commit, Receipts
from streamhmm.storage.store import Store
from streamhmm.transport.protocol import BrokerError, Connect, Link, Message, Received
from streamhmm.transport.tasks import end

DRAIN_SECONDS = 3.0
HEAD_START = 0.5  # seconds, in which a modest store is republished before anything new is asked for
PATIENCE = 30_000_000  # microseconds to work off a backlog, if it is never quiet enough to tell
CAUGHT_UP = 20  # a batch smaller than any broker's window has no backlog behind it


def client_id(config: Config, store: Store) -> str:
    return config.broker.client_id or store.journal.worker_id()


class Session:
    """It outlives connections, and acknowledges nothing while the store cannot be written."""

    def __init__(
        self,
        config: Config,
        durable: DurableEngine,
        pipeline: Pipeline,
        checkpointer: Checkpointer,
        metrics: Metrics,
        stop: asyncio.Event,
        connect: Connect,
    ) -> None:
        self.connected = False
        self.subscriptions = 0  # how many connections have got that far
        self._config, self._durable, self._pipeline = config, durable, pipeline
        self._checkpointer, self._metrics, self._stop = checkpointer, metrics, stop
        self._edition = 0  # of the feeds that it last subscribed for
        self._id = client_id(config, durable.store)
        self._status_topic = config.output.topic("status", self._id)
        self._connect = connect
        self._republishing: asyncio.Task[None] | None = None
        if config.output.home_assistant:
            durable.outbox.home_assistant = HomeAssistant(
                config.output, durable.engine, self._status_topic
            )
        self._subscribed = False
        self._forgotten = False  # by the broker, which the journal does not yet say
        self.store_trouble: str | None = None
        self._shed = 0  # by this connection, and counted
        self._shed_log = Throttle(1, 0.1)
        self._next_look = 0  # for alerts that wait on time
        self._answered_at: int | None = None

    @property
    def unready(self) -> str | None:
        if self._stop.is_set():
            return "stopping"
        return self.store_trouble or (None if self._subscribed else "not connected to the broker")

    async def connect_and_serve(self) -> None:
        """Until `stop` is set, or the connection is lost."""
        will = Message(self._status_topic, b"offline", 1, retain=True)
        try:
            async with self._connect(will) as link:
                await self._resume(link)
                await self._serve(link)
                await self._leave(link, will)
        finally:
            self.connected = self._subscribed = False
            self.store_trouble, self._shed, self._answered_at = None, 0, None
            self._metrics.connected.set(0)
            self._durable.outbox.attach(None)

    async def _resume(self, link: Link) -> None:
        durable = self._durable
        if not link.session_present and durable.engine.streams:
            log.warning("The broker has lost our session, and anything that it held for us")
        self._forgotten |= not link.session_present
        durable.outbox.attach(link)
        await self._work_off(link)
        if self._forgotten:
            durable.enter(Commit(now(), receipts=Receipts(new_session=True)))
            self._forgotten = False
        if durable.engine.streams:
            self._pipeline.mark(Resumed(), now())
        durable.deduplicator.resume()
        self.connected = True

    async def _serve(self, link: Link) -> None:
        # Side by side, because the broker's answers may come behind a backlog too large to hold.
        joining = asyncio.create_task(self._join(link))
        try:
            while not self._stop.is_set():
                if received := await link.receive(0.2):
                    await self._process(received, link)
                    # If the link is lost, `receive` says so once it has handed over what it holds.
                    with suppress(BrokerError):
                        await self._work_off(link)
                        await self._settle(link, received)
                        await link.keep_up()
                if joining.done() and not self._durable.busy:
                    joining.result()
                    if self._edition != self._durable.engine.tables.edition:
                        joining = asyncio.create_task(self._join(link))
                    await self._mind_the_time(link, caught_up=len(received.deliveries) < CAUGHT_UP)
        finally:
            await end(joining, *filter(None, [self._republishing]))

    async def _join(self, link: Link) -> None:
        durable = self._durable
        self._edition = durable.engine.tables.edition
        filters = subscriptions(durable.engine.feeds, self._config.output)
        await self._republish(link)
        await link.subscribe_to(filters)
        await link.unsubscribe_from([old for old in durable.filters if old not in filters])
        self._say_online()
        self._subscribed = True
        self.subscriptions += 1
        self._metrics.connected.set(1)
        log.info("Subscribed to %s at %s", ", ".join(filters), self._config.source)

    async def _mind_the_time(self, link: Link, caught_up: bool) -> None:
        """A stream is only silent if the broker was answering, and all it sent has been read."""
        engine = self._durable.engine
        if self._answered_at and (caught_up or now() - self._answered_at > PATIENCE):
            moment, self._answered_at = self._answered_at, None
            if anything_due(engine.tables, moment):
                self._pipeline.mark(Ticked(), moment)
        elif not self._answered_at and (moment := now()) >= self._next_look:
            self._next_look = moment + max(1_000_000, 50 * len(engine.names))
            if anything_due(engine.tables, moment):
                self._say_online()
                with suppress(BrokerError):
                    await link.drain()
                    self._answered_at = moment

    async def _process(self, received: Received, link: Link) -> None:
        """While the disk refuses, hold the batch and acknowledge nothing."""
        await self._work_off(link)
        self._count_shed(link)
        arrival, batch = now(), None
        while True:
            try:
                if batch or not self._checkpointer.overdue:
                    batch = batch or self._pipeline.read(received, arrival)
                    self._pipeline.commit(batch, link)
                    break
                if self._checkpointer.failing:
                    raise StoreError("checkpoints are failing")
                await asyncio.sleep(0.01)
            except DamagedStore:
                raise
            except StoreError as error:
                self._metrics.storage_errors.inc()
                if self._stop.is_set():
                    raise
                if not self.store_trouble:
                    log.error("Acknowledging nothing until the store can be written: %s", error)
                self.store_trouble = f"cannot write to the store: {error}"
                await asyncio.sleep(0.5)
        if self.store_trouble:
            log.info("The store can be written again")
            await self._work_off(link)
            self._pipeline.mark(Resumed(), now())
            self.store_trouble = None
        output = self._config.output
        if output.home_assistant and any(is_birth(output, one) for one in received.deliveries):
            await self._republish(link)
            self._say_online()

    async def _work_off(self, link: Link) -> None:
        """With pauses, for the event loop and for the broker to take the results."""
        while self._durable.busy:
            await link.keep_up()
            await asyncio.sleep(0)
            self._durable.work()

    async def _settle(self, link: Link, received: Received) -> None:
        """See `Deduplicator`. While redeliveries are coming, that of id 1 may be yet to come."""
        if not received.deliveries or received.deliveries[-1].duplicate:
            return
        if self._durable.deduplicator.unsettled and not self._durable.busy:
            await link.sync()
            with suppress(StoreError):  # the next batch will say so
                self._durable.enter(Commit(now(), receipts=Receipts(settled=True)))

    async def _republish(self, link: Link) -> None:
        """Results at QoS 0 may have been lost with a connection, or the broker's memory."""
        outbox = self._durable.outbox
        await end(*filter(None, [self._republishing]))
        if outbox.home_assistant:
            outbox.home_assistant.announced.clear()
        self._republishing = asyncio.create_task(republish(self._durable.engine, outbox, link))
        await asyncio.wait([self._republishing], timeout=HEAD_START)

    def _say_online(self) -> None:
        self._durable.outbox.send([Message(self._status_topic, b"online", 1, retain=True)])

    def _count_shed(self, link: Link) -> None:
        if link.shed > self._shed:
            self._metrics.shed.inc(link.shed - self._shed)
            self._shed = link.shed
            if self._shed_log.allows():
                log.warning("Overloaded: dropped %d QoS 0 messages; publish at QoS 1", link.shed)

    async def _leave(self, link: Link, farewell: Message) -> None:
        """Take what has already arrived, which at QoS 0 would be lost, and flush every output."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while received := await link.receive(0.02):
                    await self._process(received, link)
                    await self._work_off(link)
                    await link.keep_up()
        self._durable.outbox.send([farewell])
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await link.drain()
