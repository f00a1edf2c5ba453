"""A worker process in a cluster: it holds its share of the partitions, and runs each."""

import asyncio
import re
import secrets
import socket
import time
from collections.abc import Sequence
from contextlib import suppress

from prometheus_client import CollectorRegistry, ProcessCollector

from streamhmm.cluster import layout
from streamhmm.cluster.jetstream import leases
from streamhmm.cluster.jetstream.leases import Seen, Tenure
from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.cluster.metrics import ClusterMetrics
from streamhmm.cluster.partition import Partition, directory_of
from streamhmm.cluster.remote import Remote
from streamhmm.engine.feeds import Feed
from streamhmm.engine.warm_up import warm_up
from streamhmm.service.config.config import Config
from streamhmm.service.logs import log
from streamhmm.service.refits.process import RefitProcess
from streamhmm.service.worker import Worker, patiently
from streamhmm.storage.database import DamagedStore
from streamhmm.storage.requests import Order
from streamhmm.transport.protocol import BrokerError, BrokerRefusal

SHUNNED_LEASES = 3  # for which a partition that could not be run is left alone


def share_of(worker: str, workers: list[str], partitions: int) -> int:
    """Everyone who sees the same workers arrives at shares that add up."""
    ranked = sorted({worker, *workers})
    each, spare = divmod(partitions, len(ranked))
    return each + (ranked.index(worker) < spare)


class Node:
    """See `Host` for what it shows."""

    def __init__(
        self,
        config: Config,
        feeds: list[Feed],
        stop: asyncio.Event,
        destinations: Sequence[str] = (),
    ) -> None:
        self._destinations = destinations
        self.config, self.started, self._url = config, False, ""
        self._cluster, self._feeds, self._stop = layout.cluster_of(config), feeds, stop
        # New for each process, so that a lease is never mistaken for an earlier one's.
        self._name = f"{re.sub(r'[^a-zA-Z0-9]+', '-', socket.gethostname())}-{secrets.token_hex(4)}"
        self._servers = Servers(self._cluster)
        self._refit_process = RefitProcess(config.refit_timeout.total_seconds())
        self._held: dict[Partition, asyncio.Task[None]] = {}
        self._unchanged: dict[int, tuple[int, float]] = {}  # a lease's revision, and since when
        self._shunned: dict[int, float] = {}  # until when
        self._trouble: str | None = "starting"
        self._metrics = ClusterMetrics(self._held)
        self.registry = CollectorRegistry()
        self.registry.register(self._metrics)
        ProcessCollector(registry=self.registry)

    @property
    def unready(self) -> str | None:
        if self._stop.is_set():
            return "stopping"
        for partition in self._kept:
            if cause := partition.started.unready if partition.started else "being restored":
                return self._trouble or f"partition {partition.number} is not ready: {cause}"
        return self._trouble

    @property
    def workers(self) -> list[Worker]:
        return [partition.started for partition in self._kept if partition.started]

    @property
    def partitions(self) -> list[int]:
        return sorted(partition.number for partition in self._kept)

    @property
    def _kept(self) -> list[Partition]:
        return [partition for partition in self._held if not partition.stop.is_set()]

    async def run(self, url: str) -> None:
        """Until `stop` is set, when it hands every partition over. `url` is its dashboard's."""
        await patiently(warm_up)
        self.started, self._url, joined = True, url, False
        async with self._servers:
            try:
                while not self._stop.is_set():
                    self._clear_away_the_ended()
                    joined = await self._take_a_turn(joined)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(self._cluster.beat_seconds):
                            await self._stop.wait()
            finally:
                for partition in self._held:
                    partition.stop.set()
                with suppress(BrokerError):
                    await leases.withdraw(self._servers, self._name)
                await asyncio.gather(*self._held.values(), return_exceptions=True)
                await self._refit_process.stop()

    async def carry_out(self, order: Order) -> str:
        return await Remote(self._servers, self.config).do(order)

    async def check(self, config: Config) -> None:
        await layout.check(self._servers, config)

    async def reload(self, config: Config, feeds: list[Feed], destinations: Sequence[str]) -> None:
        self.config, self._feeds, self._destinations = config, feeds, destinations
        for partition in list(self._held):
            await partition.reload(config, feeds, destinations)

    async def _take_a_turn(self, joined: bool) -> bool:
        try:
            if not joined:
                await layout.check(self._servers, self.config)
                log.info("Joining the cluster %s as %s", self._cluster.name, self._name)
                joined = True
            await self._balance()
            self._trouble = None
        except BrokerError as error:
            if isinstance(error, BrokerRefusal) and not joined:
                raise
            if str(error) != self._trouble:
                log.warning("%s; trying again", error)
            self._trouble = str(error)
            self._unchanged.clear()  # their owners cannot have renewed them either
        self._metrics.connected = not self._trouble
        return joined

    async def _balance(self) -> None:
        await leases.announce(self._servers, self._name, self._url)
        workers = await leases.live_workers(self._servers)
        share, free = share_of(self._name, workers, self._cluster.partitions), await self._free()
        self._metrics.workers, self._metrics.unowned = len(workers), len(free)
        for partition in self._kept[share:]:
            log.info("Handing over partition %d", partition.number)
            partition.stop.set()
        # First those that have a store here, in case the servers have lost their checkpoints.
        for number in sorted(free, key=lambda n: not directory_of(self.config, n).exists()):
            if len(self._kept) < share and time.monotonic() >= self._shunned.get(number, 0):
                await self._claim(number, free[number])

    async def _free(self) -> dict[int, Seen]:
        """Timed by our own clock, so that no two machines need agree on the time."""
        others = set(range(self._cluster.partitions)) - {held.number for held in self._held}
        asked = time.monotonic()
        read = await asyncio.gather(*(leases.read_lease(self._servers, n) for n in others))
        free = {}
        for number, (lease, revision) in zip(others, read, strict=True):
            if self._unchanged.get(number, (None,))[0] != revision:
                self._unchanged[number] = revision, time.monotonic()
            if (
                lease.owner in ("", self._name)
                or asked - self._unchanged[number][1] > lease.seconds
            ):
                free[number] = Seen(lease, revision)
        return free

    async def _claim(self, number: int, seen: Seen) -> None:
        tenure = Tenure(self._servers, number, self._name, seen)
        try:
            await tenure.write(seconds=self._cluster.lease_seconds)
        except BrokerError:
            if tenure.lost.is_set():  # another was quicker
                return
            raise
        log.info("Taking partition %d%s", number, seen.lease.owner and f" from {seen.lease.owner}")
        partition = Partition(
            self.config, self._feeds, self._servers, tenure, self._refit_process, self._destinations
        )
        self._held[partition] = asyncio.create_task(partition.run())

    def _clear_away_the_ended(self) -> None:
        """A fault of this machine ends the process. A partition's own must spare the others."""
        for partition, task in [item for item in self._held.items() if item[1].done()]:
            del self._held[partition]
            error = task.exception()
            if error is None:
                partition.discard_store()
            elif isinstance(error, OSError) and not isinstance(error, DamagedStore):
                raise error
            else:
                trace = None if isinstance(error, DamagedStore) else error
                log.error("Cannot run partition %d: %s", partition.number, error, exc_info=trace)
                self._shunned[partition.number] = (
                    time.monotonic() + SHUNNED_LEASES * self._cluster.lease_seconds
                )
