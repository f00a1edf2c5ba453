"""Running the refits that fall due, one at a time, and putting their models live."""

import asyncio
import logging
import time

from streamhmm.base.times import now
from streamhmm.engine.entries import Refitted
from streamhmm.engine.learning.jobs import Finding, Job, Task, conclude, cut, due_tasks
from streamhmm.engine.state.state import State
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.logs import Throttle, log
from streamhmm.service.metrics.worker import Metrics
from streamhmm.service.refits.process import RefitProcess
from streamhmm.storage.database import DamagedStore, StoreError
from streamhmm.storage.journal import Commit, Refit

IDLE_SECONDS = 0.2
ROUND_SECONDS = 5  # before looking again at what is due, so that new streams need not queue long


def owner_name(state: State, feed: int, stream: int | None) -> str:
    """What a model's versions are kept under: its stream, or the feed that shares it."""
    if stream is not None:
        return state.names[stream]
    own = state.feeds[feed]
    rank = [f is own for f in state.feeds if f.settings.topic == own.settings.topic].index(True)
    return own.settings.topic + own.suffix(rank)


class Refits:
    def __init__(self, durable: DurableEngine, metrics: Metrics, process: RefitProcess) -> None:
        self._durable, self._metrics, self._process = durable, metrics, process
        self._log, self._turn = Throttle(50, 1), process.turn

    async def run(self) -> None:
        engine = self._durable.engine
        if any(feed.settings.refit or not feed.model for feed in engine.state.feeds):
            async with self._turn:
                await self._process.prepare()
        while True:
            tasks, deadline = due_tasks(engine, now()), time.monotonic() + ROUND_SECONDS
            for task in tasks:
                try:
                    await self.do(task)
                except DamagedStore:
                    raise
                except StoreError:  # it stays due; the data path reports the disk
                    await asyncio.sleep(1)
                if time.monotonic() > deadline:
                    break
            await asyncio.sleep(0 if tasks else IDLE_SECONDS)

    async def do(self, task: Task, replacement: bytes | None = None) -> Refitted | None:
        """With a `replacement`, run that predictor's document instead of fitting one."""
        async with self._turn:
            engine, started = self._durable.engine, time.perf_counter()
            owner = task.owner(engine.state)
            if not (replacement or task.rehearse) and owner["count"] < owner["due"]:
                return None  # it was done while it queued, or expired and its row is another's
            if (job := cut(engine, task)) is None:
                return None
            job.replacement = replacement
            with self._metrics.refit_running.track_inprogress():
                finding = await self._process.run(job, self._durable.store.archive.path)
            if not task.rehearse:
                self._metrics.refit_time.observe(time.perf_counter() - started)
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
        durable, record, model = self._durable, Commit(entry.at, entry), entry.model
        owner = owner_name(durable.engine.state, entry.feed, entry.stream)
        kept = (model.version, model.document) if model else (None, None)
        noted = entry.outcome != "rehearsed"
        durable.enter(
            record, Refit(owner, entry.at, entry.outcome, entry.note, *kept) if noted else None
        )
        if noted:
            self._metrics.refits.labels(entry.outcome).inc()
        if noted and self._log.allows():
            level = logging.WARNING if entry.outcome == "failed" else logging.INFO
            version = f", now model {model.version}" if model else ""
            log.log(level, "Refit of %s %s%s (%s)", owner, entry.outcome, version, entry.note)
