"""Real nats-server processes on loopback, configured by streamhmm, and workers on them."""

import asyncio
import json
import shutil
from contextlib import ExitStack, suppress

import yaml

from streamhmm.cluster import layout
from streamhmm.cluster.jetstream.reader import stored
from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.cluster.server_config import MQTT_PORT, ROUTE_PORT, server_configs
from streamhmm.cluster.status import partition_records
from streamhmm.service.config.config import load_config
from streamhmm.transport.protocol import BrokerError
from tests.brokers import BrokerProcess, free_port
from tests.workers import WorkerProcess, api, wait_until

NATS = shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin")


class NatsServer(BrokerProcess):
    """Its `url` is its MQTT listener's."""

    def __init__(self):
        super().__init__()
        self.client_port, self.route_port = free_port(), free_port()
        self.file = self.directory / "server.conf"

    def command(self):
        return [NATS, "-c", self.file]


class Cluster(ExitStack):
    """Entering it starts the servers. `document` is the workers' configuration."""

    def __init__(self, feeds, servers=1, scheme="nats", cluster=(), parent=None, **settings):
        super().__init__()
        self.servers, self.workers, self._parent = (
            [NatsServer() for _ in range(servers)],
            [],
            parent,
        )
        self.url = self.servers[0].url
        urls = [f"{scheme}://127.0.0.1:{server.client_port}" for server in self.servers]
        self.document = {
            "cluster": {"servers": urls, "partitions": 2, "backlog": "20MB", **dict(cluster)},
            "feeds": list(feeds),
            **settings,
            "broker": {"url": self.url, **settings.get("broker", {})},
        }

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            self.write_server_configs()
            for server in self.servers:
                self.enter_context(server)
            undo.pop_all()
        return self

    @property
    def file(self):
        file = self.servers[0].directory / "cluster.yaml"
        file.write_text(yaml.safe_dump(json.loads(json.dumps(self.document, default=str))))
        return file

    def write_server_configs(self):
        """As streamhmm gives them, but on free ports."""
        for server, text in zip(
            self.servers, server_configs(load_config(self.file)).values(), strict=True
        ):
            for n, other in enumerate(self.servers):
                text = text.replace(f':{MQTT_PORT + n}"', f':{other.port}"')
                text = text.replace(f':{ROUTE_PORT + n}"', f':{other.route_port}"')
            server.file.write_text(text)

    def ask(self, question):
        """The answer of an async function of the servers, once they can give one."""

        async def attempt():
            async with Servers(load_config(self.file).cluster) as servers:
                with suppress(BrokerError):
                    return [await question(servers)]

        return wait_until(lambda: asyncio.run(attempt()), lambda: self.servers[0].log)[0]

    def call(self, method, *arguments, **options):
        """The answer of one JetStream request."""

        async def question(servers):
            async with servers.jetstream() as jetstream:
                return await getattr(jetstream, method)(*arguments, **options)

        return self.ask(question)

    def create(self):
        self.ask(lambda servers: layout.create(servers, load_config(self.file)))
        return self

    def new_worker(self, **options):
        self.workers.append(worker := WorkerProcess(self.document, parent=self._parent, **options))
        self.callback(worker.close)
        return worker

    def status(self):
        return [row for row in self.ask(partition_records) if row["partition"] is not None]

    def wait_for(self, condition):
        """Until it holds of every partition's status."""
        wait_until(lambda: all(map(condition, self.status())), lambda: str(self.status()))

    def kept(self, stream="alerts"):
        async def read(servers):
            deliveries = stored(servers, servers.settings.named(stream), 0)
            return [json.loads(delivery.payload) async for delivery in deliveries]

        return self.ask(read)


def held(worker):
    """Its partitions, if it is running them all."""
    summary = api(worker, "worker")
    return summary["partitions"]["held"] if summary and not summary["unready"] else []
