"""Server-sent events. Each client looks at the worker in turn, so nothing queues for a slow one."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from aiohttp import web

from streamhmm.formats.records import Record, alert_record, encode
from streamhmm.service.worker import Worker
from streamhmm.web.queries import started
from streamhmm.web.summaries import followed_row, stream_summaries, worker_summary

LOOK_SECONDS = 0.5
PATIENCE_SECONDS = 30  # with a client that has stopped reading
MOST_CLIENTS = 100
MOST_STREAMS = 20


class Events:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._clients, self._closed = worker, 0, False

    async def serve(self, request: web.Request) -> web.StreamResponse:
        started(self._worker)
        names = request.query.getall("stream", [])
        if len(names) > MOST_STREAMS:
            raise web.HTTPBadRequest(text=f"name at most {MOST_STREAMS} streams, or use MQTT")
        if self._clients >= MOST_CLIENTS:
            raise web.HTTPServiceUnavailable(text="too many clients are listening")
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        watch = _Watch(self._worker, names)
        self._clients += 1
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                while not self._closed:
                    news = b"".join(
                        b"event: %s\ndata: %s\n\n" % (k, encode(r)) for k, r in watch.news()
                    )
                    await asyncio.wait_for(response.write(news), PATIENCE_SECONDS)
                    await asyncio.sleep(LOOK_SECONDS)
        except TimeoutError:
            if request.transport:
                request.transport.abort()
        finally:
            self._clients -= 1
        return response

    async def close(self, _: web.Application) -> None:
        self._closed = True


class _Watch:
    """What one client has been told."""

    def __init__(self, worker: Worker, names: list[str]) -> None:
        self._worker, self._alerts = worker, worker.keeper.alert_log.count
        self._counts = dict.fromkeys(names, 0)

    def news(self) -> Iterator[tuple[bytes, Record]]:
        keeper, state = self._worker.keeper, self._worker.keeper.engine.state
        yield b"worker", worker_summary(self._worker)
        for name, told in self._counts.items():
            row = followed_row(state, name)
            if row is not None and (count := int(state.streams[row]["count"])) != told:
                self._counts[name] = count
                yield b"result", stream_summaries(keeper.engine, [row])[0]
        alerts, self._alerts = keeper.alert_log.since(self._alerts), keeper.alert_log.count
        for alert in alerts:
            if not self._counts or alert.stream in self._counts:
                yield b"alert", alert_record(alert)
