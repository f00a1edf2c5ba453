"""`streamhmm init`: listening to a broker, and writing a configuration for what it carries."""

import asyncio
from collections import Counter
from pathlib import Path

from streamhmm.base.topics import check_filter
from streamhmm.cli.loading import note
from streamhmm.cli.output import check_folder
from streamhmm.formats.proposal import configuration, propose
from streamhmm.formats.survey import survey
from streamhmm.service.config.config import Config, load_config
from streamhmm.service.logs import printable
from streamhmm.transport.mqtt import connect
from streamhmm.transport.protocol import Delivery

PER_TOPIC, MOST_MESSAGES = 20, 20_000


def write_configuration(broker: str | None, topic: str, duration: float, output: Path) -> None:
    check_folder(output)
    if output.exists():
        raise ValueError(f"{output} exists already; name another file with -o")
    config = load_config(None, {"broker": {"url": broker}})
    note(f"listening to {check_filter(topic)} for {duration:g} s")
    proposal = propose(survey(asyncio.run(_listen(config, topic, duration))))
    for feed in proposal.feeds:
        found = f"{feed.reading.value or '(bare value)':30} {feed.example!r:.40}"
        print(printable(f"{feed.filter}  ({len(feed.topics)} seen)  {found}"))
    if not proposal.feeds:
        heard = "".join(f"\n  {printable(line)}" for line in proposal.left_out)
        raise ValueError(
            f"no measurement came on {topic}; try another --topic or a longer --duration{heard}"
        )
    output.write_text(configuration(config.broker.url, proposal), encoding="utf-8")
    print(f"Wrote {output}. Start the worker with: streamhmm run {output}")


async def _listen(config: Config, topic: str, duration: float) -> list[Delivery]:
    heard, counts, loop = list[Delivery](), Counter[str](), asyncio.get_running_loop()
    async with connect(config.broker) as link:
        await link.subscribe_to([topic])
        end = loop.time() + duration
        while loop.time() < end and len(heard) < MOST_MESSAGES:
            received = await link.receive(end - loop.time())
            link.acknowledge(received)
            deliveries = received.deliveries
            for delivery in deliveries:
                if counts[delivery.topic] < PER_TOPIC and not config.output.owns(delivery.topic):
                    counts[delivery.topic] += 1
                    heard.append(delivery)
    return heard
