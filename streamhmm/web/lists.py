"""The API's lists: streams, models, alerts and rejections, a page at a time."""

import heapq
from contextlib import ExitStack, closing
from weakref import WeakKeyDictionary

from aiohttp import web

from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.alerts.kinds import KINDS
from streamhmm.engine.engine import Engine
from streamhmm.engine.stream_view import DetachedStream, StreamView
from streamhmm.formats.records import Record
from streamhmm.service.census import Census, first_model_progress
from streamhmm.service.control.listings import incident_record, incidents
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.host import Host
from streamhmm.service.risks import Pacer, Risks
from streamhmm.storage.archive import Archive
from streamhmm.web import summaries
from streamhmm.web.directory import Directory, folded
from streamhmm.web.queries import known_stream, number, one_of, paging, wanted_streams
from streamhmm.web.query_thread import QueryThread
from streamhmm.web.views import model_record, recent_values

RATING_SECONDS = 0.2  # that one query may spend on bringing risks up to date
Incident = tuple[DurableEngine, Alert, Alert | None]


class Lists:
    def __init__(self, host: Host, thread: QueryThread) -> None:
        self._host, self._thread, self._directory = host, thread, Directory()
        self._risks = WeakKeyDictionary[Engine, Risks]()

    def summary(self, durable: DurableEngine, stream: StreamView) -> Record:
        engine = durable.engine
        return summaries.stream_summary(stream) | {
            "risk": self._risks_of(engine).record(engine, stream.name),
            "learning": first_model_progress(engine, stream.name),
        }

    async def streams(self, request: web.Request) -> Record:
        recent = number(request, "recent", 0, 0, 200)
        page, names = await self._page(request)
        streams, copies, pacer = [], list[tuple[DurableEngine, DetachedStream]](), Pacer()
        for name in names:
            # Looked up again, since one may have expired or moved meanwhile.
            if found := summaries.find_stream(self._host, name):
                streams.append(self.summary(*found))
                if recent:
                    copies.append((found[0], found[1].detached(recent)))
            await pacer.give_way()

        def add_recent_values() -> None:
            with ExitStack() as stack:
                archives = {
                    durable: stack.enter_context(closing(Archive(durable.store.archive.path)))
                    for durable in {durable for durable, _ in copies}
                }
                for stream, (durable, copy) in zip(streams, copies, strict=True):
                    stream["recent"] = recent_values(copy, archives[durable])

        if recent:
            await self._thread.run(add_recent_values)
        return page | {"streams": streams}

    async def models(self, request: web.Request) -> Record:
        page, names = await self._page(request)
        found = filter(None, (summaries.find_stream(self._host, name) for name in names))
        copies = [stream.detached(1) for _, stream in found]
        models = await self._thread.run(
            lambda: [{"stream": copy.name, "model": model_record(copy)} for copy in copies]
        )
        return page | {"models": models}

    async def filters(self, _: web.Request) -> Record:
        """What the lists' `state` and `kind` can be."""
        censuses = [Census(engine) for engine in self._engines]
        feeds = [feed for engine in self._engines[:1] for feed in engine.feeds]
        rules = {rule.name for feed in feeds for rule in feed.settings.alerts.rules}
        states = await self._thread.run(lambda: {s for one in censuses for s in one.state_names()})
        return {"states": sorted(states, key=folded), "kinds": [*KINDS, *sorted(rules)]}

    async def alerts(self, request: web.Request) -> Record:
        (offset, limit), kind = paging(request), request.query.get("kind")
        status = one_of(request, "status", ("firing", "resolved"))
        acknowledged = one_of(request, "acknowledged", ("true", "false"))
        words = folded(request.query.get("search", "")).split()
        if "stream" in request.query:
            durable, stream = known_stream(self._host, request)
            held = {durable: _alerts_of(durable, stream)}
        else:
            stores = [worker.durable for worker in self._host.workers]
            held = {one: [*one.alert_log.all(), *one.engine.open_alerts] for one in stores}

        def is_wanted(durable: DurableEngine, alert: Alert, end: Alert | None) -> bool:
            is_seen = alert.id in durable.desk.acknowledged
            return (
                status in (None, (end or alert).status)
                and kind in (None, alert.kind)
                and acknowledged in (None, "true" if is_seen else "false")
                and (not words or all(word in folded(alert.stream) for word in words))
            )

        def find() -> tuple[int, list[Incident]]:
            every = ((one, *found) for one, own in held.items() for found in incidents(own))
            found = [incident for incident in every if is_wanted(*incident)]
            return len(found), heapq.nlargest(offset + limit, found, key=_arrival)[offset:]

        total, shown = await self._thread.run(find)
        return {"total": total, "offset": offset, "alerts": [incident_record(*i) for i in shown]}

    async def rejections(self, request: web.Request) -> Record:
        (offset, limit), groups = paging(request), summaries.rejection_groups(self._host)
        shown = [group.record() for group in groups[offset : offset + limit]]
        return {"total": len(groups), "offset": offset, "rejections": shown}

    @property
    def _engines(self) -> list[Engine]:
        return [worker.durable.engine for worker in self._host.workers]

    def _risks_of(self, engine: Engine) -> Risks:
        if engine not in self._risks:
            self._risks[engine] = Risks()
        return self._risks[engine]

    async def _page(self, request: web.Request) -> tuple[Record, list[str]]:
        (offset, limit), wanted, engines = paging(request), wanted_streams(request), self._engines
        rated = [(self._risks_of(one), one) for one in engines if wanted.needs_risks]
        for risks, engine in rated:
            await risks.catch_up(engine, RATING_SECONDS / len(rated))
        censuses = [Census(engine) for engine in engines]
        chances = [risks.chances(engine) for risks, engine in rated]
        extra = {"unrated": sum(risks.unrated(engine) for risks, engine in rated)} if rated else {}
        found = await self._thread.run(lambda: self._directory.find(censuses, wanted, chances))
        return {"total": len(found), "offset": offset, **extra}, found[offset : offset + limit]


def stream_alerts(durable: DurableEngine, stream: StreamView) -> list[Record]:
    """The newest first."""
    own = [(durable, *incident) for incident in incidents(_alerts_of(durable, stream))]
    return [incident_record(*one) for one in sorted(own, key=_arrival, reverse=True)]


def _arrival(incident: Incident) -> tuple[int, int, int]:
    """A device's clock may be wrong, or it may send a backlog, so its own times only break ties."""
    durable, alert, _ = incident
    return durable.desk.raised.get(alert.id, 0), alert.ts, alert.seq


def _alerts_of(durable: DurableEngine, stream: StreamView) -> list[Alert]:
    """An open one may have left the log."""
    return [*durable.alert_log.of(stream.name), *stream.open_alerts]
