"""What the transport's tests share."""

import asyncio
import functools

from streamhmm.transport.mqtt import connect
from streamhmm.transport.settings import BrokerSettings
from tests.brokers import PATIENCE


def in_event_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), PATIENCE))

    return run


def link_to(url, client_id=None, will=None, **settings):
    return connect(BrokerSettings(url=url, **settings), client_id, will)


async def receive(link, count):
    deliveries = []
    while len(deliveries) < count:
        deliveries += (await link.receive(1)).deliveries
    return deliveries


def payloads(messages):
    return [message.payload for message in messages]


def numbers(count):
    return [b"%d" % number for number in range(count)]
