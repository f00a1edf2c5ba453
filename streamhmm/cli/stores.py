"""Getting a request done: by the running worker, or else by standing in for it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from streamhmm.service.config.config import Config
from streamhmm.service.worker import Worker
from streamhmm.storage.requests import Request
from streamhmm.storage.store import Store, StoreInUse


@contextmanager
def asking(config: Config) -> Iterator[Callable[[Request], str]]:
    """Gives a function that returns a request's answer. With no `feeds`, the store's are used."""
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
            runner = stack.enter_context(asyncio.Runner())
            stack.callback(lambda: runner.run(worker.finish()))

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
