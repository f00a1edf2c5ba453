"""/metrics, /healthz and /readyz."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from streamhmm.service.logs import log
from streamhmm.service.worker import Worker


@asynccontextmanager
async def serving(worker: Worker) -> AsyncIterator[None]:
    if worker.config.http is None:
        yield
        return

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(
            text=f"{worker.unready or 'ok'}\n", status=503 if worker.unready else 200
        )

    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(worker.metrics.registry))
    app.router.add_get("/healthz", alive)
    app.router.add_get("/readyz", ready)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        host, port = worker.config.http
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = f"cannot listen on {host}:{port} ({error.strerror})"
            raise OSError(f"{cause}; choose another address with --http") from None
        log.info("Metrics at http://%s:%d/metrics", host, runner.addresses[0][1])
        yield
    finally:
        await runner.cleanup()
