"""The HTTP server: the dashboard, the API, /metrics, /healthz and /readyz."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from streamhmm.service.host import Host
from streamhmm.service.logs import log
from streamhmm.service.running import Running
from streamhmm.storage.database import StoreError
from streamhmm.web.access import add_headers, guard
from streamhmm.web.api import Api
from streamhmm.web.document import STATIC
from streamhmm.web.events import Events
from streamhmm.web.query_thread import QueryThread
from streamhmm.web.writes import LONGEST_BODY, write_routes


@asynccontextmanager
async def serving(host: Host, running: Running) -> AsyncIterator[str | None]:
    """Gives the dashboard's URL, unless HTTP is off."""
    if host.config.http is None:
        yield None
        return
    host.config.check_exposure()
    with closing(QueryThread()) as thread:
        app = _application(host, running, thread)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            name, port = host.config.http
            try:
                await web.TCPSite(runner, name, port).start()
            except OSError as error:
                cause = f"cannot listen on {name}:{port} ({error.strerror})"
                raise OSError(f"{cause}; choose another address with --http") from None
            url = f"http://{f'[{name}]' if ':' in name else name}:{runner.addresses[0][1]}/"
            log.info("Dashboard at %s and metrics at %smetrics", url, url)
            yield url
        finally:
            await runner.cleanup()


def _application(host: Host, running: Running, thread: QueryThread) -> web.Application:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(text=f"{host.unready or 'ok'}\n", status=503 if host.unready else 200)

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    app, events = web.Application(client_max_size=LONGEST_BODY), Events(host)
    app.router.add_get("/healthz", alive)
    app.router.add_get("/readyz", ready)
    app.router.add_get("/", page)
    app.router.add_static("/static", STATIC)
    app.middlewares.extend([_errors_as_json, guard(host, set(app.router.resources()))])
    app.router.add_get("/metrics", make_aiohttp_handler(host.registry))
    app.router.add_get("/api/events", events.serve, allow_head=False)
    app.add_routes(Api(host, running, thread).routes())
    app.add_routes(write_routes(host))
    app.on_response_prepare.append(add_headers)
    app.on_shutdown.append(events.close)
    return app


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        headers = {name: value for name, value in error.headers.items() if name != "Content-Type"}
        return web.json_response({"error": error.text}, status=error.status, headers=headers)
    except StoreError as error:
        return web.json_response({"error": str(error)}, status=503)
