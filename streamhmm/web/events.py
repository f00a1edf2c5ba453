"""Server-sent events. Each client looks at the worker in turn, so nothing queues for a slow one."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from aiohttp import web

from streamhmm.formats.records import Record, alert_record, encode
from streamhmm.service.host import Host
from streamhmm.web.queries import check_started
from streamhmm.web.summaries import find_stream, stream_summary, worker_summary

LOOK_SECONDS = 0.5
PATIENCE_SECONDS = 30  # with a client that has stopped reading
MOST_CLIENTS = 100
MOST_STREAMS = 20


class Events:
    def __init__(self, host: Host) -> None:
        self._host, self._clients, self._closed = host, 0, False

    async def serve(self, request: web.Request) -> web.StreamResponse:
        check_started(self._host)
        names = request.query.getall("stream", [])
        if len(names) > MOST_STREAMS:
            raise web.HTTPBadRequest(text=f"name at most {MOST_STREAMS} streams, or use MQTT")
        if self._clients >= MOST_CLIENTS:
            raise web.HTTPServiceUnavailable(text="too many clients are listening")
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        watch = _Watch(self._host, names)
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

    def __init__(self, host: Host, names: list[str]) -> None:
        self._host, self._counts = host, dict.fromkeys(names, 0)
        self._alerts = {w.durable.alert_log: w.durable.alert_log.count for w in host.workers}

    def news(self) -> Iterator[tuple[bytes, Record]]:
        yield b"worker", worker_summary(self._host)
        for name, told in self._counts.items():
            if found := find_stream(self._host, name):
                _, stream = found
                if stream.seq != told:
                    self._counts[name] = stream.seq
                    yield b"result", stream_summary(stream)
        logs = [worker.durable.alert_log for worker in self._host.workers]
        alerts = [alert for log in logs for alert in log.since(self._alerts.get(log, log.count))]
        self._alerts = {log: log.count for log in logs}
        for alert in alerts:
            if not self._counts or alert.stream in self._counts:
                yield b"alert", alert_record(alert)
