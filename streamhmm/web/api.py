"""The JSON API's queries. A handler copies what it needs, and leaves the rest to a thread."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from streamhmm.engine.learning.owners import find_owner
from streamhmm.formats.records import Record, encode
from streamhmm.service.census import dormant_streams, has_a_model
from streamhmm.service.control.listings import action_records, mute_records
from streamhmm.service.host import Host
from streamhmm.service.running import Running
from streamhmm.storage.archive import Archive
from streamhmm.storage.journal import Journal
from streamhmm.web import summaries
from streamhmm.web.access import why_read_only
from streamhmm.web.lists import Lists, stream_alerts
from streamhmm.web.queries import check_started, known_stream, number, span
from streamhmm.web.query_thread import QueryThread
from streamhmm.web.spans import NEWEST
from streamhmm.web.views import LEAD_IN, MOST_OBSERVATIONS, StreamPage, refit_records
from streamhmm.web.welcome import welcome

SHOWN_REJECTIONS = 20
PARTS = ("history", "states", "episodes", "forecast", "model", "refits")
Query = Callable[[web.Request], Awaitable[Record]]


class Api:
    def __init__(self, host: Host, running: Running, thread: QueryThread) -> None:
        self._running = running
        self._host, self._thread, self._lists = host, thread, Lists(host, thread)

    def routes(self) -> list[web.RouteDef]:
        queries: dict[str, Query] = {
            "worker": self._status,
            "streams": self._lists.streams,
            "models": self._lists.models,
            "alerts": self._lists.alerts,
            "rejections": self._lists.rejections,
            "filters": self._lists.filters,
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
        workers, groups = self._host.workers, summaries.rejection_groups(self._host)
        engines = [worker.durable.engine for worker in workers]
        is_new = engines and not any(map(has_a_model, engines))
        return summaries.worker_summary(self._host) | {
            "feeds": summaries.feed_summaries(self._host),
            "dormant": sum(map(dormant_streams, engines)),
            "welcome": welcome(self._host.config, engines[0].feeds) if is_new else None,
            "rejected": sum(worker.pipeline.rejections.count for worker in workers),
            "rejections": [group.record() for group in groups[:SHOWN_REJECTIONS]],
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
        alerts, latest = stream_alerts(durable, stream), self._lists.summary(durable, stream)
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


def _encoded_in_pieces(answer: Any) -> Any:
    """The encoder holds the interpreter lock, so it is given one column at a time."""
    if isinstance(answer, dict):
        return {key: _encoded_in_pieces(value) for key, value in answer.items()}
    return msgspec.Raw(encode(answer))
