"""Doing what is asked of the worker: orders, rollbacks and imports."""

import asyncio
from collections.abc import Callable

from streamhmm.base.times import now
from streamhmm.engine.ingest.importing import admit_history
from streamhmm.engine.ingest.observations import Observations, Readings
from streamhmm.engine.learning.jobs import due_tasks
from streamhmm.engine.learning.owners import find_owner
from streamhmm.engine.settings import Limits
from streamhmm.service.control.orders import Unknown, carry_out
from streamhmm.service.durability.checkpointer import Checkpointer
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.refits.scheduler import Refits
from streamhmm.storage.database import DamagedStore, StoreError
from streamhmm.storage.journal import Commit
from streamhmm.storage.requests import Import, Request, Rollback

POLL_SECONDS = 0.2


class Requests:
    def __init__(
        self,
        durable: DurableEngine,
        refits: Refits,
        checkpointer: Checkpointer,
        limits: Limits,
        store_trouble: Callable[[], str | None],
    ) -> None:
        self.limits = limits
        self._durable, self._refits, self._checkpointer = durable, refits, checkpointer
        self._store_trouble = store_trouble

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.serve()
            except DamagedStore:
                raise
            except StoreError:  # it stays pending; the data path reports the disk
                continue

    async def serve(self) -> None:
        """Those in the mailbox. A command withdraws its own if we die before answering."""
        mailbox = self._durable.store.requests
        for number, request in mailbox.pending():
            try:
                answer = await self.do(request)
            except ValueError as error:
                mailbox.answer(number, str(error), refused=True)
            else:
                mailbox.answer(number, answer)

    async def do(self, request: Request) -> str:
        """Raises ValueError to refuse it."""
        await self._checkpointer.at_rest()
        if trouble := self._store_trouble():  # a batch is waiting, and knows streams by their rows
            raise StoreError(trouble)
        if isinstance(request, Rollback):
            return await self._roll_back(request)
        if isinstance(request, Import):
            return await self._import(request)
        return carry_out(self._durable, request)

    async def _roll_back(self, request: Rollback) -> str:
        try:
            task, owner, key, running = find_owner(self._durable.engine, request.name)
        except ValueError as error:
            raise Unknown(str(error)) from None
        kept = {r.version: r.document for r in self._durable.store.journal.refits(key) if r.version}
        versions = list(kept)  # in the order in which each first ran
        earlier = (
            versions[: versions.index(running.version)]
            if running and running.version in kept
            else []
        )
        version = request.version or next(reversed(earlier), None)
        if version not in kept:
            wanted = f"version {version}" if version else "earlier version"
            raise ValueError(f"{owner} has no {wanted}; see `streamhmm models list`")
        entry = await self._refits.do(task, kept[version])
        if entry is None or entry.outcome != "rolled_back":
            cause = entry.note if entry else "it has no streams"
            raise ValueError(f"{owner} cannot run version {version}: {cause}")
        return f"{owner} now runs version {version}"

    async def _import(self, request: Import) -> str:
        durable, engine = self._durable, self._durable.engine
        feeds = [(feed.settings.topic, feed.settings.name, feed.columns) for feed in engine.feeds]
        if request.feed not in feeds:
            raise ValueError("the worker is running another configuration; reload it first")
        rows = Observations.from_bytes(request.observations, len(request.feed[2]))
        positions = [feeds.index(request.feed)] * len(request.names)
        readings = Readings(
            request.names, positions, rows.stream, rows.ts, rows.values, request.symbols
        )
        admission = admit_history(engine, readings, self.limits, self._checkpointer.keep)
        if added := int(admission.kept.sum()):
            durable.enter(Commit(now(), admission.entry))
        # Twice, because a shared model's streams take it up only once it is fitted.
        imported = set(request.names)
        for _ in range(2):
            for task in due_tasks(engine, now()):
                if task.feed == positions[0] and (
                    task.stream is None or engine.names[task.stream] in imported
                ):
                    await self._refits.do(task)
        return str(added)
