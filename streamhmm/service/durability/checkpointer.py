"""Keeping the store small: checkpoints, trimming the journal, and expiring idle streams."""

import asyncio
import ctypes
import sys
import time
from collections.abc import Callable

import numpy as np

from streamhmm.base.times import now
from streamhmm.engine.entries import Expired
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.logs import log
from streamhmm.service.metrics.worker import Metrics
from streamhmm.storage.database import DamagedStore, StoreError
from streamhmm.storage.journal import Commit
from streamhmm.storage.settings import StorageSettings

# A checkpoint also comes after any of these, so that recovery is quick whatever the traffic.
MOST_COMMITS = 20_000
MOST_JOURNAL_BYTES = 64 << 20
LONGEST_SECONDS = 3600
RETRY_SECONDS = 2


class Checkpointer:
    def __init__(self, durable: DurableEngine, settings: StorageSettings, metrics: Metrics) -> None:
        self._durable, self._settings, self._metrics = durable, settings, metrics
        self._last = self._swept = self._listening_since = time.monotonic()
        self._size = 0  # of the last checkpoint
        self._writing = asyncio.Lock()
        self.failing = False

    @property
    def keep(self) -> int:
        feeds = self._durable.engine.state.feeds
        windows = [feed.window for feed in feeds if feed.settings.refit or not feed.model]
        return max([self._settings.history, *windows])

    @property
    def overdue(self) -> bool:
        """Checkpoints are failing or lagging, so that taking more would only fill memory."""
        unsaved = sum(log.size for log in self._durable.engine.history.logs)
        return unsaved > 4 * max(self._settings.checkpoint_every, 100_000)

    async def run(self, listening: Callable[[], bool]) -> None:
        """Time in which the worker is not `listening` does not make a stream idle."""
        while True:
            await asyncio.sleep(0.05)
            try:
                if not listening():
                    self._listening_since = time.monotonic()
                elif self._settings.expire_after:
                    self._expire(self._settings.expire_after.total_seconds())
                if self._due():
                    await asyncio.shield(self.checkpoint())  # its thread cannot be cancelled
                self.failing = False
            except DamagedStore:
                raise
            except StoreError as error:
                self._metrics.storage_errors.inc()
                if not self.failing:
                    log.error("Cannot write a checkpoint, and will keep trying: %s", error)
                self.failing = True
                await asyncio.sleep(RETRY_SECONDS)

    def checkpoint_now(self) -> None:
        self._size = self._durable.begin_checkpoint(self.keep)()
        self._durable.end_checkpoint()

    async def checkpoint(self) -> None:
        durable = self._durable
        async with self._writing:
            with self._metrics.checkpoint_time.time():
                self._size = await asyncio.to_thread(durable.begin_checkpoint(self.keep))
            durable.end_checkpoint()
            self._last = time.monotonic()
            while durable.store.journal.trim(durable.checkpointed, 200):
                await asyncio.sleep(0)
            await asyncio.to_thread(_return_free_memory)

    def _due(self) -> bool:
        durable = self._durable
        commits = durable.position - durable.checkpointed
        return commits > 0 and (
            self.failing
            or durable.engine.history.logs[-1].size >= self._settings.checkpoint_every
            or commits >= MOST_COMMITS * (1 + self._size // MOST_JOURNAL_BYTES)
            or durable.journal_bytes >= max(MOST_JOURNAL_BYTES, self._size)
            or time.monotonic() - self._last >= LONGEST_SECONDS
        )

    def _expire(self, seconds: float) -> None:
        durable, state, moment = self._durable, self._durable.engine.state, time.monotonic()
        if moment - self._listening_since < seconds or moment - self._swept < min(seconds / 4, 60):
            return
        self._swept, oldest = moment, now() - int(seconds * 1e6)
        streams = state.streams[: len(state.names)]
        idle = np.flatnonzero((streams["heard"] < oldest) & (streams["count"] > 0)).tolist()
        # Not while history is on its way to disk, where it is known by its stream's row.
        if idle and len(durable.engine.history.logs) == 1:
            durable.enter(Commit(now(), Expired(idle)))
            log.info("Forgot %d idle streams", len(idle))


def _return_free_memory() -> None:
    """glibc would keep what a checkpoint's copies took, which is as much again as the state."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
