"""Keeping one destination up to date, at least once, whatever the others do."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from streamhmm.base.times import MICROSECOND, now
from streamhmm.service.config.notify import Destination
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.logs import log
from streamhmm.service.oncall.desk import Notice
from streamhmm.service.oncall.mutes import is_muted
from streamhmm.service.oncall.senders import Sender, Undelivered
from streamhmm.storage.database import StoreError
from streamhmm.storage.duties import Notified
from streamhmm.storage.journal import Commit

LOOK_SECONDS = 0.2
FIRST_BACKOFF, LONGEST_BACKOFF = 1.0, 60.0
# Devices behind one gateway fall silent, and come back, each at its own turn to report.
LONGEST_GATHERING = 900_000_000

Stores = Callable[[], Sequence[DurableEngine]]  # those that this process has now


class Courier:
    def __init__(self, name: str, destination: Destination, sender: Sender, stores: Stores) -> None:
        self.name, self.destination, self.sender = name, destination, sender
        self.dashboard: str | None = None
        self.sent = self.failures = self.dropped = 0
        self.trouble: str | None = None
        self.sending = asyncio.Lock()
        self._stores = stores
        # Ahead of the journal's only while the store cannot be written.
        self._cursors = WeakKeyDictionary[DurableEngine, int]()
        self._reminded = time.monotonic()

    @property
    def waiting(self) -> int:
        return sum(map(len, self._owed().values()))

    async def run(self) -> None:
        backoff = FIRST_BACKOFF
        while True:
            began = time.monotonic()
            try:
                async with self.sending:
                    await self._deliver()
                    await self._remind()
            except Undelivered as error:
                self.failures += 1
                if str(error) != self.trouble:
                    log.error("Cannot notify %s, and will keep trying: %s", self.name, error)
                self.trouble = str(error)
                await asyncio.sleep(backoff)
                backoff = min(2 * backoff, LONGEST_BACKOFF)
            else:
                backoff = FIRST_BACKOFF
                await asyncio.sleep(max(LOOK_SECONDS, min(5 * (time.monotonic() - began), 1)))

    def _cursor(self, store: DurableEngine) -> int:
        return max(store.desk.cursors.get(self.name, store.desk.end), self._cursors.get(store, 0))

    def _owed(self) -> dict[DurableEngine, list[Notice]]:
        wants = self.destination.wants
        return {
            store: [n for n in store.desk.owed(self._cursor(store)) if wants(n.alert)]
            for store in self._stores()
        }

    async def _deliver(self) -> None:
        owed = self._owed()
        ends = {store: store.desk.end for store in owed}
        if notices := sorted((n for own in owed.values() for n in own), key=lambda n: n.at):
            if not self._is_ripe(notices):
                return
            lost = sum(max(store.desk.first - self._cursor(store), 0) for store in owed)
            await self._send(notices)
            if lost:
                self.dropped += lost
                log.error("%s was down for so long that %d notices were dropped", self.name, lost)
        for store, end in ends.items():
            self._cursors[store] = end
            await store.until_idle()
            if store in self._stores() and store.desk.cursors.get(self.name, end) < end:
                with suppress(StoreError):  # the data path reports the disk
                    store.enter(Commit(now(), duty=Notified(self.name, end)))

    def _is_ripe(self, notices: list[Notice]) -> bool:
        """Whether the group has waited long enough for others to join it."""
        wait, moment, first = self.destination.group_wait // MICROSECOND, now(), notices[0].at
        if moment < first:  # the clock was set back
            return True
        others = [notice for notice in notices if notice.alert.kind != "silence"]
        if others and moment - others[0].at >= wait:
            return True
        if others or moment - first < wait:
            return False
        deadline = first + LONGEST_GATHERING * bool(wait)
        more_to_come = moment - notices[-1].at < wait or (
            not notices[0].alert.outcome
            and any(s.engine.more_will_fall_silent(first, deadline) for s in self._stores())
        )
        return moment >= deadline or not more_to_come

    async def _remind(self) -> None:
        """Of open alerts that it has been told of. For people, only of those not seen to."""
        repeat, is_router = self.destination.repeat, self.sender.refresh is not None
        every = self.sender.refresh or (repeat and repeat.total_seconds())
        if not every or time.monotonic() - self._reminded < every:
            return
        moment, notices = now(), []
        for store, owed in self._owed().items():
            desk, untold = store.desk, {notice.alert.id for notice in owed}
            for alert in filter(self.destination.wants, store.engine.open_alerts):
                is_seen_to = alert.id in desk.acknowledged or is_muted(desk.mutes, alert, moment)
                is_told = alert.id not in untold and alert.id not in desk.held
                if is_told and (is_router or not is_seen_to):
                    notices.append(Notice(moment, alert))
        if notices:
            await self._send(notices)
        self._reminded = time.monotonic()

    def _in_its_zone(self, notice: Notice) -> Notice:
        for engine in (store.engine for store in self._stores()):
            if notice.alert.stream in engine.streams:
                zone = engine.stream(notice.alert.stream).feed.settings.timezone
                return Notice(notice.at, notice.alert, zone)
        return notice

    async def _send(self, notices: list[Notice]) -> None:
        try:
            await self.sender.send(list(map(self._in_its_zone, notices)), self.dashboard)
        except Undelivered:
            raise
        except Exception as error:  # it must not stop the worker, and its text may hold the URL
            raise Undelivered(f"sending raised {type(error).__name__}") from None
        self.sent += 1
        if self.trouble:
            log.info("Notified %s again", self.name)
        self.trouble = None
