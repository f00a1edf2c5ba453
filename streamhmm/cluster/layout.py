"""What a cluster keeps in JetStream, and creating it."""

import secrets
import zlib
from contextlib import suppress
from itertools import product

import msgspec
from nats.js.api import DiscardPolicy, StreamConfig
from nats.js.errors import APIError, KeyNotFoundError, NoStreamResponseError, NotFoundError

from streamhmm.base.topics import overlap
from streamhmm.cluster.jetstream import listener
from streamhmm.cluster.jetstream.checkpoints import bucket_of
from streamhmm.cluster.jetstream.leases import LEASES, WORKERS
from streamhmm.cluster.jetstream.servers import NotSetUp, Servers
from streamhmm.service.config.cluster import ClusterSettings
from streamhmm.service.config.config import Config
from streamhmm.transport.protocol import BrokerError, BrokerRefusal
from streamhmm.transport.subjects import patterns, subject_of

FORMAT = 1
KEY = "layout"  # beside the leases
OUTPUTS = {"alert": "alerts", "state": "results"}  # the stream for each kind's QoS 1 messages
CREATE_SECONDS = 10
_WRONG_STREAM = 10060


class Layout(msgspec.Struct):
    """What decides a topic's partition. If that changed, the topic would leave its state behind."""

    partitions: int
    patterns: list[str]
    format: int = FORMAT

    @classmethod
    def of(cls, config: Config) -> "Layout":
        return cls(
            cluster_of(config).partitions,
            patterns(f for feed in config.feeds for f in feed.filters),
        )

    def partition_of(self, topic: str) -> int:
        """As the servers choose it: by a 32-bit FNV-1a hash of the levels that can vary."""
        pattern = next(pattern for pattern in self.patterns if overlap(pattern, topic))
        if "+" not in pattern:
            return zlib.crc32(subject_of(pattern).encode()) % self.partitions
        levels = zip(pattern.split("/"), subject_of(topic).split("."), strict=False)
        digest = 0x811C9DC5
        for byte in "".join(token for level, token in levels if level == "+").encode():
            digest = (digest ^ byte) * 0x01000193 & 0xFFFFFFFF
        return digest % self.partitions

    def check_follows(self, old: "Layout") -> None:
        afresh = "or start afresh under another cluster.name"
        if old.format > FORMAT:
            raise ValueError(f"the cluster has format {old.format}; upgrade this streamhmm")
        if old.partitions != self.partitions:
            raise ValueError(f"the cluster has {old.partitions} partitions; keep that, {afresh}")
        for ours, theirs in product(set(self.patterns) - set(old.patterns), old.patterns):
            if overlap(ours, theirs):
                raise ValueError(
                    f"{ours} would move the streams of {theirs} to other partitions, without their "
                    f"state; keep that filter and add feeds that do not overlap it, {afresh}"
                )


def cluster_of(config: Config) -> ClusterSettings:
    if config.cluster is None:
        raise ValueError("the configuration has no `cluster`; give it `cluster: {servers: [...]}`")
    return config.cluster


async def check(servers: Servers, config: Config) -> None:
    """That the cluster was set up for these feeds."""
    wanted, found = Layout.of(config), await stored_layout(servers)
    wanted.check_follows(found)
    for pattern in sorted(set(wanted.patterns) - set(found.patterns)):
        raise ValueError(f"the servers do not route {pattern}; run `streamhmm cluster init` again")


async def stored_layout(servers: Servers) -> Layout:
    async with servers.bucket(LEASES) as bucket:
        with suppress(KeyNotFoundError):
            return msgspec.json.decode((await bucket.get(KEY)).value or b"", type=Layout)
    raise NotSetUp


async def check_change(servers: Servers, config: Config) -> None:
    with suppress(NotSetUp):
        Layout.of(config).check_follows(await stored_layout(servers))


async def create(servers: Servers, config: Config) -> None:
    """Whatever exists already keeps its contents, and takes the new limits."""
    await check_change(servers, config)
    cluster = cluster_of(config)
    replicas = cluster.replicas or (3 if len(cluster.servers) >= 3 else 1)
    limits = {"max_bytes": int(cluster.backlog), "num_replicas": replicas}
    # A full stream drops its oldest, which leaves a gap to count. Refusing the newest would not
    # be noticed, since a mapping does not wait for an answer.
    stream = StreamConfig(discard=DiscardPolicy.OLD).evolve(**limits).evolve
    streams = [
        stream(name=cluster.named(kind), subjects=[cluster.subject(kind, "*")])
        for kind in OUTPUTS.values()
    ]
    mark = secrets.token_hex(8)  # see `mark_of`
    streams += [
        stream(
            name=cluster.input(n),
            subjects=[cluster.subject("in", n, ">"), cluster.subject("relayed", n)],
            description=mark,
        )
        for n in range(cluster.partitions)
    ]

    async with servers.jetstream(CREATE_SECONDS) as jetstream:

        async def updated(name: str, **changes: object) -> bool:
            try:
                existing = (await jetstream.stream_info(name)).config
            except NotFoundError:
                return False
            if any(getattr(existing, key) != value for key, value in changes.items()):
                await jetstream.update_stream(existing.evolve(**changes))
            return True

        await listener.take_over(jetstream, stream(description=mark))
        await updated(listener.STREAM, **limits)
        for one in streams:
            if not await updated(one.name or "", **limits):
                await jetstream.add_stream(one)
        for bucket in (bucket_of(servers, n) for n in range(cluster.partitions)):
            if not await updated(f"OBJ_{bucket}", num_replicas=replicas):
                await jetstream.create_object_store(bucket, replicas=replicas)
        for name, ttl in (WORKERS, cluster.lease_seconds), (LEASES, 0):
            bucket, ages = cluster.named(name), {"max_age": ttl, "duplicate_window": ttl}
            if not await updated(f"KV_{bucket}", num_replicas=replicas, **(ages if ttl else {})):
                await jetstream.create_key_value(bucket=bucket, ttl=ttl, replicas=replicas)
    async with servers.bucket(LEASES) as leases:
        await leases.put(KEY, msgspec.json.encode(Layout.of(config)))


async def check_routing(config: Config, url: str) -> None:
    """Offer one server a message for each pattern, on a condition that no stream meets."""
    cluster = cluster_of(config)
    async with Servers(cluster, [url]) as server, server.jetstream() as jetstream:
        for pattern in Layout.of(config).patterns:
            subject = subject_of(pattern.replace("+", "probe").replace("#", "probe"))
            try:
                await jetstream.publish(subject, stream="none")
            except (NoStreamResponseError, TimeoutError):
                cause = f"{url} does not route {pattern} to a partition"
                raise BrokerError(f"{cause}; start or reload it with its configuration") from None
            except APIError as error:
                if error.err_code != _WRONG_STREAM:
                    raise BrokerRefusal(f"{url} says: {error.description}") from None
