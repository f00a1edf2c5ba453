from msgspec.structs import replace

from streamhmm.service.durability.deduplicator import REMEMBERED, Deduplicator
from streamhmm.storage.journal import Receipts
from streamhmm.transport.protocol import Delivery

EQUAL = [Delivery("t", b"4", packet_id) for packet_id in range(1, 65_536)]


def again(deliveries):
    return [replace(delivery, duplicate=True) for delivery in deliveries]


def resumed_after(deliveries):
    """A deduplicator that committed these, and has come back from a checkpoint."""
    before, after = Deduplicator(), Deduplicator()
    before.note(Receipts(before.sift(deliveries)[1]))
    after.note(before.snapshot())
    after.resume()
    return after


def test_only_committed_redeliveries_are_skipped():
    assert resumed_after(EQUAL[:5]).sift(again(EQUAL[2:8]))[0] == again(EQUAL[5:8])


def test_an_equal_message_with_a_reused_packet_id_is_news():
    news, _ = resumed_after(EQUAL).sift(again([*EQUAL[-REMEMBERED:], EQUAL[0]]))
    assert news == again(EQUAL[:1])


def test_a_new_session_has_no_redeliveries():
    deduplicator = resumed_after(EQUAL[:5])
    deduplicator.note(Receipts(new_session=True))
    deduplicator.resume()
    assert len(deduplicator.sift(again(EQUAL[:5]))[0]) == 5
