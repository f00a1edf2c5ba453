import random

import pytest
from msgspec.structs import replace

from streamhmm.service.durability.deduplicator import REMEMBERED, Deduplicator
from streamhmm.storage.journal import Receipts
from streamhmm.transport.protocol import Delivery

EQUAL = [Delivery("t", b"4", packet_id) for packet_id in range(1, 65_536)]


def again(deliveries):
    return [replace(delivery, duplicate=True) for delivery in deliveries]


def take(deduplicator, deliveries):
    news, receipts = deduplicator.sift(deliveries)
    deduplicator.note(receipts)
    return news


def restarted(before):
    after = Deduplicator()
    after.note(before.snapshot())
    after.resume()
    return after


def resumed_after(deliveries):
    take(before := Deduplicator(), deliveries)
    return restarted(before)


@pytest.mark.parametrize("first", [0, 2])
def test_only_committed_redeliveries_are_skipped(first):
    assert resumed_after(EQUAL[:5]).sift(again(EQUAL[first:8]))[0] == again(EQUAL[5:8])


def test_an_equal_message_with_a_reused_packet_id_is_news():
    news, _ = resumed_after(EQUAL).sift(again([*EQUAL[-REMEMBERED:], EQUAL[0]]))
    assert news == again(EQUAL[:1])


def test_redeliveries_are_known_across_the_wrap():
    assert not resumed_after(EQUAL + EQUAL[:3]).sift(again(EQUAL[-3:] + EQUAL[:3]))[0]


def test_a_new_session_has_no_redeliveries():
    deduplicator = resumed_after(EQUAL[:5])
    deduplicator.note(Receipts(new_session=True))
    assert len(deduplicator.sift(again(EQUAL[:5]))[0]) == 5


def test_a_second_sending_is_known_though_it_comes_after_the_first_is_settled():
    deduplicator = Deduplicator()
    take(deduplicator, EQUAL[:3])
    deduplicator.note(Receipts(settled=True))
    assert not take(deduplicator, again(EQUAL[:3]))


NUMBERINGS = {
    "counting up": lambda in_flight, last: last + 1,
    "from 1 when idle": lambda in_flight, last: last + 1 if in_flight else 1,
    "lowest free": lambda in_flight, last: min(set(range(1, 99)) - set(in_flight)),
    "anew on each connection": lambda in_flight, last: last + 1,
}


@pytest.mark.parametrize("numbering", NUMBERINGS)
@pytest.mark.parametrize("seed", range(40))
def test_equal_messages_are_never_lost_whenever_the_worker_dies(numbering, seed):
    """Each delivery's `sequence` says which message it is, which the deduplicator does not read."""
    chance, deduplicator = random.Random(seed), Deduplicator()
    in_flight, unread, applied, last = {}, [], [], 0
    for number in range(200):
        last = NUMBERINGS[numbering](in_flight, last)
        in_flight[last] = Delivery("t", b"4", last, sequence=number)
        unread.append(in_flight[last])
        if number == 0 or chance.random() < 0.5:
            count = chance.randint(1, len(unread))
            batch, unread = unread[:count], unread[count:]
            applied += [delivery.sequence for delivery in take(deduplicator, batch)]
            if number == 0 or chance.random() < 0.8:
                for delivery in batch:
                    del in_flight[delivery.packet_id]
                deduplicator.note(Receipts(settled=deduplicator.unsettled))
                if chance.random() < 0.8:
                    continue
            deduplicator = restarted(deduplicator)
            unread = again(in_flight.values())
            if numbering == "anew on each connection":
                unread = [replace(one, packet_id=n) for n, one in enumerate(unread, 1)]
                in_flight, last = {one.packet_id: one for one in unread}, len(unread)
    applied += [delivery.sequence for delivery in take(deduplicator, unread)]
    assert set(applied) == set(range(200))
    assert len(applied) == 200 or numbering != "counting up"


def test_ids_that_were_used_again_are_told_even_if_id_1_comes_last():
    def take(*deliveries):
        news, receipts = deduplicator.sift(list(deliveries))
        deduplicator.note(receipts)
        return [delivery.packet_id for delivery in news]

    deduplicator = Deduplicator()
    take(*(Delivery("a", b"4", packet_id) for packet_id in range(1, 6)))
    deduplicator.resume()
    assert take(Delivery("a", b"4", 2, True), Delivery("a", b"12", 3, True)) == [2, 3]
    assert take(Delivery("a", b"4", 4, True)) == [4]
    assert take(Delivery("a", b"4", 4, True)) == []
