"""Keeping the store small: checkpoints, and trimming the journal."""

import asyncio
import ctypes
import sys
import time
from collections.abc import Callable

from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.durability.expiry import Expiry
from streamhmm.service.logs import log
from streamhmm.service.metrics.worker import Metrics
from streamhmm.storage.database import DamagedStore, StoreError
from streamhmm.storage.settings import StorageSettings

# A checkpoint also comes after any of these, so that recovery is quick whatever the traffic.
MOST_COMMITS = 20_000
MOST_JOURNAL_BYTES = 64 << 20
MOST_PUBLISHED_BYTES = 64 << 20
MOST_FORECASTING_SECONDS = 3
LONGEST_SECONDS = 3600
FORECASTING_PER_CHECKPOINT = 30  # times as long as one takes, so that they stay a small share
RETRY_SECONDS = 2


class Checkpointer:
    """It writes on another thread, while the data path carries on."""

    def __init__(self, durable: DurableEngine, settings: StorageSettings, metrics: Metrics) -> None:
        self._durable, self._metrics = durable, metrics
        self._last = time.monotonic()
        self.configure(settings)
        self._size = 0  # of the last checkpoint
        self._seconds = 0.0  # that it took
        self._writing: asyncio.Task[None] | None = None
        self.failing = False

    @property
    def keep(self) -> int:
        feeds = self._durable.engine.feeds
        windows = [feed.window for feed in feeds if feed.settings.refit or not feed.model]
        return max([self._settings.history, *windows])

    @property
    def overdue(self) -> bool:
        """Checkpoints are failing or lagging, so that taking more would only fill memory."""
        unsaved = sum(log.size for log in self._durable.engine.history.logs)
        return unsaved > 4 * max(
            self._settings.checkpoint_every, 100_000
        ) or self._durable.recorder.unsaved_bytes > 4 * max(MOST_PUBLISHED_BYTES, self._size)

    async def run(self, listening: Callable[[], bool]) -> None:
        while True:
            await asyncio.sleep(0.05)
            try:
                await self._durable.until_idle()
                self._expiry.look(listening())
                if self._due():
                    await self.checkpoint()
                self.failing = False
            except DamagedStore:
                raise
            except StoreError as error:
                self._metrics.storage_errors.inc()
                if not self.failing:
                    log.error("Cannot write a checkpoint, and will keep trying: %s", error)
                self.failing = True
                await asyncio.sleep(RETRY_SECONDS)

    def configure(self, settings: StorageSettings) -> None:
        self._settings = settings
        self._expiry = Expiry(self._durable, settings.expire_after)

    async def at_rest(self) -> None:
        """Wait until all is applied, and no checkpoint is being written."""
        await self._durable.until_idle()
        while self._writing and not self._writing.done():
            await asyncio.wait([self._writing])
            await self._durable.until_idle()

    async def checkpoint(self) -> None:
        await self.at_rest()
        self._writing = asyncio.create_task(self._write(self._durable.begin_checkpoint(self.keep)))
        # Whoever waits for it may be cancelled, which its thread cannot be.
        await asyncio.shield(self._writing)

    async def _write(self, write: Callable[[], int]) -> None:
        durable, began = self._durable, time.monotonic()
        with self._metrics.checkpoint_time.time():
            self._size = await asyncio.to_thread(write)
        durable.end_checkpoint()
        self._last = time.monotonic()
        self._seconds = self._last - began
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
            or durable.recorder.fresh_bytes >= max(MOST_PUBLISHED_BYTES, self._size)
            or durable.forecasting_seconds
            >= max(MOST_FORECASTING_SECONDS, FORECASTING_PER_CHECKPOINT * self._seconds)
            or time.monotonic() - self._last >= LONGEST_SECONDS
        )


def _return_free_memory() -> None:
    """glibc would keep what a checkpoint's copies took, which is as much again as the state."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
