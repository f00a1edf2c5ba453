"""The read-only JSON API. A handler copies what it needs, and leaves the rest to the thread."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import msgspec
import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.state.tables import NONE
from streamhmm.formats.records import Record, encode
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.host import Host
from streamhmm.service.refits.scheduler import owner_name
from streamhmm.storage.archive import Archive
from streamhmm.storage.journal import Journal
from streamhmm.web import summaries
from streamhmm.web.directory import Directory
from streamhmm.web.excerpt import Excerpt
from streamhmm.web.queries import check_started, known_stream, number
from streamhmm.web.query_thread import QueryThread
from streamhmm.web.views import (
    LEAD_IN,
    MOST_OBSERVATIONS,
    StreamView,
    recent_values,
    refit_records,
)

PARTS = ("history", "states", "forecast", "model", "refits")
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
        streams = [summaries.stream_summary(durable.engine, row) for durable, row in found]
        excerpts = [Excerpt(durable.engine, row, recent) for durable, row in found if recent]

        def add_recent_values() -> None:
            with ExitStack() as stack:
                archives = {
                    durable: stack.enter_context(closing(Archive(durable.store.archive.path)))
                    for durable in {durable for durable, _ in found}
                }
                for stream, excerpt, (durable, _) in zip(streams, excerpts, found, strict=True):
                    stream["recent"] = recent_values(excerpt, archives[durable])

        if recent:
            await self._thread.run(add_recent_values)
        return page | {"streams": streams}

    async def _models(self, request: web.Request) -> Record:
        page, found = await self._page(request)
        excerpts = [Excerpt(durable.engine, row, 1) for durable, row in found]
        models = await self._thread.run(
            lambda: [{"stream": e.name, "model": StreamView(e, None, 1).model()} for e in excerpts]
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
                alerts += [*durable.alert_log.all(), *durable.engine.state.alerts.open.values()]
        found = await self._thread.run(
            lambda: [one for one in summaries.incidents(alerts) if status in (None, one["status"])]
        )
        return {"total": len(found), "offset": offset, "alerts": found[offset : offset + limit]}

    async def _stream(self, parts: tuple[str, ...], request: web.Request) -> Record:
        durable, row = known_stream(self._host, request)
        engine, state = durable.engine, durable.engine.state
        steps = number(request, "steps", 20, 1, 1000)
        limit = number(request, "limit", 500, 1, MOST_OBSERVATIONS)
        excerpt, alerts = Excerpt(engine, row, limit + LEAD_IN), _alerts_of(durable, row)
        feed, latest = int(state.streams[row]["feed"]), summaries.stream_summary(engine, row)
        owner = owner_name(state, feed, None if state.feeds[feed].shared else row)

        def refits() -> list[Record]:
            with closing(Journal(durable.store.journal.path)) as journal:
                return refit_records(journal.refits(owner))

        def read() -> Record:
            with closing(Archive(durable.store.archive.path)) as archive:
                view = StreamView(excerpt, archive, limit)
                makers: dict[str, Callable[[], Any]] = {
                    "latest": lambda: latest,
                    "alerts": lambda: summaries.incidents(alerts),
                    "history": view.history,
                    "states": view.states,
                    "forecast": lambda: view.forecast(steps),
                    "model": view.model,
                    "refits": refits,
                }
                return {"stream": excerpt.name} | {part: makers[part]() for part in parts}

        return await self._thread.run(read)

    async def _page(self, request: web.Request) -> tuple[Record, list[tuple[DurableEngine, int]]]:
        (offset, limit), search = _paging(request), request.query.get("search", "")
        names, alerts, feeds = list[str](), list[tuple[str, str]](), [np.empty(0, np.int32)]
        for state in (worker.durable.engine.state for worker in self._host.workers):
            names += state.names
            alerts += state.alerts.open
            feeds.append(state.streams["feed"][: len(state.names)].copy())

        def find() -> list[str]:
            for row in np.flatnonzero(np.concatenate(feeds) == NONE).tolist():
                names[row] = ""
            return self._directory.find(names, search, {name for name, _ in alerts})

        found = await self._thread.run(find)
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


def _alerts_of(durable: DurableEngine, row: int) -> list[Alert]:
    """An open one may have left the log."""
    state = durable.engine.state
    return [*durable.alert_log.of(state.names[row]), *summaries.open_alerts(state, row)]
