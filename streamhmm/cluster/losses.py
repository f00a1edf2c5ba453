"""Counting the messages that a partition loses, and not giving any up too soon."""

from streamhmm.service.logs import Throttle, log
from streamhmm.transport.protocol import BrokerError

# A server that is killed while it catches up can be left with a hole that the others lack.
TRIES_AT_A_GAP = 20
REASONS = {
    "backlog_full": "The stream was full and had dropped %d messages, of which only those sent at "
    "QoS 1 can still come; raise cluster.backlog",
    "listener_full": "The MQTT listener had dropped %d messages; raise cluster.backlog",
    "missing": "None of the servers has %d of the stream's messages",
    "output_too_large": "Left out %d outputs that are larger than the servers' max_payload",
}


class Losses:
    def __init__(self) -> None:
        self.counts = dict.fromkeys(REASONS, 0)
        self.stream_is_full = False  # or nearly
        self._gap, self._tries, self._log = 0, 0, Throttle(2, 0.1)

    def is_looking_beyond(self, sequence: int) -> bool:
        """Whether a gap there is being asked for again."""
        return self._tries > 0 and self._gap == sequence

    def gap(self, after: int, count: int) -> None:
        """Returns only if reading should go on without these messages."""
        self._gap, self._tries = after, self._tries + 1 if after == self._gap else 1
        if not self.stream_is_full and self._tries < TRIES_AT_A_GAP:
            raise BrokerError(f"a server lacks {count} messages, which another may have")
        self._note("backlog_full" if self.stream_is_full else "missing", count)

    def overflowed(self, count: int) -> None:
        self._note("listener_full", count)

    def too_large(self, count: int) -> None:
        self._note("output_too_large", count)

    def _note(self, reason: str, count: int) -> None:
        self.counts[reason] += count
        if self._log.allows():
            log.error(REASONS[reason], count)
