"""What the `cluster` commands do and print."""

import asyncio
import sys
import time
from contextlib import suppress
from pathlib import Path

from streamhmm.cli.output import Output
from streamhmm.cluster import layout
from streamhmm.cluster.jetstream.reader import stored
from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.cluster.server_config import server_configs
from streamhmm.cluster.status import partition_records
from streamhmm.service.config.config import Config
from streamhmm.transport.protocol import BrokerError, BrokerRefusal


async def initialise(config: Config, folder: Path | None, wait: float | None) -> None:
    cluster, texts = layout.cluster_of(config), server_configs(config)
    if not config.feeds:
        raise ValueError("there is nothing to route: give a file with `feeds`")
    async with Servers(cluster) as servers:
        if wait is not None:
            with suppress(BrokerError):  # first, lest someone load mappings that move streams
                await layout.check_change(servers, config)
        _hand_out(texts, folder)
        if wait is None:
            return
        deadline, complaint = time.monotonic() + wait, None
        while True:
            try:
                await layout.create(servers, config)
                for url in cluster.servers:
                    await layout.check_routing(config, url)
                break
            except BrokerError as error:
                if isinstance(error, BrokerRefusal) or time.monotonic() >= deadline:
                    raise
                if str(error) != complaint:
                    _say(f"Waiting for the servers: {(complaint := str(error))}")
                await asyncio.sleep(0.3)
    _say(f"The cluster {cluster.name} is ready, with {cluster.partitions} partitions")


async def show_status(config: Config) -> None:
    async with Servers(layout.cluster_of(config)) as servers:
        Output(None, whole=True).records([await partition_records(servers)])


async def print_alerts(config: Config) -> None:
    async with Servers(cluster := layout.cluster_of(config)) as servers:
        async for alert in stored(servers, cluster.named(layout.OUTPUTS["alert"]), 0):
            sys.stdout.buffer.write(alert.payload + b"\n")


def _hand_out(texts: dict[str, str], folder: Path | None) -> None:
    if folder is None:
        print("\n".join(texts.values()), end="", flush=True)
        return
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (file := folder / f"{name}.conf").touch(mode=0o600)  # it may hold passwords
        file.write_text(text, encoding="utf-8")
        _say(f"Wrote {file}")


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
