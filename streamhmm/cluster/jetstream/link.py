"""A partition as a `Link`: its stream is read, and its outputs are published and stored."""

import asyncio
import hashlib
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Protocol

from streamhmm.cluster.jetstream.leases import Tenure
from streamhmm.cluster.jetstream.reader import Reader
from streamhmm.cluster.jetstream.relay import Relay
from streamhmm.cluster.jetstream.servers import REQUEST_SECONDS, explained
from streamhmm.transport.inbox import BATCH_READINGS, most_readings
from streamhmm.transport.protocol import Delivery, Link, Message, Received
from streamhmm.transport.subjects import subject_of

STORED_AT_ONCE = 500


class Losses(Protocol):
    def gap(self, after: int, count: int) -> None:
        """Some sequences are missing. Raises `BrokerError` to have them asked for again."""

    def overflowed(self, count: int) -> None:
        """The listener's stream has dropped some before they were relayed."""

    def too_large(self, count: int) -> None:
        """Some outputs could not be published."""


class PartitionLink:
    """See `Link` for what the public methods promise. Nothing passes while the lease is unsure."""

    shed = 0

    def __init__(
        self,
        reader: Reader,
        relay: Relay,
        tenure: Tenure,
        stores: Mapping[str, str],
        mqtt: Link | None,
        losses: Losses,
    ) -> None:
        """`stores` gives, by the start of a topic, the subject that keeps its QoS 1 messages.

        Outputs go to `mqtt` if there is one.
        """
        self.session_present, self.confirmed = True, 0
        self._reader, self._tenure, self._stores = reader, tenure, stores
        self._relay, self._mqtt, self._losses = relay, mqtt, losses
        self._received = self._done = reader.after
        self._replay_until = tenure.published  # an earlier owner's results went out this far
        self._newest: dict[str, Message] = {}  # of the replayed results, by topic
        self._unsent: list[Message] = []
        self._flushing = asyncio.Lock()
        self._later: deque[Delivery] = deque()

    async def subscribe_to(self, filters: Sequence[str]) -> None:
        """The servers' mappings decide what reaches the stream."""

    async def unsubscribe_from(self, filters: Sequence[str]) -> None:
        """Likewise."""

    async def receive(self, timeout: float) -> Received:
        await self.keep_up()
        self._relay.check()
        batch = list(self._later) or await self._reader.receive(timeout)
        self._later.clear()
        self._tenure.check()
        readings = accumulate(most_readings(delivery.payload) for delivery in batch)
        taken = 1 + sum(count < BATCH_READINGS for count in readings)
        self._later.extend(batch[taken:])
        del batch[taken:]
        while batch and batch[0].sequence <= self._replay_until < batch[-1].sequence:
            self._later.appendleft(batch.pop())  # so that a batch is all replay, or all news
        if not batch:
            return Received([])
        if batch[-1].sequence - self._received > len(batch):
            self._mind_the_gaps(batch)
        self._received = batch[-1].sequence
        news, lost = self._relay.unpack(batch)
        if lost:
            self._losses.overflowed(lost)
        return news

    def acknowledge(self, received: Received) -> None:
        if received.cursor:
            self._done = received.cursor.sequence
        self.send(())

    def send(self, messages: Iterable[Message]) -> None:
        if self._done > self._replay_until or not self._replay_until:
            self._end_replay()
            self._unsent += messages
            return
        for message in messages:
            if message.qos:
                self._unsent.append(message)
                self._newest.pop(message.topic, None)
            elif message.retain:
                self._newest[message.topic] = message

    async def keep_up(self) -> None:
        async with self._flushing:
            if self._done >= self._replay_until:
                self._end_replay()
            self._tenure.check()
            messages, self._unsent, done = self._unsent, [], self._done
            promised = [message for message in messages if message.qos]
            try:
                with explained():
                    await self._store(promised)
                    self._tenure.check()
                    await self._publish(messages, confirm=bool(promised))
            except BaseException:
                self._unsent[:0] = messages  # so that no later flush can pass for this one
                raise
            self.confirmed += len(promised)
            self._tenure.published = max(self._tenure.published, done)

    async def sync(self) -> None:
        await self.keep_up()

    async def drain(self) -> None:
        await self.keep_up()

    def _mind_the_gaps(self, batch: list[Delivery]) -> None:
        """Hand out nothing beyond the first, so that each is judged by itself."""
        whole = sum(one.sequence == self._received + n for n, one in enumerate(batch, 1))
        if not whole:
            self._losses.gap(self._received, batch[0].sequence - self._received - 1)
        self._later.extendleft(reversed(batch[whole or 1 :]))
        del batch[whole or 1 :]

    def _end_replay(self) -> None:
        if self._replay_until:
            self._unsent += self._newest.values()
            self._replay_until, self._newest = 0, {}

    async def _store(self, messages: list[Message]) -> None:
        client = self._reader.client
        jetstream, kept = client.jetstream(timeout=REQUEST_SECONDS), []
        for message in messages:
            for start, subject in self._stores.items():
                if message.topic.startswith(start) and 0 < len(message.payload) < self._largest:
                    kept.append((subject, message.payload))
        for first in range(0, len(kept), STORED_AT_ONCE):
            # By its id, the stream drops what is sent again within two minutes.
            sends = [
                jetstream.publish(subject, payload, headers={"Nats-Msg-Id": _digest(payload)})
                for subject, payload in kept[first : first + STORED_AT_ONCE]
            ]
            for outcome in await asyncio.gather(*sends, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome

    async def _publish(self, messages: list[Message], confirm: bool) -> None:
        client, largest = self._reader.client, self._largest
        fitting = [message for message in messages if len(message.payload) < largest]
        if len(fitting) < len(messages):
            self._losses.too_large(len(messages) - len(fitting))
        if self._mqtt:
            self._mqtt.send(fitting)
            await (self._mqtt.drain() if confirm else self._mqtt.keep_up())
            return
        for message in fitting:
            await client.publish(subject_of(message.topic), message.payload)
        if confirm:
            await client.flush(REQUEST_SECONDS)

    @property
    def _largest(self) -> int:
        return self._reader.client.max_payload - 100  # room for a header


def _digest(payload: bytes) -> str:
    return hashlib.blake2b(payload, digest_size=16).hexdigest()
