"""Recognising what the broker sends again: redeliveries, and retained messages."""

from collections import deque
from collections.abc import Iterable
from zlib import crc32

from streamhmm.storage.journal import Receipts
from streamhmm.transport.protocol import Delivery, Origin

# Half the packet ids. Any more, and a new message could match an old one with the same id.
REMEMBERED = 32_768


class Deduplicator:
    """It knows only what has been journalled, so it is the same after a crash."""

    def __init__(self) -> None:
        self.sequence = 0  # how far the broker's log has been read, if it keeps one
        self.origin: Origin = ("", 0)
        self._packets: deque[int] = deque(maxlen=REMEMBERED)
        self._payloads: dict[str, int] = {}
        self._expected_again: set[int] = set()

    def resume(self) -> None:
        """On a new connection, whose first deliveries may be ones that we have committed."""
        self._expected_again = set(self._packets)

    def sift(self, deliveries: list[Delivery]) -> tuple[list[Delivery], list[int]]:
        """The deliveries that are news, and the receipts to journal. It changes nothing lasting."""
        news, packets, again = [], [], self._expected_again
        replays = any(delivery.retained for delivery in deliveries)
        last: dict[str, int] = {}
        for delivery in deliveries:
            if delivery.packet_id:
                receipt = (
                    crc32(delivery.payload, crc32(delivery.topic.encode())) << 16
                    | delivery.packet_id
                )
                if again and delivery.duplicate and receipt in again:
                    continue
                again = _NOTHING
                packets.append(receipt)
            if replays:
                topic, checksum = delivery.topic, crc32(delivery.payload)
                if delivery.retained and last.get(topic, self._payloads.get(topic)) == checksum:
                    continue
                last[topic] = checksum
            news.append(delivery)
        return news, packets

    def note(self, receipts: Receipts) -> None:
        if receipts.new_session:
            self._packets.clear()
        if receipts.sequence or receipts.new_session:
            self.sequence = receipts.sequence
        if receipts.origin[1]:
            self.origin = receipts.origin
        if receipts.packets or receipts.new_session:
            self._expected_again = _NOTHING
        self._packets.extend(receipts.packets)
        self._payloads.update(receipts.payloads)

    def keep_topics_of(self, streams: Iterable[str]) -> None:
        """Forget the topics that no stream is named after any more."""
        levels = (name.split("/") for name in streams)
        topics = {"/".join(parts[: n + 1]) for parts in levels for n in range(len(parts))}
        self._payloads = {topic: last for topic, last in self._payloads.items() if topic in topics}

    def snapshot(self) -> Receipts:
        return Receipts(list(self._packets), self._payloads, False, self.sequence, self.origin)


_NOTHING: set[int] = set()


def last_payloads(used: Iterable[Delivery]) -> dict[str, int]:
    return {delivery.topic: crc32(delivery.payload) for delivery in used}
