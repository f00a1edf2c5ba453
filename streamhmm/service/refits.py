"""Running the refits that fall due, one at a time, and putting their models live."""

import asyncio
import logging
import time

from streamhmm.engine.entries import Refitted
from streamhmm.engine.learning.jobs import Finding, Job, Task, conclude, cut, due_tasks
from streamhmm.engine.state import State
from streamhmm.service.keeper import Keeper
from streamhmm.service.logs import Throttle, log
from streamhmm.service.metrics import Metrics
from streamhmm.service.pipeline import now
from streamhmm.service.refit_process import RefitProcess
from streamhmm.storage.database import DamagedStore, StoreError
from streamhmm.storage.journal import Record, Refit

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
    def __init__(self, keeper: Keeper, metrics: Metrics, timeout: float) -> None:
        self._keeper, self._metrics = keeper, metrics
        self._process = RefitProcess(keeper.store.archive.path, timeout)
        self._log = Throttle(50, 1)

    async def run(self) -> None:
        engine = self._keeper.engine
        try:
            if any(feed.settings.refit or not feed.model for feed in engine.state.feeds):
                await self._process.prepare()
            while True:
                tasks, deadline = due_tasks(engine, now()), time.monotonic() + ROUND_SECONDS
                for task in tasks:
                    await self._do(task)
                    if time.monotonic() > deadline:
                        break
                await asyncio.sleep(0 if tasks else IDLE_SECONDS)
        finally:
            await self._process.stop()

    async def _do(self, task: Task) -> None:
        engine, started = self._keeper.engine, time.perf_counter()
        stream = None if task.stream is None else engine.state.streams[task.stream]
        if stream is not None and stream["count"] < stream["due"]:
            return  # it expired while it queued, and its row may be another's
        if job := cut(engine, task):
            with self._metrics.refit_running.track_inprogress():
                finding = await self._process.run(job)
            if not task.rehearse:
                self._metrics.refit_time.observe(time.perf_counter() - started)
            try:
                self.put_live(self._conclude(job, finding))
            except DamagedStore:
                raise
            except StoreError:  # it stays due; the data path reports the disk
                await asyncio.sleep(1)

    def _conclude(self, job: Job, finding: Finding) -> Refitted | None:
        try:
            return conclude(self._keeper.engine, job, finding, now())
        except StoreError:
            raise
        except Exception as error:  # the new model broke on what arrived meanwhile
            return conclude(self._keeper.engine, job, Finding("failed", repr(error)), now())

    def put_live(self, entry: Refitted | None) -> None:
        if entry is None:
            return
        keeper, record, model = self._keeper, Record(entry.at, entry), entry.model
        owner = owner_name(keeper.engine.state, entry.feed, entry.stream)
        kept = (model.version, model.document) if model else (None, None)
        noted = entry.outcome != "rehearsed"
        keeper.commit(
            record, Refit(owner, entry.at, entry.outcome, entry.note, *kept) if noted else None
        )
        keeper.apply(record)
        if noted:
            self._metrics.refits.labels(entry.outcome).inc()
        if noted and self._log.allows():
            level = logging.WARNING if entry.outcome == "failed" else logging.INFO
            version = f", now model {model.version}" if model else ""
            log.log(level, "Refit of %s %s%s (%s)", owner, entry.outcome, version, entry.note)
