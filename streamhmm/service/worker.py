"""The worker: start from the store, stay connected, and stop in good order."""

import asyncio
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from streamhmm.base.times import now
from streamhmm.engine.feeds import Feed
from streamhmm.engine.learning.jobs import Task, due_tasks, run_here
from streamhmm.engine.learning.owners import owner_of
from streamhmm.engine.warm_up import warm_up, warm_up_forecasting
from streamhmm.service.config.config import Config
from streamhmm.service.control.requests import Requests
from streamhmm.service.durability.checkpointer import Checkpointer
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.logs import log
from streamhmm.service.metrics.worker import Metrics, OpenAlerts
from streamhmm.service.pipeline import Pipeline
from streamhmm.service.published.recorder import Policy
from streamhmm.service.refits.process import RefitProcess
from streamhmm.service.refits.scheduler import Refits
from streamhmm.service.session import DRAIN_SECONDS, Session, client_id
from streamhmm.storage.database import FORMAT, DamagedStore, StoreError
from streamhmm.storage.duties import Enlisted
from streamhmm.storage.journal import Commit, Refit
from streamhmm.storage.requests import Order
from streamhmm.storage.store import Store
from streamhmm.transport import mqtt
from streamhmm.transport.protocol import BrokerError, BrokerRefusal, Connect
from streamhmm.transport.refusals import Refusals
from streamhmm.transport.tasks import end

LONGEST_BACKOFF = 5.0


async def patiently(start: Callable[[], None]) -> None:
    """Run it on a thread, and say why if it takes long."""
    starting = asyncio.ensure_future(asyncio.to_thread(start))
    if not (await asyncio.wait([starting], timeout=3))[0]:
        log.info("Still starting. The first run compiles its kernels, which takes a moment")
    await starting


class Worker:
    """One store and one session with a broker, with the tasks that look after them."""

    partitions = None  # see `Host`

    def __init__(
        self,
        config: Config,
        feeds: list[Feed] | None,
        store: Store,
        stop: asyncio.Event,
        connect: Connect | None = None,
        refit_process: RefitProcess | None = None,
        destinations: Sequence[str] = (),
    ) -> None:
        """With no `feeds`, it carries on with those in the store.

        By default it connects to the configured MQTT broker, and has a refit process of its own.
        """
        self.config, self.metrics = config, Metrics()
        self.registry = self.metrics.registry
        self._feeds, self._store, self._stop = feeds, store, stop
        self._connect, self._borrowed = connect, refit_process is not None
        self._refit_process = refit_process or RefitProcess(config.refit_timeout.total_seconds())
        self.refusals = Refusals(config.output.retain)
        self._destinations = destinations
        self._complaint: str | None = None  # of the last connection that failed
        self.started = False

    @property
    def unready(self) -> str | None:
        """Why it is not taking observations."""
        return self._session.unready if self.started else "starting"

    @property
    def broker_trouble(self) -> str | None:
        """Why it is not connected, once it has tried."""
        return self._complaint if self.started and not self._session.connected else None

    @property
    def store_trouble(self) -> str | None:
        return self._session.store_trouble if self.started else None

    @property
    def workers(self) -> list["Worker"]:
        return [self] if self.started else []

    async def run(self) -> None:
        """Until `stop` is set."""
        await patiently(self.start)
        self._enlist()
        self.started = True
        jobs = (
            self._stay_connected(),
            self.refits.run(),
            self.checkpointer.run(lambda: not self.unready),
            self.requests.run(),
        )
        tasks = [asyncio.create_task(job) for job in jobs]
        stopping = asyncio.create_task(self._stop.wait())
        try:
            await asyncio.wait([*tasks, stopping], return_when=asyncio.FIRST_COMPLETED)
            if self._stop.is_set() and self._session.connected:
                await asyncio.wait(tasks[:1], timeout=3 * DRAIN_SECONDS)
            for task in tasks:
                if task.done():
                    task.result()
        finally:
            await end(stopping, *tasks)
            await self._stop_refitting()
        await self.finish()
        log.info("Stopped")

    async def carry_out(self, order: Order) -> str:
        return await self.requests.do(order)

    async def check(self, config: Config) -> None:
        """That the store can be written, which an edit of the feeds needs."""
        await self.checkpointer.checkpoint()

    async def reload(self, config: Config, feeds: list[Feed], destinations: Sequence[str]) -> None:
        """Between two batches, and on the same connection, so that not even QoS 0 is lost."""
        await self.checkpointer.at_rest()
        while self.store_trouble:
            await asyncio.sleep(0.1)
            await self.checkpointer.at_rest()
        self.config, self._destinations = config, destinations
        self.checkpointer.configure(config.storage)
        self._take_up(feeds)
        self.pipeline.configure(config)
        self.requests.limits = config.limits
        self._enlist()

    async def finish(self, checkpoint: bool = True) -> None:
        await self._stop_refitting()
        with suppress(StoreError):  # the journal has everything; this only shortens the next start
            if checkpoint and not self.durable.busy:
                await self.checkpointer.checkpoint()

    def start(self) -> None:
        warm_up()
        self.durable = durable = DurableEngine(self._store, self.config.output)
        self.checkpointer = Checkpointer(durable, self.config.storage, self.metrics)
        self.refits = Refits(durable, self.metrics, self._refit_process)
        engine = durable.engine
        self.metrics.faults.inc(durable.faults.count)
        durable.faults.on_each = self.metrics.faults.inc
        self._take_up(engine.feeds if self._feeds is None else self._feeds)
        if any(feed.looks_ahead for feed in engine.feeds):
            warm_up_forecasting()
        self.requests = Requests(
            durable, self.refits, self.checkpointer, self.config.limits, lambda: self.store_trouble
        )
        self.pipeline = Pipeline(self.config, durable, self.metrics)
        connect = self._connect or partial(
            mqtt.connect,
            self.config.broker,
            client_id(self.config, self._store),
            spool_directory=self._store.directory,
            refusals=self.refusals,
        )
        self._session = Session(
            self.config,
            durable,
            self.pipeline,
            self.checkpointer,
            self.metrics,
            self._stop,
            connect,
        )
        self.metrics.streams.set_function(lambda: len(engine.streams))
        self.metrics.refused_topics.set_function(lambda: len(self.refusals.topics))
        self.metrics.registry.register(OpenAlerts(engine))
        log.info("Holding %d streams in %s", len(engine.streams), self._store.directory)

    def _enlist(self) -> None:
        if set(self._destinations) != self.durable.desk.cursors.keys():
            self.durable.enter(Commit(now(), duty=Enlisted(list(self._destinations))))

    async def _stop_refitting(self) -> None:
        if not self._borrowed:
            await self._refit_process.stop()

    def _take_up(self, feeds: list[Feed]) -> None:
        """Bring the store to the current format, and to these feeds."""
        durable, engine, journal = self.durable, self.durable.engine, self._store.journal
        edited = engine.feeds != feeds or durable.format < FORMAT
        if edited:
            durable.configure(feeds, self.checkpointer.keep)
        journal.mark_current()
        if self._feeds is not None:  # or the settings are not the worker's own
            self._take_up_policy()
        for position, feed in enumerate(feeds):
            if model := feed.predictor and feed.predictor.stored:
                key = owner_of(engine, Task(position)).key
                if model.version not in {refit.version for refit in journal.refits(key)}:
                    journal.note(Refit(key, now(), "given", "", model.version, model.document))
        # Before any new observation, so that an edited model carries on from each stream's past.
        for task in due_tasks(engine, now()) if edited else ():
            if task.replay:
                self.refits.put_live(run_here(engine, task, now()))

    def _take_up_policy(self) -> None:
        """With a checkpoint, so that the journal never spans a change in what is kept."""
        storage, keep = self.config.storage, self.checkpointer.keep
        each = self.config.output.results == "each"
        policy = Policy(min(storage.results, keep), min(storage.forecasts, keep), each)
        if policy != self.durable.recorder.policy:
            self.durable.work_off()
            self.durable.recorder.policy = policy
            self.durable.checkpoint(keep)

    async def _stay_connected(self) -> None:
        backoff, complaint, session = 0.1, None, self._session
        while not self._stop.is_set():
            subscriptions, trials = session.subscriptions, self.refusals.trials
            try:
                await session.connect_and_serve()
            except (BrokerError, StoreError) as error:
                refused_at_start = isinstance(error, BrokerRefusal) and not session.subscriptions
                if refused_at_start or isinstance(error, DamagedStore):
                    raise
                if session.subscriptions > subscriptions:
                    backoff, complaint = 0.1, None
                if self.refusals.trials > trials:  # it is getting to the cause
                    backoff = 0.01
                self._complaint = str(error) if isinstance(error, BrokerError) else None
                if not self._stop.is_set():
                    if str(error) != complaint:
                        log.warning("%s; trying again", complaint := str(error))
                    await asyncio.sleep(backoff * random.uniform(0.5, 1))
                    backoff = min(2 * backoff, LONGEST_BACKOFF)
