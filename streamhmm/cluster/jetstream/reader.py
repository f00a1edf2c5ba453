"""Reading a stream in order from a given place.

The caller keeps the place, so the consumer is a throwaway, and nothing is acknowledged.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.api import AckPolicy, ConsumerConfig, ConsumerInfo, DeliverPolicy, StreamInfo

from streamhmm.cluster.jetstream import listener
from streamhmm.cluster.jetstream.servers import REQUEST_SECONDS, Servers, explained
from streamhmm.transport.inbox import BATCH_BYTES, BATCH_MESSAGES
from streamhmm.transport.protocol import BrokerError, Delivery
from streamhmm.transport.subjects import topic_of

PULL_SECONDS = 1
# A pull is renewed before it expires, as 2.9 may drop it unannounced if a message comes just then.
RENEWAL_SECONDS, MOST_UNANSWERED = 0.7, 4
PLACING_SECONDS, MOST_PLACINGS = 0.7, 30
_PULL_ENDED = ("Request Timeout", "Message Size Exceeds MaxBytes", "Batch Completed")


@asynccontextmanager
async def reading(
    servers: Servers, stream: str, after: int, subject: str | None = None, any_copy: bool = False
) -> AsyncIterator["Reader"]:
    """From the stream's leader, unless `any_copy` will do."""
    config = ConsumerConfig(
        deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
        opt_start_seq=after + 1,
        filter_subject=subject,
        ack_policy=AckPolicy.NONE,
        mem_storage=True,
        num_replicas=1,
        inactive_threshold=30,
    )
    client = await servers.client()
    with explained():
        consumer = await _new_consumer(client, stream, config, any_copy)
        reader = Reader(client, f"{stream}.{consumer.name}", after, consumer.num_pending or 0)
        subscription = await client.subscribe(f"{reader.inbox}.*", cb=reader.take)
    try:
        yield reader
    finally:
        with suppress(BrokerError), explained():
            await subscription.unsubscribe()
            await _delete(client, consumer)


async def _new_consumer(
    client: Client, stream: str, config: ConsumerConfig, any_copy: bool
) -> ConsumerInfo:
    """Each is put on a server at random, even a dead one, and reads that server's copy.

    On nats-server 2.9, a server that has stalled or crashed can have a copy that differs from what
    publishers were told, so ask until one lands on the leader.
    """
    jetstream, patience = client.jetstream(timeout=REQUEST_SECONDS), PLACING_SECONDS
    for _ in range(MOST_PLACINGS):
        try:
            consumer = await jetstream.add_consumer(stream, config, timeout=patience)
        except (TimeoutError, TypeError):  # no answer, or one with no consumer in it
            await jetstream.stream_info(stream)  # which raises if the stream itself is down
            patience = min(1.25 * patience, 10)  # it may be counting a long backlog
            continue
        if any_copy or _leader(consumer) == _leader(await jetstream.stream_info(stream)):
            return consumer
        await _delete(client, consumer)
    raise BrokerError("cannot get a consumer on the stream's leader")


def _leader(of: ConsumerInfo | StreamInfo) -> str | None:
    """None on a server that is alone."""
    return of.cluster.leader if of.cluster and of.cluster.name else None


async def _delete(client: Client, consumer: ConsumerInfo) -> None:
    """Without waiting, since one that is left expires."""
    await client.publish(f"$JS.API.CONSUMER.DELETE.{consumer.stream_name}.{consumer.name}")


async def stored(
    servers: Servers, stream: str, after: int, subject: str | None = None
) -> AsyncIterator[Delivery]:
    """What the stream holds now."""
    async with reading(servers, stream, after, subject) as reader:
        while reader.behind:
            for delivery in await reader.receive(PULL_SECONDS):
                yield delivery


class Reader:
    """One pull is kept open, which the server answers as messages come. The client's own `fetch`
    would ask afresh for each batch, and cannot tell a quiet stream from a lost consumer."""

    def __init__(self, client: Client, consumer: str, after: int, pending: int) -> None:
        self.client, self.inbox, self.after = client, client.new_inbox(), after
        self._next = f"$JS.API.CONSUMER.MSG.NEXT.{consumer}"
        most_bytes = BATCH_BYTES + client.max_payload  # or a large message would never come
        pull = {"batch": BATCH_MESSAGES, "max_bytes": most_bytes, "expires": PULL_SECONDS * 10**9}
        self._pull = json.dumps(pull).encode()
        self._waiting: list[Delivery] = []
        self._changed = asyncio.Event()
        self._wanted = self._count = 0  # of this pull's messages; of all that came
        self.pending, self.heard, self._asked = pending, 0.0, 0.0
        self._pulls = self._unanswered = 0
        self._failure: str | None = None

    @property
    def behind(self) -> bool:
        return bool(self.pending or self._waiting)

    async def receive(self, timeout: float) -> list[Delivery]:
        await asyncio.sleep(0)  # under a backlog, this is the only turn that other tasks get
        if not self._waiting or (self.pending and self._wanted and not self._failure):
            await self._ask()
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._changed.wait()
        batch, self._waiting = self._waiting, []
        if not self._failure:
            with suppress(BrokerError):  # it comes again at the next call, with nothing to lose
                await self._ask()
        return batch

    async def take(self, message: Msg) -> None:
        if not message.reply:
            self._end_pull(message)
        elif not self._failure:
            # $JS.ACK.[domain.account.]stream.consumer.tries.sequence.count.time.pending[.token]
            fields = message.reply.split(".")
            sequence, count, nanos, pending = fields[5:] if len(fields) == 9 else fields[7:11]
            self._count, self._wanted = self._count + 1, self._wanted - 1
            if int(count) != self._count:
                self._failure = "a message was lost on the way"
            elif int(sequence) > self.after:  # a replica that is behind starts at its own end
                self._waiting.append(_delivery(message, int(sequence), int(nanos[:-3])))
            self.pending = int(pending)
        self.heard, self._unanswered = time.monotonic(), 0
        # Under a backlog, wait for the whole pull: a small batch passes for having caught up.
        if self._failure or not (self.pending and self._wanted):
            self._changed.set()

    def _end_pull(self, notice: Msg) -> None:
        if notice.subject == f"{self.inbox}.{self._pulls}":
            self._wanted = 0
        cause = (notice.headers or {}).get("Description", "it has no consumer")
        if cause not in _PULL_ENDED:
            self._failure = cause.lower()
        elif cause == "Request Timeout":
            self.pending = 0

    async def _ask(self) -> None:
        if self._unanswered > MOST_UNANSWERED:
            self._failure = "its consumer does not answer"
        if self._failure or not self.client.is_connected:
            raise BrokerError(f"cannot read the stream: {self._failure or 'NATS disconnected'}")
        if self._wanted <= 0 or time.monotonic() - self._asked > RENEWAL_SECONDS:
            self._wanted, self._asked = BATCH_MESSAGES, time.monotonic()
            self._pulls, self._unanswered = self._pulls + 1, self._unanswered + 1
            with explained():
                await self.client.publish(self._next, self._pull, f"{self.inbox}.{self._pulls}")


def _delivery(message: Msg, sequence: int, logged_at: int) -> Delivery:
    """It is a `duplicate` if it came over MQTT at a QoS for which the listener stores it too."""
    tokens = message.subject.removeprefix(listener.PREFIX).split(".", 3)  # three are our own
    kept = bool(message.headers and message.headers.get("Nmqtt-Pub", "0") >= "1")
    topic = topic_of("".join(tokens[3:]))
    return Delivery(topic, message.data, 0, kept, False, sequence, logged_at)
