"""Telling whether a retained message, which a broker replays at each subscription, is news."""

from collections.abc import Iterable, Sequence
from zlib import crc32

from msgspec import structs

from streamhmm.base.topics import matches
from streamhmm.storage.journal import Receipts
from streamhmm.transport.protocol import Delivery


class Retained:
    """A live message does not say whether it was retained, so that has to be inferred."""

    def __init__(self) -> None:
        self._last: dict[str, int] = {}  # by topic, a checksum of its last payload
        self._replayed: dict[str, int] = {}  # and of the last that was replayed
        self._unheard: set[str] = set()  # topics that we may have missed messages of, even at QoS 1

    def sift(self, deliveries: list[Delivery], receipts: Receipts) -> list[Delivery]:
        """Leave out the replays that are old, and put every replay in `receipts`."""
        if not any(delivery.retained for delivery in deliveries):
            return deliveries
        news, heard = [], set[str]()
        for delivery in deliveries:
            if delivery.retained:
                receipts.replayed[delivery.topic] = checksum = crc32(delivery.payload)
                if delivery.topic in heard or self._is_old(delivery, checksum):
                    continue
            heard.add(delivery.topic)
            news.append(delivery)
        return news

    def note(self, receipts: Receipts) -> None:
        if receipts.new_session:
            self._unheard = set(self._last)
        self._last.update(receipts.payloads)
        self._replayed.update(receipts.replayed)
        if self._unheard:
            self._unheard.difference_update(receipts.payloads, receipts.replayed)
        self._unheard.update(receipts.unheard)

    def listen_only_to(self, filters: Sequence[str]) -> None:
        self._unheard |= {t for t in self._last if not any(matches(f, t) for f in filters)}

    def keep_topics_of(self, streams: Iterable[str]) -> None:
        """Forget the topics that no stream is named after any more."""
        levels = (name.split("/") for name in streams)
        topics = {"/".join(parts[: n + 1]) for parts in levels for n in range(len(parts))}
        self._last = {topic: last for topic, last in self._last.items() if topic in topics}
        self._replayed = {topic: last for topic, last in self._replayed.items() if topic in topics}
        self._unheard &= topics

    def snapshot(self, receipts: Receipts) -> Receipts:
        return structs.replace(
            receipts, payloads=self._last, replayed=self._replayed, unheard=list(self._unheard)
        )

    def _is_old(self, replay: Delivery, checksum: int) -> bool:
        if replay.topic not in self._last:
            return False
        # It was published at QoS 1, so our session has had it as an ordinary message.
        if replay.packet_id and replay.topic not in self._unheard:
            return True
        return checksum in (self._last[replay.topic], self._replayed.get(replay.topic))


def last_payloads(used: Iterable[Delivery]) -> dict[str, int]:
    return {delivery.topic: crc32(delivery.payload) for delivery in used}
