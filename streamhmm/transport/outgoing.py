"""One connection's messages, from being handed over until the broker is known to have them."""

from collections import deque
from collections.abc import Callable
from itertools import chain
from typing import Any

from streamhmm.transport.protocol import Message
from streamhmm.transport.refusals import Refusals

MAX_UNCONFIRMED = 10_000  # well within the 65,535 packet ids
MAX_UNCONFIRMED_BYTES = 32 << 20  # since the sender keeps each until it is confirmed
MESSAGES_PER_PING = 1000  # so that a hang-up leaves few suspects
_DROPPED = 0  # in place of a packet id


class Outgoing:
    def __init__(self, refusals: Refusals, client: Any, ping: Callable[[], None]) -> None:
        """`client` is paho's, which encodes the packets."""
        self.held: deque[Message] = deque()  # waiting for their turn
        self.confirmed = 0
        self.alone: Message | None = None  # a suspect, which nothing may follow until it is cleared
        self._refusals = refusals
        self._client = client
        self._ping = ping
        self._unconfirmed: deque[tuple[int, int]] = deque()  # packet ids and sizes, oldest first
        self._unconfirmed_bytes = 0
        self._confirmed_early: set[int] = set()
        self._topics: list[str] = []  # published since the last ping
        self._before_pings: deque[list[str]] = deque()  # and before each that is unanswered

    @property
    def all_confirmed(self) -> bool:
        return not self.held and not self._unconfirmed

    def encode(self, may_try_alone: bool) -> None:
        """As many as may go now."""
        held, refusals, publish = self.held, self._refusals, self._client._send_publish
        wary = refusals.any
        while held and not self.alone:
            message, packet_id = held[0], 0
            if message.qos and self._is_full():
                return
            retain = message.retain
            if wary:
                if refusals.drops(message):
                    self._drop(held.popleft())
                    continue
                if refusals.suspects(message):
                    if not (self._all_answered() and may_try_alone):
                        return
                    self.alone = message
                retain = refusals.retains(message)
            if message.qos:
                packet_id = self._client._mid_generate()
                self._unconfirmed.append((packet_id, len(message.payload)))
                self._unconfirmed_bytes += len(message.payload)
            publish(packet_id, message.topic.encode(), message.payload, message.qos, retain)
            self._topics.append(held.popleft().topic)
            if self.alone or len(self._topics) >= MESSAGES_PER_PING:
                self._ping()

    def confirm(self, packet_id: int) -> None:
        early = self._confirmed_early
        early.add(packet_id)
        while self._unconfirmed and (
            (oldest := self._unconfirmed[0][0]) in early or oldest == _DROPPED
        ):
            early.discard(oldest)
            self._unconfirmed_bytes -= self._unconfirmed.popleft()[1]
            self.confirmed += 1

    def pinged(self) -> None:
        self._before_pings.append(self._topics)
        self._topics = []

    def answered(self) -> None:
        """The oldest ping."""
        topics = self._before_pings.popleft()
        self._refusals.answered(topics)
        if topics:
            self.alone = None

    def hung_up(self) -> None:
        self._refusals.hung_up(chain(*self._before_pings, self._topics), self.alone)

    def _is_full(self) -> bool:
        return (
            len(self._unconfirmed) >= MAX_UNCONFIRMED
            or self._unconfirmed_bytes > MAX_UNCONFIRMED_BYTES
        )

    def _all_answered(self) -> bool:
        """If not, it sees to it that they will be."""
        if self._topics:
            self._ping()
        return not any(self._before_pings)

    def _drop(self, message: Message) -> None:
        """It counts as confirmed, in its turn."""
        if message.qos:
            self._unconfirmed.append((_DROPPED, 0))
            self.confirm(_DROPPED)
