"""`streamhmm publish` and `send`: a file's rows as messages, or one message."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from streamhmm.base.topics import check_topic, escape
from streamhmm.cli.commands.options import FileOptions
from streamhmm.cli.loading import feed_settings, note, read
from streamhmm.cli.output import progress_bar
from streamhmm.engine.feeds import Feed
from streamhmm.formats.files.reader import Table
from streamhmm.formats.frames import time_column
from streamhmm.formats.records import encode
from streamhmm.formats.tables import distinct_streams
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.transport.mqtt import connect
from streamhmm.transport.protocol import Message
from streamhmm.transport.settings import BrokerSettings

_COLUMN = re.compile(r"\{([^{}]+)\}")
BURST = 500


def template_columns(template: str) -> list[str]:
    return list(dict.fromkeys(_COLUMN.findall(template)))


def as_filter(template: str) -> str:
    """A filter that matches every topic that a template can give, and perhaps more."""
    return "/".join("+" if _COLUMN.search(level) else level for level in template.split("/"))


def topics_of(table: Table, template: str) -> tuple[list[str], Ints]:
    """The distinct topics, and each row's position among them."""
    keys, source = distinct_streams(table)
    columns = table.streams.columns
    if not template_columns(template):
        return [check_topic("/".join([template, *map(escape, key)])) for key in keys], source

    def filled(key: tuple[str, ...]) -> str:
        return _COLUMN.sub(lambda found: escape(key[columns.index(found[1])]), template)

    return [check_topic(filled(key)) for key in keys], source


def file_messages(
    file: Path, options: FileOptions, template: str, batch: int, qos: int
) -> list[Message]:
    options = replace(options, config=None)  # here it only names the broker
    table = read(
        file, options, Feed(feed_settings(options, None, {})[0]), template_columns(template)
    )
    topics, source = topics_of(table, template)
    frame = table.values if table.values.width > 1 else table.values.select(value=pl.first())
    frame = frame.with_columns(table.extras.get_columns())
    if table.ts is not None:
        frame = frame.with_columns(ts=time_column(table.ts))
    messages: list[Message] = []
    waiting: dict[int, list[object]] = {}
    for stream, record in zip(source.tolist(), frame.iter_rows(named=True), strict=True):
        waiting.setdefault(stream, []).append(record)
        if len(waiting[stream]) == batch:
            records = waiting.pop(stream)
            messages.append(Message(topics[stream], encode(records if batch > 1 else record), qos))
    return messages + [
        Message(topics[stream], encode(rest), qos) for stream, rest in waiting.items()
    ]


async def send_one(broker: BrokerSettings, topic: str, payload: str) -> None:
    message = Message(check_topic(topic), payload.encode(errors="surrogateescape"), 1)
    async with connect(broker) as link:
        link.send([message])
        await link.drain()
    note(f"published to {topic} at {broker.address}")


async def send(broker: BrokerSettings, messages: list[Message], rate: float | None) -> None:
    burst, loop = (
        BURST if rate is None else min(int(rate / 50) + 1, BURST),
        asyncio.get_running_loop(),
    )
    async with connect(broker) as link:
        started = loop.time()
        with progress_bar() as bar:
            for at in bar.track(range(0, len(messages), burst), description="Publishing"):
                await asyncio.sleep(started + at / rate - loop.time() if rate else 0)
                link.send(messages[at : at + burst])
                await link.drain()
    note(f"published {len(messages):,} messages to {broker.address}")
