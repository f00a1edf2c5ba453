"""Running the refits that fall due, one at a time, and putting their models live."""

import asyncio
import logging
import time

from streamhmm.base.times import now
from streamhmm.engine.entries import Refitted
from streamhmm.engine.learning.jobs import Finding, Job, Task, conclude, due_tasks, make_job
from streamhmm.engine.learning.owners import owner_of
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.logs import Throttle, log
from streamhmm.service.metrics.worker import Metrics
from streamhmm.service.refits.process import RefitProcess
from streamhmm.storage.database import DamagedStore, StoreError
from streamhmm.storage.journal import Commit, Refit

IDLE_SECONDS = 0.2
ROUND_SECONDS = 5  # before looking again at what is due, so that new streams need not queue long


class Refits:
    """It holds the process's turn from making a job until its entry is journalled."""

    def __init__(self, durable: DurableEngine, metrics: Metrics, process: RefitProcess) -> None:
        self._durable, self._metrics, self._process = durable, metrics, process
        self._log, self._turn = Throttle(50, 1), process.turn

    async def run(self) -> None:
        engine = self._durable.engine
        if any(feed.settings.refit or not feed.model for feed in engine.feeds):
            async with self._turn:
                await self._process.prepare()
        while True:
            tasks, deadline = due_tasks(engine, now()), time.monotonic() + ROUND_SECONDS
            edition = engine.tables.edition
            for task in tasks:
                try:
                    await self.do(task)
                except DamagedStore:
                    raise
                except StoreError:  # it stays due; the data path reports the disk
                    await asyncio.sleep(1)
                if time.monotonic() > deadline or engine.tables.edition != edition:
                    break
            await asyncio.sleep(0 if tasks else IDLE_SECONDS)

    async def do(self, task: Task, replacement: bytes | None = None) -> Refitted | None:
        """With a `replacement`, run that predictor's document instead of fitting one."""
        engine = self._durable.engine
        edition = engine.tables.edition
        async with self._turn:
            started = time.perf_counter()
            if engine.tables.edition != edition or not (replacement or task.is_due(engine)):
                return None
            if (job := make_job(engine, task)) is None:
                return None
            job.replacement = replacement
            with self._metrics.refit_running.track_inprogress():
                finding = await self._process.run(job, self._durable.store.archive.path)
            if not task.replay:
                self._metrics.refit_time.observe(time.perf_counter() - started)
            await self._durable.until_idle()
            self.put_live(entry := self._conclude(job, finding))
            return entry

    def _conclude(self, job: Job, finding: Finding) -> Refitted | None:
        try:
            return conclude(self._durable.engine, job, finding, now())
        except StoreError:
            raise
        except Exception as error:  # the new model broke on what arrived meanwhile
            return conclude(self._durable.engine, job, Finding("failed", repr(error)), now())

    def put_live(self, entry: Refitted | None) -> None:
        if entry is None:
            return
        model = entry.model
        owner = owner_of(self._durable.engine, Task(entry.feed, entry.stream))
        kept = (model.version, model.document) if model else (None, None)
        noted = entry.outcome != "replayed"
        refit = Refit(owner.key, entry.at, entry.outcome, entry.note, *kept) if noted else None
        self._durable.enter(Commit(entry.at, entry), refit)
        if noted:
            self._metrics.refits.labels(entry.outcome).inc()
        if noted and self._log.allows():
            level = logging.WARNING if entry.outcome == "failed" else logging.INFO
            version = f", now model {model.version}" if model else ""
            log.log(level, "Refit of %s %s%s (%s)", owner.name, entry.outcome, version, entry.note)
            feed = self._durable.engine.feeds[entry.feed]
            for problem in feed.idle_rules(model.states) if model else ():
                log.warning("%s: %s", owner.name, problem)
