"""A host with what runs beside it for as long as it does: notifications, and reloading."""

import asyncio
from collections.abc import Awaitable, Callable

from streamhmm.engine.feeds import Feed
from streamhmm.engine.warm_up import warm_up_forecasting
from streamhmm.service.config.config import Config
from streamhmm.service.host import Host
from streamhmm.service.logs import log, set_up_logging
from streamhmm.service.oncall.notifier import Notifier, Routes, load_routes
from streamhmm.transport.tasks import end

# The connections, the store and the retained messages were made by these.
NEED_A_RESTART = ("broker", "cluster", "data_dir", "http", "output", "refit_timeout")
Loader = Callable[[], Config]


class Running:
    def __init__(self, host: Host, routes: Routes, load: Loader | None = None) -> None:
        self.notifier = Notifier(lambda: [worker.durable for worker in host.workers])
        self.reload_wanted = asyncio.Event()
        self.refusal: str | None = None  # of the last reload
        self._host, self._routes, self._load = host, routes, load
        self._dashboard: str | None = None
        host.registry.register(self.notifier)

    async def around(self, main: Awaitable[None], dashboard: str | None) -> None:
        """Until `main` ends, or anything raises."""
        self._dashboard = dashboard
        self._route()
        jobs = main, self.notifier.run(), self._reload_when_wanted()
        tasks = [asyncio.ensure_future(job) for job in jobs]
        try:
            for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
        finally:
            await end(*tasks)

    def _route(self) -> None:
        self.notifier.route(self._routes, self._host.config.http_url or self._dashboard)

    async def _reload_when_wanted(self) -> None:
        while await self.reload_wanted.wait():
            self.reload_wanted.clear()
            while not self._host.started:
                await asyncio.sleep(0.1)
            try:
                config, feeds, routes = await asyncio.to_thread(self._read)
                await self._host.check(config)
            except (ValueError, OSError) as error:
                self.refusal = str(error)
                log.error("Refused the new configuration, and kept the old: %s", error)
                continue
            await self._host.reload(config, feeds, list(routes))
            self._routes, self.refusal = routes, None
            self._route()
            set_up_logging(config.log)
            log.info("Reloaded the configuration")

    def _read(self) -> tuple[Config, list[Feed], Routes]:
        assert self._load
        old, new = self._host.config, self._load()
        kept = {key: getattr(old, key) for key in NEED_A_RESTART}
        config = new.model_copy(update=kept).checked()
        feeds, routes = config.load_feeds(), load_routes(config)
        for key in NEED_A_RESTART:
            if getattr(new, key) != kept[key]:
                log.warning("The change to `%s` takes effect at the next start", key)
        if any(feed.looks_ahead for feed in feeds):
            warm_up_forecasting()
        return config, feeds, routes
