"""Commands that talk to a broker."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from streamhmm.cli.commands.options import Broker, ConfigFile, File, FileOptions, reads_files

app = Typer()
TOPIC = "Where to publish. {column} takes a row's value; otherwise --stream is appended."


@app.command()
@reads_files
def publish(
    file: File,
    options: FileOptions,
    topic: Annotated[str, Option(metavar="T", help=TOPIC)],
    broker: Broker = None,
    rate: Annotated[
        float | None,
        Option(metavar="N", min=0.001, help="Messages a second; default as fast as possible."),
    ] = None,
    batch: Annotated[
        int, Option(metavar="N", min=1, max=10_000, help="Observations in a message.")
    ] = 1,
    qos: Annotated[int, Option(min=0, max=1)] = 1,
) -> None:
    """Send a file's rows to a broker as observations, oldest first.

    Example: streamhmm publish beds.csv --value occupied --topic 'hospital/{ward}/icu'
    """
    import asyncio

    from streamhmm.cli.actions.publish import file_messages, send
    from streamhmm.service.config.config import load_config

    settings = load_config(options.config, {"broker": {"url": broker}}).broker
    asyncio.run(send(settings, file_messages(file, options, topic, batch, qos), rate))


@app.command()
def send(
    topic: Annotated[str, Argument(metavar="TOPIC", help="Where to publish.")],
    payload: Annotated[str, Argument(metavar="PAYLOAD", help="The message, as it is.")],
    broker: Broker = None,
    config: ConfigFile = None,
) -> None:
    """Send one message, connecting to the broker as the worker does.

    Example: streamhmm send fridge/vaccines '{"value": 4.5}' --broker mqtt://localhost
    """
    import asyncio

    from streamhmm.cli.actions.publish import send_one
    from streamhmm.service.config.config import load_config

    asyncio.run(send_one(load_config(config, {"broker": {"url": broker}}).broker, topic, payload))


@app.command()
def watch(
    broker: Broker = None,
    config: ConfigFile = None,
    stream: Annotated[
        str, Option(metavar="FILTER", help="Which streams, such as hospital/+/icu.")
    ] = "#",
    count: Annotated[
        int | None, Option(metavar="N", min=1, help="Stop after this many lines.")
    ] = None,
) -> None:
    """Print live results, alerts and rejections.

    Example: streamhmm watch --broker mqtt://localhost --stream 'hospital/#'
    """
    import asyncio

    from streamhmm.base.topics import check_filter
    from streamhmm.cli.actions.watch import show_live
    from streamhmm.service.config.config import load_config
    from streamhmm.transport.mqtt import connect

    async def main() -> None:
        async with connect(settings.broker) as link:
            await show_live(link, settings.output.prefix, stream, count, not sys.stdout.isatty())

    check_filter(stream)
    settings = load_config(config, {"broker": {"url": broker}})
    asyncio.run(main())


@app.command()
def init(
    broker: Broker = None,
    topic: Annotated[str, Option(metavar="FILTER", help="What to listen to.")] = "#",
    duration: Annotated[float, Option(metavar="SECONDS", min=0, help="For how long.")] = 10,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The configuration to write.")
    ] = Path("streamhmm.yaml"),
) -> None:
    """Listen briefly, show the topics and fields seen, and write a configuration for them.

    Example: streamhmm init --broker mqtt://localhost --topic 'zigbee2mqtt/#'
    """
    from streamhmm.cli.actions.init import write_configuration

    write_configuration(broker, topic, duration, output)


@app.command()
def simulate(
    broker: Broker = None,
    rate: Annotated[
        float, Option(metavar="N", min=0.001, help="Observations a second for each feed.")
    ] = 2,
) -> None:
    """Publish the demo's simulated feeds, under simulated/, until stopped.

    Example: streamhmm simulate --broker mqtt://localhost
    """
    import asyncio

    from streamhmm.demo import feeds
    from streamhmm.service.config.config import load_config
    from streamhmm.transport.mqtt import connect

    async def main() -> None:
        async with connect(load_config(None, {"broker": {"url": broker}}).broker) as link:
            await feeds.simulate(link, rate)

    asyncio.run(main())
