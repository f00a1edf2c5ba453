"""The read-only JSON API. A handler copies what it needs, and leaves the rest to the reader."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.state import State
from streamhmm.engine.tables import NONE
from streamhmm.formats.records import Record, encode
from streamhmm.service.keeper import Keeper
from streamhmm.service.refits import owner_name
from streamhmm.service.worker import Worker
from streamhmm.storage.archive import Archive
from streamhmm.storage.journal import Journal
from streamhmm.web import summaries
from streamhmm.web.directory import Directory
from streamhmm.web.excerpt import Excerpt
from streamhmm.web.queries import known_stream, number, started
from streamhmm.web.reader import Reader
from streamhmm.web.views import (
    LEAD_IN,
    MOST_OBSERVATIONS,
    StreamView,
    recent_values,
    refit_records,
)

PARTS = ("history", "states", "forecast", "model", "refits")
Query = Callable[[Keeper, web.Request], Awaitable[Record]]


class Api:
    def __init__(self, worker: Worker, reader: Reader) -> None:
        self._worker, self._reader, self._directory = worker, reader, Directory()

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
            async with self._reader.turn():
                answer = await query(started(self._worker), request)
                body = await self._reader.run(lambda: encode(_encoded_in_pieces(answer)))
            return web.Response(body=body, content_type="application/json")

        return handle

    async def _status(self, keeper: Keeper, _: web.Request) -> Record:
        return summaries.worker_summary(self._worker) | {
            "feeds": summaries.feed_summaries(keeper.engine.state),
            "rejections": list(reversed(self._worker.pipeline.rejections.recent)),
        }

    async def _streams(self, keeper: Keeper, request: web.Request) -> Record:
        recent = number(request, "recent", 0, 0, 200)
        page, rows = await self._page(keeper.engine.state, request)
        streams = summaries.stream_summaries(keeper.engine, rows)
        excerpts = [Excerpt(keeper.engine, row, recent) for row in rows if recent]

        def add_recent_values() -> None:
            with closing((archive := Archive(keeper.store.archive.path)).connection):
                for stream, excerpt in zip(streams, excerpts, strict=True):
                    stream["recent"] = recent_values(excerpt, archive)

        if recent:
            await self._reader.run(add_recent_values)
        return page | {"streams": streams}

    async def _models(self, keeper: Keeper, request: web.Request) -> Record:
        page, rows = await self._page(keeper.engine.state, request)
        excerpts = [Excerpt(keeper.engine, row, 1) for row in rows]
        models = await self._reader.run(
            lambda: [{"stream": e.name, "model": StreamView(e, None, 1).model()} for e in excerpts]
        )
        return page | {"models": models}

    async def _alerts(self, keeper: Keeper, request: web.Request) -> Record:
        state, status = keeper.engine.state, request.query.get("status")
        offset, limit = _paging(request)
        if status not in (None, "firing", "resolved"):
            raise web.HTTPBadRequest(text="`status` is firing or resolved")
        if "stream" in request.query:
            alerts = _alerts_of(keeper, known_stream(state, request))
        else:
            alerts = [*keeper.alert_log.all(), *state.alerts.open.values()]
        found = await self._reader.run(
            lambda: [one for one in summaries.incidents(alerts) if status in (None, one["status"])]
        )
        return {"total": len(found), "offset": offset, "alerts": found[offset : offset + limit]}

    async def _stream(self, parts: tuple[str, ...], keeper: Keeper, request: web.Request) -> Record:
        engine, state = keeper.engine, keeper.engine.state
        row, steps = known_stream(state, request), number(request, "steps", 20, 1, 1000)
        limit = number(request, "limit", 500, 1, MOST_OBSERVATIONS)
        excerpt, alerts = Excerpt(engine, row, limit + LEAD_IN), _alerts_of(keeper, row)
        feed, [latest] = int(state.streams[row]["feed"]), summaries.stream_summaries(engine, [row])
        owner = owner_name(state, feed, None if state.feeds[feed].shared else row)

        def refits() -> list[Record]:
            with closing((journal := Journal(keeper.store.journal.path)).connection):
                return refit_records(journal.refits(owner))

        def read() -> Record:
            with closing((archive := Archive(keeper.store.archive.path)).connection):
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

        return await self._reader.run(read)

    async def _page(self, state: State, request: web.Request) -> tuple[Record, list[int]]:
        (offset, limit), search = _paging(request), request.query.get("search", "")
        names, alerts = list(state.names), list(state.alerts.open)
        feeds = state.streams["feed"][: len(names)].copy()

        def find() -> list[str]:
            for row in (feeds == NONE).nonzero()[0].tolist():
                names[row] = ""
            return self._directory.find(names, search, {name for name, _ in alerts})

        found = await self._reader.run(find)
        # Looked up again, since one may have expired meanwhile.
        rows = [summaries.followed_row(state, name) for name in found[offset : offset + limit]]
        return {"total": len(found), "offset": offset}, [row for row in rows if row is not None]


def _encoded_in_pieces(answer: Any) -> Any:
    """The encoder holds the interpreter lock, so it is given one column at a time."""
    if isinstance(answer, dict):
        return {key: _encoded_in_pieces(value) for key, value in answer.items()}
    return msgspec.Raw(encode(answer))


def _paging(request: web.Request) -> tuple[int, int]:
    return number(request, "offset", 0, 0, 10**9), number(request, "limit", 50, 1, 200)


def _alerts_of(keeper: Keeper, row: int) -> list[Alert]:
    """An open one may have left the log."""
    state = keeper.engine.state
    return [*keeper.alert_log.of(state.names[row]), *summaries.open_alerts(state, row)]
