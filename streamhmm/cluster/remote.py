"""Having the partitions' owners do things, from any worker or from a command."""

import asyncio
import json
from collections.abc import Iterable

import msgspec

from streamhmm.cluster.answers import Answer, Listing, Luggage, Packing, Question
from streamhmm.cluster.jetstream.calls import call
from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.cluster.layout import Layout
from streamhmm.formats.records import Record
from streamhmm.service.config.config import Config
from streamhmm.service.control.orders import Unknown
from streamhmm.storage.requests import Delete, Rename, Request
from streamhmm.transport.protocol import BrokerError


class Remote:
    def __init__(self, servers: Servers, config: Config) -> None:
        self._servers, self._layout = servers, Layout.of(config)

    async def do(self, request: Request, partition: int | None = None) -> str:
        """By default every partition is asked, and those that it is about act."""
        if isinstance(request, Rename):
            return await self._rename(request)
        done = await self._ask(request, None if partition is None else [partition])
        return next(iter(done.values())).decode()

    async def listing(self, what: str) -> list[Record]:
        return [
            record
            for own in (await self._ask(Listing(what))).values()
            for record in json.loads(own)
        ]

    async def _rename(self, order: Rename) -> str:
        """If the new name is another partition's, the history moves there and is learned again."""
        [(home, packed)] = (await self._ask(Packing(order.stream, order.to))).items()
        luggage = msgspec.msgpack.decode(packed, type=Luggage)
        if (partition := self._layout.partition_of(luggage.topic)) == home:
            return (await self._ask(order, [home]))[home].decode()
        held = json.loads((await self._ask(Listing("streams"), [partition]))[partition])
        if any(record["stream"] == order.to for record in held):
            raise ValueError(f"there is a stream called {order.to!r} already; delete it first")
        for request in luggage.requests:
            request.origin = order.origin
            await self._ask(request, [partition])
        await self._ask(Delete(order.stream, origin=f"{order.origin}, to rename it"), [home])
        return f"Renamed {order.stream} to {order.to}"

    async def _ask(
        self, question: Question, partitions: Iterable[int] | None = None
    ) -> dict[int, bytes]:
        """By partition, the answers of those that knew what it is about."""
        numbers, asked = (
            list(partitions or range(self._layout.partitions)),
            msgspec.msgpack.encode(question),
        )
        replies = await asyncio.gather(*(call(self._servers, n, asked) for n in numbers))
        answers = [msgspec.msgpack.decode(reply, type=Answer) for reply in replies]
        done = {
            n: one.body for n, one in zip(numbers, answers, strict=True) if one.status == "done"
        }
        for one in answers:
            if one.status in ("refused", "failed"):
                raise (ValueError if one.status == "refused" else BrokerError)(one.body.decode())
        if not done:
            raise Unknown(answers[0].body.decode())
        return done
