"""Bringing each message that a device was told is safe into its partition's stream, once.

A mapping offers a message to the partition without waiting, so a stream that is choosing a leader
misses it. But QoS 1 is acknowledged only once it is in the listener's stream. So a partition's
owner relays those from there, in bundles, and passes over the mapping's copies.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import msgspec
from nats.js.api import RetentionPolicy

from streamhmm.cluster.jetstream import listener
from streamhmm.cluster.jetstream.checkpoints import mark_of
from streamhmm.cluster.jetstream.leases import Tenure
from streamhmm.cluster.jetstream.reader import Reader, reading
from streamhmm.cluster.jetstream.servers import REQUEST_SECONDS, NotSetUp, Servers, explained
from streamhmm.transport.protocol import BrokerError, Cursor, Delivery, Origin, Received
from streamhmm.transport.tasks import end

_WRAPPING = 64  # bytes, at most, that a bundle adds, and adds to each reading


class Bundle(NamedTuple):
    """It may be stored twice, or lost, and both show in `after`."""

    after: Origin
    readings: list[tuple[int, int, str, bytes]]  # sequence, time, topic and payload


_decode = msgspec.msgpack.Decoder(Bundle).decode


@asynccontextmanager
async def relaying(servers: Servers, tenure: Tenure, origin: Origin) -> AsyncIterator["Relay"]:
    """From the store's place in the listener's stream, for as long as one connection lasts."""
    async with servers.jetstream() as jetstream:
        info = await jetstream.stream_info(listener.STREAM)
        if info.config.retention != RetentionPolicy.LIMITS:
            raise NotSetUp
        start, gone_before = _within(mark_of(info), origin), 0
        if info.state.messages and info.state.first_seq > start[1] + 1:
            oldest = await jetstream.get_msg(listener.STREAM, info.state.first_seq)
            gone_before = int(oldest.time.timestamp() * 1e6) if oldest.time else 0
    own = listener.PREFIX + servers.settings.subject("in", tenure.partition, ">")
    async with reading(servers, listener.STREAM, start[1], own) as source:
        relay = Relay(source, tenure, origin, gone_before)
        subject = servers.settings.subject("relayed", tenure.partition)
        relay.running = asyncio.create_task(relay.run(subject, start))
        try:
            yield relay
        finally:
            await end(relay.running)


class Relay:
    """`run` writes the bundles, and `unpack` reads them back from the partition's stream."""

    running: asyncio.Task[None]

    def __init__(self, source: Reader, tenure: Tenure, origin: Origin, gone_before: int) -> None:
        """The listener's stream has dropped what it stored before the time `gone_before`."""
        self._source, self._tenure, self._origin = source, tenure, origin
        self._gone_before, self._seen = gone_before, tenure.published
        self._room = source.client.max_payload - _WRAPPING
        self._read, self._progress = 0, asyncio.Event()
        self._copied = 0.0  # when a copy was last read

    def check(self) -> None:
        if self.running.done():
            self.running.result()

    def unpack(self, batch: list[Delivery]) -> tuple[Received, int]:
        """A batch's news, and how many are lost."""
        news, lost, read_at = list[Delivery](), 0, time.monotonic()
        for one in batch:
            if not one.topic:
                news += self._news_in(one)
            elif not one.duplicate or _size(one) > self._room:
                news.append(one)
            else:
                self._tenure.unrelayed, self._copied = self._tenure.unrelayed + 1, read_at
                lost += one.logged_at < self._gone_before and one.sequence > self._seen
        self._read = batch[-1].sequence
        self._progress.set()
        return Received(news, Cursor(self._read, self._origin)), lost

    def _news_in(self, delivery: Delivery) -> Iterator[Delivery]:
        (mark, after), readings = _decode(delivery.payload)
        _, reached = _within(mark, self._origin)
        for sequence, logged_at, topic, payload in readings:
            if after <= reached < sequence:
                self._origin = mark, sequence
                yield Delivery(topic, payload, 0, False, False, delivery.sequence, logged_at)

    async def run(self, subject: str, after: Origin) -> None:
        jetstream, source = self._source.client.jetstream(timeout=REQUEST_SECONDS), self._source
        while True:
            taken = await source.receive(0.1)
            self._tenure.unrelayed = max(self._tenure.unrelayed, len(taken) + source.pending)
            for bundled in self._bundled(taken):
                readings = [(o.sequence, o.logged_at, o.topic, o.payload) for o in bundled]
                bundle = msgspec.msgpack.encode(Bundle(after, readings))
                with explained():
                    stored = await jetstream.publish(subject, bundle)
                while self._read < stored.seq:  # so that a backlog cannot flood the partition
                    self._progress.clear()
                    await self._progress.wait()
                after = after[0], bundled[-1].sequence
                if _within(after[0], self._origin) < after:
                    raise BrokerError("the stream has lost messages that were relayed to it")
            # A source that has gone quiet may be stalled, while the copies show that more has come.
            if not source.behind and source.heard > self._copied:
                self._tenure.unrelayed = 0
            else:
                self._tenure.unrelayed = max(self._tenure.unrelayed - len(taken), source.pending)

    def _bundled(self, taken: list[Delivery]) -> Iterator[list[Delivery]]:
        """One that is too large even alone is left to its copy."""
        bundle, used = list[Delivery](), 0
        for one in taken:
            if (size := _size(one)) <= self._room:
                if used + size > self._room:
                    yield bundle
                    bundle, used = [], 0
                bundle.append(one)
                used += size
        if bundle:
            yield bundle


def _within(mark: str, origin: Origin) -> Origin:
    """A stream that has been made anew is read from its start."""
    return origin if origin[0] == mark else (mark, 0)


def _size(delivery: Delivery) -> int:
    return len(delivery.topic.encode()) + len(delivery.payload) + _WRAPPING
