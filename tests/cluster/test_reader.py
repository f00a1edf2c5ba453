"""Reading from a server that misbehaves in the ways that nats-server 2.9 has been seen to."""

import asyncio
from itertools import count

import pytest
from nats.js import JetStreamContext
from nats.js.api import ConsumerInfo

from streamhmm.cluster.jetstream.reader import Reader, reading
from streamhmm.transport.protocol import BrokerError
from tests.service.feeds import WARDS

INPUT = "streamhmm-in-0"


@pytest.fixture
def cluster(new_cluster):
    return new_cluster(WARDS, cluster={"partitions": 1}).create()


async def send_and_read(servers, reader):
    await (await servers.client()).publish("ward.a", b"5")
    try:
        while not (batch := await reader.receive(0.1)):
            pass
    except BrokerError as error:
        return str(error)
    return [delivery.payload for delivery in batch]


def test_a_pull_that_ends_unannounced_holds_nothing_up(cluster, monkeypatch):
    async def read(servers):
        async with reading(servers, INPUT, 0) as reader:
            await reader.receive(0)
            await asyncio.sleep(1.2)
            return await send_and_read(servers, reader)

    monkeypatch.setattr(Reader, "_end_pull", lambda *_: None)
    assert cluster.ask(read) == [b"5"]


def test_a_consumer_that_has_gone_silent_is_noticed(cluster):
    async def read(servers):
        async with reading(servers, INPUT, 0) as reader:
            await reader.client.subscribe("nowhere")
            reader._next = "nowhere"
            return await send_and_read(servers, reader)

    assert "does not answer" in cluster.ask(read)


def test_an_answer_with_no_consumer_in_it_is_asked_for_again(cluster, monkeypatch):
    async def first_empty(*arguments, add=JetStreamContext.add_consumer, **options):
        return await add(*arguments, **options) if next(tries) else ConsumerInfo.from_response({})

    async def read(servers):
        async with reading(servers, INPUT, 0) as reader:
            return await send_and_read(servers, reader)

    tries = count()
    monkeypatch.setattr(JetStreamContext, "add_consumer", first_empty)
    assert cluster.ask(read) == [b"5"]
