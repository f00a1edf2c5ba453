"""The worker: start from the store, stay connected, and stop in good order."""

import asyncio
import random
from contextlib import suppress

import numpy as np

from streamhmm.engine.configuring import configure
from streamhmm.engine.feeds import Feed
from streamhmm.engine.learning.jobs import due_tasks, run_here
from streamhmm.engine.tables import NONE
from streamhmm.engine.warm_up import warm_up
from streamhmm.service.config import Config
from streamhmm.service.keeper import Keeper
from streamhmm.service.logs import Throttle, log
from streamhmm.service.metrics import Metrics
from streamhmm.service.pipeline import Pipeline, now
from streamhmm.service.refits import Refits, owner_name
from streamhmm.service.upkeep import Upkeep
from streamhmm.storage.database import DamagedStore, StoreError
from streamhmm.storage.journal import Receipts, Record, Refit
from streamhmm.storage.store import Store
from streamhmm.transport import mqtt
from streamhmm.transport.protocol import BrokerError, BrokerRefusal, Delivery, Link, Message
from streamhmm.transport.topics import disjoint, escape

LONGEST_BACKOFF = 5.0
DRAIN_SECONDS = 3.0
REFRESH_CHUNK = 1000


class Worker:
    def __init__(
        self, config: Config, feeds: list[Feed], store: Store, stop: asyncio.Event
    ) -> None:
        self.config, self.metrics = config, Metrics()
        self.unready: str | None = "starting"  # why it is not taking observations
        self._feeds, self._store, self._stop = feeds, store, stop
        self._filters = disjoint(feed.settings.topic for feed in feeds)
        self._id = config.broker.client_id or store.journal.worker_id()
        self._status_topic = f"{config.output.prefix}/status/{escape(self._id)}"
        self._has_connected = False
        self._shed_log = Throttle(1, 0.1)

    async def run(self) -> None:
        """Until `stop` is set."""
        starting = asyncio.ensure_future(asyncio.to_thread(self._start))
        if not (await asyncio.wait([starting], timeout=3))[0]:
            log.info("Still starting. The first run compiles its kernels, which takes a moment")
        await starting
        tasks = [
            asyncio.create_task(job)
            for job in (self._stay_connected(), self.refits.run(), self.upkeep.run())
        ]
        stopping = asyncio.create_task(self._stop.wait())
        try:
            await asyncio.wait([*tasks, stopping], return_when=asyncio.FIRST_COMPLETED)
            if self._stop.is_set() and self._link:
                await asyncio.wait(tasks[:1], timeout=3 * DRAIN_SECONDS)
            for task in tasks:
                if task.done():
                    task.result()
        finally:
            stopping.cancel()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(StoreError):  # the journal has everything; this only shortens the next start
            await self.upkeep.checkpoint()
        log.info("Stopped")

    def _start(self) -> None:
        warm_up()
        self._link: Link | None = None
        self.keeper = keeper = Keeper(self._store, self.config.output)
        self.upkeep = Upkeep(keeper, self.config.storage, self.metrics)
        self.refits = Refits(keeper, self.metrics, self.config.refit_timeout.total_seconds())
        state = keeper.engine.state
        if state.feeds != self._feeds:
            self._take_up_the_feeds()
        self.pipeline = Pipeline(self.config, keeper, self.metrics)
        self.metrics.streams.set_function(lambda: len(state.rows))
        log.info("Holding %d streams in %s", len(state.rows), self._store.directory)

    def _take_up_the_feeds(self) -> None:
        keeper, engine, state = self.keeper, self.keeper.engine, self.keeper.engine.state
        self.upkeep.checkpoint_now()
        configure(engine, self._feeds, now())
        keeper.filters = sorted({*keeper.filters, *self._filters})
        for position, feed in enumerate(self._feeds):
            owner, model = (
                owner_name(state, position, None),
                feed.predictor and feed.predictor.stored,
            )
            if model and model.version not in {
                refit.version for refit in keeper.store.journal.refits(owner)
            }:
                keeper.store.journal.note(
                    Refit(owner, now(), "given", "", model.version, model.document)
                )
        self.upkeep.checkpoint_now()
        # Before any new observation, so that an edited model carries on from each stream's past.
        for task in due_tasks(engine, now()):
            if task.rehearse:
                self.refits.put_live(run_here(engine, task, now()))

    async def _stay_connected(self) -> None:
        backoff, complaint, broker = 0.1, None, self.config.broker
        will = Message(self._status_topic, b"offline", 1, retain=True)
        while not self._stop.is_set():
            self.unready = "not connected to the broker"
            try:
                async with mqtt.connect(broker, self._id, will) as link:
                    await self._join(link)
                    backoff, complaint = 0.1, None
                    await self._serve(link)
                    await self._leave(link, will)
            except (BrokerError, StoreError) as error:
                if isinstance(error, DamagedStore) or (
                    isinstance(error, BrokerRefusal) and not self._has_connected
                ):
                    raise
                if str(error) != complaint:
                    log.warning("%s; trying again", complaint := str(error))
            finally:
                self._link = None
                self.keeper.outbox.attach(None)
                self.metrics.connected.set(0)
            if not self._stop.is_set():
                self.unready = "not connected to the broker"
                await asyncio.sleep(backoff * random.uniform(0.5, 1))
                backoff = min(2 * backoff, LONGEST_BACKOFF)

    async def _join(self, link: Link) -> None:
        keeper, outbox = self.keeper, self.keeper.outbox
        if not link.session_present:
            if keeper.engine.state.rows:
                log.warning("The broker has lost our session, and anything that it held for us")
            keeper.commit(record := Record(now(), receipts=Receipts(new_session=True)))
            keeper.apply(record)
        keeper.ledger.resume()
        outbox.attach(link)
        await link.subscribe_to(self._filters)
        await link.unsubscribe_from([old for old in keeper.filters if old not in self._filters])
        # Results at QoS 0 may have been lost with the last connection, or the broker's memory.
        state = keeper.engine.state
        for start in range(0, len(state.names), REFRESH_CHUNK):
            streams = state.streams[start : start + REFRESH_CHUNK]
            rows = start + np.flatnonzero((streams["count"] > 0) & (streams["feed"] != NONE))
            outbox.send(outbox.result_messages(keeper.engine.current(rows)))
            await link.keep_up()
        outbox.send([Message(self._status_topic, b"online", 1, retain=True)])
        self._link, self._has_connected, self.unready = link, True, None
        self.upkeep.listening()
        self.metrics.connected.set(1)
        log.info("Subscribed to %s at %s", ", ".join(self._filters), self.config.broker.address)

    async def _serve(self, link: Link) -> None:
        shed = 0
        while not self._stop.is_set():
            if deliveries := await link.receive(0.2):
                await self._process(deliveries, link)
                # If the link is lost, `receive` says so once it has handed over what it holds.
                with suppress(BrokerError):
                    await link.keep_up()
            if link.shed > shed:
                self.metrics.shed.inc(link.shed - shed)
                shed = link.shed
                if self._shed_log.allows():
                    log.warning(
                        "Overloaded: dropped %d QoS 0 messages so far; publish at QoS 1", shed
                    )

    async def _process(self, deliveries: list[Delivery], link: Link) -> None:
        """While the disk refuses, hold the batch and acknowledge nothing."""
        arrival = now()
        while True:
            try:
                if not self.upkeep.overdue:
                    self.pipeline.process(deliveries, link, arrival)
                    break
                if self.upkeep.failing:
                    raise StoreError("checkpoints are failing")
                await asyncio.sleep(0.01)
            except DamagedStore:
                raise
            except StoreError as error:
                self.metrics.storage_errors.inc()
                if self._stop.is_set():
                    raise
                if not self.unready:
                    log.error(
                        "Not acknowledging anything until the store can be written: %s", error
                    )
                self.unready = f"cannot write to the store: {error}"
                await asyncio.sleep(0.5)
        if self.unready:
            log.info("The store can be written again")
            self.unready = None

    async def _leave(self, link: Link, farewell: Message) -> None:
        """Take what has already arrived, which at QoS 0 would be lost, and flush every output."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while deliveries := await link.receive(0.02):
                    await self._process(deliveries, link)
                    await link.keep_up()
        self.unready = "stopping"
        self.keeper.outbox.send([farewell])
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await link.drain()
