"""How a cluster stands, as anyone who can reach the servers sees it."""

import asyncio
from contextlib import suppress

from nats.js.errors import KeyNotFoundError

from streamhmm.cluster.jetstream import leases
from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.cluster.layout import stored_layout
from streamhmm.formats.records import Record


async def partition_records(servers: Servers) -> list[Record]:
    """A record for each partition, and one for each worker that holds none."""
    layout, urls = await stored_layout(servers), {}
    async with servers.bucket(leases.WORKERS) as bucket:
        for worker in await leases.live_workers(servers):
            with suppress(KeyNotFoundError):
                urls[worker] = ((await bucket.get(worker)).value or b"").decode() or None

    async def record(partition: int) -> Record:
        lease = (await leases.read_lease(servers, partition)).lease
        async with servers.jetstream() as jetstream:
            info = await jetstream.stream_info(servers.settings.input(partition))
        followers = (info.cluster and info.cluster.replicas) or ()
        return {
            "partition": partition,
            "owner": lease.owner if lease.owner in urls else None,
            "lag": max(info.state.last_seq - lease.published, lease.unrelayed),
            "unsaved": max(info.state.last_seq - lease.saved, 0),
            "full": f"{info.state.bytes / (info.config.max_bytes or 1):.0%}",
            "copies": 1 + sum(bool(one.current and not one.offline) for one in followers),
            "dashboard": urls.get(lease.owner),
        }

    records = list(await asyncio.gather(*map(record, range(layout.partitions))))
    idle = urls.keys() - {record["owner"] for record in records}
    blank = dict.fromkeys(records[0])
    return records + [blank | {"owner": name, "dashboard": urls[name]} for name in sorted(idle)]
