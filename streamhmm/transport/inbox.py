"""Deliveries that have been read and not yet handed out, and the bounds on them."""

from collections import deque

from streamhmm.transport.protocol import BrokerError, Delivery

BATCH_MESSAGES = 2_000
BATCH_BYTES = 4 << 20

# These are reached only while the link reads on to find the broker's replies.
SHED_MESSAGES = 20_000
SHED_BYTES = 64 << 20
MAX_MESSAGES = 1_100_000  # Mosquitto 2.0.11 sends its whole queue, whatever its in-flight limit
MAX_BYTES = 512 << 20


class Inbox:
    def __init__(self) -> None:
        self.shed = 0
        self._waiting: deque[Delivery] = deque()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def holds_batch(self) -> bool:
        return len(self._waiting) >= BATCH_MESSAGES or self._bytes >= BATCH_BYTES

    def add(self, delivery: Delivery) -> None:
        if len(self._waiting) >= SHED_MESSAGES or self._bytes >= SHED_BYTES:
            if not delivery.packet_id:
                self.shed += 1
                return
            # Skipping one and acknowledging the next would lose it; a new connection does not.
            if len(self._waiting) >= MAX_MESSAGES or self._bytes >= MAX_BYTES:
                raise BrokerError("the broker sent more unacknowledged messages than fit in memory")
        self._waiting.append(delivery)
        self._bytes += len(delivery.topic) + len(delivery.payload)

    def take_batch(self) -> list[Delivery]:
        if not self.holds_batch:
            batch = list(self._waiting)
            self._waiting.clear()
            self._bytes = 0
            return batch
        batch, size = [], 0
        for _ in range(min(len(self._waiting), BATCH_MESSAGES)):
            batch.append(delivery := self._waiting.popleft())
            size += len(delivery.topic) + len(delivery.payload)
            if size >= BATCH_BYTES:
                break
        self._bytes -= size
        return batch

    def forget_backlog(self) -> None:
        """Leave a long tail, which is all QoS 1, for the broker to send again.

        Whatever is handed out after a connection is lost comes a second time, and a receiver can
        recognise only so many repeats, because packet ids wrap.
        """
        while len(self._waiting) > SHED_MESSAGES:
            delivery = self._waiting.pop()
            self._bytes -= len(delivery.topic) + len(delivery.payload)
