"""Deliveries that have been read and not yet handed out, and the bounds on them.

The link reads no more than a batch ahead, except to find a reply from the broker. Mosquitto 2.0.11
puts its whole queue before that reply, whatever its in-flight limit, so the excess goes to disk.
"""

from collections import deque
from pathlib import Path

from streamhmm.transport.protocol import Delivery
from streamhmm.transport.spool import Spool, weight

BATCH_MESSAGES = 2_000
BATCH_BYTES = 1 << 20
BATCH_READINGS = 20_000  # which are decoded, and held, all at once
MEMORY_BYTES = 8 << 20
SHED_MESSAGES = 20_000  # waiting at QoS 0


def most_readings(payload: bytes) -> int:
    """About how many a payload can hold: its commas, less those between an object's fields."""
    if len(payload) < 64:  # a batch of these is small enough
        return 1
    objects = payload.count(b"{")
    return 1 + objects + max(payload.count(b",") - payload.count(b":"), 0)


class Inbox:
    def __init__(self, spool_directory: Path | None = None) -> None:
        self.shed = 0
        self._waiting: deque[Delivery] = deque()
        self._bytes = 0
        self._spool = Spool(spool_directory)  # what comes after `_waiting`
        self._spooled = 0
        self._at_qos_0 = 0
        self._qos_1_allowance: int | None = None

    def __len__(self) -> int:
        return len(self._waiting) + self._spooled

    @property
    def holds_batch(self) -> bool:
        return (
            self._spooled > 0 or len(self._waiting) >= BATCH_MESSAGES or self._bytes >= BATCH_BYTES
        )

    def add(self, delivery: Delivery) -> None:
        if not delivery.packet_id:
            if self._at_qos_0 >= SHED_MESSAGES:
                self.shed += 1
                return
            self._at_qos_0 += 1
        if self._spooled or self._bytes >= MEMORY_BYTES:
            self._spool.add(delivery)
            self._spooled += 1
        else:
            self._waiting.append(delivery)
            self._bytes += weight(delivery)

    def take_batch(self) -> list[Delivery]:
        if self._spooled and not self._waiting:
            self._waiting.extend(self._spool.take_segment())
            self._spooled -= len(self._waiting)
            self._bytes = sum(map(weight, self._waiting))
        batch = []
        size = readings = 0
        for _ in range(min(len(self._waiting), BATCH_MESSAGES)):
            batch.append(delivery := self._waiting.popleft())
            if not delivery.packet_id:
                self._at_qos_0 -= 1
            size += weight(delivery)
            readings += most_readings(delivery.payload)
            if size >= BATCH_BYTES or readings >= BATCH_READINGS:
                break
        self._bytes -= size
        return batch if self._qos_1_allowance is None else self._allowed(batch)

    def limit_qos_1(self, count: int) -> None:
        """Hand out only `count` more QoS 1 deliveries; the broker will send the rest again."""
        self._qos_1_allowance = count

    def clear(self) -> None:
        self._waiting.clear()
        self._spool.clear()
        self._bytes = self._spooled = self._at_qos_0 = 0

    def _allowed(self, batch: list[Delivery]) -> list[Delivery]:
        kept = []
        for delivery in batch:
            if not delivery.packet_id:
                kept.append(delivery)
            elif self._qos_1_allowance:
                self._qos_1_allowance -= 1
                kept.append(delivery)
        return kept
