"""What a partition's owner can be asked, and how it answers."""

from collections.abc import Awaitable, Callable
from typing import Literal

import msgspec
import numpy as np

from streamhmm.engine.control.planning import place
from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.learning.timeline import in_time_order
from streamhmm.formats.records import encode, timestamp
from streamhmm.service.control.listings import LISTINGS
from streamhmm.service.control.orders import Unknown, known
from streamhmm.service.logs import log
from streamhmm.service.worker import Worker
from streamhmm.storage.requests import Exclude, Import, Request

NUMBERS_IN_AN_IMPORT = 40_000  # so that it fits in a message


class Listing(msgspec.Struct, tag="listing"):
    what: str


class Packing(msgspec.Struct, tag="packing"):
    """A stream is to have another name, which may be another partition's."""

    stream: str
    to: str


class Luggage(msgspec.Struct):
    topic: str  # that the new name is read from
    requests: list[Import | Exclude]  # that make it anew elsewhere


class Answer(msgspec.Struct):
    status: Literal["done", "unknown", "refused", "failed"]
    body: bytes


Question = Request | Listing | Packing
_decode = msgspec.msgpack.Decoder(Question).decode


async def answer(worker: Worker, save: Callable[[], Awaitable[None]], asked: bytes) -> bytes:
    """A change is in the partition's checkpoint before it is reported, so it outlasts us."""
    try:
        match question := _decode(asked):
            case Listing(what):
                body = encode(LISTINGS[what](worker.durable))
            case Packing():
                body = msgspec.msgpack.encode(_luggage(worker, question))
            case _:
                body = (await worker.requests.do(question)).encode()
                await save()
        found = Answer("done", body)
    except ValueError as error:
        found = Answer("unknown" if isinstance(error, Unknown) else "refused", str(error).encode())
    except Exception as error:
        log.error("Cannot answer a request: %s", error, exc_info=not isinstance(error, OSError))
        found = Answer("failed", str(error).encode())
    return msgspec.msgpack.encode(found)


def _luggage(worker: Worker, packing: Packing) -> Luggage:
    engine = worker.durable.engine
    stream = engine.stream(known(worker.durable, packing.stream))
    position, source = place(engine, stream.name, packing.to)
    feed, past = engine.feeds[position], in_time_order(stream.history())
    identity = feed.settings.topic, feed.settings.name, feed.columns
    rows = Observations(np.zeros(len(past), np.int64), past.ts, past.flags, past.values)
    size = NUMBERS_IN_AN_IMPORT // (2 + len(feed.columns))
    symbols = {
        key: engine.symbols[key] for key in engine.symbols.keys() & past.values[:, 0].tolist()
    }
    requests: list[Import | Exclude] = [
        Import(identity, [packing.to], rows[at : at + size].to_bytes(), symbols)
        for at in range(0, len(rows), size)
    ]
    requests += [
        Exclude(packing.to, str(timestamp(start)), str(timestamp(end)))
        for start, end in stream.excluded
    ]
    return Luggage(source.topic, requests)
