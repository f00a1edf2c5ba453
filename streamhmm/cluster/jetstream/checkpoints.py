"""A partition's checkpoints in its object store. The lease says which one counts."""

import asyncio
import secrets
from pathlib import Path

from nats.js.api import StreamInfo

from streamhmm.cluster.jetstream.leases import Tenure
from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.transport.protocol import BrokerError
from streamhmm.transport.tasks import end

STALL_SECONDS = 3


def bucket_of(servers: Servers, partition: int) -> str:
    return servers.settings.named("checkpoints", partition)


def mark_of(stream: StreamInfo) -> str:
    """What tells a stream from an earlier one of the same name."""
    return stream.config.description or "unmarked"


async def upload(servers: Servers, tenure: Tenure, file: Path, saved: int, **more: object) -> None:
    """Make a file the checkpoint, and then drop what it makes needless. `more` goes in the lease.

    Only what is older than this upload is dropped, so that even a worker which is paused halfway,
    and wakes after a takeover, takes nothing that its successor needs.
    """
    bucket, name = bucket_of(servers, tenure.partition), secrets.token_hex(8)
    async with servers.jetstream() as jetstream:
        older = (await jetstream.stream_info(f"OBJ_{bucket}")).state.last_seq
        tenure.check()
        with file.open("rb") as data:
            await (await jetstream.object_store(bucket)).put(name, data)
        await tenure.write(checkpoint=name, saved=saved, **more)
        if older:  # a purge up to 1 would take everything
            await jetstream.purge_stream(f"OBJ_{bucket}", seq=older + 1)
        stream = servers.settings.input(tenure.partition)
        if saved and mark_of(await jetstream.stream_info(stream)) == tenure.lease.stream:
            await jetstream.purge_stream(stream, seq=saved + 1)


async def download(servers: Servers, tenure: Tenure, file: Path) -> None:
    """The client would wait for ever on a server that dies halfway, so watch the file grow."""
    async with servers.jetstream() as jetstream:
        store = await jetstream.object_store(bucket_of(servers, tenure.partition))
        with file.open("wb") as data:
            getting, size = asyncio.create_task(store.get(tenure.lease.checkpoint, data)), 0
            try:
                while not (await asyncio.wait([getting], timeout=STALL_SECONDS))[0]:
                    if size == (size := data.tell()):
                        raise BrokerError("the checkpoint's download has stalled")
                getting.result()
            finally:
                await end(getting)
