"""Recognising what the broker sends again: redeliveries, and retained messages.

A redelivery is flagged as a duplicate and has its first delivery's packet id. But a message that
was sent and never read is flagged too, and its id may be an old one, since a broker can reuse an
id once it has the acknowledgement. Every such broker goes back to id 1 first. So a new message
with id 1 voids all earlier receipts, and a receipt for id 1 counts only while it must be genuine.
It may send id 1 again after the others, so any other message under a known id voids them too.
Where there is no telling, a message is applied twice rather than lost.
"""

from collections import deque
from zlib import crc32

from streamhmm.service.durability.retained import Retained
from streamhmm.storage.journal import Receipts
from streamhmm.transport.protocol import Delivery, Origin

# Half the packet ids. Any more, and ids that count up could come round to match an old receipt.
REMEMBERED = 32_768
WRAPPING = 60_000  # after an id above this, 1 is the next in turn
_ID_BITS = 16
_ID = (1 << _ID_BITS) - 1
_SETTLED = 1 << 32 + _ID_BITS | 1  # a receipt for id 1, with a checksum that no message has


class Deduplicator:
    """But for one receipt, it knows only what is journalled, so it is the same after a crash."""

    def __init__(self) -> None:
        self.sequence = 0  # how far the broker's log has been read, if it keeps one
        self.origin: Origin = ("", 0)
        self.retained = Retained()
        self.unsettled = False  # a receipt for id 1 stands, until the broker has our answer to it
        self._reuses_ids = False
        self._packets: deque[int] = deque(maxlen=REMEMBERED)
        self._first: int | None = None  # the receipt for id 1, if it came on this connection

    def resume(self) -> None:
        """On a new connection."""
        self._first = None

    def sift(self, deliveries: list[Delivery]) -> tuple[list[Delivery], Receipts]:
        """The deliveries that are news, and the receipts to journal. It changes nothing."""
        any_flagged = any(delivery.duplicate for delivery in deliveries)
        known = self._known() if any_flagged else {}
        last = self._last_id
        news, receipts = [], Receipts()
        if any_flagged and any(_contradicts(delivery, known) for delivery in deliveries):
            known, receipts.reuses_ids = {}, True
        for delivery in deliveries:
            if packet_id := delivery.packet_id:
                receipt = _receipt(delivery)
                if any_flagged:
                    if delivery.duplicate and known.get(packet_id) == receipt:
                        continue
                    if packet_id == 1 and last < WRAPPING:
                        known.clear()
                    known[packet_id], last = receipt, packet_id
                receipts.packets.append(receipt)
            news.append(delivery)
        return self.retained.sift(news, receipts), receipts

    def note(self, receipts: Receipts) -> None:
        if receipts.new_session:
            self._packets.clear()
            self.unsettled = False
        if receipts.sequence or receipts.new_session:
            self.sequence = receipts.sequence
        if receipts.origin[1]:
            self.origin = receipts.origin
        if receipts.settled:
            settled = [_SETTLED if one & _ID == 1 else one for one in self._packets]
            self._packets = deque(settled, REMEMBERED)
            self.unsettled = False
        if receipts.reuses_ids:
            self._reuses_ids = True
            self._packets.clear()
        for receipt in receipts.packets:
            if receipt & _ID == 1:
                self._note_first(receipt)
            self._packets.append(receipt)
        self.retained.note(receipts)

    def snapshot(self) -> Receipts:
        return self.retained.snapshot(
            Receipts(
                list(self._packets),
                sequence=self.sequence,
                origin=self.origin,
                reuses_ids=self._reuses_ids,
            )
        )

    @property
    def _last_id(self) -> int:
        return self._packets[-1] & _ID if self._packets else 0

    def _note_first(self, receipt: int) -> None:
        if 0 < self._last_id < WRAPPING:
            self._reuses_ids = True
            self._packets.clear()
        self._first = receipt
        self.unsettled = receipt != _SETTLED and not self._reuses_ids

    def _known(self) -> dict[int, int | None]:
        """By packet id, the receipt that a redelivery would have."""
        known: dict[int, int | None] = {receipt & _ID: receipt for receipt in self._packets}
        if 1 in known and (self._first or self._reuses_ids):
            known[1] = self._first
        return known


def _receipt(delivery: Delivery) -> int:
    checksum = crc32(delivery.payload, crc32(delivery.topic.encode()))
    return checksum << _ID_BITS | delivery.packet_id


def _contradicts(delivery: Delivery, known: dict[int, int | None]) -> bool:
    """Whether its packet id was another message's. Id 1 has rules of its own."""
    earlier = known.get(delivery.packet_id) if delivery.packet_id > 1 else None
    return earlier is not None and earlier != _receipt(delivery)
