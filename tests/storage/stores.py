import asyncio
import json
import tarfile

from streamhmm.base.times import now
from streamhmm.engine.learning.jobs import due_tasks, run_here
from streamhmm.service.config.config import load_config
from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.worker import Worker
from streamhmm.storage.store import Store
from streamhmm.transport.protocol import Delivery, Received
from tests.service.kills import current
from tests.storage.make_fixture import FIXTURES


def unpack(fixture, directory, folder=""):
    directory.mkdir()
    with tarfile.open(FIXTURES / f"{fixture}.tar.xz") as archive:
        for member in archive:
            if member.name.startswith(folder):
                content = archive.extractfile(member).read()
                (directory / member.name.removeprefix(folder)).write_bytes(content)
    return directory


def recover(directory):
    """Each stream's newest result, as a worker would find it."""
    with Store(directory, own=True) as store:
        durable = DurableEngine(store, OutputSettings())
        return {result["stream"]: result for result in current(durable)}


def checkpoint(store, keep=100):
    durable = DurableEngine(store, OutputSettings())
    durable.checkpoint(keep)
    store.journal.trim(durable.checkpointed, 1000)


class _NoBroker:
    def acknowledge(self, received):
        pass


class Unplugged:
    """A worker on a store, with no broker or event loop. With no feeds, the store's are used."""

    def __init__(self, directory, feeds=(), **settings):
        config = load_config(None, {"feeds": list(feeds), "output": {"qos": 1}, **settings})
        self.store = Store(directory, own=True)
        self.worker = Worker(config, config.load_feeds() or None, self.store, asyncio.Event())
        try:
            self.worker.start()
        except BaseException:
            self.kill()
            raise
        self.durable, self.engine = self.worker.durable, self.worker.durable.engine

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.store.__exit__()

    def checkpoint(self):
        self.durable.checkpoint(self.worker.checkpointer.keep)

    def send(self, messages):
        """Returns the records of the results that it publishes."""
        deliveries = [Delivery(topic, json.dumps(payload).encode()) for topic, payload in messages]
        self.durable.outbox.owed.clear()
        pipeline = self.worker.pipeline
        pipeline.commit(pipeline.read(Received(deliveries), now()), _NoBroker())
        self.durable.work_off()
        return self.published("state")

    def published(self, kind):
        owed = [message for _, messages in self.durable.outbox.owed for message in messages]
        return [json.loads(m.payload) for m in owed if f"/{kind}/" in m.topic and m.payload]

    def refit(self):
        for _ in range(2):  # a shared model's streams follow it
            for task in due_tasks(self.engine, now()):
                self.worker.refits.put_live(run_here(self.engine, task, now()))

    @property
    def newest(self):
        return {result["stream"]: result for result in current(self.durable)}

    def values(self, stream):
        return self.engine.stream(stream).history().values[:, 0].tolist()
