"""Who holds each partition, and which checkpoint is its latest.

Both are in one key, which is only ever replaced at the revision that its writer last saw. So once
another worker has claimed a partition, the old owner can neither renew it nor name a checkpoint.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError

from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.transport.protocol import BrokerError

LEASES, WORKERS = "leases", "workers"  # buckets; a key of the second expires unless put again


class Lease(msgspec.Struct, frozen=True):
    owner: str = ""  # nobody
    seconds: float = 0  # without a renewal, after which another may claim it
    checkpoint: str = ""  # its name in the partition's object store
    stream: str = ""  # the mark of the stream that it was reading, in case that is made anew
    saved: int = 0  # the stream sequence that the checkpoint has reached
    alerts: int = 0  # and that of the alerts' stream
    published: int = 0  # the stream sequence through which results have gone out
    unrelayed: int = 0  # messages that have yet to come from the MQTT listener


class Seen(NamedTuple):
    lease: Lease
    revision: int


class Tenure:
    """One worker's hold on one partition."""

    def __init__(self, servers: Servers, partition: int, owner: str, seen: Seen) -> None:
        self.partition, (self.lease, self.revision) = partition, seen
        # These go out with the next write.
        self.published, self.unrelayed = self.lease.published, self.lease.unrelayed
        self.lost = asyncio.Event()
        self._servers, self._owner = servers, owner
        self._sure_until, self._writing = 0.0, asyncio.Lock()

    def check(self) -> None:
        """By our own clock alone, which runs on while the process is paused."""
        if self.lost.is_set() or time.monotonic() >= self._sure_until:
            raise BrokerError("the lease has not been renewed")

    async def write(self, **changes: Any) -> None:
        """Claim, renew or change the lease. If another worker has it, set `lost` and raise."""
        async with self._writing, self._servers.bucket(LEASES) as bucket:
            while not self.lost.is_set():
                began, own = time.monotonic(), {"owner": self._owner} | changes
                lease = msgspec.structs.replace(
                    self.lease, published=self.published, unrelayed=self.unrelayed, **own
                )
                with suppress(KeyWrongLastSequenceError):
                    value = msgspec.json.encode(lease)
                    self.revision = await bucket.update(str(self.partition), value, self.revision)
                    self.lease, self._sure_until = lease, began + lease.seconds
                    if lease.owner != self._owner:
                        self.lost.set()
                    return
                seen = await read_lease(self._servers, self.partition)
                if seen.revision == self.revision:
                    raise BrokerError("another write to the lease is under way")
                if seen.lease.owner != self._owner:
                    self.lost.set()
                self.lease, self.revision = seen  # a write of ours had landed without an answer
        raise BrokerError("another worker holds the lease")


async def read_lease(servers: Servers, partition: int) -> Seen:
    async with servers.bucket(LEASES) as bucket:
        try:
            entry = await bucket.get(str(partition))
        except KeyNotFoundError as error:  # a deleted key still has a revision
            return Seen(Lease(), error.entry.revision if error.entry else 0)
    return Seen(msgspec.json.decode(entry.value or b"{}", type=Lease), entry.revision or 0)


async def announce(servers: Servers, worker: str, url: str) -> None:
    async with servers.bucket(WORKERS) as bucket:
        await bucket.put(worker, url.encode())


async def withdraw(servers: Servers, worker: str) -> None:
    async with servers.jetstream() as jetstream:
        bucket = servers.settings.named(WORKERS)
        await jetstream.purge_stream(f"KV_{bucket}", subject=f"$KV.{bucket}.{worker}")


async def live_workers(servers: Servers) -> list[str]:
    """In one request, where the client's `keys` would make a consumer."""
    async with servers.jetstream() as jetstream:
        info = await jetstream.stream_info(f"KV_{servers.settings.named(WORKERS)}", ">")
    return sorted(subject.rpartition(".")[2] for subject in info.state.subjects or ())
