"""Running the worker as a process: signals, logs and HTTP, and the demo around them."""

import asyncio
import gc
import signal
import socket
import sys
import tempfile
from contextlib import suppress

from streamhmm.service.config import Config, load_config
from streamhmm.service.logs import set_up_logging
from streamhmm.service.worker import Worker
from streamhmm.storage.store import Store
from streamhmm.web.server import serving


def run_worker(config: Config) -> None:
    async def main() -> None:
        await _serve(Worker(config, feeds, store, stop_on_signals()))

    feeds = config.load_feeds()
    # Around the loop, so that the lock outlasts a checkpoint's thread.
    with Store(config.data_dir, own=True) as store:
        asyncio.run(main())


def run_demo(http: str | None, duration: float | None) -> None:
    from streamhmm.cli.watching import show_live
    from streamhmm.demo.broker import embedded_broker
    from streamhmm.demo.feeds import demo_feeds, simulate
    from streamhmm.transport.mqtt import connect

    async def feed_and_watch(worker: Worker, stop: asyncio.Event) -> None:
        while worker.unready:
            await asyncio.sleep(0.05)
        config = worker.config
        print(
            f"These feeds are simulated. Their broker is {config.broker.address}", file=sys.stderr
        )
        try:
            async with connect(config.broker) as sender, connect(config.broker) as watcher:
                with suppress(TimeoutError):
                    async with asyncio.timeout(duration), asyncio.TaskGroup() as group:
                        group.create_task(show_live(watcher, config.output.prefix))
                        group.create_task(simulate(sender, per_second=3))
        finally:
            stop.set()

    async def main(directory: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        flags = {"broker": {"url": f"mqtt://127.0.0.1:{port}"}, "data_dir": directory, "http": http}
        config, stop = load_config(None, flags), stop_on_signals()
        async with embedded_broker(port):
            with Store(config.data_dir, own=True) as store:
                worker = Worker(config, demo_feeds(), store, stop)
                show = asyncio.create_task(feed_and_watch(worker, stop))
                try:
                    await _serve(worker)
                finally:
                    show.cancel()
                    await asyncio.gather(show, return_exceptions=True)

    with tempfile.TemporaryDirectory(prefix="streamhmm-demo-") as directory:
        asyncio.run(main(directory))


def stop_on_signals() -> asyncio.Event:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop


async def _serve(worker: Worker) -> None:
    set_up_logging(worker.config.log)
    # A batch makes thousands of short-lived objects, and each collection would visit them all.
    gc.freeze()
    gc.set_threshold(50_000)
    sys.setswitchinterval(0.0005)  # how long a checkpoint's thread may keep the data path waiting
    async with serving(worker):
        await worker.run()
