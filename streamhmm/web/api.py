"""The JSON API's queries. A handler copies what it needs, and leaves the rest to a thread."""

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
from streamhmm.service.control.listings import (
    action_records,
    incident_record,
    incidents,
    mute_records,
)
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.host import Host
from streamhmm.service.running import Running
from streamhmm.storage.archive import Archive
from streamhmm.storage.journal import Journal
from streamhmm.web import summaries
from streamhmm.web.access import why_read_only
from streamhmm.web.directory import Directory
from streamhmm.web.queries import check_started, known_stream, number, span
from streamhmm.web.query_thread import QueryThread
from streamhmm.web.spans import NEWEST
from streamhmm.web.views import (
    LEAD_IN,
    MOST_OBSERVATIONS,
    StreamPage,
    model_record,
    recent_values,
    refit_records,
)

PARTS = ("history", "states", "episodes", "forecast", "model", "refits")
Query = Callable[[web.Request], Awaitable[Record]]


class Api:
    def __init__(self, host: Host, running: Running, thread: QueryThread) -> None:
        self._running = running
        self._host, self._thread, self._directory = host, thread, Directory()

    def routes(self) -> list[web.RouteDef]:
        queries: dict[str, Query] = {
            "worker": self._status,
            "streams": self._streams,
            "models": self._models,
            "alerts": self._alerts,
            "mutes": self._mutes,
            "actions": self._actions,
            "stream": partial(self._stream, ("latest", "alerts", *PARTS)),
            **{part: partial(self._stream, (part,)) for part in (*PARTS, "forecasts")},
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

    async def _status(self, request: web.Request) -> Record:
        rejections = [one for w in self._host.workers for one in w.pipeline.rejections.recent]
        return summaries.worker_summary(self._host) | {
            "feeds": summaries.feed_summaries(self._host),
            "rejections": sorted(rejections, key=lambda one: one["ts"])[::-1],
            "notes": sorted({one for w in self._host.workers for one in w.pipeline.clocks.notes}),
            "destinations": self._running.notifier.records(),
            "reload_refused": self._running.refusal,
            "read_only": why_read_only(request, self._host.config),
        }

    async def _mutes(self, _: web.Request) -> Record:
        return {"mutes": [one for w in self._host.workers[:1] for one in mute_records(w.durable)]}

    async def _actions(self, _: web.Request) -> Record:
        actions = [one for w in self._host.workers for one in action_records(w.durable)]
        return {"actions": sorted(actions, key=lambda one: one["ts"])[::-1]}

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
            durable, stream = known_stream(self._host, request)
            held = {durable: _alerts_of(durable, stream)}
        else:
            stores = [worker.durable for worker in self._host.workers]
            held = {one: [*one.alert_log.all(), *one.engine.open_alerts] for one in stores}
        found = await self._thread.run(lambda: _newest_first(held, status))
        alerts = [incident_record(*one) for one in found[offset : offset + limit]]
        return {"total": len(found), "offset": offset, "alerts": alerts}

    async def _stream(self, parts: tuple[str, ...], request: web.Request) -> Record:
        durable, stream = known_stream(self._host, request)
        steps = number(request, "steps", 20, 1, 1000)
        try:
            stream.feed.check_steps(steps)
        except ValueError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        limit = number(request, "limit", 500, 1, MOST_OBSERVATIONS)
        wanted = span(request, stream.feed.settings.timezone)
        published = durable.published(stream.name, limit + LEAD_IN if wanted == NEWEST else None)
        page = StreamPage(stream, limit, wanted, published)
        own = _newest_first({durable: _alerts_of(durable, stream)})
        alerts = [incident_record(*one) for one in own]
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
                    "alerts": lambda: alerts,
                    "history": page.history,
                    "states": page.states,
                    "episodes": page.episodes,
                    "forecast": lambda: page.forecast(steps),
                    "forecasts": page.forecasts,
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


def _newest_first(
    held: dict[DurableEngine, list[Alert]], status: str | None = None
) -> list[tuple[DurableEngine, Alert, Alert | None]]:
    found = [
        (durable, alert, end)
        for durable, alerts in held.items()
        for alert, end in incidents(alerts)
        if status in (None, (end or alert).status)
    ]
    return sorted(found, key=lambda one: (one[1].ts, one[1].seq), reverse=True)


def _alerts_of(durable: DurableEngine, stream: StreamView) -> list[Alert]:
    """An open one may have left the log."""
    return [*durable.alert_log.of(stream.name), *stream.open_alerts]
