"""Running the worker as a process: signals, logs and HTTP, and the demo around them."""

import asyncio
import gc
import signal
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from streamhmm.service.config.config import Config, load_config
from streamhmm.service.host import Host
from streamhmm.service.logs import log, set_up_logging
from streamhmm.service.oncall.notifier import Routes, load_routes
from streamhmm.service.running import Loader, Running
from streamhmm.service.worker import Worker
from streamhmm.storage.store import Store, locked
from streamhmm.transport.tasks import end
from streamhmm.web.server import serving


def run_worker(file: Path | None, flags: dict[str, Any], model: Path | None) -> None:
    def load() -> Config:
        config = load_config(file, flags)
        if not config.feeds:
            raise ValueError(
                "there is nothing to subscribe to: give --topic, or a file with `feeds`"
            )
        feeds = tuple(feed.model_copy(update={"model": model}) for feed in config.feeds)
        return config.model_copy(update={"feeds": feeds}) if model else config

    async def alone(store: Store) -> None:
        worker = Worker(config, feeds, store, stop_on_signals(), destinations=list(routes))
        await _run(worker, lambda _: worker.run(), routes, load)

    async def in_a_cluster() -> None:
        from streamhmm.cluster.node import Node

        node = Node(config, feeds, stop_on_signals(), list(routes))
        await _run(node, lambda url: node.run(url or ""), routes, load)

    config = load()
    feeds, routes = config.load_feeds(), load_routes(config)
    # Around the loop, so that the lock outlasts a checkpoint's thread.
    if config.cluster:
        with locked(config.data_dir):
            asyncio.run(in_a_cluster())
    else:
        with Store(config.data_dir, own=True) as store:
            asyncio.run(alone(store))


def run_demo(http: str | None, duration: float | None) -> None:
    from streamhmm.cli.actions.watch import show_live
    from streamhmm.demo.broker import embedded_broker
    from streamhmm.demo.feeds import demo_feeds, simulate
    from streamhmm.transport.mqtt import connect

    async def feed_and_watch(worker: Worker, url: str | None, stop: asyncio.Event) -> None:
        while worker.unready:
            await asyncio.sleep(0.05)
        config, say = worker.config, partial(print, file=sys.stderr)
        say(f"These feeds are simulated. Their broker is {config.broker.address}")
        # On a terminal, results and logs would scroll the URL out of sight.
        quiet = url and sys.stdout.isatty()
        if quiet:
            log.setLevel("WARNING")
            say(f"For results as text: streamhmm watch --broker {config.broker.address}")
        if url:
            say(f"\nThe pump will soon fail. Ctrl-C stops the demo.\n\nOpen {url}")
        try:
            async with connect(config.broker) as sender, connect(config.broker) as watcher:
                with suppress(TimeoutError):
                    async with asyncio.timeout(duration), asyncio.TaskGroup() as group:
                        if not quiet:
                            group.create_task(show_live(watcher, config.output.prefix))
                        group.create_task(simulate(sender, per_second=2, history=600))
        finally:
            stop.set()

    async def with_the_show(worker: Worker, stop: asyncio.Event, url: str | None) -> None:
        show = asyncio.create_task(feed_and_watch(worker, url, stop))
        try:
            await worker.run()
        finally:
            await end(show)

    async def main(directory: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        flags = {"broker": {"url": f"mqtt://127.0.0.1:{port}"}, "data_dir": directory, "http": http}
        flags["output"] = {"results": "latest"}  # not one for each observation of the history
        config, stop = load_config(None, flags), stop_on_signals()
        async with embedded_broker(port):
            with Store(config.data_dir, own=True) as store:
                worker = Worker(config, demo_feeds(), store, stop)
                await _run(worker, partial(with_the_show, worker, stop), {})

    with tempfile.TemporaryDirectory(prefix="streamhmm-demo-") as directory:
        asyncio.run(main(directory))


def stop_on_signals() -> asyncio.Event:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop


async def _run(
    host: Host,
    main: Callable[[str | None], Awaitable[None]],
    routes: Routes,
    load: Loader | None = None,
) -> None:
    """Set the process up for a worker, and serve its HTTP. `main` is given the dashboard's URL."""
    set_up_logging(host.config.log)
    gc.freeze()  # so that no collection pauses the data path to visit every module
    sys.setswitchinterval(0.0005)  # how long a checkpoint's thread may keep the data path waiting
    running = Running(host, routes, load)
    if load:
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, running.reload_wanted.set)
    async with serving(host, running) as url:
        url = url and url.replace("0.0.0.0", socket.gethostname())
        await running.around(main(url), url)
