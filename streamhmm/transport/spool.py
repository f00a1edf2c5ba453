"""A queue of deliveries that keeps all but its newest in temporary files."""

import tempfile
from collections import deque
from pathlib import Path
from typing import IO

import msgspec

from streamhmm.transport.protocol import BrokerError, Delivery

SEGMENT_BYTES = 8 << 20
MAX_SEGMENTS = 500  # each is an open file
_OVERHEAD = 200  # about what a delivery takes in memory beside its text


def weight(delivery: Delivery) -> int:
    return _OVERHEAD + len(delivery.topic) + len(delivery.payload)


class Spool:
    """The files have no names, so they go with the process; the broker still has their QoS 1."""

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory
        self._files: deque[IO[bytes]] = deque()
        self._newest: list[Delivery] = []
        self._bytes = 0

    def add(self, delivery: Delivery) -> None:
        if self._bytes >= SEGMENT_BYTES:
            self._spill()
        self._newest.append(delivery)
        self._bytes += weight(delivery)

    def take_segment(self) -> list[Delivery]:
        """The oldest deliveries; none if it is empty."""
        if not self._files:
            segment, self._newest, self._bytes = self._newest, [], 0
            return segment
        with self._files.popleft() as file:
            file.seek(0)
            return msgspec.msgpack.decode(file.read(), type=list[Delivery])

    def clear(self) -> None:
        while self._files:
            self._files.pop().close()
        self._newest, self._bytes = [], 0

    def _spill(self) -> None:
        # Skipping one and acknowledging the next would lose it; a new connection does not.
        cause = "the broker sent more unacknowledged messages than there is room for"
        if len(self._files) >= MAX_SEGMENTS:
            raise BrokerError(cause)
        try:
            file = tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115
            file.write(msgspec.msgpack.encode(self._newest))
            file.flush()
        except OSError as error:
            raise BrokerError(f"{cause} ({error.strerror})") from None
        self._files.append(file)
        self._newest, self._bytes = [], 0
