"""The read-only JSON API. A handler copies what it needs, and leaves the rest to a thread."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.learning.owners import find_owner
from streamhmm.engine.stream_view import StreamView
from streamhmm.formats.records import Record, encode
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.host import Host
from streamhmm.storage.archive import Archive
from streamhmm.storage.journal import Journal
from streamhmm.web import summaries
from streamhmm.web.directory import Directory
from streamhmm.web.queries import check_started, known_stream, number
from streamhmm.web.query_thread import QueryThread
from streamhmm.web.views import (
    MOST_OBSERVATIONS,
    StreamPage,
    model_record,
    recent_values,
    refit_records,
)

PARTS = ("history", "states", "episodes", "forecast", "model", "refits")
Query = Callable[[web.Request], Awaitable[Record]]


class Api:
    def __init__(self, host: Host, thread: QueryThread) -> None:
        self._host, self._thread, self._directory = host, thread, Directory()

    def routes(self) -> list[web.RouteDef]:
        queries: dict[str, Query] = {
            "worker": self._status,
            "streams": self._streams,
            "models": self._models,
            "alerts": self._alerts,
            "stream": partial(self._stream, ("latest", "alerts", *PARTS)),
            **{part: partial(self._stream, (part,)) for part in PARTS},
        }
        return [web.get(f"/api/{name}", self._handler(query)) for name, query in queries.items()]

    def _handler(self, query: Query) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            async with self._thread.turn():
                check_started(self._host)
                answer = await query(request)
                body = await self._thread.run(lambda: encode(_encoded_in_pieces(answer)))
            return web.Response(body=body, content_type="application/json")

        return handle

    async def _status(self, _: web.Request) -> Record:
        rejections = [one for w in self._host.workers for one in w.pipeline.rejections.recent]
        return summaries.worker_summary(self._host) | {
            "feeds": summaries.feed_summaries(self._host),
            "rejections": sorted(rejections, key=lambda one: one["ts"])[::-1],
        }

    async def _streams(self, request: web.Request) -> Record:
        recent = number(request, "recent", 0, 0, 200)
        page, found = await self._page(request)
        streams = [summaries.stream_summary(stream) for _, stream in found]
        copies = [stream.detached(recent) for _, stream in found if recent]

        def add_recent_values() -> None:
            with ExitStack() as stack:
                archives = {
                    durable: stack.enter_context(closing(Archive(durable.store.archive.path)))
                    for durable in {durable for durable, _ in found}
                }
                for stream, copy, (durable, _) in zip(streams, copies, found, strict=True):
                    stream["recent"] = recent_values(copy, archives[durable])

        if recent:
            await self._thread.run(add_recent_values)
        return page | {"streams": streams}

    async def _models(self, request: web.Request) -> Record:
        page, found = await self._page(request)
        copies = [stream.detached(1) for _, stream in found]
        models = await self._thread.run(
            lambda: [{"stream": copy.name, "model": model_record(copy)} for copy in copies]
        )
        return page | {"models": models}

    async def _alerts(self, request: web.Request) -> Record:
        status = request.query.get("status")
        offset, limit = _paging(request)
        if status not in (None, "firing", "resolved"):
            raise web.HTTPBadRequest(text="`status` is firing or resolved")
        if "stream" in request.query:
            alerts = _alerts_of(*known_stream(self._host, request))
        else:
            alerts = []
            for durable in (worker.durable for worker in self._host.workers):
                alerts += [*durable.alert_log.all(), *durable.engine.open_alerts]
        found = await self._thread.run(
            lambda: [one for one in summaries.incidents(alerts) if status in (None, one["status"])]
        )
        return {"total": len(found), "offset": offset, "alerts": found[offset : offset + limit]}

    async def _stream(self, parts: tuple[str, ...], request: web.Request) -> Record:
        durable, stream = known_stream(self._host, request)
        steps = number(request, "steps", 20, 1, 1000)
        try:
            stream.feed.check_steps(steps)
        except ValueError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        limit = number(request, "limit", 500, 1, MOST_OBSERVATIONS)
        page = StreamPage(stream, limit)
        alerts = _alerts_of(durable, stream)
        latest = summaries.stream_summary(stream)
        owner = find_owner(durable.engine, stream.name)

        def refits() -> list[Record]:
            with closing(Journal(durable.store.journal.path)) as journal:
                return refit_records(journal.refits(owner.key))

        def read() -> Record:
            with closing(Archive(durable.store.archive.path)) as archive:
                page.archive = archive
                makers: dict[str, Callable[[], Any]] = {
                    "latest": lambda: latest,
                    "alerts": lambda: summaries.incidents(alerts),
                    "history": page.history,
                    "states": page.states,
                    "episodes": page.episodes,
                    "forecast": lambda: page.forecast(steps),
                    "model": page.model,
                    "refits": refits,
                }
                return {"stream": stream.name} | {part: makers[part]() for part in parts}

        return await self._thread.run(read)

    async def _page(
        self, request: web.Request
    ) -> tuple[Record, list[tuple[DurableEngine, StreamView]]]:
        (offset, limit), search = _paging(request), request.query.get("search", "")
        engines = [worker.durable.engine for worker in self._host.workers]
        names = list(chain.from_iterable(engine.names for engine in engines))
        alerting = {alert.stream for engine in engines for alert in engine.open_alerts}
        found = await self._thread.run(lambda: self._directory.find(names, search, alerting))
        # Looked up again, since one may have expired or moved meanwhile.
        rows = [summaries.find_stream(self._host, name) for name in found[offset : offset + limit]]
        return {"total": len(found), "offset": offset}, [row for row in rows if row]


def _encoded_in_pieces(answer: Any) -> Any:
    """The encoder holds the interpreter lock, so it is given one column at a time."""
    if isinstance(answer, dict):
        return {key: _encoded_in_pieces(value) for key, value in answer.items()}
    return msgspec.Raw(encode(answer))


def _paging(request: web.Request) -> tuple[int, int]:
    return number(request, "offset", 0, 0, 10**9), number(request, "limit", 50, 1, 200)


def _alerts_of(durable: DurableEngine, stream: StreamView) -> list[Alert]:
    """An open one may have left the log."""
    return [*durable.alert_log.of(stream.name), *stream.open_alerts]
