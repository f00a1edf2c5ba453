"""Keeping the store small: checkpoints, trimming the journal, and expiring idle streams."""

import asyncio
import time

import numpy as np

from streamhmm.engine.entries import Expired
from streamhmm.engine.settings import Duration
from streamhmm.service.keeper import Keeper
from streamhmm.service.logs import log
from streamhmm.service.metrics import Metrics
from streamhmm.service.pipeline import now
from streamhmm.storage.database import StoreError
from streamhmm.storage.journal import Record
from streamhmm.storage.settings import StorageSettings

# A checkpoint also comes after any of these, so that recovery is quick whatever the traffic.
MOST_COMMITS = 20_000
MOST_JOURNAL_BYTES = 64 << 20
LONGEST_SECONDS = 3600
RETRY_SECONDS = 5


class Upkeep:
    def __init__(self, keeper: Keeper, settings: StorageSettings, metrics: Metrics) -> None:
        self._keeper, self._settings, self._metrics = keeper, settings, metrics
        self._last = self._swept = time.monotonic()
        self._listening_since = now()
        self._size = 0  # of the last checkpoint
        self._writing = asyncio.Lock()
        self.failing = False

    @property
    def keep(self) -> int:
        return max(
            self._settings.history, *(feed.window for feed in self._keeper.engine.state.feeds), 1
        )

    @property
    def overdue(self) -> bool:
        """Checkpoints are failing or lagging, so that taking more would only fill memory."""
        unsaved = sum(log.size for log in self._keeper.engine.history.logs)
        return unsaved > 4 * max(self._settings.checkpoint_every, 100_000)

    def listening(self) -> None:
        """Time without a connection does not make a stream idle."""
        self._listening_since = now()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(0.05)
            try:
                self._expire(self._settings.expire_after)
                if self._due():
                    await asyncio.shield(self.checkpoint())
                self.failing = False
            except StoreError as error:
                self._metrics.storage_errors.inc()
                if not self.failing:
                    log.error("Cannot write a checkpoint, and will keep trying: %s", error)
                self.failing = True
                await asyncio.sleep(RETRY_SECONDS)

    def checkpoint_now(self) -> None:
        self._size = self._keeper.begin_checkpoint(self.keep)()
        self._keeper.end_checkpoint()

    async def checkpoint(self) -> None:
        keeper = self._keeper
        async with self._writing:
            with self._metrics.checkpoint_time.time():
                self._size = await asyncio.to_thread(keeper.begin_checkpoint(self.keep))
            keeper.end_checkpoint()
            self._last = time.monotonic()
            while keeper.store.journal.trim(keeper.checkpointed, 200):
                await asyncio.sleep(0)

    def _due(self) -> bool:
        keeper = self._keeper
        commits = keeper.position - keeper.checkpointed
        return commits > 0 and (
            self.failing
            or keeper.engine.history.logs[-1].size >= self._settings.checkpoint_every
            or commits >= MOST_COMMITS * (1 + self._size // MOST_JOURNAL_BYTES)
            or keeper.journal_bytes >= max(MOST_JOURNAL_BYTES, self._size)
            or time.monotonic() - self._last >= LONGEST_SECONDS
        )

    def _expire(self, after: Duration | None) -> None:
        keeper, state = self._keeper, self._keeper.engine.state
        if after is None or time.monotonic() - self._swept < min(after.total_seconds() / 4, 60):
            return
        self._swept, oldest = time.monotonic(), now() - int(after.total_seconds() * 1e6)
        streams = state.streams[: len(state.names)]
        idle = np.flatnonzero((streams["heard"] < oldest) & (streams["count"] > 0)).tolist()
        # Not while history is on its way to disk, where it is known by its stream's row.
        if idle and self._listening_since < oldest and len(keeper.engine.history.logs) == 1:
            names, record = [state.names[row] for row in idle], Record(now(), Expired(idle))
            keeper.commit(record)
            keeper.apply(record)
            keeper.store.journal.forget(names)
            log.info("Forgot %d idle streams", len(idle))
