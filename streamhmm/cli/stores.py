"""Reading a worker's store, and getting requests done in it, whether or not the worker runs."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from streamhmm.cli.systems import check_system
from streamhmm.service.config.config import Config, load_config
from streamhmm.service.config.sections import OutputSettings
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.worker import Worker
from streamhmm.storage.requests import Request
from streamhmm.storage.store import Store, StoreInUse

if TYPE_CHECKING:  # it needs the `nats` extra
    from streamhmm.cluster.remote import Remote

Answer = TypeVar("Answer")


@contextmanager
def opened(config: Path | None, data_dir: Path | None) -> Iterator[DurableEngine]:
    settings = load_config(config, {"data_dir": data_dir})
    with Store(settings.data_dir) as store:
        yield DurableEngine(store, OutputSettings())


def on_the_cluster(config: Config, work: Callable[["Remote"], Awaitable[Answer]]) -> Answer:
    from streamhmm.cluster.jetstream.servers import Servers
    from streamhmm.cluster.layout import cluster_of
    from streamhmm.cluster.remote import Remote

    async def main() -> Answer:
        async with Servers(cluster_of(config)) as servers:
            return await work(Remote(servers, config))

    return asyncio.run(main())


@contextmanager
def asking(config: Config) -> Iterator[Callable[[Request], str]]:
    """Gives a function that returns a request's answer. With no `feeds`, the store's are used."""
    check_system()
    with ExitStack() as stack:
        try:
            store = stack.enter_context(Store(config.data_dir, own=True))
        except StoreInUse:
            store = stack.enter_context(Store(config.data_dir))

            def wait() -> None:
                time.sleep(0.1)
                if not store.in_use():
                    raise OSError("the worker stopped before it answered; try again")
        else:
            if config.cluster:
                raise ValueError(
                    "in a cluster, give the --data-dir of a running worker's partition"
                )
            worker = Worker(config, config.load_feeds() or None, store, asyncio.Event())
            worker.start()
            worker.durable.work_off()
            runner = stack.enter_context(asyncio.Runner())
            # Without a checkpoint, the worker publishes what follows, under its own settings.
            stack.callback(lambda: runner.run(worker.finish(checkpoint=bool(config.feeds))))

            def wait() -> None:
                runner.run(worker.requests.serve())

        def ask(request: Request) -> str:
            number = store.requests.ask(request)
            try:
                while (answer := store.requests.reply(number)) is None:
                    wait()
                return answer
            finally:
                store.requests.withdraw(number)

        yield ask
