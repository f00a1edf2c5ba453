"""Asking a partition's owner, whoever that is, and getting an answer of any length."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError

from streamhmm.cluster.jetstream.servers import Servers, explained
from streamhmm.service.config.cluster import NatsSettings
from streamhmm.transport.protocol import BrokerError

PIECE_BYTES = 200_000
OWNER_SECONDS = 20  # for a takeover
ANSWER_SECONDS = 120
_MORE, _LAST = b"+", b"."  # what each piece of an answer begins with

Answerer = Callable[[bytes], Awaitable[bytes]]


def _subject(settings: NatsSettings, partition: int) -> str:
    return settings.subject("inbox", "calls", partition)  # which MQTT clients are denied


@asynccontextmanager
async def answering(
    client: Client, settings: NatsSettings, partition: int, answer: Answerer
) -> AsyncIterator[None]:
    """One call at a time."""

    async def reply(call: Msg) -> None:
        data = await answer(call.data)
        for at in range(0, len(data), PIECE_BYTES):
            mark = _MORE if at + PIECE_BYTES < len(data) else _LAST
            await client.publish(call.reply, mark + data[at : at + PIECE_BYTES])

    with explained():
        subscription = await client.subscribe(_subject(settings, partition), cb=reply)
    try:
        yield
    finally:
        with suppress(NatsError):
            await subscription.unsubscribe()


async def call(servers: Servers, partition: int, question: bytes) -> bytes:
    """It is sent again only while nobody listens, so that it is never carried out twice."""
    deadline = time.monotonic() + OWNER_SECONDS
    while (answer := await _ask(servers, partition, question)) is None:
        if time.monotonic() > deadline:
            raise BrokerError(f"no worker holds partition {partition}")
        await asyncio.sleep(0.2)
    return answer


async def _ask(servers: Servers, partition: int, question: bytes) -> bytes | None:
    client, pieces = await servers.client(), list[bytes]()
    with explained():
        inbox = await client.subscribe(client.new_inbox())
        try:
            await client.publish(_subject(servers.settings, partition), question, inbox.subject)
            while not pieces or pieces[-1].startswith(_MORE):
                pieces.append((await inbox.next_msg(ANSWER_SECONDS)).data)
        except NoRespondersError:
            return None
        except TimeoutError:
            cause = f"the owner of partition {partition} did not answer"
            raise BrokerError(f"{cause}, so this may or may not have been done") from None
        finally:
            await inbox.unsubscribe()
    return b"".join(piece[1:] for piece in pieces) or None  # empty: the server found no listener
