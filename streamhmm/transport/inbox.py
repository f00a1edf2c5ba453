"""Deliveries that have been read and not yet handed out, and the bounds on them."""

from collections import deque

from streamhmm.transport.protocol import BrokerError, Delivery

BATCH_MESSAGES = 2_000
BATCH_BYTES = 4 << 20

# These are reached only while the link reads on to find the broker's replies.
SHED_MESSAGES = 20_000  # at QoS 0
SHED_BYTES = 64 << 20
MAX_MESSAGES = 1_100_000  # Mosquitto 2.0.11 sends its whole queue, whatever its in-flight limit
MAX_BYTES = 512 << 20


class Inbox:
    def __init__(self) -> None:
        self.shed = 0
        self._waiting: deque[Delivery] = deque()
        self._at_qos_0 = 0
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def holds_batch(self) -> bool:
        return len(self._waiting) >= BATCH_MESSAGES or self._bytes >= BATCH_BYTES

    def add(self, delivery: Delivery) -> None:
        if not delivery.packet_id:
            if self._at_qos_0 >= SHED_MESSAGES or self._bytes >= SHED_BYTES:
                self.shed += 1
                return
            self._at_qos_0 += 1
        elif len(self._waiting) >= MAX_MESSAGES or self._bytes >= MAX_BYTES:
            # Skipping one and acknowledging the next would lose it; a new connection does not.
            raise BrokerError("the broker sent more unacknowledged messages than fit in memory")
        self._waiting.append(delivery)
        self._bytes += len(delivery.topic) + len(delivery.payload)

    def take_batch(self) -> list[Delivery]:
        batch, size = [], 0
        for _ in range(min(len(self._waiting), BATCH_MESSAGES)):
            batch.append(delivery := self._waiting.popleft())
            if not delivery.packet_id:
                self._at_qos_0 -= 1
            size += len(delivery.topic) + len(delivery.payload)
            if size >= BATCH_BYTES:
                break
        self._bytes -= size
        return batch

    def limit_qos_1(self, count: int) -> None:
        """Keep only the first `count` QoS 1 deliveries, which the broker will send again."""
        kept: deque[Delivery] = deque()
        for delivery in self._waiting:
            if delivery.packet_id and (count := count - 1) < 0:
                self._bytes -= len(delivery.topic) + len(delivery.payload)
            else:
                kept.append(delivery)
        self._waiting = kept
